"""A model with weights, and the frame of an artifact as docs/artifacts.md describes it."""

import struct

import numpy as np
import onnx.numpy_helper
import xxhash

from shell_support import onnx_model

WIDTH = 300
INTERFACE, GRAPH, WEIGHTS, PLAN = 1, 2, 3, 4


def weights(seed=0):
    random = np.random.default_rng(seed)
    # The folder transposes the small matrix, and leaves the large one alone.
    shapes = {"large": (WIDTH, WIDTH), "small": (64, WIDTH)}
    return {name: random.standard_normal(shape, np.float32) / 16 for name, shape in shapes.items()}


def network(arrays=None):
    model = onnx_model(f"""
        network (float[batch, {WIDTH}] x) => (float[batch, 64] y, float total) {{
            product = MatMul (x, large)
            hidden = Relu (product)
            y = Gemm <transB = 1> (hidden, small)
            total = ReduceSum <keepdims = 0> (y)
        }}""")
    for name, array in (arrays or weights()).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model.SerializeToString()


def feed(batch=3):
    return {"x": np.random.default_rng(batch).standard_normal((batch, WIDTH), np.float32)}


def assert_network_outputs(outputs, inputs, arrays=None):
    arrays = arrays or weights()
    expected = np.maximum(inputs["x"].astype(float) @ arrays["large"], 0) @ arrays["small"].T
    np.testing.assert_allclose(outputs[0], expected, atol=1e-4)
    np.testing.assert_allclose(outputs[1], expected.sum(), atol=1e-3)


def assert_same_bits(outputs, expected):
    assert [(a.shape, a.tobytes()) for a in outputs] == [(a.shape, a.tobytes()) for a in expected]


def ways(report):
    return {f"{cluster['device']} {cluster['ran']}" for cluster in report["clusters"]}


def sections(artifact):
    """The kind, offset and size of each."""
    (count,) = struct.unpack_from("<I", artifact, 12)
    return [struct.unpack_from("<QQQ", artifact, 32 + 24 * i) for i in range(count)]


def resealed(artifact):
    """With the checksum that fits its contents."""
    body = artifact[32:]
    blocks = (body[start : start + 2**20] for start in range(0, len(body), 2**20))
    hashes = b"".join(struct.pack("<Q", xxhash.xxh3_64_intdigest(block)) for block in blocks)
    checksum = xxhash.xxh3_64_intdigest(hashes, seed=len(sections(artifact)))
    return bytes(artifact[:24]) + struct.pack("<Q", checksum) + bytes(body)
