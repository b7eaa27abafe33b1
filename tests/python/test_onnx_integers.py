"""Integers pass through no float and no type that is too short, and wrap as their type does."""

import math
from fractions import Fraction

import numpy as np
import onnx
import pytest

from onnx_support import EACH_MODE, EACH_WAY, check_ops, open_session, parse, run_session
from shell_support import braze_command

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@EACH_WAY
@pytest.mark.parametrize("dtype", ["e", "f", "d"])
def test_a_power_has_the_sign_that_its_exponent_gives(dtype, way):
    x = np.array([[-1], [1], [-2], [-0.5], [-0.0], [-np.inf]], dtype)
    p = np.array([3, 2**24 + 1, 2**24 + 2, -(2**24) - 1, 2**53 + 1, 2**63 - 1, -(2**63)])
    power = np.where(p % 2, np.copysign(1, x), 1) * abs(x).astype("d") ** p.astype("d")
    expected = {"Pow(x, p)": power.astype(dtype), "Pow(x, short)": power[:, :4].astype(dtype)}
    got, _ = check_ops(way, expected, x=x, p=p, short=p[:4].astype("i4"))
    np.testing.assert_array_equal(np.signbit(got), np.signbit(power))


@EACH_WAY
def test_a_whole_power_of_an_integer_is_exact(way):
    x = np.array([3, -7, 2**53 + 1, 5, 2, -1, 10, 9])
    p = np.array([39, 21, 1, 3, -1, 1e9, 30, 0.5], "f")
    exact = [3**39, -(7**21), 2**53 + 1, 125, 0, 1, 2**63 - 1, 3]
    check_ops(way, {"Pow(x, p)": exact}, x=x, p=p)


@EACH_WAY
@pytest.mark.parametrize(
    ("dtype", "ends"),
    [
        ("i8", (-(2**63), 2**63 - 1, 2**62)),
        ("i8", (2**63 - 1, -(2**63), -(2**63))),
        ("i8", (2**63 - 1, -(2**63), 5)),
        ("i8", (2**63 - 4, 2**63 - 1, 2)),
        ("i8", (0, 7, 2**63 - 1)),
        ("i4", (-(2**31), 2**31 - 1, 2**30)),
        ("i2", (32767, -32768, -7)),
    ],
)
def test_a_range_may_span_its_whole_type(dtype, ends, way):
    values = {name: np.array(end, dtype) for name, end in zip("abc", ends, strict=True)}
    check_ops(way, {"Range(a, b, c)": np.array(list(range(*ends)), dtype)}, **values)


@EACH_WAY
@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
def test_a_mean_of_integers_is_exact(dtype, way):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(low, high, (8, 301), dtype)
    x[0], x[1], x[2], x[3] = low, high, high - np.arange(301, dtype=dtype) % 2, low // 3
    x[3, 0] += 1
    means = [[math.trunc(Fraction(sum(row), len(row)))] for row in x.tolist()]
    check_ops(way, {"ReduceMean(x, last)": np.array(means, dtype)}, "int64[1] last = {1}", x=x)


@EACH_WAY
def test_whole_attributes_keep_integers_exact(way):
    a, one = np.array([[2**53 + 1]]), np.array([[1]])
    expected = {
        "Gemm<alpha=3.0, beta=-1.0>(a, one, one)": a * 3 - 1,
        "Gemm<alpha=0.5, beta=0.5>(one, one, one)": one,
        "Shrink<bias=2.0>(a)": a - 2,
    }
    check_ops(way, expected, a=a, one=one)


POSITIONS = {
    "half_pixel": lambda at, step: (at + Fraction(1, 2)) * step - Fraction(1, 2),
    "half_pixel_symmetric": lambda at, step: (at + Fraction(1, 2)) * step - Fraction(1, 2),
    "asymmetric": lambda at, step: at * step,
}
ROUNDINGS = {
    "round_prefer_floor": lambda position: math.ceil(position - Fraction(1, 2)),
    "round_prefer_ceil": lambda position: math.floor(position + Fraction(1, 2)),
    "floor": math.floor,
    "ceil": math.ceil,
}


@EACH_MODE
@pytest.mark.parametrize("mapping", POSITIONS)
def test_a_resize_to_sizes_breaks_ties_exactly(mapping, mode):
    body = " ".join(
        f'out{i} = Resize<coordinate_transformation_mode="{mapping}", nearest_mode="{rounding}">'
        "(x, , , size)"
        for i, rounding in enumerate(ROUNDINGS)
    )
    session = open_session(parse("int32[n] x, int64[1] size", body, 19), mode)
    for old, new in np.ndindex(30, 30):
        feed = {"x": np.arange(old + 1, dtype="i4"), "size": np.array([new + 1])}
        positions = [POSITIONS[mapping](at, Fraction(old + 1, new + 1)) for at in range(new + 1)]
        for got, rounded in zip(session.run(None, feed), ROUNDINGS.values(), strict=True):
            assert got.tolist() == [min(max(rounded(each), 0), old) for each in positions]
    run_session(session, mode, feed)


@EACH_MODE
def test_a_resize_tells_apart_positions_that_f32_cannot(mode):
    how = 'coordinate_transformation_mode="asymmetric", nearest_mode="floor"'
    model = parse("uint8[n] x, int64[1] size", f"out = Resize<{how}>(x, , , size)")
    x = np.zeros(2**25 + 2, "u1")
    x[2**24 + 1] = 7
    feed = {"x": x, "size": np.array([2])}
    assert run_session(open_session(model, mode), mode, feed)[0].tolist() == [0, 7]


@EACH_WAY
@pytest.mark.parametrize("length", [5, 70001])
@pytest.mark.parametrize(("dtype", "number", "factor"), [("i4", 6, 10**9), ("i8", 7, 6 * 10**18)])
def test_arithmetic_on_sizes_wraps(dtype, number, factor, length, way):
    n, k, seven = (np.array([each], dtype) for each in (length, factor, 7))
    most = np.array([np.iinfo(dtype).max], dtype)
    expected = {
        f"s = Shape(x) n = Cast<to={number}>(s) hash = Mul(n, k); Mod(hash, seven)": n * k % seven,
        "Div(hash, n)": (n * k - np.fmod(n * k, n)) // n,
        "Max(hash, seven)": np.maximum(n * k, seven),
        "Cast<to=7>(hash)": (n * k).astype("i8"),
        "beyond = Add(n, most); Less(beyond, seven)": [True],
        "two = Mul(n, n) four = Mul(two, two); Mod(four, seven)": n * n * n * n % seven,
        "all = Concat<axis=0>(n, n, n, n) p = ReduceProd(all); Mod(p, seven)": n**4 % seven,
        "square = Mul(s, s) short = Cast<to=6>(square); Cast<to=7>(short)": (
            (n.astype("i8") ** 2).astype("i4").astype("i8")
        ),
        "r = Mod(hash, seven) count = Cast<to=7>(r); ConstantOfShape(count)": (
            np.zeros(n * k % seven, "f")
        ),
    }
    name = {"i4": "int32", "i8": "int64"}[dtype]
    numbers = {"k": factor, "seven": 7, "most": most[0]}
    constants = ", ".join(f"{name}[1] {key} = {{{value}}}" for key, value in numbers.items())
    check_ops(way, expected, constants, x=np.zeros(length, "f"))


def test_a_product_of_sizes_in_i32_is_still_a_size(tmp_path):
    body = """s = Shape(x) short = Cast<to=6>(s) front = Gather(short, first_two)
        rows = ReduceProd(front) both = Concat<axis=0>(rows, width) target = Cast<to=7>(both)
        out = Reshape(x, target)"""
    constants = "int64[2] first_two = {0, 1}, int32[1] width = {8}"
    onnx.save(parse("float[n, m, 8] x", body, constants=constants), tmp_path / "m.onnx")
    text = braze_command("opt", tmp_path / "m.onnx").stdout
    assert "f32[m*n, 8]" in text
    assert "bind_size" not in text
