"""Small models, and a way to run the braze command, for the tests of the two shells."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BRAZE_BUILD_DIR", ROOT / "build"))
BRAZE = BUILD / "bin" / "braze"
SANITIZED = "libclang_rt.asan" in os.environ.get("LD_PRELOAD", "")


def onnx_model(graph):
    """A graph in ONNX's text syntax, with each node named after its first output."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {graph}')
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def model_bytes(graph):
    return onnx_model(graph).SerializeToString()


# Two kernels at least: a product, and a reduction of its result.
LAYER = model_bytes("""
layer (float[batch, 3] image, float[3, 4] weights) => (float[batch, 4] hidden, float total) {
    product = MatMul (image, weights)
    hidden = Relu (product)
    total = ReduceSum <keepdims = 0> (hidden)
}""")


def layer_inputs(batch=2):
    random = np.random.default_rng(batch)
    return {
        "image": random.standard_normal((batch, 3), np.float32),
        "weights": random.standard_normal((3, 4), np.float32),
    }


def assert_layer_outputs(outputs, inputs):
    hidden, total = outputs
    expected = np.maximum(inputs["image"] @ inputs["weights"], 0)
    np.testing.assert_allclose(hidden, expected, rtol=1e-5, atol=1e-6, strict=True)
    np.testing.assert_allclose(total, expected.sum(), rtol=1e-5, atol=1e-6, strict=True)


def copy_model(dtype):
    """Returns its input, of any rank."""
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (onnx.helper.make_tensor_value_info(name, element, None) for name in "xy")
    model = onnx_model("copy (float x) => (float y) { y = Identity (x) }")
    model.graph.input[0].CopyFrom(x)
    model.graph.output[0].CopyFrom(y)
    return model.SerializeToString()


DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
]

# Counts up to `limit`, or for ever if that is negative.
COUNTER = b"""bir 1
graph(%limit: i64[]) {
  %zero = constant(0) : i64[]
  %one = constant(1) : i64[]
  %start = ne(%zero, %limit)
  %count = while(%start, %zero) (%i: i64[]) {
    %next = add(%i, %one)
    %more = ne(%next, %limit)
    yield %more, %next
  }
  return %count
}
"""


def with_gpus(devices="80", **settings):
    variables = {f"SIM_CUDA_{name.upper()}": str(value) for name, value in settings.items()}
    variables |= {"LD_LIBRARY_PATH": BUILD / "sim", "SIM_CUDA_DEVICES": devices}
    return os.environ | variables | {"CUDA_VISIBLE_DEVICES": "0,1,2"}


def braze_command(*words, status=0, **options):
    done = subprocess.run(
        [BRAZE, *map(str, words)], capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    assert (done.stdout == "") == (status != 0)
    return done
