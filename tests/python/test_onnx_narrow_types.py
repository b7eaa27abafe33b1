"""Element types of 8 bits and less, against ml_dtypes and ONNX's reference."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import braze
from onnx_support import EACH_MODE, graph_model, open_session, run_session

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]
POWERS = ml_dtypes.float8_e8m0fnu
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
NARROW = [*FLOATS, POWERS, *INTEGERS]
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


def every_code(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(1 << bits, dtype=np.uint8).view(dtype)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def run(mode, nodes, inputs, constants=None):
    return run_session(open_session(graph_model(nodes, inputs, constants), mode), mode, inputs)


def cast(mode, x, dtype, **attributes):
    node = helper.make_node("Cast", ["x"], ["out"], to=onnx_type(dtype), **attributes)
    return run(mode, [node], {"x": x})[0]


def assert_same_numbers(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


def assert_like_reference(mode, nodes, inputs, constants=None):
    wanted = ReferenceEvaluator(graph_model(nodes, inputs, constants)).run(None, inputs)
    for got, expected in zip(run(mode, nodes, inputs, constants), wanted, strict=True):
        assert_same_numbers(got, expected)


def with_neighbours(x):
    return np.concatenate([x, np.nextafter(x, -np.inf), np.nextafter(x, np.inf)])


@EACH_MODE
@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("wide", [np.float16, np.float32, np.float64])
def test_every_code_widens_exactly(dtype, wide, mode):
    x = every_code(dtype)
    assert_same_numbers(cast(mode, x, wide), x.astype(np.float64).astype(wide))


@EACH_MODE
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("saturate", [0, 1])
def test_floats_round_as_in_ml_dtypes(dtype, saturate, mode):
    extremes = np.array([1e-45, 1e-38, 1e10, 3.4e38], np.float32)
    singles = with_neighbours(np.concatenate([HALVES.astype(np.float32), extremes, -extremes]))
    for x in (HALVES, singles):
        largest = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
        wanted = np.clip(x.astype(np.float32), -largest, largest).astype(dtype)
        got = cast(mode, x, dtype, saturate=saturate)
        numbers = ~np.isnan(x)
        np.testing.assert_array_equal(got.view(np.uint8)[numbers], wanted.view(np.uint8)[numbers])
        np.testing.assert_array_equal(got.astype(np.float32), wanted.astype(np.float32))


@EACH_MODE
@pytest.mark.parametrize("dtype", FLOATS)
def test_doubles_are_rounded_once(dtype, mode):
    numbers = np.unique(every_code(dtype).astype(np.float64))
    numbers = numbers[np.isfinite(numbers)]
    middles = (numbers[:-1] + numbers[1:]) / 2
    x = np.concatenate([with_neighbours(middles), [1e300, -1e300, 1e-300]])
    ties = middles.astype(np.float32).astype(dtype).astype(np.float64)
    wanted = np.concatenate([ties, numbers[:-1], numbers[1:], [numbers[-1], numbers[0], 0]])
    np.testing.assert_array_equal(cast(mode, x, dtype).astype(np.float64), wanted)


@EACH_MODE
@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_powers_of_two(wide, saturate, round_mode, mode):
    powers = 2.0 ** np.arange(-150, 131)
    x = with_neighbours(np.concatenate([powers, powers * 1.5, [0, np.inf, np.nan]]).astype(wide))
    wanted = numpy_helper.to_float8e8m0(x, saturate, round_mode).view(np.uint8)
    # The reference gives NaN here, against the table in the op's description.
    wanted[np.isinf(x)] = 254 if saturate else 255
    got = cast(mode, x, POWERS, saturate=saturate, round_mode=round_mode)
    np.testing.assert_array_equal(got.view(np.uint8), wanted)


@EACH_MODE
def test_long_integers_are_rounded_once(mode):
    x = np.array([2**60 - 1, 2**60, 2**60 + 1], np.int64)
    assert cast(mode, x, POWERS).astype(np.float64).tolist() == [2**60, 2**60, 2**61]
    down = cast(mode, x, POWERS, round_mode="down")
    assert down.astype(np.float64).tolist() == [2**59, 2**60, 2**60]
    assert cast(mode, -x, ml_dtypes.float8_e5m2).astype(np.float64).tolist() == [-57344] * 3


@EACH_MODE
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("wide", [np.int64, np.uint8, np.float32, np.bool_, ml_dtypes.int4])
def test_integers_narrow_as_in_ml_dtypes(wide, dtype, mode):
    x = (np.arange(-80, 80) / 4).astype(np.float32).astype(wide)
    wanted = (x if wide is np.float32 else x.astype(np.int64)).astype(dtype)
    assert_same_numbers(cast(mode, x, dtype), wanted)


@EACH_MODE
@pytest.mark.parametrize("dtype", NARROW)
def test_elements_move_untouched(dtype, mode):
    codes = every_code(dtype)
    x = np.resize(codes, (6, 43))
    nodes = [
        helper.make_node("Transpose", ["x"], ["turned"]),
        helper.make_node("Gather", ["turned", "rows"], ["picked"]),
        helper.make_node("Concat", ["picked", "turned"], ["both"], axis=0),
        helper.make_node("Pad", ["both", "pads", "fill"], ["out_padded"]),
        helper.make_node("Where", ["mask", "x", "fill"], ["out_chosen"]),
        helper.make_node("ScatterND", ["x", "places", "news"], ["out_scattered"]),
    ]
    inputs = {"x": x, "rows": np.array([5, 0, 42]), "mask": np.arange(43) % 3 == 0}
    constants = {
        "pads": np.array([1, 2, 0, 3]),
        "fill": codes[-2].reshape(()),
        "places": np.array([[0, 1], [5, 2]]),
        "news": codes[-2:],
    }
    bits, fill = x.view(np.uint8), len(codes) - 2
    scattered = bits.copy()
    scattered[[0, 5], [1, 2]] = [fill, fill + 1]
    wanted = [
        np.pad(np.vstack([bits.T[[5, 0, 42]], bits.T]), [(1, 0), (2, 3)], constant_values=fill),
        np.where(inputs["mask"], bits, fill),
        scattered,
    ]
    for got, expected in zip(run(mode, nodes, inputs, constants), wanted, strict=True):
        assert got.dtype == dtype
        np.testing.assert_array_equal(got.view(np.uint8), expected)


@EACH_MODE
@pytest.mark.parametrize("dtype", [*INTEGERS, FLOATS[0], FLOATS[-1]])
@pytest.mark.parametrize("shape", [(5, 7), (101, 75)])
def test_blocked_quantization_with_weights_from_the_file(shape, dtype, mode):
    random = np.random.default_rng(0)
    codes = every_code(dtype)
    blocks = (shape[0], -(-shape[1] // 4))
    constants = {
        "w": random.choice(codes, shape),
        "zero": random.choice(codes if dtype in INTEGERS else codes[:1], blocks),
    }
    inputs = {
        "x": random.normal(0, 6, shape).astype(np.float32),
        "scale": random.uniform(0.5, 2, blocks).astype(np.float32),
    }
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scale", "zero"], ["out_w"], block_size=4),
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["out_x"], block_size=4),
    ]
    model = graph_model(nodes, inputs, constants)
    wanted = ReferenceEvaluator(model).run(None, inputs)
    for got, expected in zip(run(mode, nodes, inputs, constants), wanted, strict=True):
        assert got.dtype == expected.dtype
        np.testing.assert_array_equal(got.astype(np.float32), expected.astype(np.float32))


def test_large_weights_stay_packed(tmp_path):
    weights = np.resize(every_code(ml_dtypes.int4), (1024, 1024))
    inputs = {"rows": np.array([3, 1000])}
    nodes = [helper.make_node("Gather", ["w", "rows"], ["out"])]
    session = open_session(graph_model(nodes, inputs, {"w": weights}), "jit", dump_dir=tmp_path)
    assert_same_numbers(run_session(session, "jit", inputs)[0], weights[[3, 1000]])
    graphs = "".join(path.read_text() for path in tmp_path.rglob("*.bir"))
    assert "constant(stored 0) : u8[524288]" in graphs
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.bin")) == weights.size // 2


@EACH_MODE
@pytest.mark.parametrize("words", [np.uint8, np.uint32])
@pytest.mark.parametrize(
    "form",
    [{"bits": bits} for bits in (1, 3, 4, 8)]
    + [{"radix": radix, "group_size": size} for radix, size in [(3, 5), (5, 27), (256, 4), (7, 1)]],
    ids=str,
)
def test_pack_and_unpack_at_any_length(form, words, mode):
    nodes = [
        helper.make_node("Pack", ["x"], ["out"], axis=0, output_type=onnx_type(words), **form),
        helper.make_node("Unpack", ["out", "count"], ["out_again"], axis=0, **form),
    ]
    session = None
    for count in (0, 1, 32, 61):
        limit = form.get("radix") or 1 << form["bits"]
        x = np.random.default_rng(0).integers(0, limit, (count, 3), np.uint8)
        inputs = {"x": x, "count": np.array(count)}
        model = graph_model(nodes, inputs)
        session = session or open_session(model, mode)
        packed, again = run_session(session, mode, inputs)
        assert_same_numbers(packed, ReferenceEvaluator(model).run(None, inputs)[0])
        assert_same_numbers(again, x)
    assert session.report()["compilations"] <= 1


GGUF_BLOCKS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}


@EACH_MODE
@pytest.mark.parametrize("name", GGUF_BLOCKS)
def test_gguf_blocks(name, mode):
    elements, size = GGUF_BLOCKS[name]
    blocks = np.random.default_rng(0).integers(0, 256, (256, size), np.uint8)
    blocks[:, 0] = np.arange(256)
    node = helper.make_node(
        "DequantizePacked", ["x"], ["out"], format=f"gguf:{name}", shape=[128, 2 * elements]
    )
    assert_like_reference(mode, [node], {"x": blocks.ravel()})


@pytest.mark.parametrize(
    ("op", "attributes", "error", "message"),
    [
        ("Pack", {"bits": 9}, braze.InvalidError, "from 1 to 8"),
        ("Pack", {"radix": 256, "group_size": 8}, braze.InvalidError, "not possible"),
        ("BitCast", {"to": onnx.TensorProto.INT4}, braze.InvalidError, "differ in width"),
        ("Cast", {"to": onnx.TensorProto.FLOAT6E2M3}, braze.UnsupportedError, "float6e2m3"),
        ("DequantizePacked", {"format": "gguf:q4_0", "shape": [64]}, braze.InvalidError, r"\[36\]"),
        ("DequantizePacked", {"format": "gguf:iq1_s"}, braze.UnsupportedError, "iq1_s"),
    ],
)
def test_what_cannot_be_done_is_named(op, attributes, error, message):
    node = helper.make_node(op, ["x"], ["out"], **attributes)
    with pytest.raises(error, match=message):
        run("jit", [node], {"x": np.zeros(18, np.uint8)})


def test_a_wrong_type_is_answered_with_its_numpy_name():
    for dtype in NARROW:
        node = helper.make_node("Identity", ["x"], ["out"])
        session = open_session(graph_model([node], {"x": every_code(dtype)}), "jit")
        name = onnx.TensorProto.DataType.Name(onnx_type(dtype)).lower()
        assert session.get_inputs()[0].type == f"tensor({name})"
        with pytest.raises(braze.InvalidError, match=f'astype."{dtype.__name__}"'):
            session.run(None, {"x": np.zeros(2, np.float32)})


@EACH_MODE
@pytest.mark.parametrize(
    ("name", "dtype"),
    list(
        zip(
            "f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz f4e2m1 f8e8m0 i4 u4 i2 u2".split(),  # noqa: SIM905
            NARROW,
            strict=True,
        )
    ),
)
def test_the_text_form_holds_every_number(name, dtype, mode):
    codes = every_code(dtype)
    numbers = ", ".join(f"{number:.17g}" for number in codes.astype(np.float64))
    text = f"bir 1 graph() {{ %x = constant([{numbers}]) : {name}[{len(codes)}] return %x }}"
    assert_same_numbers(open_session(text.encode(), mode).run(None, {})[0], codes)
