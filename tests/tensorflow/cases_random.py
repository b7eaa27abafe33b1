"""Stateless random ops, which give TensorFlow's own numbers."""

import numpy as np
import tensorflow as tf
from reference import case, floats

raw = tf.raw_ops
SEED = np.int32([7, -3])


def by_seed(*draws):
    return lambda x, seed: [op(shape=tf.shape(x), seed=seed, **settings) for op, settings in draws]


def by_key(*draws):
    def drawn(x, seed):
        key, counter = raw.StatelessRandomGetKeyCounter(seed=seed)
        state = {"key": key, "counter": counter, "alg": raw.StatelessRandomGetAlg()}
        return [op(shape=tf.shape(x), **state, **settings) for op, settings in draws]

    return drawn


def carrying_counter(x, counter):
    key = tf.constant([5], tf.uint64)
    return raw.StatelessRandomUniformFullIntV2(shape=tf.shape(x), key=key, counter=counter, alg=3)


def choices(logits, seed):
    return (
        tf.random.stateless_categorical(logits, 4, seed),
        tf.random.experimental.stateless_shuffle(logits, seed),
        raw.StatelessRandomGetKeyCounterAlg(seed=seed),
    )


def in_range(low, high, dtype):
    return {"minval": dtype(low), "maxval": dtype(high)}


CASES = {
    "floats": case(
        by_key(
            (raw.StatelessRandomUniformV2, {}),
            (raw.StatelessRandomNormalV2, {}),
            (raw.StatelessTruncatedNormalV2, {}),
        ),
        floats(41, 3),
        SEED,
    ),
    "doubles": case(
        by_seed(
            (raw.StatelessRandomUniform, {"dtype": tf.float64}),
            (raw.StatelessRandomNormal, {"dtype": tf.float64}),
            (raw.StatelessTruncatedNormal, {"dtype": tf.float64}),
        ),
        floats(41, 3),
        np.int64([1 << 40, -3]),
        rtol=1e-12,
        atol=1e-14,
    ),
    "halves": case(
        by_seed(
            (raw.StatelessRandomUniform, {"dtype": tf.float16}),
            (raw.StatelessRandomUniform, {"dtype": tf.bfloat16}),
            (raw.StatelessRandomNormal, {"dtype": tf.float16}),
        ),
        floats(9),
        SEED,
    ),
    "integers": case(
        by_seed(
            (raw.StatelessRandomUniformInt, in_range(-(2**31), 2**30, np.int32)),
            (raw.StatelessRandomUniformFullInt, {"dtype": tf.int32}),
        ),
        floats(9),
        SEED,
    ),
    "long_integers": case(
        by_key((raw.StatelessRandomUniformIntV2, in_range(-5, 2**40, np.int64))), floats(9), SEED
    ),
    "carry": case(carrying_counter, floats(9), np.uint64([2**64 - 2, 2**32 - 1])),
    "choices": case(choices, np.r_[floats(5, 3), np.float32([[0, -np.inf, 1]])], SEED),
    "dropout": case(
        lambda x, seed: tf.nn.experimental.stateless_dropout(x, 0.3, seed), floats(7, 5), SEED
    ),
}
