"""Values that TensorFlow's kernels refuse are refused, with the cause."""

import numpy as np
import pytest
import tensorflow as tf
from reference import case, runner

import braze
from onnx_support import EACH_MODE

REFUSED = {
    "divided by zero": (lambda x: 7 // x, [1, 0]),
    "negative power": (lambda x: 2**x, [1, -1]),
    "given twice": (lambda x: tf.reduce_sum(x, [0, -1]), [1, 2]),
    "axis to search along is empty": (lambda x: tf.argmax(x[: x[0]]), [0, 2]),
    "must be sorted": (lambda x: tf.math.segment_sum(x, x), [1, 0]),
    "beyond the last segment": (lambda x: tf.math.unsorted_segment_sum(x, x, 3), [3, 0]),
    "must not be negative": (lambda x: tf.raw_ops.Bincount(arr=x, size=3, weights=x), [1, -1]),
    "number of classes": (
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(x, tf.ones([2, 3])),
        [0, 3],
    ),
    "not invertible": (lambda x: tf.linalg.inv(tf.cast([x, x], tf.float32)), [1, 2]),
    "below maxval": (lambda x: tf.random.uniform([2], x[0], x[1], tf.int32), [2, 2]),
}


@EACH_MODE
@pytest.mark.parametrize("cause", REFUSED)
def test_refused(cause, mode):
    function, values = REFUSED[cause]
    x = np.int32(values)
    refused = case(function, x, empty=False)
    with pytest.raises(tf.errors.InvalidArgumentError):
        refused.trace()(tf.constant(x))
    with pytest.raises(braze.BrazeError, match=cause):
        runner(refused, mode)(x)
