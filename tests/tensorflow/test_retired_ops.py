"""Ops that old graphs hold, and that TensorFlow no longer builds."""

import numpy as np
import tensorflow as tf
from reference import floats

from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session

COVERS = {"TopK"}


@EACH_MODE
def test_top_k_with_its_count_as_an_attribute(mode):
    graph = tf.compat.v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    graph.node.add(name="top", op="TopK", input=["x"]).attr["k"].i = 2
    session = open_session(graph.SerializeToString(), mode, fetches=["top:0", "top:1"])
    for x in (floats(3, 5), floats(0, 5)):
        expected = list(map(np.asarray, tf.math.top_k(x, 2)))
        assert_same_outputs(run_session(session, mode, {"x": x}), expected)
