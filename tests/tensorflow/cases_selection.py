"""Ops that choose or find elements by their values."""

import numpy as np
import tensorflow as tf
from reference import EDGES, case, floats, integers, with_gradients

raw = tf.raw_ops


def top(x, k):
    return (
        raw.TopKV2(input=x, k=k, index_type=tf.int64),
        tf.math.top_k(x, 2),
        raw.NthElement(input=x, n=1),
        raw.NthElement(input=x, n=3, reverse=True),
        tf.argsort(x, stable=True),
    )


def distinct(x):
    return (
        raw.Unique(x=x),
        raw.UniqueWithCounts(x=x, out_idx=tf.int64),
        raw.UniqueV2(x=x, axis=tf.constant([], tf.int32)),
        raw.ListDiff(x=x, y=x[1:3]),
    )


def distinct_slices(x):
    return raw.UniqueV2(x=x, axis=[0]), raw.UniqueWithCountsV2(x=x, axis=[-1])


def searches(rows, x):
    return tf.searchsorted(rows, x), tf.searchsorted(rows, x, "right", tf.int64)


def buckets(x):
    return [
        raw.Bucketize(input=tensor, boundaries=boundaries)
        for tensor in (x, tf.cast(x == 1, tf.int32))
        for boundaries in ([], [-1, 0, 1, 1, 5.5])
    ]


def sorted_rows(length):
    return np.sort(integers(3, length)), integers(3, 20)


CASES = {
    "top": case(top, integers(5, 6), np.int32(3), also=[(integers(2, 6), np.int32(0))]),
    "top_gradients": case(with_gradients(lambda x: tf.math.top_k(x, 2)), floats(3, 5)),
    "distinct_integers": case(distinct, integers(20, low=-3, high=4)),
    "distinct_floats": case(distinct, np.float32([2, np.nan, 0, 2, -0.0, np.nan, np.inf, 7])),
    "distinct_slices": case(distinct_slices, integers(9, 3, low=0, high=2)[:, [0, 1, 0, 2]]),
    "where": case(lambda x: (tf.where(x), tf.where(x[:, 0] > 0)), np.maximum(floats(4, 3, 2), 0)),
    "search": case(searches, *sorted_rows(8)),
    "search_any_length": case(searches, *sorted_rows(7), also=[sorted_rows(0), sorted_rows(16)]),
    "buckets": case(buckets, EDGES),
}
