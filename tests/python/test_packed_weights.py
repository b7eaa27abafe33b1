"""Weights of 2 to 16 bits stay as they are, in whichever form a model brings them."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import braze
from onnx_support import open_session, run_session
from shell_support import braze_command

DEPTH, COLUMNS = 256, 267
ROWS = [0, 1, 2, 5, 8, 9, 13, 200]
RANDOM = np.random.default_rng(0)


def model_of(nodes, constants, inputs=None, outputs=("y",)):
    inputs = inputs or {"x": (TensorProto.FLOAT, ["n", DEPTH])}
    graph = helper.make_graph(
        nodes,
        "m",
        [helper.make_tensor_value_info(name, *port) for name, port in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 29), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def drawn(dtype, *shape):
    if np.dtype(dtype).name.startswith(("int", "uint")):
        limits = ml_dtypes.iinfo(dtype)
        return RANDOM.integers(int(limits.min), int(limits.max) + 1, shape).astype(dtype)
    return RANDOM.standard_normal(shape).astype(dtype)


def dequantized(dtype, block, has_zero_points=False, depth=DEPTH):
    shape = (-(-depth // block), COLUMNS) if block else (COLUMNS,)
    constants = {"q": drawn(dtype, depth, COLUMNS), "s": drawn(np.float32, *shape) / 16}
    if has_zero_points:
        constants["z"] = drawn(dtype, *shape)
    attributes = {"axis": 0, "block_size": block} if block else {"axis": 1}
    return [helper.make_node("DequantizeLinear", list(constants), ["w"], **attributes)], constants


def gguf(name, elements, size):
    blocks = drawn(np.uint8, COLUMNS * DEPTH // elements, size) & 0x3F | 0x10
    attributes = {"format": f"gguf:{name}", "shape": [COLUMNS, DEPTH]}
    nodes = [
        helper.make_node("DequantizePacked", ["q"], ["t"], **attributes),
        helper.make_node("Transpose", ["t"], ["w"]),
    ]
    return nodes, {"q": blocks.reshape(-1)}


def widened(dtype):
    cast = helper.make_node("Cast", ["q"], ["w"], to=TensorProto.FLOAT)
    return [cast], {"q": drawn(dtype, DEPTH, COLUMNS)}


def once_narrow(dtype):
    return [], {"w": drawn(dtype, DEPTH, COLUMNS).astype(np.float32)}


FORMS = {
    "int4": (4, dequantized(ml_dtypes.int4, 32)),
    "uint4 with zero points": (4, dequantized(ml_dtypes.uint4, 128, True)),
    "int2": (2, dequantized(ml_dtypes.int2, 16)),
    "blocks of 48": (4, dequantized(ml_dtypes.int4, 48)),
    "int8 by column": (8, dequantized(np.int8, 0)),
    "uint8 with zero points": (8, dequantized(np.uint8, 64, True)),
    "float8": (8, dequantized(ml_dtypes.float8_e4m3fn, 0)),
    "float4": (4, dequantized(ml_dtypes.float4_e2m1fn, 32)),
    "q4_0": (4, gguf("q4_0", 32, 18)),
    "q5_1": (8, gguf("q5_1", 32, 24)),
    "q8_0": (8, gguf("q8_0", 32, 34)),
    "q2_k": (2, gguf("q2_k", 256, 84)),
    "q4_k": (4, gguf("q4_k", 256, 144)),
    "q6_k": (8, gguf("q6_k", 256, 210)),
    "iq4_nl": (4, gguf("iq4_nl", 32, 18)),
    "f16": (16, widened(np.float16)),
    "bf16": (16, widened(ml_dtypes.bfloat16)),
    "f32 that was f16": (16, once_narrow(np.float16)),
    "f32 that was bf16": (16, once_narrow(ml_dtypes.bfloat16)),
}


def weights_of(nodes, constants):
    """In f64. The interpreter decodes GGUF, which test_onnx_narrow_types.py checks."""
    model = model_of([*nodes, helper.make_node("Identity", ["w"], ["y"])], constants)
    feed = {"x": np.zeros((0, DEPTH), np.float32)}
    is_gguf = any(node.op_type == "DequantizePacked" for node in nodes)
    engine = open_session(model, "interpret") if is_gguf else ReferenceEvaluator(model)
    return engine.run(None, feed)[0].astype(np.float64)


def profile(model, folder):
    """Of a call with a few rows."""
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    flags = ["--random-inputs", "--dim", "n=3", "--seconds", "0", "--profile", "--all"]
    return braze_command("bench", path, *flags).stdout


def assert_close(got, wanted, tolerance=2e-6):
    assert got.shape == wanted.shape
    assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted)


@pytest.mark.parametrize("form", FORMS)
def test_a_product_reads_its_weights_packed(form, tmp_path):
    bits, (nodes, constants) = FORMS[form]
    tail = [helper.make_node("MatMul", ["x", "w"], ["p"]), helper.make_node("Relu", ["p"], ["y"])]
    model = model_of(nodes + tail, constants)
    weights = weights_of(nodes, constants)
    session = open_session(model, "jit")
    for rows in ROWS:
        x = drawn(np.float32, rows, DEPTH)
        assert_close(run_session(session, "jit", {"x": x})[0], np.maximum(x @ weights, 0))
    assert f" {bits}-bit weights read in place" in profile(model, tmp_path)


@pytest.mark.parametrize("depth", [250, 2500])
def test_a_depth_may_end_within_a_block_and_take_several_passes(depth):
    nodes, constants = dequantized(ml_dtypes.uint4, 32, True, depth)
    nodes.append(helper.make_node("MatMul", ["x", "w"], ["y"]))
    session = open_session(
        model_of(nodes, constants, {"x": (TensorProto.FLOAT, ["n", depth])}), "jit"
    )
    weights = weights_of(nodes[:1], constants)
    for rows in ROWS:
        x = drawn(np.float32, rows, depth)
        assert_close(run_session(session, "jit", {"x": x})[0], x @ weights)


def test_one_weight_with_more_digits_keeps_all_in_f32(tmp_path):
    _, constants = once_narrow(ml_dtypes.bfloat16)
    constants["w"][-1, -1] = 1 + 2**-20
    model = model_of([helper.make_node("MatMul", ["x", "w"], ["y"])], constants)
    x = np.eye(DEPTH, dtype=np.float32)
    np.testing.assert_array_equal(open_session(model, "jit").run(None, {"x": x})[0], constants["w"])
    assert "-bit weights" not in profile(model, tmp_path)


def few_bits(level):
    constants = {"q": drawn(np.uint8, COLUMNS, 8, 16), "s": drawn(np.float32, COLUMNS, 8)}
    attributes = {"K": DEPTH, "N": COLUMNS, "block_size": 32, "accuracy_level": level}
    product = helper.make_node(
        "MatMulNBits", ["x", "q", "s"], ["y"], domain="com.microsoft", **attributes
    )
    nibbles = np.stack([constants["q"] & 15, constants["q"] >> 4], -1).reshape(COLUMNS, 8, 32)
    weights = ((nibbles - 8.0) * constants["s"][..., None]).reshape(COLUMNS, DEPTH)
    return product, constants, weights


@pytest.mark.parametrize("level", [0, 1, 4])
def test_rows_are_rounded_only_where_the_model_allows_it(level, tmp_path):
    product, constants, weights = few_bits(level)
    model = model_of([product], constants)
    session = open_session(model, "jit")
    for rows in ROWS:
        x = drawn(np.float32, rows, DEPTH)
        x[:, 32:48] = 0
        got = run_session(session, "jit", {"x": x})[0]
        if level == 4:
            assert_close(got, x @ weights.T, 1e-2)
            groups = x.reshape(rows, -1 if rows else 16, 16)
            steps = np.maximum(np.abs(groups).max(-1, keepdims=True) / np.float32(127), 1e-30)
            x = (np.round(groups / steps) * steps).reshape(x.shape)
        assert_close(got, x @ weights.T)
    assert ("rows of bytes" in profile(model, tmp_path)) == (level == 4)


def test_each_step_in_depth_may_name_its_block():
    """ONNX Runtime's own result does not follow its definition."""
    product, constants, weights = few_bits(0)
    product.input.extend(["", "owners"])
    constants["owners"] = owners = RANDOM.integers(0, 8, DEPTH, np.int32)
    weights = weights / constants["s"].repeat(32, 1) * constants["s"][:, owners]
    x = drawn(np.float32, 3, DEPTH)
    [y] = run_session(open_session(model_of([product], constants), "jit"), "jit", {"x": x})
    assert_close(y, x @ weights.T)


def test_levels_multiply_from_either_side():
    """ONNX Runtime ignores transB on a CPU."""
    constants = {"q": drawn(np.uint8, DEPTH * 160), "s": drawn(np.float32, DEPTH * 5)}
    attributes = {
        "K": DEPTH,
        "N": 320,
        "block_size": 64,
        "quant_type": 1,
        "domain": "com.microsoft",
    }
    nodes = [
        helper.make_node("MatMulBnb4", ["x", "q", "s"], ["w"], **attributes),
        helper.make_node("MatMulBnb4", ["w", "q", "s"], ["y"], transB=0, **attributes),
    ]
    session = open_session(model_of(nodes, constants, outputs=["w", "y"]), "jit")
    weights, y = run_session(session, "jit", {"x": np.eye(DEPTH, dtype=np.float32)})
    assert_close(y, weights.astype(float) @ weights.T)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("rows", [3, 20])
def test_what_is_not_finite_stays_in_its_row(level, rows):
    product, constants, _ = few_bits(level)
    x = drawn(np.float32, rows, DEPTH)
    x[0, 5], x[2, 200] = np.nan, np.inf
    [y] = open_session(model_of([product], constants), "jit").run(None, {"x": x})
    assert [np.isfinite(row).any() for row in y] == [row not in (0, 2) for row in range(rows)]
    assert np.isfinite(y[1]).all()


@pytest.mark.parametrize(
    ("dtype", "bits"), [(ml_dtypes.int4, 5), (ml_dtypes.bfloat16, 16), (np.float32, 32)]
)
def test_tied_weights_are_held_once(dtype, bits):
    count = 8000
    if dtype is ml_dtypes.int4:
        constants = {"q": drawn(dtype, count, DEPTH), "s": drawn(np.float32, count, 8)}
        nodes = [helper.make_node("DequantizeLinear", ["q", "s"], ["w"], axis=1, block_size=32)]
    else:
        nodes, constants = [], {"w": drawn(dtype, count, DEPTH).astype(np.float32)}
    weights = weights_of(nodes, constants)
    nodes += [
        helper.make_node("Gather", ["w", "tokens"], ["x"]),
        helper.make_node("Gemm", ["x", "w"], ["y"], transB=1),
    ]
    model = model_of(nodes, constants, {"tokens": (TensorProto.INT64, ["n"])}, ["x", "y"])
    # It leaves room for no second copy.
    session = open_session(model, "jit", memory_limit=int(1.6 * weights.size * bits / 8))
    tokens = np.array([0, count - 1, -2, 17])
    x, y = run_session(session, "jit", {"tokens": tokens})
    np.testing.assert_array_equal(x, weights[tokens])
    assert_close(y, weights[tokens] @ weights.T)
    with pytest.raises(braze.InvalidError, match=f"{count}"):
        open_session(model, "jit").run(None, {"tokens": np.array([count])})
