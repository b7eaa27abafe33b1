"""The limits of docs/limits.md: what is within them runs, and what is past them is refused."""

import resource
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import graph_defs as tf
from shell_support import braze_command

X = np.float32([1, -2, 3])
FLOATS = TensorProto.FLOAT


@pytest.fixture(autouse=True)
def folder_with_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def stack_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_STACK, (size, size))


def run(model, *flags, status=0, stack=1 << 20):
    """With the stack of a host program's small thread."""
    Path("model").write_bytes(model.encode() if isinstance(model, str) else model)
    words = ("run", "model", "--input", "x=x.npy", "--output", "y.npz", "--no-fallback", *flags)
    done = braze_command(*words, status=status, preexec_fn=stack_of(stack))
    return done.stderr if status else next(iter(np.load("y.npz").values()))


def onnx_graph(nodes, output, inputs=("x",)):
    inputs = [helper.make_tensor_value_info(name, FLOATS, ["n"]) for name in inputs]
    return helper.make_graph(
        nodes, "g", inputs, [helper.make_tensor_value_info(output, FLOATS, None)]
    )


def onnx_bytes(nodes, output, functions=()):
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    graph = onnx_graph(nodes, output)
    return helper.make_model(graph, opset_imports=opsets, functions=functions).SerializeToString()


def text(lines, result):
    return "bir 1\ngraph(%x: f32[n]) {\n" + "\n".join(lines) + f"\nreturn {result}\n}}\n"


def onnx_chain(op, length):
    names = ["x", *(f"v{i}" for i in range(length))]
    others = ["x"] if op == "Add" else []
    nodes = [helper.make_node(op, [a, *others], [b]) for a, b in pairwise(names)]
    return onnx_bytes(nodes[::-1], names[-1])


def tensorflow_chain(op, length):
    names = ["x", *(f"v{i}" for i in range(length))]
    others = ["x"] if op == "Add" else []
    nodes = [tf.node(b, op, a, *others) for a, b in pairwise(names)]
    return tf.graph_def(*nodes[::-1], tf.placeholder("x", [-1]))


@pytest.mark.parametrize("chain", [onnx_chain, tensorflow_chain])
@pytest.mark.parametrize(("op", "factor"), [("Add", 5001), ("Identity", 1), ("Neg", 1)])
def test_the_stack_does_not_follow_the_length_of_a_graph(chain, op, factor):
    np.testing.assert_array_equal(run(chain(op, 5000), stack=256 << 10), X * factor)


def test_nor_does_it_follow_a_chain_of_pads():
    lines = ["%zero = constant(0) : f32[]", "%v0 = neg(%x)"]
    lines += [f"%v{i + 1} = pad(%v{i}, %zero, high = [1])" for i in range(200)]
    np.testing.assert_array_equal(run(text(lines, "%v200"), stack=256 << 10), np.pad(-X, (0, 200)))


def nested_branches(depth):
    nodes = [helper.make_node("Neg", ["x"], ["y0"])]
    for level in range(depth):
        other = onnx_graph([helper.make_node("Abs", ["x"], [f"z{level}"])], f"z{level}", ())
        branches = {"then_branch": onnx_graph(nodes, f"y{level}", ()), "else_branch": other}
        nodes = [helper.make_node("If", ["go"], [f"y{level + 1}"], **branches)]
    total = helper.make_node("ReduceSum", ["x"], ["total"], keepdims=0)
    go = helper.make_node("Cast", ["total"], ["go"], to=TensorProto.BOOL)
    return onnx_bytes([total, go, *nodes], f"y{depth}")


def nested_calls(depth, calls=1):
    """Each function calls the next one so often."""
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    functions = []
    for level in range(depth):
        op, domain = (f"f{level - 1}", "local") if level else ("Neg", "")
        nodes = [
            helper.make_node(op, [f"v{i}"], [f"v{i + 1}"], domain=domain) for i in range(calls)
        ]
        functions.append(
            helper.make_function("local", f"f{level}", ["v0"], [f"v{calls}"], nodes, opsets)
        )
    return onnx_bytes(
        [helper.make_node(f"f{depth - 1}", ["x"], ["y"], domain="local")], "y", functions
    )


def nested_text(depth):
    lines = ["%total = reduce(%x, axes = [0], combine = add)", "%go = cast(%total) : bool[]"]
    lines += [f"%y{level} = if(%go) () {{" for level in range(depth)]
    lines += [f"%y{depth} = neg(%x)"]
    lines += [f"yield %y{level + 1} }} () {{ yield %x }}" for level in reversed(range(depth))]
    return text(lines, "%y0")


@pytest.mark.parametrize("mode", ["jit", "interpret"])
@pytest.mark.parametrize(
    ("nested", "depth"), [(nested_branches, 30), (nested_calls, 64), (nested_text, 64)]
)
def test_deep_nesting_runs(nested, depth, mode):
    np.testing.assert_array_equal(run(nested(depth), "--mode", mode), -X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: nested_calls(65), "calls nest more than 64 deep"),
        (lambda: nested_text(5000), "more than 256 deep"),
        (lambda: text([f"%y = reshape(%x) : f32[{'(' * 5000}n{')' * 5000}]"], "%y"), "256 deep"),
        (
            lambda: text([f"%y = iota(axis = 0) : f32[{'max(n - ' * 200}n{', 1)/3' * 200}]"], "%y"),
            "a size is a formula more than 256 deep",
        ),
        (lambda: nested_calls(40, calls=2), "more than 2000000 nodes"),
        (
            lambda: text([f"%y = reshape(%x) : f32[{'1, ' * 32}n]"], "%y"),
            "rank 33 is above the limit of 32",
        ),
        (lambda: text([f"%y = broadcast(%x) : f32[{2**40}, {2**40}, n]"], "%y"), "is too large"),
        (
            lambda: text(
                [
                    f"%wide = broadcast(%x) : f32[{2**30}, {2**30 + 1}]",
                    "%y = arg_reduce(%wide, axis = 0, combine = max)",
                ],
                "%y",
            ),
            "the operand is too large: arg_reduce",
        ),
    ],
)
def test_what_is_past_a_limit_is_refused(model, message):
    assert message in run(model(), status=1)


@pytest.mark.parametrize("mode", ["jit", "interpret"])
@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        (f"{2**42}", "out of memory"),
        (f"{2**31}, {2**30}", "is too large"),
        (", ".join(["n*n*n*n*n*n*n*n*n*n"] * 4), "is too large"),
    ],
)
def test_a_tensor_that_is_too_large_is_refused(sizes, message, mode):
    model = text([f"%wide = broadcast(%x) : f32[{sizes}, n]", "%y = exp(%wide)"], "%y")
    assert message in run(model, "--mode", mode, status=1)
