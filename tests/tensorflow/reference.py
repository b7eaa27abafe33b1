"""Runs the same graph in TensorFlow and in Braze."""

from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph

from onnx_support import assert_same_outputs, open_session, run_session

RANDOM = np.random.default_rng(7)


def floats(*shape, low=None, high=None, dtype=np.float32):
    if low is None:
        return RANDOM.standard_normal(shape).astype(dtype)
    return RANDOM.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype=np.int32):
    return RANDOM.integers(low, high, shape).astype(dtype)


@dataclass
class Case:
    """A function of tensors, and arrays for it. Constants go in the function.

    Each feed is a tuple with an array for each argument. A size that differs between the feeds is
    left open in the graph. Unless `empty` is off, the first feed is also run with no rows in the
    arguments that have as many as the first.
    """

    function: object
    feeds: list
    empty: bool = True
    tolerance: dict = field(default_factory=dict)

    def all_feeds(self):
        feeds = [tuple(map(np.asarray, feed)) for feed in self.feeds]
        if not self.empty:
            return feeds
        rows = feeds[0][0].shape[:1]
        return [*feeds, tuple(x[:0] if x.ndim and x.shape[:1] == rows else x for x in feeds[0])]

    def trace(self):
        specs = []
        for i, arrays in enumerate(zip(*self.all_feeds(), strict=True)):
            sizes = zip(*(x.shape for x in arrays), strict=True)
            shape = [each[0] if len(set(each)) == 1 else None for each in sizes]
            specs.append(tf.TensorSpec(shape, tf.as_dtype(arrays[0].dtype), f"x{i}"))
        traced = tf.function(lambda *xs: tf.nest.flatten(self.function(*xs)), autograph=False)
        return traced.get_concrete_function(*specs)


def case(function, *arrays, also=(), empty=True, **tolerance):
    return Case(function, [arrays, *also], empty, tolerance)


def without_defaults(graph):
    """The bytes of the graph, with the attributes that have their defaults left out."""
    holder = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(holder)
    return holder.graph_def.SerializeToString()


def ops_in(graph_def):
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return {node.op for body in bodies for node in body}


def check(case, modes=("interpret", "jit")):
    traced = case.trace()
    model = without_defaults(traced.graph)
    fetches = [tensor.name for tensor in traced.outputs]
    feeds = case.all_feeds()
    expected = [[y.numpy() for y in traced(*map(tf.constant, feed))] for feed in feeds]
    for mode in modes:
        session = open_session(model, mode, fetches=fetches)
        for feed, wanted in zip(feeds, expected, strict=True):
            outputs = run_session(session, mode, {f"x{i}": x for i, x in enumerate(feed)})
            assert_same_outputs(outputs, wanted, **case.tolerance)
