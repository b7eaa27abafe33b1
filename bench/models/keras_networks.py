"""Keras's own networks with seeded weights. They give logits."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.models.files import Inputs, normal

APPLICATIONS = ("MobileNetV2", "ResNet50", "EfficientNetB0")
CALIBRATION_IMAGES = 4


def images(count: int = 1, seed: int = 0) -> Inputs:
    """Noisy blocks of color. With noise alone, all images would have the same pooled features."""
    random = np.random.default_rng(seed)
    blocks = random.uniform(0, 200, (count, 4, 4, 3)).repeat(56, axis=1).repeat(56, axis=2)
    return {"x": (blocks + random.uniform(0, 55, blocks.shape)).astype(np.float32)}


def sequences(count: int = 1) -> Inputs:
    return normal(x=(count, 100, 64))


def _vary_vectors(model: Any) -> None:
    """Keras starts them at 0 and 1, where an engine could skip them, or mix them up unnoticed."""
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign_add(random.normal(0, 0.1, weight.shape).astype(np.float32))


def application(name: str) -> Any:
    """Its batch norms hold the statistics of random images, so activations keep their size."""
    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    _vary_vectors(model)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
        elif isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
    model(images(CALIBRATION_IMAGES, seed=1)["x"], training=True)
    return model


def lstm() -> Any:
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((None, 64)),
            keras.layers.LSTM(128, return_sequences=True),
            keras.layers.LSTM(128),
            keras.layers.Dense(10),
        ]
    )
    _vary_vectors(model)
    return model


def write(name: str, path: Path, _: Inputs) -> None:
    (application(name) if name in APPLICATIONS else lstm()).save(path)
