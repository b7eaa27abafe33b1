"""Ragged and sparse tensors, which each case makes from a dense one's elements that are not 0."""

import numpy as np
import tensorflow as tf
from reference import case, floats, integers

raw = tf.raw_ops


def holes(*shape):
    x = np.maximum(integers(*shape, low=-5, high=7, dtype=np.int64), 0)
    x[1:2] = 0
    return x


def ragged(x):
    return tf.ragged.boolean_mask(x, x > 0)


def nested(x):
    """Two ragged axes, and a dense one."""
    rows = ragged(x)
    inner = tf.ragged.range(rows.values)
    return rows.with_values(inner.with_values(tf.stack([inner.values, -inner.values], 1)))


def to_dense(x):
    rows = ragged(x)
    by_ids = tf.RaggedTensor.from_value_rowids(rows.values, rows.value_rowids(), rows.nrows())
    return (
        [
            each.to_tensor(-1, shape=shape)
            for each in (rows, by_ids)
            for shape in (None, [None, 2], [9, 9])
        ],
        rows.to_tensor(shape=tf.stack([-1, tf.reduce_sum(x) % 3])),
        nested(x).to_tensor([7, 8]),
        nested(x).to_tensor(shape=[2, None, 3, 2]),
        tf.strings.as_string(rows).to_tensor("?"),
    )


def rearrangements(x):
    rows = ragged(x)
    picks = tf.range(tf.shape(x)[0])[::-1]
    return (
        rows.to_sparse(),
        nested(x).to_sparse(),
        tf.gather(nested(x), picks),
        tf.gather(rows, tf.stack([picks, picks // 2])),
        rows[:, 1:3],
        tf.concat([rows, rows], 1),
        tf.reduce_sum(rows, 1),
    )


def ranges(starts, limits):
    whole = tf.cast(starts * 4, tf.int32), tf.cast(limits * 4, tf.int32)
    return [
        tf.ragged.range(*ends, step)
        for ends, step in [((starts, limits), 0.3), (whole, 2), (whole, -3)]
    ]


def counts(x):
    rows, sparse = ragged(x), tf.sparse.from_dense(x)
    weights = rows.with_values(tf.cast(rows.values, tf.float32) / 2)
    return (
        tf.math.bincount(rows, axis=-1, minlength=9),
        tf.math.bincount(rows, weights, maxlength=4, axis=-1),
        tf.math.bincount(rows, axis=-1, binary_output=True),
        tf.math.bincount(sparse, axis=-1, minlength=2, maxlength=5),
    )


def sparse_counts(x):
    forms = [{}, {"maxlength": 4}, {"minlength": 9, "binary_output": True}]
    inputs = (x, x[0], ragged(x), tf.sparse.from_dense(x))
    return [tf.sparse.bincount(each, axis=-1, **form) for each in inputs for form in forms]


def sparse_layouts(x):
    sparse = tf.sparse.from_dense(x)
    backward = {"indices": sparse.indices[::-1], "values": sparse.values[::-1]}
    return (
        raw.SparseFillEmptyRows(**backward, dense_shape=sparse.dense_shape, default_value=-1),
        tf.sparse.fill_empty_rows(sparse, 9),
        tf.sparse.reshape(sparse, [-1, 2, 3]),
        tf.sparse.transpose(sparse),
        tf.sparse.slice(sparse, [0, 2], [3, 9]),
        [tf.sparse.concat(axis, [sparse, sparse]) for axis in (0, -1)],
        [
            tf.sparse.reduce_sum(sparse, axis, keep)
            for axis in (0, 1, None)
            for keep in (False, True)
        ],
    )


def embeddings(x, table):
    return tf.nn.safe_embedding_lookup_sparse(table, tf.sparse.from_dense(x))


def crosses(x):
    sparse = tf.sparse.from_dense(x)
    words = sparse.with_values(tf.strings.as_string(sparse.values))
    features = [sparse, words, x[:, :2], tf.strings.as_string(x[:, :1])]
    return (
        tf.sparse.cross_hashed(features, 1000),
        tf.sparse.cross_hashed(features[:2], hash_key=5),
        tf.sparse.cross(features, separator="+"),
        tf.sparse.cross(features[1::2]),
    )


CASES = {
    "to_dense": case(to_dense, holes(5, 6)),
    "rearrangements": case(rearrangements, holes(5, 6)),
    "ranges": case(ranges, floats(9), floats(9)),
    "counts": case(counts, holes(5, 6)),
    "sparse_counts": case(sparse_counts, holes(5, 6), also=[(holes(3, 4),)], empty=False),
    "sparse_layouts": case(sparse_layouts, holes(5, 6), also=[(holes(2, 6) * 0,)]),
    "embeddings": case(embeddings, holes(5, 6), floats(7, 3)),
    "crosses": case(crosses, holes(5, 4)),
}
