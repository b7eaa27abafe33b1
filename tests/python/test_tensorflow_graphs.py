"""How a GraphDef is read, fed, fetched and placed."""

import json
import pickle
import re

import numpy as np
import pytest

import braze
from graph_defs import (
    Raw,
    const,
    dtype,
    field,
    function,
    function_name,
    graph_def,
    listed,
    node,
    placeholder,
    shape,
)
from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session
from shell_support import braze_command, with_gpus

X = np.array([[1, -2, 3], [-4, 5, 6]], np.float32)

PIPELINE = graph_def(
    placeholder("file", [], "int32"),
    node("read", "ReadImages", "file"),
    node("halves", "SplitImages", "read"),
    node("scaled", "Neg", "halves:1"),
    placeholder("bias", [3]),
    node("sum", "AddV2", "scaled", "bias"),
    node("other", "ReadImages", "file"),
    node("out", "Mul", "sum", "other"),
)


def run(*nodes, mode="jit", functions=(), **feed):
    session = open_session(graph_def(*nodes, functions=functions), mode, fetches=["out"])
    return run_session(session, mode, feed)[0]


def test_unsupported_ops_are_listed_at_once():
    with pytest.raises(braze.UnsupportedError) as raised:
        braze.Session(PIPELINE).run(None, {"file": 1, "bias": X[0]})
    assert "ReadImages: nodes 'read', 'other'" in str(raised.value)
    assert "SplitImages: node 'halves'" in str(raised.value)


def test_any_tensor_can_be_fed_and_fetched_and_the_rest_is_pruned():
    session = braze.Session(PIPELINE, fallback=False)
    assert_same_outputs(session.run(["scaled:0"], {"halves:1": X}), [-X])
    assert_same_outputs(session.run(["sum"], {"scaled:0": X, "bias:0": [1, 2, 3]}), [X + abs(X[0])])
    assert_same_outputs(session.run(["sum"], {"scaled": X[:1], "bias": X[0]}), [X[:1] * 2])
    assert_same_outputs(session.run(["bias"], {"bias": X[0]}), [X[0]])
    assert session.report()["compilations"] == 3
    with pytest.raises(braze.InvalidError, match="missing input 'bias'"):
        session.run(["sum"], {"scaled": X})
    with pytest.raises(braze.InvalidError, match="no input 'bais'; did you mean 'bias'"):
        session.run(["sum"], {"bais": X})
    with pytest.raises(braze.InvalidError, match="no node named 'sun'; did you mean 'sum'"):
        session.run(["sun"], {})
    with pytest.raises(braze.InvalidError, match=r"'scaled' \(Neg\) has no output 1"):
        session.run(["scaled:1"], {"halves:1": X})


def test_a_part_of_a_graph_compiles_to_an_artifact(tmp_path):
    braze.compile(PIPELINE, tmp_path / "part.brz", inputs={"halves:1": X}, fetches=["sum"])
    session = braze.Session(tmp_path / "part.brz", fallback=False)
    assert_same_outputs(session.run(None, {"halves:1": X[:1], "bias": X[1]}), [X[1] - X[:1]])
    assert session.report()["compilations"] == 0


def test_ranks_and_defaults_are_found_at_the_call():
    model = graph_def(
        placeholder("x", None),
        const("two", 2),
        node("scale", "PlaceholderWithDefault", "two", dtype=dtype("float32"), shape=shape([])),
        node("out", "Mul", "x", "scale"),
    )
    session = pickle.loads(pickle.dumps(braze.Session(model, fallback=False)))
    assert [port.name for port in session.get_outputs()] == ["out"]
    for x in (X, X[0], X[:0]):
        assert_same_outputs(session.run(["out:0"], {"x": x}), [x * 2])
    assert_same_outputs(session.run(None, {"x": X, "scale": 3}), [X * 3])
    assert session.report()["compilations"] == 3


def test_an_old_graph_means_any_shape_by_that_of_a_scalar():
    model = graph_def(placeholder("x", []), node("out", "Neg", "x"), producer=21)
    assert_same_outputs(braze.Session(model).run(None, {"x": X}), [-X])


@pytest.mark.parametrize("count", [5, 50_000])
def test_a_constant_repeats_its_last_element(count):
    for elements in ([], [2.0], [2.0, 3.0]):
        tensor = listed("c", 1, [count], b"".join(field(5, each) for each in elements))
        wanted = np.array(elements + (elements or [0])[-1:] * (count - len(elements)), np.float32)
        got = run(tensor, placeholder("x", []), node("out", "AddV2", "c", "x"), x=1)
        assert_same_outputs([got], [wanted + 1])


@EACH_MODE
def test_a_control_edge_runs_an_assert(mode):
    nodes = (
        placeholder("x", [-1, 3]),
        placeholder("fine", [], "bool"),
        listed("text", 7, [], field(8, "x is too wild")),
        node("shown", "StringFormat", "x"),
        node("guard", "Assert", "fine", "text", "shown"),
        node("out", "Identity", "x", "^guard"),
    )
    assert_same_outputs([run(*nodes, mode=mode, x=X, fine=True)], [X])
    with pytest.raises(braze.InvalidError, match=r"'guard'.*x is too wild"):
        run(*nodes, mode=mode, x=X, fine=False)


def test_a_function_is_an_op_and_takes_attributes():
    convert = node("cast", "Cast", "a", DstT=Raw(field(9, "to")))
    library = [
        function("pair", ["a"], {"first": "a", "second": "cast:y:0"}, convert),
        function(
            "outer", ["b"], {"c": "p:second:0"}, node("p", "pair", "b", to=Raw(field(9, "T")))
        ),
    ]
    call = node("out", "PartitionedCall", "x", f=function_name("outer", T=dtype("int32")))
    got = run(placeholder("x", [2, 3]), call, functions=library, x=X)
    assert_same_outputs([got], [X.astype(np.int32)])


SIDES = (placeholder("x", [-1, 3]), placeholder("p", [], "bool"), node("s", "Switch", "x", "p"))


def test_a_dead_tensor_cannot_be_fetched():
    nodes = (*SIDES, node("out", "Neg", "s:1"))
    assert_same_outputs([run(*nodes, x=X, p=True)], [-X])
    with pytest.raises(braze.InvalidError, match="'out' is in a branch that is not taken"):
        run(*nodes, x=X, p=False)


def array_loop(count, *writes, **declared):
    """`out` stacks an array of `count` items, of which `n` trips write the node named `item`."""
    enter = {"frame_name": "loop", "is_constant": True}
    return (
        *(placeholder("x", [-1, -1]), placeholder("n", [], "int32"), const("zero", 0, "int32")),
        *(const("count", count, "int32"), const("all", range(count), "int32")),
        node("array", "TensorArrayV3", "count", dtype=dtype("float32"), **declared),
        *(node(f"in_{name}", "Enter", name, **enter) for name in ("x", "n", "array")),
        node("start", "Enter", "zero", frame_name="loop"),
        node("merge", "Merge", "start", "next"),
        node("less", "Less", "merge", "in_n"),
        node("go", "LoopCond", "less"),
        node("switch", "Switch", "merge", "go"),
        node("i", "Identity", "switch:1"),
        const("one", 1, "int32", "^i"),
        *writes,
        node("write", "TensorArrayWriteV3", "in_array", "i", "item"),
        node("more", "AddV2", "i", "one", "^write"),
        node("next", "NextIteration", "more"),
        node("end", "Exit", "switch"),
        node("out", "TensorArrayGatherV3", "array", "all", "^end", dtype=dtype("float32")),
    )


@EACH_MODE
def test_unwritten_items_are_zeros_of_the_shape_of_the_writes(mode):
    nodes = array_loop(2, node("item", "Neg", "in_x", "^i"))
    assert_same_outputs([run(*nodes, mode=mode, x=X, n=0)], [np.zeros((2, 2, 3), np.float32)])
    assert_same_outputs([run(*nodes, mode=mode, x=X, n=1)], [np.stack([-X, X * 0])])
    assert run(*array_loop(0, node("item", "Neg", "in_x", "^i")), mode=mode, x=X, n=0).shape == (
        0,
        2,
        3,
    )
    with pytest.raises(braze.InvalidError, match="'write'"):
        run(*nodes, mode=mode, x=X, n=3)


@EACH_MODE
def test_a_size_that_only_a_write_would_tell_is_one(mode):
    nodes = array_loop(2, node("size", "Pack", "i"), node("item", "Fill", "size", "value"))
    nodes += (const("value", 7, "float32", "^i"),)
    assert_same_outputs([run(*nodes, mode=mode, x=X, n=0)], [np.zeros((2, 1), np.float32)])
    with pytest.raises(braze.InvalidError, match="differ in the size of axis 0"):
        run(*nodes, mode=mode, x=X, n=2)


def test_a_value_inside_a_loop_is_neither_fetched_nor_fed():
    session = braze.Session(graph_def(*array_loop(2, node("item", "Neg", "in_x", "^i"))))
    with pytest.raises(braze.InvalidError, match=r"'item'.*inside a loop"):
        session.run(["item"], {"x": X, "n": 1})
    with pytest.raises(braze.InvalidError, match="a value in a loop cannot be fed"):
        session.run(["out"], {"item": X, "n": 1})


@pytest.mark.parametrize(
    ("outer", "inner", "wanted"),
    [
        ("", "/gpu:1", "cuda:1"),
        ("", "GPU:1", "cuda:1"),
        ("", "/job:worker/replica:0/task:3/device:GPU:1", "cuda:1"),
        ("", "/device:XLA_GPU:1", "cuda:1"),
        ("", "/device:GPU:*", "cuda"),
        ("", "/device:GPU", "cuda"),
        ("", "/job:ps/cpu:0", "cpu"),
        ("", "/job:ps/task:0", None),
        ("", "/device:TPU:0", None),
        ("/gpu:1", "/job:ps", "cuda:1"),
        ("/gpu:1", "/device:GPU:*", "cuda:1"),
        ("/gpu:1", "/device:CPU:0", "cpu"),
    ],
)
def test_device_strings(tmp_path, outer, inner, wanted):
    body = function("f", ["a"], {"b": "neg:y:0"}, node("neg", "Neg", "a", device=inner))
    model = graph_def(placeholder("x", [3]), node("out", "f", "x", device=outer), functions=[body])
    (tmp_path / "graph.pb").write_bytes(model)
    text = braze_command("opt", tmp_path / "graph.pb", "--passes", "none").stdout
    assert re.findall(r"on\((.*?)\)", text) == ([wanted] if wanted else [])


def test_a_class_puts_a_node_with_another(tmp_path):
    model = graph_def(
        placeholder("x", [64]),
        node("a", "Exp", "x", device="/gpu:1"),
        node("b", "Identity", "a", _class=["loc:@a"]),
        node("out", "Tanh", "x", "^b", _class=["loc:@b"]),
    )
    (tmp_path / "graph.pb").write_bytes(model)
    words = ("--random-inputs", "--no-fallback", "--report", tmp_path / "ran")
    braze_command("run", tmp_path / "graph.pb", *words, env=with_gpus("80,90"))
    clusters = json.loads((tmp_path / "ran").read_text())["clusters"]
    assert [each["device"] for each in clusters if "out" in each["nodes"]] == ["cuda:1"]


RECURSION = function("f", ["a"], {"b": "again:b:0"}, node("again", "f", "a"))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("out", "Neg", "y")], "'out'.*no node named 'y'"),
        ([node("out", "Neg", "x"), node("out", "Abs", "x")], "two nodes named 'out'"),
        ([node("a", "AddV2", "x", "out"), node("out", "Neg", "a")], "cycle through node"),
        ([node("out", "Neg", "x", device="/gpu:one")], "'/gpu:one' is not a device"),
        ([node("out", "Exit", "x")], "in no loop"),
        ([node("out", "Switch", "x")], "lacks an input"),
        ([node("out", "Neg")], "input 0 is missing"),
        ([node("out", "f", "x")], "may not call itself"),
        ([node("out", "PartitionedCall", "x", f=function_name("g"))], "no function 'g'"),
        ([listed("out", 1, [3], field(4, b"12345"))], r"f32\[3\], but has 5 bytes"),
        ([listed("out", 1, [2**40, 2**40], b"")], "'out'"),
        ([const("out", 1, "complex64")], "complex64"),
    ],
)
def test_a_bad_graph_is_refused_with_its_node(nodes, message):
    with pytest.raises((braze.InvalidError, braze.UnsupportedError), match=message):
        run(placeholder("x", [2, 3]), *nodes, functions=[RECURSION], x=X)


def test_a_cut_file_is_named():
    with pytest.raises(braze.InvalidError, match="GraphDef that is cut short after 60 bytes"):
        braze.Session(PIPELINE[:60])
