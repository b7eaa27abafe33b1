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

# Whether a batch has an activation within rounding of a kink is chance.
_BATCHES = 9


def _gradients(model: Any) -> Any:
    import tensorflow as tf

    def of_batch(x: Any, y: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            loss = model.compute_loss(x, y, model(x, training=True))
        return [tf.convert_to_tensor(each) for each in tape.gradient(loss, model.trainable_weights)]

    return tf.function(of_batch, autograph=False)


def _cubes(x: Any) -> Any:
    """The windows of 2 by 2 by 2 of a batch of volumes, on a last axis."""
    import tensorflow as tf

    halves = [part for size in x.shape[1:4] for part in (size // 2, 2)]
    windows = tf.transpose(tf.reshape(x, [-1, *halves, x.shape[4]]), [0, 1, 3, 5, 7, 2, 4, 6])
    return tf.reshape(windows, [-1, *windows.shape[1:5], 8])


@contextmanager
def _in_float64() -> Iterator[None]:
    import keras
    import tensorflow as tf

    def pool(x: Any, *arguments: Any, **options: Any) -> Any:
        """TensorFlow has none for volumes of doubles."""
        if x.shape.rank < 5 or own_pool is not tf.compat.v1.nn.max_pool_v2:
            return own_pool(x, *arguments, **options)
        return tf.reduce_sum(_cubes(x) * tf.one_hot(tf.argmax(_cubes(x), -1), 8, dtype=x.dtype), -1)

    own_pool = tf.nn.max_pool
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    try:
        with mock.patch.object(tf.nn, "max_pool", pool):
            yield
    finally:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")


@contextmanager
def smoothed() -> Iterator[None]:
    """At a kink, the least rounding error can switch a whole term of a gradient on or off."""
    import tensorflow as tf

    def pool(x: Any, *arguments: Any, **options: Any) -> Any:
        return (
            tf.reduce_mean(_cubes(x), -1)
            if x.shape.rank == 5
            else tf.nn.avg_pool(x, *arguments, **options)
        )

    def bend(x: Any, alpha: float = 0) -> Any:
        return alpha * x + (1 - alpha) * tf.nn.softplus(x)

    with mock.patch.multiple(tf.nn, relu=bend, leaky_relu=bend, max_pool=pool):
        yield


def _widened(x: Any) -> Any:
    return x.astype(np.float64) if x.dtype == np.float32 else x


def _batches(inputs: Inputs, count: int) -> Iterator[Inputs]:
    """The first, and others with a little noise, whose roundings fall otherwise."""
    yield inputs
    x: Any = inputs["x"]
    random = np.random.default_rng(0)
    for _ in range(count - 1 if x.dtype == np.float32 else 0):
        yield inputs | {"x": x + 0.01 * random.standard_normal(x.shape, np.float32)}


def errors(program: str, inputs: Inputs, batches: int = 1, **sizes: int) -> Any:
    """For each batch, the relative L2 errors over all gradients, of TensorFlow and of Braze."""
    import braze

    def joined(gradients: Sequence[Any]) -> Any:
        return np.concatenate([np.ravel(each) for each in gradients], dtype=np.float64)

    model = training.model(program, **sizes)
    function = _gradients(model)
    session = braze.from_tensorflow(function, list(inputs.values()), freeze=False, fallback=False)
    found = [
        (batch, joined(function(*batch.values())), joined(session.run(None, batch)))
        for batch in _batches(inputs, batches)
    ]
    with _in_float64():
        precise = training.model(program, **sizes)
        precise.set_weights(model.get_weights())
        reference = _gradients(precise)
        wanted = [joined(reference(*map(_widened, batch.values()))) for batch, _, _ in found]
    return np.array(
        [
            [relative_error(each, exact) for each in both]
            for (_, *both), exact in zip(found, wanted, strict=True)
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.gradients", description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=[each.name for each in TRAINING])
    chosen = parser.parse_args().workload
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    rows = []
    for workload in TRAINING:
        if workload.name in (chosen or [workload.name]):
            case = workload.model().read_text(), workload.inputs()
            found = errors(*case, batches=_BATCHES)
            with smoothed():
                figures = [found[0], np.sqrt(np.mean(found**2, 0)), errors(*case)[0]]
            rows.append([workload.title, *(f"{x:.1e}" for x in np.concatenate(figures))])
    heading = ["Workload"]
    for kind in ("First batch", "Nine batches", "Smoothed"):
        heading += [f"{kind}: TensorFlow", "Braze"]
    print(report.table(heading, rows), end="")


if __name__ == "__main__":
    main()
