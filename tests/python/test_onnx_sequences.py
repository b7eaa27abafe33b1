"""Sequences and optionals inside a model, against ONNX Runtime."""

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, assert_like_onnx_runtime, open_session, parse, run_session

pytestmark = EACH_MODE

NUMBERS = (
    "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, int64[1] front = {0}"
)
INPUTS = "float[n, 3] x, float[m, 3] y, int64 at"

# Each makes `s`, which holds at least three matrices of three columns, in one of the ways in which
# the importer keeps a sequence.
SEQUENCES = {
    "separate and alike": "a = Neg(x) b = Abs(x) s = SequenceConstruct(x, a, b)",
    "separate and different": "a = Neg(x) s = SequenceConstruct(x, y, a)",
    "rows": "s = SplitToSequence(x)",
    "pieces": "s = SplitToSequence(x, two)",
    "pieces of given sizes": """
        zeros = Shape<end=1>(y) ones = Shape<end=1>(x)
        both = Concat<axis=0>(y, x, y)
        listed = Concat<axis=0>(zeros, ones, zeros)
        positive = Greater(listed, last)
        sizes = Compress(listed, positive)
        s = SplitToSequence(both, sizes)""",
    "stacked by a loop": """
        empty = SequenceEmpty()
        size = Size(x)
        s = Loop<body = trip (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {
            on = Identity(go)
            factor = Cast<to=1>(i)
            scaled = Mul(y, factor)
            new = SequenceInsert(old, scaled)
        }>(size, , empty)""",
    "ragged from a loop": """
        empty = SequenceEmpty()
        size = Size(x)
        s = Loop<body = trip (int64 i, bool go, seq(float[]) old) => (bool on, seq(float[]) new) {
            on = Identity(go)
            end = Unsqueeze(i, front)
            head = Slice(x, front, end)
            new = SequenceInsert(old, head, zero)
        }>(size, , empty)""",
}
EACH_SEQUENCE = pytest.mark.parametrize("making", SEQUENCES.values(), ids=SEQUENCES)
CALLS = [{"n": n, "m": m, "at": at} for n, m in ((5, 2), (6, 0)) for at in (0, 2, -1, -3)]


def model_of(body, inputs=INPUTS):
    return parse(inputs, body, constants=NUMBERS)


@EACH_SEQUENCE
def test_reading(making, mode):
    body = f"""{making}
        out0 = SequenceLength(s)
        out1 = SequenceAt(s, at)
        out2 = SequenceAt(s, one)
        out3 = SequenceAt(s, last)
        out4 = Identity(s)"""
    session = assert_like_onnx_runtime(model_of(body), mode, CALLS)
    assert session.report()["compilations"] <= 1


@EACH_SEQUENCE
def test_editing(making, mode):
    body = f"""{making}
        first = SequenceAt(s, zero)
        alike = Exp(first)
        vector = ReduceSum<keepdims=0>(x, front)
        out0 = SequenceInsert(s, alike, at)
        out1 = SequenceInsert(s, y, one)
        out2 = SequenceInsert(s, vector)
        out3 = SequenceErase(s, at)
        shorter = SequenceErase(s)
        out4 = SequenceErase(shorter, zero)
        out5 = SequenceAt(out3, last)
        out6 = ConcatFromSequence<axis=-2>(out1)"""
    assert_like_onnx_runtime(model_of(body), mode, CALLS)


@EACH_SEQUENCE
def test_mapping(making, mode):
    body = f"""{making}
        out0, out1 = SequenceMap<body = each (float[] a, float[] b, float[] c)
                                        => (float[] d, float[] e) {{
            d = Concat<axis=0>(a, c, b)
            e = ReduceSum(a, front)
        }}>(s, s, y)
        out2 = ConcatFromSequence<axis=1, new_axis=1>(out1)
        out3 = ConcatFromSequence<axis=-1>(out1)"""
    assert_like_onnx_runtime(model_of(body), mode, CALLS[::4])


@EACH_SEQUENCE
@pytest.mark.parametrize(
    "op", ["SequenceAt(s, at)", "SequenceErase(s, at)", "SequenceInsert(s, y, at)"]
)
def test_a_position_out_of_range_names_the_node(making, op, mode):
    session = open_session(
        model_of(f"{making} out0 = SequenceLength(s) [culprit] out1 = {op}"), mode
    )
    inputs = {"x": np.ones((5, 3), "f"), "y": np.ones((2, 3), "f")}
    length, _ = run_session(session, mode, inputs | {"at": 0})
    highest = length if "Insert" in op else length - 1
    for at in (-length, highest):
        run_session(session, mode, inputs | {"at": at})
    for at in (-length - 1, highest + 1, 2**62, -(2**63)):
        with pytest.raises(braze.InvalidError, match=r"'culprit'.*out of range"):
            session.run(None, inputs | {"at": at})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s = SequenceConstruct(x) out = SequenceAt(s, one)", "position 1 is out of range"),
        ("s = SequenceEmpty() out = SequenceAt(s, at)", "the sequence is empty"),
        ("out = SequenceConstruct(x, at)", r"a sequence of f32 cannot hold i64\[\]"),
        ("s = SequenceConstruct(x) out = Neg(s)", "input 's' is a sequence, but must be a tensor"),
        ("out = SequenceLength(x)", "input 'x' is a tensor, but must be a sequence"),
        ("out = SplitToSequence(x, at)", "pieces cannot have size 0"),
        ("o = Optional() out = OptionalGetElement(o)", "input 'o' is an empty optional"),
        ("s = SplitToSequence(y) out = SequenceAt(s, two)", "position 2 is out of range"),
        (
            "s = SplitToSequence(x, two) out = ConcatFromSequence<axis=1>(s)",
            "tensors of the sequence differ in shape",
        ),
        (
            """s = SplitToSequence(x) t = SplitToSequence(y)
            out = SequenceMap<body = each (a, b) => (c) { c = Add(a, b) }>(s, t)""",
            "sequences differ in length",
        ),
    ],
)
def test_misuse_names_the_node(body, message, mode):
    inputs = {"x": np.ones((5, 3), "f"), "y": np.ones((2, 3), "f"), "at": 0}
    with pytest.raises(braze.InvalidError, match=f"'out'.*{message}"):
        open_session(model_of(body), mode).run(None, inputs)


@pytest.mark.parametrize("shape", ["6, 4", "n, 4", "200, m"])
@pytest.mark.parametrize("axis", [0, -1])
def test_splitting_along_any_axis(shape, axis, mode):
    body = f"""
        three = Add(one, two)
        out0 = SplitToSequence<axis={axis}, keepdims=0>(x)
        out1 = SplitToSequence<axis={axis}>(x, three)
        out2 = SplitToSequence<axis={axis}>(x, size)
        out3 = ConcatFromSequence<axis={axis}>(out1)
        out4 = ConcatFromSequence<axis=1, new_axis=1>(out0)
        out5 = SequenceAt(out2, last)
        out6 = SplitToSequence<axis={axis}, keepdims=0>(x, one)"""
    calls = [{"n": 7, "m": 5, "size": 2}, {"n": 1, "m": 3, "size": 300}]
    assert_like_onnx_runtime(model_of(body, f"float[{shape}] x, int64 size"), mode, calls)


@pytest.mark.parametrize("shape", ["n, 6", "2, n"])
def test_a_split_that_is_indexed_by_constants_leaves_only_slices(shape, mode):
    body = """s = SplitToSequence<axis=1>(x, two)
        a = SequenceAt(s, zero) b = SequenceAt(s, two) out = Add(a, b)"""
    session = assert_like_onnx_runtime(model_of(body, f"float[{shape}] x"), mode, [{"n": 6}])
    ops = {op for cluster in session.report()["clusters"] for op in cluster["ops"]}
    assert "add" in ops
    assert not ops & {"concat", "gather", "while", "bind_size", "transpose"}


BRANCHES = [
    "SequenceEmpty()",
    "SequenceConstruct(x)",
    "SequenceConstruct(y, x)",
    "SplitToSequence(x)",
    "SplitToSequence<keepdims=0>(y)",
]


@pytest.mark.parametrize(
    ("yes", "no"), [(yes, no) for i, yes in enumerate(BRANCHES) for no in BRANCHES[i:]]
)
def test_branches_may_give_any_two_sequences(yes, no, mode):
    body = f"""s = If<then_branch = yes () => (a) {{ a = {yes} }},
                      else_branch = no () => (b) {{ b = {no} }}>(flag)
        out = SequenceInsert(s, y)"""
    calls = [{"n": n, "m": 2, "flag": flag} for n in (1, 3) for flag in (True, False)]
    assert_like_onnx_runtime(model_of(body, f"{INPUTS}, bool flag"), mode, calls)


def test_sizes_that_only_a_branch_knows_stay_inside_it(mode):
    body = """s = If<
        then_branch = yes () => (a) { found = NonZero(x) a = SequenceConstruct(found, found) },
        else_branch = no () => (b) { b = SequenceEmpty<dtype=7>() }>(flag)
        out = Identity(s)"""
    calls = [{"n": 3, "flag": flag} for flag in (True, False)]
    assert_like_onnx_runtime(model_of(body, "float[n] x, bool flag"), mode, calls)


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("SequenceEmpty()", "new = SequenceInsert(old, x)"),
        ("SequenceConstruct(x)", "new = SequenceInsert(old, y, i)"),
        ("SplitToSequence(x)", "new = SequenceErase(old)"),
        (
            "SequenceConstruct(x, y)",
            """a = SequenceAt(old, zero) b = SequenceAt(old, one)
            c = Concat<axis=0>(a, b) new = SequenceConstruct(b, c)""",
        ),
        (
            "SequenceConstruct(x)",
            "a = SequenceAt(old, last) b = Concat<axis=0>(a, y) new = SequenceInsert(old, b)",
        ),
        (
            "SequenceConstruct(x, y, x)",
            """a = SequenceAt(old, zero) b = Neg(a)
            c = SequenceErase(old, zero) new = SequenceInsert(c, b)""",
        ),
        (
            "SequenceEmpty()",
            """later = Greater(i, zero)
            item = If<then_branch = yes () => (a) { b = SequenceAt(old, last) a = Add(b, x) },
                      else_branch = no () => (c) { c = Identity(x) }>(later)
            new = SequenceInsert(old, item)""",
        ),
        (
            "SequenceEmpty()",
            """new = Loop<body = inner (int64 j, bool g, seq(float[]) a)
                                    => (bool h, seq(float[]) b) {
                h = Identity(g) row = Gather(x, j) b = SequenceInsert(a, row)
            }>(i, , old)""",
        ),
    ],
    ids=["append", "insert", "pop", "swap", "grow", "rotate", "look back", "nested"],
)
def test_loops_carry_sequences(start, step, mode):
    body = f"""s = {start}
        out0, out1 = Loop<body = trip (int64 i, bool go, seq(float[]) old)
                                   => (bool on, seq(float[]) new, int64 count) {{
            on = Identity(go) {step} count = SequenceLength(new)
        }}>(at, , s)"""
    calls = [{"n": 4, "m": 2, "at": trips} for trips in (0, 1, 4)]
    assert_like_onnx_runtime(model_of(body), mode, calls)


def test_a_long_loop_keeps_all_that_it_appends(mode):
    body = """empty = SequenceEmpty()
        s = Loop<body = trip (int64 i, bool go, seq(int64) old) => (bool on, seq(int64) new) {
            on = Identity(go) new = SequenceInsert(old, i)
        }>(at, , empty)
        out = ConcatFromSequence<axis=0, new_axis=1>(s)"""
    (out,) = run_session(open_session(model_of(body, "int64 at"), mode), mode, {"at": 3000})
    assert out.tolist() == list(range(3000))


def test_an_optional_is_filled_in_a_loop(mode):
    body = """none = Optional()
        out = Loop<body = trip (int64 i, bool go, old) => (bool on, new) {
            on = Identity(go)
            has = OptionalHasElement(old)
            sum = If<then_branch = yes () => (a) { b = OptionalGetElement(old) a = Add(b, x) },
                     else_branch = no () => (c) { c = Identity(x) }>(has)
            new = Optional(sum)
        }>(at, , none)"""
    session = open_session(model_of(body, "float[n] x, int64 at"), mode)
    assert run_session(session, mode, {"x": [1, 2], "at": 0}) == [None]
    assert run_session(session, mode, {"x": [1, 2], "at": 3})[0].tolist() == [3, 6]


def test_functions_take_and_give_sequences(mode):
    functions = """<domain: "local", opset_import: ["" : 18]>
        Push (s, x) => (t) { t = SequenceInsert(s, x) }"""
    model = parse(
        "float[n] x", "s = SequenceConstruct(x) out = local.Push(s, x)", functions=functions
    )
    assert_like_onnx_runtime(model, mode, [{"n": 2}])
