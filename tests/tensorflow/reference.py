"""Runs the same graph in TensorFlow and in Braze."""

import functools
import os
from dataclasses import dataclass, field, replace

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph

from onnx_support import assert_same_outputs, open_session, run_session
from tensorflow_opaque_parts import OPAQUE_USERS

RANDOM = np.random.default_rng(7)
EDGES = np.float32([np.nan, -np.inf, -7, -2.5, -1, -0.5, -0.0, 0, 0.25, 1, 1.5, 2, 6, 30, np.inf])
# With "cuda", compiled cases run on a GPU, which may be the test driver's.
DEVICE = os.environ.get("BRAZE_TEST_DEVICE", "cpu")


def floats(*shape, low=None, high=None, dtype=np.float32):
    if low is None:
        return RANDOM.standard_normal(shape).astype(dtype)
    return RANDOM.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype=np.int32):
    return RANDOM.integers(low, high, shape).astype(dtype)


def texts(*rows):
    """An array of `bytes`, from those or from `str`."""
    encode = np.frompyfunc(lambda text: text.encode() if isinstance(text, str) else text, 1, 1)
    return encode(np.array(rows, object))


def text(one):
    return texts(one).reshape(())


def as_braze_gives(value):
    """TensorFlow's strings are `bytes`, and Braze's are `str`."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    decoded = [each.decode(errors="surrogateescape") for each in array.flat]
    return np.array(decoded, object).reshape(array.shape)


def pairs(values, others=None):
    """Two vectors that hold each value beside each of the others."""
    return [x.ravel() for x in np.meshgrid(values, values if others is None else others)]


def apply_all(names, *operands):
    """Runs ops whose inputs are `x`, or `x` and `y`. Their names have spaces between them."""
    return [
        getattr(tf.raw_ops, name)(**dict(zip("xy", operands, strict=False)))
        for name in names.split()
    ]


def tensors_in(structure):
    """Of ragged and sparse tensors too."""
    return tf.nest.flatten(structure, expand_composites=True)


@dataclass
class Case:
    """A function of tensors, and arrays for it. Constants go in the function.

    Each feed is a tuple with an array for each argument. A size that differs between the feeds is
    left open in the graph. Unless `empty` is off, the first feed is also run with no rows in the
    arguments that have as many as the first. Where TensorFlow's kernels lack what the function
    asks for, `reference` computes the same in another way.
    """

    function: object
    feeds: list
    empty: bool = True
    tolerance: dict = field(default_factory=dict)
    reference: object = None

    def all_feeds(self):
        feeds = [tuple(map(np.asarray, feed)) for feed in self.feeds]
        if not self.empty:
            return feeds
        rows = feeds[0][0].shape[:1]
        return [*feeds, tuple(x[:0] if x.ndim and x.shape[:1] == rows else x for x in feeds[0])]

    def trace(self):
        return self._traced

    @functools.cached_property
    def _traced(self):
        specs = []
        for i, arrays in enumerate(zip(*self.all_feeds(), strict=True)):
            sizes = zip(*(x.shape for x in arrays), strict=True)
            shape = [each[0] if len(set(each)) == 1 else None for each in sizes]
            specs.append(tf.TensorSpec(shape, tf.as_dtype(arrays[0].dtype), f"x{i}"))
        traced = tf.function(lambda *xs: tensors_in(self.function(*xs)), autograph=False)
        return traced.get_concrete_function(*specs)


def case(function, *arrays, also=(), empty=True, reference=None, **tolerance):
    return Case(function, [arrays, *also], empty, tolerance, reference)


def with_gradients(function):
    """Gives the function's outputs, and then the gradients of each for the float arguments.

    The gradient that flows into an output differs from element to element.
    """

    def differentiated(*xs):
        sources = [x for x in xs if x.dtype.is_floating]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(sources)
            ys = tf.nest.flatten(function(*xs))
        gradients = [tape.gradient(y, sources, y * 0.5 + 1) for y in ys if y.dtype.is_floating]
        return ys + [tf.convert_to_tensor(g) for g in tf.nest.flatten(gradients) if g is not None]

    return differentiated


def without_defaults(graph):
    """The bytes of the graph, with the attributes that have their defaults left out."""
    holder = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(holder)
    return holder.graph_def.SerializeToString()


def ops_in(graph_def):
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return {node.op for body in bodies for node in body}


def device_for(mode):
    return DEVICE if mode == "jit" else "cpu"


def assert_opaque_parts_are_listed(graph, report):
    """The page of operators is written without TensorFlow, from a list that this keeps true."""
    types = {op.name: op.type for op in graph.get_operations()}
    for cluster in report["clusters"]:
        sources = {types.get(name) for name in cluster["nodes"]}
        if cluster["ran"] == "interpreted" and None not in sources:
            for kind in cluster["ops"]:
                assert kind.startswith("string_") or sources & set(OPAQUE_USERS[kind]), sources


def runner(case, mode):
    """A function that runs the case's graph in one session of Braze, on arrays."""
    traced = case.trace()
    fetches = [tensor.name for tensor in traced.outputs]
    model = without_defaults(traced.graph)
    session = open_session(model, mode, fetches=fetches, device=device_for(mode))

    def run(*feed):
        outputs = run_session(session, mode, {f"x{i}": x for i, x in enumerate(feed)})
        if mode == "jit":
            assert_opaque_parts_are_listed(traced.graph, session.report())
        return outputs

    return run


def check(case, modes=("interpret", "jit")):
    feeds = case.all_feeds()
    peer = (replace(case, function=case.reference) if case.reference else case).trace()
    expected = [[y.numpy() for y in peer(*map(tf.constant, feed))] for feed in feeds]
    for mode in modes:
        run = runner(case, mode)
        for feed, wanted in zip(feeds, expected, strict=True):
            compare(case, run(*feed), wanted, f"{mode}, on shapes {[x.shape for x in feed]}")


def compare(case, outputs, expected, occasion):
    assert len(outputs) == len(expected)
    for i, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        try:
            assert_same_outputs([got], [as_braze_gives(wanted)], **case.tolerance)
        except AssertionError as error:
            source = case.trace().outputs[i].op.inputs[0].name
            raise AssertionError(f"output {i} ({source}), {occasion}: {error}") from None
