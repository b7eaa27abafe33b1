"""Loops, branches, calls and lists in both forms, with their gradients."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from graphs import check_graph, new_graph, v1
from programs import PROGRAMS
from reference import floats, ops_in

FEEDS = [{"x:0": floats(rows, 3), "n:0": n} for rows, n in [(4, 3), (5, 5), (2, 1), (3, 0)]]


def with_gradient(program, frames):
    with new_graph(frames) as graph:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        outputs = tf.nest.flatten(program(x, v1.placeholder(tf.int32, [], "n")))
        loss = tf.add_n([tf.reduce_sum(tf.sin(y)) for y in outputs if y.dtype == tf.float32])
        return graph, [*outputs, tf.convert_to_tensor(tf.gradients(loss, x)[0])]


def rare_ops(x, n):
    raw = tf.raw_ops
    shape = {"element_shape": [3]}
    typed = {"element_dtype": tf.float32}
    rows = raw.TensorListScatter(tensor=x[:2], indices=[3, 1], **shape)
    longer = raw.TensorListResize(input_handle=rows, size=n + 2)
    spaced = raw.TensorListScatterV2(tensor=x[:1], indices=[n], num_elements=7, **shape)
    stack = raw.StackV2(max_size=-1, elem_type=tf.float32)
    with tf.control_dependencies([raw.StackPushV2(handle=stack, elem=x)]):
        popped = raw.StackPopV2(handle=stack, elem_type=tf.float32)
    array = tf.TensorArray(tf.float32, 1).write(0, x)
    closes = [tf.print(n), v1.assert_less(n, 9), tf.no_op()]
    with tf.control_dependencies([popped, array.size()]):
        closes += [raw.StackCloseV2(handle=stack), array.close()]
    with tf.control_dependencies(closes):
        copies = [
            *(raw.DeepCopy(x=x), tf.guarantee_const(x), *tf.identity_n([x, n]), v1.Print(x, [])),
            *(raw.PreventGradient(input=x), raw.Snapshot(input=x), tf.stop_gradient(x)),
            raw.CheckNumerics(tensor=x, message="x"),
            raw.CheckNumericsV2(tensor=x, message="x"),
            *(tf.ensure_shape(x, [None, 3]), v1.placeholder_with_default(x, None)),
        ]
    sides = raw.Switch(data=x, pred=n > 1)
    return [
        *(popped, *copies, raw.ToBool(input=n), raw.ToBool(input=x[:n])),
        *raw.Merge(inputs=[sides[0] * 2, sides[1] + 1]),
        raw.TensorListStack(input_handle=longer, **shape, **typed),
        raw.TensorListStack(input_handle=spaced, **shape, **typed),
        *raw.TensorListConcat(
            input_handle=raw.TensorListFromTensor(tensor=x, **shape), **shape, **typed
        ),
        raw.TensorListElementShape(input_handle=rows, shape_type=tf.int64),
        raw.OptionalHasValue(optional=raw.OptionalNone()),
        *raw.BroadcastGradientArgs(s0=tf.shape(x[:1]), s1=tf.shape(x[None, :n])),
        *raw.BroadcastGradientArgs(s0=tf.shape(x[:1]), s1=tf.shape(x[:n])),
        *raw.BroadcastGradientArgs(s0=[1, 3], s1=[1, 1, 3]),
        *raw.BroadcastGradientArgs(s0=[1, 3], s1=[1, 3]),
    ]


def with_effects(x, n):
    """An Assert makes If, Case, While and calls stateful."""

    def guarded(y):
        with tf.control_dependencies([tf.debugging.assert_less(n, 9)]):
            return y * 2

    y = tf.function(guarded)(tf.cond(n > 1, lambda: guarded(x), lambda: x))
    y = tf.switch_case(n, [lambda: guarded(y), lambda: -y])
    return tf.while_loop(lambda i, _: i < n, lambda i, z: (i + 1, guarded(z)), (0, y))


def fake_parameter(x, n):
    """One branch has nothing to give for what only the same branch of a later If reads."""
    fake = functools.partial(tf.raw_ops.FakeParam, dtype=tf.float32, shape=x.shape)
    y, kept = tf.cond(n > 1, lambda: (x * x, tf.exp(x)), lambda: (-x, fake()))
    return [tf.cond(n > 1, lambda: y + kept, lambda: y)]


def without_gradient(program, frames):
    with new_graph(frames) as graph:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        return graph, list(program(x, v1.placeholder(tf.int32, [], "n")))


GRAPHS = {
    f"{program.__name__}-{'frames' if frames else 'functions'}": with_gradient(program, frames)
    for program in PROGRAMS
    for frames in (True, False)
}
GRAPHS["rare_ops"] = without_gradient(rare_ops, frames=True)
GRAPHS["with_effects"] = without_gradient(with_effects, frames=False)
GRAPHS["fake_parameter"] = without_gradient(fake_parameter, frames=False)
COVERS = set().union(*(ops_in(graph.as_graph_def()) for graph, _ in GRAPHS.values()))


@pytest.mark.parametrize("name", GRAPHS)
def test_program(name):
    check_graph(*GRAPHS[name], FEEDS)


@pytest.mark.parametrize("form", ["frames", "functions"])
@pytest.mark.parametrize("name", ["recurrence", "branches", "nested_loops", "dynamic_array"])
def test_program_on_no_rows(name, form):
    check_graph(*GRAPHS[f"{name}-{form}"], [{"x:0": np.zeros((0, 3), np.float32), "n:0": 0}])
