"""Matrix products and losses."""

import numpy as np
import tensorflow as tf
from reference import case, floats, integers, with_gradients

raw = tf.raw_ops


def matrix_products(a, b):
    return (
        tf.matmul(a, b),
        tf.matmul(a, a, transpose_a=True),
        tf.matmul(b, a, transpose_a=True, transpose_b=True),
    )


def batch_products(a, b):
    return (
        raw.BatchMatMul(x=a, y=a, adj_y=True),
        raw.BatchMatMulV2(x=a, y=b),
        raw.BatchMatMulV2(x=a[:, :1], y=b[0]),
        raw.BatchMatMulV2(x=b[0, 0], y=a, adj_x=True, adj_y=True),
    )


def einsums(x, w):
    return (
        tf.einsum("abc,cde->abde", x, w),
        tf.einsum("...c,...c->...", x, x),
        tf.einsum("b...c,b...c->b...", tf.transpose(x, [1, 0, 2]), tf.transpose(x[:1], [1, 0, 2])),
        tf.einsum("abc->ca", x),
        tf.einsum("cdd->cd", w),
        raw.Einsum(inputs=[x], equation="...c->c...cc"),
    )


def linear_systems(a, b):
    determinant = tf.linalg.det(tf.stop_gradient(a))  # its gradient takes an Svd
    return determinant, tf.linalg.inv(a, adjoint=True), tf.linalg.solve(a, b)


def losses(logits, chances, labels):
    return (
        raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=chances),
        raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels),
    )


def differentiable_losses(logits, chances, labels):
    return (
        tf.nn.softmax_cross_entropy_with_logits(chances, logits),
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits),
        tf.nn.sigmoid_cross_entropy_with_logits(chances, logits),
        tf.nn.l2_loss(logits),
    )


def among_best(scores, labels, k):
    return (
        raw.InTopK(predictions=scores, targets=labels, k=1),
        raw.InTopKV2(predictions=scores, targets=labels, k=k),
    )


CHANCES = floats(4, 3, low=0, high=1)
EXTREME_LOGITS = np.float32([[900, 0, -900], [0, -np.inf, 1], [np.nan, 0, 1], [1, 2, 3]])

CASES = {
    "matrices": case(with_gradients(matrix_products), floats(5, 3), floats(3, 4)),
    "integer_matrices": case(matrix_products, integers(5, 3), integers(3, 4)),
    "batches": case(with_gradients(batch_products), floats(2, 5, 3), floats(4, 1, 3, 2)),
    "widening": case(
        lambda a, b: raw.BatchMatMulV3(x=a, y=b, Tout=tf.int32),
        integers(2, 5, 3, low=-128, high=128, dtype=np.int8),
        integers(3, 4, low=-128, high=128, dtype=np.int8),
    ),
    "einsums": case(with_gradients(einsums), floats(2, 5, 3), floats(3, 4, 4)),
    "linear_systems": case(
        with_gradients(linear_systems),
        floats(2, 4, 4, dtype=np.float64) * (1 - np.eye(4)),
        floats(2, 4, 3, dtype=np.float64),
        rtol=1e-9,
    ),
    "losses": case(losses, EXTREME_LOGITS, CHANCES, np.int64([2, 0, 1, 1])),
    "loss_gradients": case(
        with_gradients(differentiable_losses), floats(4, 3), CHANCES, np.int32([2, 0, 1, 1])
    ),
    "among_best": case(
        among_best,
        np.float32([[1, 2, 3]] * 5 + [[2, 2, 2], [0, np.inf, 1], [5, np.nan, 1]]),
        np.int32([0, 1, 2, 3, -1, 2, 1, 0]),
        np.int32(2),
    ),
}
