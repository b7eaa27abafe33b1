"""How far the first step's gradients are from a run in float64: TensorFlow's, and Braze's."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

from bench import report
from bench.error import relative_error
from bench.models import training
from bench.models.files import Inputs
from bench.workloads import TRAINING


def _gradients(model: Any) -> Any:
    import tensorflow as tf

    def of_batch(x: Any, y: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            loss = model.compute_loss(x, y, model(x, training=True))
        return [tf.convert_to_tensor(each) for each in tape.gradient(loss, model.trainable_weights)]

    return tf.function(of_batch, autograph=False)


@contextmanager
def _in_float64() -> Iterator[None]:
    import keras
    import tensorflow as tf

    own_pool = tf.nn.max_pool

    def pool(x: Any, *arguments: Any, **options: Any) -> Any:
        """TensorFlow has none for volumes of doubles. Here their window and stride are 2."""
        if x.shape.rank < 5:
            return own_pool(x, *arguments, **options)
        halves = [part for size in x.shape[1:4] for part in (size // 2, 2)]
        windows = tf.transpose(tf.reshape(x, [-1, *halves, x.shape[4]]), [0, 1, 3, 5, 7, 2, 4, 6])
        flat = tf.reshape(windows, [-1, *windows.shape[1:5], 8])
        return tf.reduce_sum(flat * tf.one_hot(tf.argmax(flat, -1), 8, dtype=x.dtype), -1)

    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    try:
        # Keras would compute with operands of 32 bits wherever it promotes types.
        narrowing = mock.patch.dict(keras.src.backend.common.dtypes.BIT64_TO_BIT32_DTYPE, clear=True)
        with mock.patch.object(tf.nn, "max_pool", pool), narrowing:
            yield
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")


def errors(program: str, inputs: Inputs, **sizes: int) -> tuple[float, float]:
    """The relative L2 errors, over all gradients, of TensorFlow and of Braze."""
    import braze

    def joined(gradients: Sequence[Any]) -> Any:
        return np.concatenate([np.ravel(each) for each in gradients], dtype=np.float64)

    model = training.model(program, **sizes)
    function = _gradients(model)
    theirs = joined(function(*inputs.values()))
    session = braze.from_tensorflow(function, list(inputs.values()), freeze=False, fallback=False)
    ours = joined(session.run(None, inputs))
    with _in_float64():
        precise = training.model(program, **sizes)
        precise.set_weights(model.get_weights())
        wide = [x.astype(np.float64) if x.dtype == np.float32 else x for x in inputs.values()]
        wanted = joined(_gradients(precise)(*wide))
    return relative_error(theirs, wanted), relative_error(ours, wanted)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.gradients", description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=[each.name for each in TRAINING])
    chosen = parser.parse_args().workload
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    rows = [
        [each.title, *(f"{x:.1e}" for x in errors(each.model().read_text(), each.inputs()))]
        for each in TRAINING
        if each.name in (chosen or [each.name])
    ]
    print(report.table(["Workload", "TensorFlow", "Braze"], rows), end="")


if __name__ == "__main__":
    main()
