"""Keras programs that train. Importing this package imports no Keras.

Each has a function that gives a compiled model, and one that gives `count` examples for it. `size`
scales the inputs and `width` the channels, so that tests can run the same programs in small.
"""

import importlib
from typing import Any

from bench.models.files import Inputs


def model(name: str, **sizes: int) -> Any:
    """`name` is a module of this package and a function in it, as in "images.resnet"."""
    import keras

    keras.utils.set_random_seed(0)
    module, function = name.split(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), function)(**sizes)


def step(name: str, inputs: Inputs, jit_compile: bool = False) -> Any:
    """A `tf.function` that trains a new model on a batch like that one, and gives the loss."""
    import tensorflow as tf

    trained = model(name)
    trained.optimizer.build(trained.trainable_variables)
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()]
    return tf.function(
        lambda x, y: trained.train_step((x, y))["loss"],
        input_signature=specs,
        jit_compile=jit_compile,
        autograph=False,
    )
