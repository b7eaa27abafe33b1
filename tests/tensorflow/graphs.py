"""Builds a graph as TensorFlow 1 programs do, and runs it in a session of each engine."""

import contextlib

import tensorflow as tf
from reference import as_braze_gives, without_defaults

from onnx_support import assert_same_outputs, open_session, run_session

v1 = tf.compat.v1


@contextlib.contextmanager
def new_graph(frames=True):
    """With `frames`, control flow is Switch and Merge, and otherwise If and While."""
    (v1.disable_control_flow_v2 if frames else v1.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def reference_session(graph):
    config = v1.ConfigProto(allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return v1.Session(graph=graph, config=config)


def check_graph(graph, fetches, feeds, initializer=()):
    names = [tensor.name for tensor in fetches]
    model = without_defaults(graph)
    with reference_session(graph) as reference:
        reference.run(initializer)
        expected = [list(map(as_braze_gives, reference.run(names, feed))) for feed in feeds]
    for mode in ("interpret", "jit"):
        session = open_session(model, mode, fetches=names)
        for feed, wanted in zip(feeds, expected, strict=True):
            assert_same_outputs(run_session(session, mode, feed), wanted)
