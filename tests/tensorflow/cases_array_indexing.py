"""Gathers, scatters and diagonals."""

import numpy as np
import tensorflow as tf
from cases_array import ints
from reference import case, floats, integers, with_gradients

ops = tf.raw_ops


def gathers(x, indices):
    return (
        ops.Gather(params=tf.transpose(x), indices=indices),
        tf.gather(x, indices, axis=-1),
        tf.gather(x, 2, axis=1),
        tf.gather(x, indices, batch_dims=1),
        tf.gather(x, tf.cast(indices, tf.int64), axis=2, batch_dims=-1),
        tf.gather_nd(tf.transpose(x), indices),
        tf.gather_nd(x, indices[:, None], batch_dims=1),
    )


def scatters(x, indices, updates):
    return (
        tf.scatter_nd(indices, updates, tf.shape(x)),
        tf.tensor_scatter_nd_update(x, indices[:2], updates[:2]),
        tf.tensor_scatter_nd_add(x, indices, updates),
        tf.tensor_scatter_nd_sub(x, indices, updates),
        tf.tensor_scatter_nd_min(x, indices, updates),
        tf.tensor_scatter_nd_max(x, indices, updates),
    )


def other_indexing(x, indices, order):
    return (
        tf.gather_nd(x, indices[:, :0]),
        tf.gather_nd(x, order[:2]),
        tf.scatter_nd(indices, indices[:, 0] > 0, [3, 4]),
        ops.SparseToDense(
            sparse_indices=indices, output_shape=[3, 4], sparse_values=x[:, 0], default_value=-1.0
        ),
        ops.SparseToDense(
            sparse_indices=order,
            output_shape=[5],
            sparse_values=7,
            default_value=0,
            validate_indices=False,
        ),
        tf.math.invert_permutation(order),
        tf.unravel_index(order * 7, [2, 3, 4]),
        tf.unravel_index(order[0] + 9, order + 2),
    )


def partitions(x, choices):
    parts = tf.dynamic_partition(x, choices, 3)
    places = tf.dynamic_partition(tf.range(tf.shape(x)[0]), choices, 3)
    return (
        parts,
        tf.dynamic_stitch(places, [parts[0], 2 * parts[1], -parts[2]]),
        ops.ParallelDynamicStitch(indices=places, data=parts),
    )


def stitches(x, indices):
    return (
        tf.dynamic_stitch([[[2, 0]], 1, [2]], [x[None, :2], x[2], x[3:]]),
        tf.dynamic_stitch([tf.range(4), indices], [x, -x[:2]]),
    )


def main_diagonals(x, v):
    square = x[:, :3, :3]
    return (
        ops.Diag(diagonal=v),
        ops.DiagPart(input=v[:, :, None, None] * v),
        ops.MatrixDiag(diagonal=v),
        ops.MatrixDiagPart(input=square),
        ops.MatrixSetDiag(input=x, diagonal=v),
        tf.linalg.band_part(x, 1, -1),
        tf.eye(tf.shape(x)[0], 3) * v,
    )


def shapeless(x):
    """TensorFlow infers a wrong shape for setting a band, where only some sizes are known."""
    return ops.PlaceholderWithDefault(input=x, shape=None)


def bands(x):
    results = []
    for k, align in [((-1, 2), "RIGHT_LEFT"), ((-2, -1), "LEFT_RIGHT"), (2, "RIGHT_RIGHT")]:
        part = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
        results += [
            part,
            tf.linalg.set_diag(shapeless(x), shapeless(-part), k=k, align=align),
            tf.linalg.diag(part, k=k, padding_value=5, align=align),
        ]
    return results


def older_bands(x, width):
    part = ops.MatrixDiagPartV2(input=x, k=[-1, 1], padding_value=9.0)
    return (
        part,
        ops.MatrixSetDiagV2(input=shapeless(x), diagonal=shapeless(-part), k=[-1, 1]),
        ops.MatrixDiagV2(diagonal=part, k=[-1, 1], num_rows=-1, num_cols=width, padding_value=0.0),
        tf.linalg.diag(x[:, 0, :0], k=1, padding_value=4),
        tf.linalg.band_part(x, width - 3, 0),
    )


CASES = {
    "gathers": case(gathers, floats(2, 3, 4), integers(2, 2, low=0, high=3)),
    # TensorFlow's gradients of these fail on no rows.
    "gather_gradients": case(
        with_gradients(gathers),
        floats(2, 3, 4),
        integers(2, 2, low=0, high=3),
        also=[(floats(3, 3, 4), integers(3, 2, low=0, high=3))],
        empty=False,
    ),
    "scatters": case(
        with_gradients(scatters),
        *(floats(2, 3, 4), ints([0, 1], [1, 2], [0, 1]), floats(3, 4)),
        also=[
            (floats(2, 3, 4), np.zeros((0, 2), np.int32), floats(0, 4)),
            (floats(0, 3, 4), np.zeros((0, 2), np.int32), floats(0, 4)),
        ],
        empty=False,
    ),
    "other_indexing": case(
        other_indexing,
        *(floats(3, 4), ints([0, 1], [1, 0], [2, 3]), ints(2, 0, 1)),
        also=[(floats(4, 4), ints([0, 1], [0, 2], [1, 1], [2, 0]), ints(1, 2, 0))],
        empty=False,
    ),
    "partitions": case(with_gradients(partitions), floats(5, 2), ints(2, 0, 2, 2, 0)),
    "stitches": case(with_gradients(stitches), floats(4, 2), ints(4, 1), empty=False),
    "main_diagonals": case(with_gradients(main_diagonals), floats(2, 3, 4), floats(2, 3)),
    "bands": case(bands, floats(2, 3, 4), also=[(floats(1, 5, 3),)]),
    "older_bands": case(
        older_bands, floats(2, 3, 4), np.int32(5), also=[(floats(2, 3, 4), np.int32(-1))]
    ),
}
