"""Each op rounds once: 16-bit floats compute in f32, and a norm cancels its mean's error."""

import ml_dtypes
import numpy as np
import onnx.reference
import pytest

from onnx_support import EACH_WAY, check_ops, parse, run_ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# With whole numbers that are this small, f32 is exact and 16 bits are not.
ROUNDED_ONCE = {
    "Sum(a, b, c, a)": {"a": (40,), "b": (40,), "c": (3, 40)},
    "Mean(a, b, c, a)": {"a": (40,), "b": (40,), "c": (3, 40)},
    "Gemm(a, b, c)": {"a": (7, 5), "b": (5, 19), "c": (19,)},
    "Gemm<alpha=0.375, beta=3.0, transA=1, transB=1>(a, b, c)": {
        "a": (5, 7),
        "b": (19, 5),
        "c": (7, 1),
    },
    "Conv<pads=[1, 1, 1, 1]>(a, b, c)": {"a": (2, 3, 5, 6), "b": (8, 3, 3, 3), "c": (8,)},
    "Conv<group=4>(a, b, c)": {"a": (2, 4, 9), "b": (4, 1, 3), "c": (4,)},
    "ConvTranspose<strides=[2]>(a, b, c)": {"a": (2, 3, 9), "b": (3, 4, 3), "c": (4,)},
    "ConvTranspose<strides=[2], dilations=[2]>(a, b)": {"a": (2, 3, 9), "b": (3, 4, 3)},
    'Einsum<equation="ij,jk,kl->il">(a, b, c)': {"a": (6, 2), "b": (2, 2), "c": (2, 9)},
    'Einsum<equation="ij,kl->ik">(a, b)': {"a": (9, 30), "b": (8, 3)},
    'Einsum<equation="ij,jk">(a, b)': {"a": (9, 30), "b": (30, 8)},
    "Col2Im(a, image, block)": {"a": (1, 25, 16)},
    'ScatterElements<reduction="add">(a, same, b)': {"a": (2,), "b": (60,)},
    "CumSum(a, zero)": {"a": (200,)},
}
CONSTANTS = f"""int64[2] image = {{8, 8}}, int64[2] block = {{5, 5}}, int64 zero = {{0}},
    int64[60] same = {{{", ".join(["0, 1"] * 30)}}}"""


def in_f64(op, values):
    inputs = ", ".join(f"double {name}" for name in values)
    evaluator = onnx.reference.ReferenceEvaluator(parse(inputs, f"out = {op}", 22, CONSTANTS))
    return evaluator.run(None, {name: x.astype("d") for name, x in values.items()})[0]


@EACH_WAY
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("op", ROUNDED_ONCE)
def test_an_op_in_16_bits_rounds_once(op, dtype, way):
    random = np.random.default_rng(0)
    only_adds = op.startswith(("Sum", "Mean", "Col2Im", "Scatter", "CumSum"))
    largest = 2000 if only_adds else 30 if "kl" in op else 90
    values = {
        name: random.integers(-largest, largest, shape).astype(dtype)
        for name, shape in ROUNDED_ONCE[op].items()
    }
    (got,) = run_ops(way, [op], CONSTANTS, 22, **values)
    assert got.dtype == dtype
    np.testing.assert_array_equal(got.astype("d"), in_f64(op, values).astype(dtype).astype("d"))


@EACH_WAY
def test_a_bias_brings_a_sum_back_into_the_range_of_f16(way):
    a, bias = np.full((1, 2), 200, "e"), np.array([-60000], "e")
    expected = {
        "Gemm<transB=1>(a, a, bias)": np.full((1, 1), 20000, "e"),
        "Conv(x, x, bias)": np.full((1, 1, 1), 20000, "e"),
    }
    check_ops(way, expected, a=a, x=a[..., None], bias=bias)


@EACH_WAY
@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("length", [7, 768, 5001])
def test_a_norm_of_equal_elements_is_zero(length, dtype, way):
    levels = np.array([0.1, -1234.567, 3e7 + 2, 1e-30, 7e30, np.finfo(dtype).min], dtype)
    x = np.repeat(levels, length).reshape(1, -1, length)
    ops = [
        "LayerNormalization<epsilon=1e-12>(x, row)",
        "InstanceNormalization(x, ones, zeros)",
        "GroupNormalization<num_groups=6>(x, ones, zeros)",
        "MeanVarianceNormalization<axes=[2]>(x)",
        "y, m, v = BatchNormalization<training_mode=1>(x, ones, zeros, zeros, ones); Identity(y)",
        "BatchNormalization(x, ones, zeros, levels, zeros)",
    ]
    ones, row = np.ones(6, dtype), np.ones(length, dtype)
    values = {"x": x, "row": row, "ones": ones, "zeros": ones * 0, "levels": levels}
    for op, y in zip(ops, run_ops(way, ops, opset=21, **values), strict=True):
        np.testing.assert_array_equal(y, np.zeros_like(x), op)


@EACH_WAY
def test_a_norm_sees_small_differences_on_a_large_level(way):
    steps = np.random.default_rng(0).integers(-3, 4, (5, 771))
    x = (np.array([[0], [1e3], [-4e6], [1.6e7], [0]]) + steps).astype("f")
    x[4, 9] = np.inf
    deviation = x - x.mean(1, "d", keepdims=True)
    inverse = 1 / np.sqrt((deviation**2).mean(1, keepdims=True) + 1e-5)
    expected = {
        "y, mean, inverse = LayerNormalization(x, ones); Identity(y)": deviation * inverse,
        "Identity(mean)": x.mean(1, "d", keepdims=True),
        "Identity(inverse)": inverse,
    }
    check_ops(way, {op: y.astype("f") for op, y in expected.items()}, x=x, ones=np.ones(771, "f"))


@EACH_WAY
@pytest.mark.parametrize("dtype", ["e", "f", "d"])
def test_clip_of_opset_6_has_the_ends_of_f32_as_defaults(dtype, way):
    x, most = np.array([np.inf, -np.inf, 5, np.nan], dtype), float(np.finfo("f").max)
    bounds = {"Clip(x)": (-most, most), "Clip<min=0.0>(x)": (0, most)}
    bounds["Clip<max=1.0>(x)"] = (-most, 1)
    expected = {op: x.astype("d").clip(*ends).astype(dtype) for op, ends in bounds.items()}
    check_ops(way, expected, opset=10, x=x)


@EACH_WAY
def test_the_first_opset_has_its_own_defaults_and_attributes(way):
    x = np.array([[[[-1.0, 2]]]])
    ops = ["Selu(x)", "Upsample<height_scale=2.0, width_scale=3.0>(x)"]
    selu, larger = run_ops(way, ops, opset=1, x=x)
    np.testing.assert_allclose(selu, 1.0507 * np.where(x < 0, 1.6732 * np.expm1(x), x), 1e-7)
    np.testing.assert_array_equal(larger, x.repeat(2, 2).repeat(3, 3))
