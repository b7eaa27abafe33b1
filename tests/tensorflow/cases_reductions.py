"""Reductions, running totals and segments."""

import itertools

import numpy as np
import tensorflow as tf
from reference import case, floats, integers, with_gradients

raw = tf.raw_ops
NUMERIC = (raw.Sum, raw.Mean, raw.Prod, raw.Max, raw.Min)
NOT_FINITE = np.float32(
    [[1, np.nan, 3], [np.nan, 2, 0], [np.inf, 1, np.inf], [-np.inf] * 3, [np.nan] * 3, [2, 2, 1]]
)


def reduced(*ops):
    def reductions(x):
        return [
            (op(input=x, axis=0), op(input=x, axis=[-1], keep_dims=True), op(input=x, axis=[1, 0]))
            for op in ops
        ]

    return reductions


def over_no_axes(x):
    nothing = tf.constant([], tf.int32)
    return [op(input=x, axis=nothing) for op in (*NUMERIC, raw.EuclideanNorm)]


def positions(x):
    return tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.argmax(x > 1, 1, tf.int16)


def running(*ops):
    def totals(x):
        return [
            op(x=x, axis=-int(reverse), exclusive=exclusive, reverse=reverse)
            for op, exclusive, reverse in itertools.product(ops, (False, True), (False, True))
        ]

    return totals


def sorted_segments(x, ids):
    ops = (raw.SegmentSum, raw.SegmentMean, raw.SegmentMax, raw.SegmentMin, raw.SegmentProd)
    return [op(data=x, segment_ids=ids) for op in ops]


def unsorted_segments(x, ids, count):
    ops = (
        raw.UnsortedSegmentSum,
        raw.UnsortedSegmentMax,
        raw.UnsortedSegmentMin,
        raw.UnsortedSegmentProd,
    )
    return [op(data=x, segment_ids=ids, num_segments=count) for op in ops]


def sparse_segments(indices, ids, x):
    ops = (tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n)
    return [
        (op(x, indices, ids), op(x, indices, ids, num_segments=6, sparse_gradient=True))
        for op in ops
    ]


def bins(numbers, weights):
    no_weights = tf.constant([], tf.int32)
    return (
        raw.Bincount(arr=numbers, size=5, weights=weights),
        raw.Bincount(arr=numbers, size=0, weights=no_weights),
        raw.DenseBincount(input=numbers, size=5, weights=weights),
        raw.DenseBincount(input=numbers, size=4, weights=no_weights, binary_output=True),
        tf.math.bincount(numbers[:, 0]),
    )


def histograms(x):
    low, high = tf.cast(-1, x.dtype), tf.cast(2, x.dtype)
    return (
        raw.HistogramFixedWidth(values=x, value_range=[low, high], nbins=6),
        raw.HistogramFixedWidth(values=x, value_range=[low, high], nbins=1, dtype=tf.int64),
    )


def sparse_products(values, indices, dense):
    matrix = tf.SparseTensor(indices, values, [5, 4])
    return (
        tf.sparse.sparse_dense_matmul(matrix, dense[:4]),
        tf.sparse.sparse_dense_matmul(matrix, tf.transpose(dense), adjoint_a=True, adjoint_b=True),
    )


SORTED_IDS = np.int32([1, 1, 1, 3, 4, 4])
IDS = np.int64([3, -1, 0, 3, 1, 0])
SPARSE = (np.int32([4, 0, 4, 2, 1, 0]), SORTED_IDS, floats(5, 2))

CASES = {
    "float32": case(reduced(*NUMERIC, raw.EuclideanNorm), floats(4, 3, 2)),
    "not_finite": case(reduced(*NUMERIC), NOT_FINITE),
    "float16": case(reduced(raw.Sum, raw.Mean, raw.Max), floats(4, 3).astype("float16"), atol=4e-3),
    "int32": case(reduced(*NUMERIC, raw.EuclideanNorm), integers(5, 3)),
    "int8": case(reduced(raw.Sum, raw.Mean), integers(9, 3, low=-20, high=127, dtype=np.int8)),
    "bool": case(reduced(raw.All, raw.Any), floats(4, 2) > 0),
    "no_axes": case(over_no_axes, floats(4, 2)),
    "gradients": case(
        with_gradients(
            lambda x: [(op(input=x, axis=1), op(input=x, axis=[0, -1])) for op in NUMERIC]
        ),
        floats(4, 3, 2),
    ),
    "positions": case(positions, floats(6, 3), also=[(NOT_FINITE,)]),
    "integer_positions": case(positions, integers(9, 4, low=-2, high=3)),
    "running": case(running(raw.Cumsum, raw.Cumprod, raw.CumulativeLogsumexp), floats(5, 3) * 3),
    "running_integers": case(running(raw.Cumsum, raw.Cumprod), integers(5, 3)),
    "running_gradients": case(
        with_gradients(
            lambda x: (tf.cumsum(x), tf.math.cumprod(x, 1), tf.math.cumulative_logsumexp(x, 1))
        ),
        floats(5, 3),
    ),
    "sorted_segments": case(with_gradients(sorted_segments), floats(6, 2), SORTED_IDS),
    "sorted_integer_segments": case(sorted_segments, integers(6), SORTED_IDS),
    "unsorted_segments": case(with_gradients(unsorted_segments), floats(6, 2), IDS, np.int32(5)),
    "unsorted_integer_segments": case(
        unsorted_segments,
        integers(3, 2, dtype=np.int64),
        IDS.reshape(3, 2),
        np.int64(5),
        also=[(integers(1, 2, dtype=np.int64), np.int64([[-1, -5]]), np.int64(0))],
    ),
    "sparse_segments": case(sparse_segments, *SPARSE),
    # With no indices, TensorFlow leaves the gradient's memory as it finds it.
    "sparse_segment_gradients": case(with_gradients(sparse_segments), *SPARSE, empty=False),
    "bins": case(bins, integers(6, 4, low=0, high=7), floats(6, 4)),
    "histograms": case(histograms, np.r_[floats(40), np.float32([-1, 0, 0.5, 2, 1e9, -np.inf])]),
    "integer_histograms": case(histograms, integers(6, 4, low=-3, high=4)),
    "sparse_products": case(
        with_gradients(sparse_products), floats(3), np.int64([[0, 3], [4, 1], [4, 3]]), floats(5, 2)
    ),
}
