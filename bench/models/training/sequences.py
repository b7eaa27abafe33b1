"""Classifiers of sequences and of plain features."""

from typing import Any

import keras
from keras import layers

from bench.models.training.batches import CLASSES


def _classifier(x: Any, features: Any, optimizer: str = "adam") -> Any:
    model = keras.Model(x, layers.Dense(CLASSES)(features))
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def transformer(size: int = 128, width: int = 256) -> Any:
    x = keras.Input((size,), dtype="int32")
    y = layers.Embedding(8000, width)(x)
    for _ in range(4):
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(4, width // 4)(y, y))
        y = layers.LayerNormalization()(y + layers.Dense(width)(layers.Dense(4 * width, "gelu")(y)))
    return _classifier(x, layers.GlobalAveragePooling1D()(y))


def small_lstm() -> Any:
    x = keras.Input((None, 64))
    return _classifier(x, layers.LSTM(128)(layers.LSTM(128, return_sequences=True)(x)))


def large_lstm() -> Any:
    x = keras.Input((None, 128))
    return _classifier(x, layers.LSTM(512)(x))


def mlp() -> Any:
    x = keras.Input((784,))
    return _classifier(x, layers.Dense(1024, "relu")(layers.Dense(1024, "relu")(x)))


def _table(optimizer: str) -> Any:
    x = keras.Input((8,), dtype="int32")
    return _classifier(x, layers.Flatten()(layers.Embedding(1_000_000, 32)(x)), optimizer)


def table_with_sgd() -> Any:
    return _table("sgd")


def table_with_adam() -> Any:
    return _table("adam")
