"""A small network with named nodes, for the tests of the tools that look into a compile."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from shell_support import ROOT, braze_command, onnx_model

CASES = ROOT / "tests" / "cases"
MODEL = ("net.onnx", "--inputs", "in.npz")
IMAGE = np.random.default_rng(0).standard_normal((2, 16, 12, 12), np.float32)
FREE_PRODUCT = """bir 1
graph(%x: f32[n, 64], %w: f32[64, 48]) {
  %y = dot(%x, %w)
  return %y
}"""


def variants_of(*words, **options):
    """When each variant of a node's kernel runs, and its name, as `braze explain` tells them."""
    text = braze_command("explain", *words, **options).stdout
    listed = re.findall(r"^    (.+?): (\S+)", text, re.MULTILINE)
    return listed or [("at all sizes", re.search(r"kernel (\S+) has", text)[1])]


def network():
    model = onnx_model("""
    net (float[batch, 16, 12, 12] image) => (float[batch, 10] scores, int64[batch, 3] best) {
        three = Constant <value = int64[1] {3}> ()
        doubled = Add (shift, shift)
        convolved = Conv <pads = [1, 1, 1, 1]> (image, filters)
        active = Relu (convolved)
        pooled = GlobalAveragePool (active)
        flat = Flatten (pooled)
        product = MatMul (flat, weights)
        shifted = Sub (product, doubled)
        scores = Sigmoid (shifted)
        top, best = TopK (scores, three)
    }""")
    random = np.random.default_rng(1)
    for name, shape in {"filters": (32, 16, 3, 3), "weights": (32, 10), "shift": (10,)}.items():
        weights = random.standard_normal(shape, np.float32) / 8
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model.SerializeToString()


def write_network():
    Path("net.onnx").write_bytes(network())
    np.savez("in.npz", image=IMAGE)


def assert_network_outputs(path):
    scores, best = onnxruntime.InferenceSession(network()).run(None, {"image": IMAGE})
    saved = np.load(path)
    np.testing.assert_allclose(saved["scores"], scores, rtol=1e-4, strict=True)
    np.testing.assert_array_equal(saved["best"], best, strict=True)
