"""Statically quantized layers run as products of integers, and give the graph's own steps."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_support import open_peer, open_session, parse, run_session
from shell_support import braze_command

LAYERS = {
    "pointwise": ("Conv(x, w, b)", "n, 64, h, 5", (40, 64, 1, 1), 0),
    "padded": ("Conv<pads=[1,1,1,1], strides=[2,1]>(x, w, b)", "n, 36, h, 5", (24, 36, 3, 3), 0),
    "shallow": ("Conv<pads=[1,1,1,1]>(x, w)", "n, 6, h, 5", (24, 6, 3, 3), 0),
    "image": ("Conv<pads=[1,1,1,1]>(x, w, b)", "n, 3, h, 5", (16, 3, 3, 3), 0),
    "depthwise": ("Conv<pads=[1,1,1,1], group=24>(x, w, b)", "n, 24, h, 5", (24, 1, 3, 3), 0),
    "grouped": ("Conv<pads=[1,1,1,1], group=2>(x, w, b)", "n, 40, h, 5", (24, 20, 3, 3), 0),
    "gemm": ("Gemm<transB=1>(x, w, b)", "n, 300", (21, 300), 0),
    "matmul": ("MatMul(x, w)", "n, h, 260", (260, 33), 1),
}


def layer_model(layer, dtype, zero, by_channel, tail="out = Identity(q)"):
    op, shape, dims, axis = LAYERS[layer]
    random = np.random.default_rng(1)
    scale = np.float32(random.uniform(0.002, 0.004, dims[axis] if by_channel else ()))
    constants = {
        "xs": np.float32(0.02),
        "xz": dtype(zero),
        "wq": random.integers(-128, 128, dims, np.int8),
        "ws": scale,
        "wz": np.zeros(scale.shape, np.int8),
        "bq": random.integers(-9000, 9000, dims[axis], np.int32),
        "bs": scale * np.float32(0.02),
        "ys": np.float32(0.09),
    }
    model = parse(
        f"{np.dtype(dtype).name}[{shape}] xq",
        f"""x = DequantizeLinear(xq, xs, xz) w = DequantizeLinear<axis={axis}>(wq, ws, wz)
            b = DequantizeLinear<axis=0>(bq, bs) y = {op} q = QuantizeLinear(y, ys, xz) {tail}""",
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    return model


def assert_within_a_step(model, dtype):
    session, peer = open_session(model, "jit"), open_peer(model)
    limits = np.iinfo(dtype)
    for sizes in ({"n": 1, "h": 1}, {"n": 3, "h": 14}, {"n": 0, "h": 2}):
        shape = [sizes.get(size, size) for size in session.get_inputs()[0].shape]
        feed = {"xq": np.random.default_rng(2).integers(limits.min, limits.max + 1, shape, dtype)}
        (got,) = run_session(session, "jit", feed)
        if not sizes["n"]:
            assert got.size == 0
            continue
        off = got.astype(int) - peer.run(None, feed)[0]
        assert abs(off).max() <= 1
        assert np.count_nonzero(off) <= max(off.size // 500, 1)


def lowered(model, folder):
    onnx.save(model, folder / "m.onnx")
    return braze_command("opt", folder / "m.onnx", "--target", "x86-64-v3").stdout


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize(
    ("dtype", "zero"), [(np.uint8, 0), (np.uint8, 131), (np.int8, -128), (np.int8, 5)]
)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_is_within_a_step(layer, dtype, zero, by_channel):
    assert_within_a_step(layer_model(layer, dtype, zero, by_channel), dtype)


@pytest.mark.parametrize("layer", ["pointwise", "padded", "gemm", "matmul"])
def test_a_layer_multiplies_integers_and_divides_nothing(layer, tmp_path):
    text = lowered(layer_model(layer, np.uint8, 0, True), tmp_path)
    assert "interleaved_product" in text
    assert " div(" not in text


@pytest.mark.parametrize(
    "op",
    [
        "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(d)",
        "AveragePool<kernel_shape=[1,3]>(d)",
        "GlobalAveragePool(d)",
        "Add(d, x)",
        "Relu(d)",
    ],
)
def test_poolings_and_sums_are_within_a_step(op):
    tail = f"""d = DequantizeLinear(q, ys, xz) z = {op}
        s = Constant<value_float=0.1037>() out = QuantizeLinear(z, s, xz)"""
    assert_within_a_step(layer_model("depthwise", np.uint8, 131, True, tail), np.uint8)


def test_scales_along_the_depth_stay_floats(tmp_path):
    model = layer_model("matmul", np.uint8, 0, True)
    model.graph.node[1].attribute[0].i = 0
    for tensor in model.graph.initializer:
        if tensor.name in ("ws", "wz"):
            tensor.CopyFrom(
                numpy_helper.from_array(np.resize(numpy_helper.to_array(tensor), 260), tensor.name)
            )
    assert "interleaved_product" not in lowered(model, tmp_path)
    assert_within_a_step(model, np.uint8)
