"""The whole kind that each trap stands for, against NumPy, with inputs and with constants.

Old opsets and overhanging windows are with the other tests of shapes and layers.
"""

import functools
import itertools

import numpy as np
import onnx
import pytest

from onnx_support import check_ops, parse
from shell_support import braze_command

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(params=itertools.product(["interpret", "jit"], ["fed", "constant"]), ids="-".join)
def check(request):
    return functools.partial(check_ops, request.param)


def test_integers_above_2_to_the_53_stay_exact(check):
    a, b = np.array([2**53 + 1, 2**61 + 3, -(2**60) - 1]), np.array([1, 3, 2])
    expected = {
        "Div(a, b)": np.sign(a) * (abs(a) // b),
        "Mod(a, b)": a % b,
        "Mod<fmod=1>(a, b)": np.fmod(a, b),
        "Mul(a, b)": a * b,
        "Abs(a)": abs(a),
        "Pow(a, one)": a,
        "c = Add(a, b); Greater(c, a)": a + b > a,
        "Max(a, c)": a + b,
        "Clip(b, big)": np.full(3, 2**53 + 1),
        "ReduceSum<keepdims=0>(a)": a.sum(),
        "ReduceMax<keepdims=0>(a)": a.max(),
        "CumSum(a, zero)": a.cumsum(),
        "MatMul(a, b)": a @ b,
        "end = Add(big, one); Range(big, end, one)": [2**53 + 1],
    }
    check(expected, f"int64 zero = {{0}}, int64 one = {{1}}, int64 big = {{{2**53 + 1}}}", a=a, b=b)


def test_a_range_may_span_half_of_all_integers(check):
    first, step = -(2**63) + 1, 2**62 + 1
    ends = {"first": np.array(first), "limit": np.array(0), "step": np.array(step)}
    check({"Range(first, limit, step)": [first, first + step]}, **ends)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u8"])
def test_integer_division_never_traps(dtype, check):
    lowest = np.iinfo(dtype).min
    a, b = np.array([7, 0, lowest, lowest], dtype), np.array([0, 0, 0, -1]).astype(dtype)
    zeros = np.zeros(4, dtype)
    quotients = np.array([0, 0, 0, lowest], dtype)
    check({"Div(a, b)": quotients, "Mod(a, b)": zeros, "Mod<fmod=1>(a, b)": zeros}, a=a, b=b)


@pytest.mark.parametrize(
    "x",
    [np.array([0, 0.3, 1.5, 100.001]), np.array([0, 2, 257, 2049, 2**24 + 1])],
    ids=["f64", "i64"],
)
def test_every_cast_of_a_chain_counts(x, check):
    types = {9: "?", 6: "i4", 1: "f4", 10: "f2", 11: "f8", 2: "u1"}
    if x.dtype.kind == "i":
        del types[10]  # NumPy leaves open what becomes of its infinity
    expected = {
        f"t{a}_{b} = Cast<to={a}>(x); Cast<to={b}>(t{a}_{b})": x.astype(types[a]).astype(types[b])
        for a, b in itertools.permutations(types, 2)
        if x.dtype.kind == "f" or b != 2
    }
    for got, wanted in zip(check(expected, x=x), expected.values(), strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    "making",
    ["ConstantOfShape(shape)", "Expand(one, shape)", "Tile(one, shape)", "Pad(one, pads)"],
)
def test_a_huge_constant_is_not_built_at_compile_time(making, tmp_path):
    constants = """int64[2] shape = {40000, 50000}, float[1, 1] one = {1},
        int64[4] pads = {0, 0, 40000, 50000}"""
    body = f"huge = {making} negated = Neg(huge) sum = Add(negated, x) out = ReduceMax(sum)"
    onnx.save(parse("float x", body, constants=constants), tmp_path / "m.onnx")
    assert len(braze_command("opt", tmp_path / "m.onnx", "--target", "host").stdout) < 10_000


def test_only_a_transpose_that_moves_axes_changes_a_product(check):
    x, w = np.random.default_rng(0).standard_normal((2, 2, 2, 2), "f")
    expected = {}
    for i, order in enumerate(itertools.permutations(range(3))):
        moved = x.transpose(order)
        expected[f"t{i} = Transpose<perm={list(order)}>(x); MatMul(t{i}, w)"] = moved @ w
        expected[f"MatMul(w, t{i})"] = w @ moved
    for i, order in enumerate([[0, 1], [1, 0]]):
        moved = x[0].transpose(order)
        expected[f"m{i} = Transpose<perm={order}>(m); Gemm<transA=1>(m{i}, m)"] = moved.T @ x[0]
    check(expected, x=x, w=w, m=x[0])


@pytest.mark.parametrize(("trips", "starts"), [(0, True), (-1, True), (3, False)])
def test_loops_that_never_run_keep_their_types(trips, starts, check):
    x = np.ones(2, "f")
    body = """body = trip (int64 i, bool go, v) => (on, next, row) {
        on = Identity(go) next = Neg(v) row = Concat<axis=0>(v, v) }"""
    scan = """Scan<num_scan_inputs=1,
        body = step (s, item) => (t, u) { t = Add(s, item) u = Cast<to=7>(t) }>"""
    expected = {
        f"last, rows = Loop<{body}>(trips, starts, x); Identity(last)": x,
        "Identity(rows)": np.zeros((0, 4), "f"),
        f"state, steps = {scan}(x, none); Identity(state)": x,
        "Identity(steps)": np.zeros((0, 2), "i8"),
    }
    check(expected, x=x, trips=np.array(trips), starts=np.array(starts), none=np.zeros((0, 2), "f"))


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_negative_indices_count_from_the_end(dtype, check):
    x, i, u = np.array([10, 20, 30], "f"), np.array([-1, -3], dtype), np.array([1, 2], "f")
    expected = {
        "Gather(x, i)": x[i],
        "GatherElements(x, i)": x[i],
        "wide = Cast<to=7>(i) column = Unsqueeze(wide, one); GatherND(x, column)": x[i],
        "ScatterElements(x, i, u)": np.array([2, 20, 1], "f"),
        "ScatterND(x, column, u)": np.array([2, 20, 1], "f"),
        "OneHot(i, three, u)": np.array([[1, 1, 2], [2, 1, 1]], "f"),
        "shape = Shape(x) listed = Concat<axis=0>(shape, wide); Gather(listed, i)": [-3, 3],
    }
    check(expected, "int64[1] one = {1}, int64 three = {3}", x=x, i=i, u=u)


def test_nan_passes_through_whatever_compares(check):
    x = np.array([[[np.nan, -1, 2, np.nan]]], "f")
    at_nan = np.isnan(x)
    ops = [
        "Relu",
        "LeakyRelu",
        "Elu",
        "Selu",
        "Celu",
        "HardSigmoid",
        "HardSwish",
        "Softplus",
        "Sign",
    ]
    expected = {f"y{op} = {op}(x); IsNaN(y{op})": at_nan for op in ops}
    expected |= {
        "Clip(x, zero, one)": np.clip(x, 0, 1),
        "Max(x, zero)": np.maximum(x, 0),
        "Max(zero, x)": np.maximum(x, 0),
        "Min(zero, x)": np.minimum(x, 0),
        "ReduceMax(x)": x[..., :1],
        "ReduceMin(x)": x[..., :1],
        "GlobalMaxPool(x)": x[..., :1],
        "MaxPool<kernel_shape=[2]>(x)": np.maximum(x[..., 1:], x[..., :-1]),
    }
    check(expected, "float zero = {0}, float one = {1}", x=x)


@pytest.mark.parametrize("shape", [(0, 3), (0, 0)])
def test_reducing_nothing_gives_the_identity(shape, check):
    identities = {"Sum": 0, "SumSquare": 0, "L1": 0, "L2": 0, "Prod": 1, "Min": np.inf}
    identities |= dict.fromkeys(["Max", "LogSum", "LogSumExp"], -np.inf)
    expected = {"t = Transpose(x); MatMul(t, x)": np.zeros((shape[1], shape[1]), "f")}
    for name, identity in identities.items():
        expected[f"Reduce{name}(x)"] = np.full((1, 1), identity, "f")
        expected[f"Reduce{name}(x, first)"] = np.full((1, shape[1]), identity, "f")
    check(expected, "int64[1] first = {0}", x=np.zeros(shape, "f"))


def test_float_algebra_keeps_nan_infinity_and_the_sign_of_zero(check):
    x = np.array([np.nan, np.inf, -np.inf, -0.0, 0, -2], "f")
    expected = {
        "Mul(x, zero)": x * 0,
        "Div(zero, x)": 0 / x,
        "Add(x, zero)": x + 0,
        "Sub(zero, x)": 0 - x,
        "Sub(x, x)": x - x,
        "Div(x, x)": x / x,
        "Equal(x, x)": x == x,
        "l = Log(x); Exp(l)": np.exp(np.log(x)),
        "r = Sqrt(x); Mul(r, r)": np.sqrt(x) * np.sqrt(x),
        "MatMul(x, zeros)": np.float32(np.nan),
    }
    outputs = check(expected, "float zero = {0}, float[6] zeros = {0, 0, 0, 0, 0, 0}", x=x)
    for got, wanted in zip(outputs, expected.values(), strict=True):
        np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))
