"""Stateful random ops, which have TensorFlow's distributions but not its numbers."""

import numpy as np
import tensorflow as tf
from reference import case, floats, runner

from onnx_support import EACH_MODE

COVERS = {
    "Multinomial",
    "RandomShuffle",
    "RandomStandardNormal",
    "RandomUniform",
    "RandomUniformInt",
    "TruncatedNormal",
}
COUNT = 20_000


def draws(x):
    shape = tf.shape(x)
    return (
        tf.random.uniform(shape, seed=1),
        tf.random.normal(shape, seed=2),
        tf.random.truncated_normal(shape, seed=3),
        tf.random.uniform(shape, -3, 4, tf.int64, seed=4),
        tf.random.categorical([[0, 1, -np.inf, 2]], shape[0], seed=5)[0],
        tf.random.shuffle(x, seed=6),
    )


def distance(a, b):
    """Kolmogorov and Smirnov's, between two samples of one size."""
    below = [np.searchsorted(np.sort(sample), np.r_[a, b], "right") for sample in (a, b)]
    return np.abs(below[0] - below[1]).max() / len(a)


@EACH_MODE
def test_distributions_are_those_of_tensorflow(mode):
    x = floats(COUNT)
    run = runner(case(draws, x), mode)
    first, second = run(x), run(x)
    for got, again, wanted in zip(first, second, draws(x), strict=True):
        assert (got.dtype, got.shape) == (wanted.numpy().dtype, wanted.shape)
        assert distance(got, wanted.numpy()) < 0.025
        assert abs(np.corrcoef(got, again)[0, 1]) < 0.04
        assert abs(np.corrcoef(got[1:], got[:-1])[0, 1]) < 0.04
    assert np.abs(first[2]).max() < 2
    assert set(first[3]) == set(range(-3, 4))
    assert set(first[4]) == {0, 1, 3}
    np.testing.assert_array_equal(np.sort(first[5]), np.sort(x))
    assert [y.shape for y in run(x[:0])] == [(0,)] * len(first)


def test_only_a_seed_repeats_in_another_session():
    def seeded_and_not(x):
        return tf.random.uniform(tf.shape(x), seed=1), tf.random.uniform(tf.shape(x))

    tf.random.set_seed(None)  # The tests of Keras leave one, which would seed every op.
    x = floats(8)
    both = case(seeded_and_not, x)
    first, second = (runner(both, "interpret")(x) for _ in range(2))
    np.testing.assert_array_equal(first[0], second[0])
    assert (first[1] != second[1]).any()
