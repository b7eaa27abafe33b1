"""Ranks that depend on sizes or on data, as after PyTorch's squeeze, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

import braze
from onnx_support import EACH_MODE, assert_like_onnx_runtime, open_session, parse, run_session
from shell_support import braze_command

CONSTANTS = """int64[1] first = {0}, int64[1] second = {1}, int64[1] flat = {-1}, float zero = {0},
    int64[1] one = {1}, int64[3] cube = {1, -1, 2}"""
SIZES = [{"n": n} for n in (3, 1, 0, 1, 2)]
# Of these, 2, 1, 0, 1 and 4 are above 0.
DATA = [{"x": x} for x in ([1, -1, 2, 0], [0, 0, 3, 0], [0] * 4, [5, 0, 0, 0], [1] * 4)]
POSITIVE = "above = Greater(x, zero) found = NonZero(above) picked = Gather(x, found)"
# More nodes than are worth importing twice.
LONG = " ".join(f"y{i + 1} = Tanh(y{i})" for i in range(100)) + " out = Neg(y100)"


def squeeze(result, operand, axis="first"):
    """What PyTorch exports for `operand.squeeze(axis)`."""
    return f"""
        {result}_shape = Shape({operand})
        {result}_size = Gather({result}_shape, {axis})
        {result}_is_one = Equal({result}_size, one)
        {result} = If<
            then_branch = yes () => ({result}_a) {{ {result}_a = Squeeze({operand}, {axis}) }},
            else_branch = no () => ({result}_b) {{ {result}_b = Identity({operand}) }}
        >({result}_is_one) """


def compilations(inputs, body, mode, calls):
    session = assert_like_onnx_runtime(parse(inputs, body, constants=CONSTANTS), mode, calls)
    return session.report()["compilations"] if mode == "jit" else 1


USES = {
    "output": "out = Neg(y)",
    "reshape": "z = Exp(y) out = Reshape(z, flat)",
    "sum": "out = ReduceSum<keepdims=0>(y)",
    "broadcast": "z = Neg(x) w = Add(y, z) out = Reshape(w, flat)",
    "shape": "s = Shape(y) z = ConstantOfShape(s) w = Add(z, y) out = Reshape(w, flat)",
    "rank": "s = Shape(y) out = Size(s)",
    "several outputs": "out0 = Reshape(y, flat) out1 = Abs(y) out2 = Neg(x)",
    "again": squeeze("z", "y") + "out = Neg(z)",
    "beside": squeeze("z", "x") + "out = Add(y, z)",
}


@EACH_MODE
@pytest.mark.parametrize("use", USES)
def test_squeeze_of_an_input_size_needs_one_compile(use, mode):
    assert compilations("float[n, 2] x", squeeze("y", "x") + USES[use], mode, SIZES) == 1


@EACH_MODE
@pytest.mark.parametrize("use", sorted(USES.keys() - {"broadcast", "again", "beside"}))
def test_squeeze_of_a_size_that_depends_on_data_needs_one_compile(use, mode):
    body = POSITIVE + squeeze("y", "picked", "second") + USES[use]
    assert compilations("float[4] x", body, mode, DATA) == 1


@EACH_MODE
def test_a_long_network_follows_a_rank_that_depends_on_data(mode):
    assert compilations("float[4] x", f"{POSITIVE} y0 = Squeeze(picked) {LONG}", mode, DATA) == 1


@EACH_MODE
def test_squeeze_without_axes_drops_each_size_that_is_one(mode):
    calls = [{"m": m, "n": n} for m in (2, 1) for n in (3, 1, 0)]
    assert compilations("float[m, 1, n] x", "y = Squeeze(x) out = Neg(y)", mode, calls) == 1


@EACH_MODE
def test_a_long_network_is_compiled_once_for_each_rank(mode):
    count = compilations("float[n, 2] x", squeeze("y0", "x") + LONG, mode, SIZES)
    assert count == 2 or mode == "interpret"


@EACH_MODE
def test_a_side_that_the_uses_rule_out_is_dropped(mode):
    body = squeeze("y", "x") + "[turn] y0 = Transpose<perm=[1, 0]>(y)" + LONG
    model = parse("float[n, 2, 3] x", body, constants=CONSTANTS)
    session = open_session(model, mode)
    assert session.report()["compilations"] == (mode == "jit")
    assert run_session(session, mode, {"x": np.ones((1, 2, 3), "f")})[0].shape == (3, 2)
    with pytest.raises(braze.InvalidError, match=r"'turn'.*not a permutation"):
        session.run(None, {"x": np.ones((4, 2, 3), "f")})


@EACH_MODE
def test_the_rank_may_change_from_trip_to_trip(mode):
    body = f"""out = Loop<body = trip (int64 i, bool on, float sum) => (bool more, float next) {{
            more = Identity(on)
            end = Reshape(i, one)
            head = Slice(x, first, end)
            {squeeze("y", "head")}
            total = ReduceSum<keepdims=0>(y)
            next = Add(sum, total)
        }}>(trips, , zero)"""
    assert compilations("float[4, 2] x, int64 trips", body, mode, [{"trips": 4}]) == 1


@EACH_MODE
def test_a_function_may_return_either_rank(mode):
    functions = '<domain: "local", opset_import: ["" : 18]> Drop (x) => (y) { y = Squeeze(x) }'
    model = parse("float[n, 2] x", "out = local.Drop(x)", functions=functions)
    assert_like_onnx_runtime(model, mode, SIZES)


def test_a_condition_on_values_needs_one_compile():
    body = """
        total = ReduceSum<keepdims=0>(x)
        above = Greater(total, zero)
        out = If<then_branch = yes () => (a) { a = Reshape(x, cube) },
                 else_branch = no () => (b) { b = Neg(x) }>(above)"""
    assert compilations("float[4] x", body, "jit", DATA) == 1


def test_the_text_form_keeps_varying_ranks_and_guards(tmp_path):
    def opt(body, *flags, status=0):
        onnx.save(parse("float[n, 2] x", body, constants=CONSTANTS), tmp_path / "model.onnx")
        return braze_command("opt", tmp_path / "model.onnx", *flags, status=status)

    one_row, rows = np.float32([[1, 2]]), np.ones((3, 2), "f")
    session = braze.Session(opt(squeeze("y", "x") + "out = Neg(y)").stdout.encode())
    assert session.get_outputs()[0].shape is None
    assert [session.run(None, {"x": x})[0].shape for x in (one_row, rows)] == [(2,), (3, 2)]

    long = squeeze("y0", "x") + LONG
    assert "depends on the size n" in opt(long, status=1).stderr
    np.save(tmp_path / "x.npy", rows)
    guarded = braze.Session(opt(long, "--input", f"x={tmp_path}/x.npy").stdout.encode())
    assert guarded.run(None, {"x": rows[:2]})[0].shape == (2, 2)
    with pytest.raises(braze.InvalidError, match="another rank"):
        guarded.run(None, {"x": one_row})
