"""Sequences and optionals as a model's inputs and outputs, from Python and the command line."""

from pathlib import Path

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session
from shell_support import braze_command, model_bytes

PUSH = model_bytes("""
push (seq(float[n, 2]) xs, optional(float[m, 2]) extra)
    => (seq(float[k, 2]) ys, optional(float[m, 2]) same) {
    has = OptionalHasElement(extra)
    ys = If<then_branch = yes () => (a) { x = OptionalGetElement(extra) a = SequenceInsert(xs, x) },
            else_branch = no () => (b) { b = Identity(xs) }>(has)
    same = Identity(extra)
}""")
A, B, EMPTY = (np.arange(2 * rows, dtype="f").reshape(rows, 2) + rows for rows in (1, 3, 0))


def assert_pushes(session, mode):
    for xs in ([], [A], (B, EMPTY, A)):
        assert_same_outputs(run_session(session, mode, {"xs": xs, "extra": B}), [[*xs, B], B])
        for absent in ({}, {"extra": None}):
            assert_same_outputs(run_session(session, mode, {"xs": xs} | absent), [list(xs), None])
    assert session.report()["compilations"] <= 1


@pytest.fixture(autouse=True)
def in_folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("push.onnx").write_bytes(PUSH)


@EACH_MODE
def test_lists_and_none(mode):
    assert_pushes(open_session(PUSH, mode), mode)


@EACH_MODE
def test_the_text_form_keeps_the_interface(mode):
    text = braze_command("opt", "push.onnx").stdout
    session = open_session(text.encode(), mode)
    assert_pushes(session, mode)
    assert [port.type for port in session.get_inputs() + session.get_outputs()] == [
        "seq(tensor(float))",
        "optional(tensor(float))",
    ] * 2
    fetching = open_session(text.encode(), mode, fetches=["ys"])
    assert_same_outputs(fetching.run(None, {"xs": [A]}), [[A]])


@EACH_MODE
def test_sequences_hold_strings(mode):
    model = model_bytes("""m (seq(string[n]) xs, string[k, 2] x, bool flag) => (ys) {
        rows = If<then_branch = yes () => (a) { a = SplitToSequence<keepdims=0>(x) },
                  else_branch = no () => (b) { b = SequenceEmpty<dtype=8>() }>(flag)
        joined = ConcatFromSequence<axis=0>(xs)
        ys = SequenceInsert(rows, joined) }""")
    session = open_session(model, mode)
    x = np.array([["a", ""], ["b", "long enough to be on the heap"]], object)
    for flag in (True, False):
        outputs = run_session(session, mode, {"xs": [x[1], ["c"]], "x": x, "flag": flag})
        assert_same_outputs(outputs, [[*x[: 2 * flag], np.array([*x[1], "c"], object)]])


def test_ports_are_described():
    inputs = open_session(PUSH, "interpret").get_inputs()
    assert [(port.type, port.shape) for port in inputs] == [
        ("seq(tensor(float))", ["n", 2]),
        ("optional(tensor(float))", ["m", 2]),
    ]


def test_items_may_be_lists_or_strided_and_outputs_are_picked():
    outputs = open_session(PUSH, "interpret").run(["same", "ys"], {"xs": [[[1, 2]], B[::2]]})
    assert_same_outputs(outputs, [None, [A, B[::2]]])


def test_an_inner_sequence_can_be_fetched():
    model = model_bytes("""m (float[n, 2] x) => (int64 count) {
        rows = SplitToSequence<keepdims=0>(x) count = SequenceLength(rows) }""")
    assert_same_outputs(open_session(model, "interpret").run(["rows"], {"x": B}), [list(B)])


@EACH_MODE
def test_undeclared_ranks_are_taken_from_the_call(mode):
    model = model_bytes("""m (optional(seq(float[])) xs) => (seq(float[]) ys) {
        has = OptionalHasElement(xs)
        ys = If<then_branch = yes () => (a) {
                    s = OptionalGetElement(xs)
                    a = SequenceMap<body = each (x) => (y) { y = Transpose(x) }>(s)
                }, else_branch = no () => (b) { b = SequenceEmpty() }>(has)
    }""")
    session = open_session(model, mode)
    for xs in ([A, B], [B, A, A], [A[0], B, np.float32(7)], [], [A[0]], None):
        assert_same_outputs(run_session(session, mode, {"xs": xs}), [[x.T for x in xs or []]])
    assert session.report()["compilations"] <= 5


@EACH_MODE
def test_an_optional_may_decide_the_structure(mode):
    model = model_bytes("""m (float[n, 2] x, optional(int64[1]) axes) => (y) {
        given = OptionalGetElement(axes) y = ReduceSum(x, given) }""")
    session = open_session(model, mode)
    for axis in (0, 1):
        outputs = run_session(session, mode, {"x": B, "axes": [axis]})
        assert_same_outputs(outputs, [B.sum(axis, keepdims=True)])
    with pytest.raises(braze.InvalidError, match="'axes' is an empty optional"):
        session.run(None, {"x": B})
    Path("m.onnx").write_bytes(model)
    assert "missing input 'axes'" in braze_command("opt", "m.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r"missing input 'xs' \(sequence of f32\[n, 2\]\)"),
        ({"xs": A}, "input 'xs' is a tensor, but the model takes sequence of f32"),
        ({"xs": None}, "input 'xs' is empty, but the model takes"),
        ({"xs": [A, A.astype("d")]}, r"item 1 of input 'xs' is f64\[1, 2\]"),
        ({"xs": [A[0]]}, r"item 0 of input 'xs' is f32\[2\]"),
        ({"xs": [], "extra": B.T}, r"input 'extra' is f32\[2, 3\]"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    with pytest.raises(braze.InvalidError, match=message):
        open_session(PUSH, "interpret").run(None, inputs)


def test_nested_sequences_are_refused():
    model = model_bytes("m (seq(seq(float)) x) => (y) { y = Identity(x) }")
    with pytest.raises(braze.UnsupportedError, match="input 'x': nested sequence"):
        braze.Session(model)


@pytest.mark.parametrize("row", [[3, 1, 2], [-1, 1, 1], [0, 2, 1], [0, 1, -1], [5, 0, 0]])
def test_a_layout_that_leaves_its_elements_is_an_error(row):
    text = b"""bir 1 graph(%e: f32[4], %l: i64[1, 3]) {
        return %e elements_of("ys"), %l layout_of("ys") }"""
    with pytest.raises(braze.InvalidError, match=r"layout of output 'ys'|negative size"):
        open_session(text, "interpret").run(None, {"e": [1, 2, 3, 4], "l": [row]})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ('%a: f32[n] elements_of("s")', "lack a layout"),
        ('%a: i64[n, 2] layout_of("s")', "follows no elements"),
        ('%a: bool[] presence_of("s")', "has no contents"),
        ('%a: f32[] presence_of("s"), %s: f32[]', r"cannot have f32\[\] in the role presence_of"),
        ('%a: f32[n] elements_of("s"), %b: i64[k, 99] layout_of("s")', "in the role layout_of"),
        ("%a: i64[3] entropy", "in the role entropy"),
        ('%s: f32[], %a: f32[n] elements_of("s"), %b: i64[k, 2] layout_of("s")', "two inputs"),
    ],
)
def test_roles_that_do_not_fit_are_refused(inputs, message):
    with pytest.raises(braze.InvalidError, match=message):
        braze.Session(f"bir 1 graph({inputs}) {{ return %a }}".encode())


def test_the_command_names_the_tensors_of_a_sequence():
    np.savez("in.npz", **{"xs[0]": A, "xs[1]": B})
    printed = braze_command("run", "push.onnx", "--inputs", "in.npz", "--output", "out.npz").stdout
    assert printed.startswith("ys[0]: f32[1, 2] = [1, 2]\nys[1]: f32[3, 2]")
    assert printed.endswith("same: an empty optional\n")
    saved = np.load("out.npz")
    assert_same_outputs([saved[name] for name in ("ys[0]", "ys[1]")], [A, B])
    assert "ys[1]: f32[1, 2]" in braze_command("run", "push.onnx", "--random-inputs").stdout
    assert "median" in braze_command("bench", "push.onnx", "--seconds", "0.01").stdout


def test_the_command_says_how_to_give_a_sequence():
    np.save("a.npy", A)
    assert "'xs[0]'" in braze_command("run", "push.onnx", "--input", "xs=a.npy", status=1).stderr
