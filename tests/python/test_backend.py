"""braze.backend, the interface of onnx.backend."""

import numpy as np
import onnx
import pytest

import braze
from shell_support import LAYER, assert_layer_outputs, layer_inputs


def test_prepare_takes_session_options_and_inputs_in_either_form():
    prepared = braze.backend.prepare(onnx.load_from_string(LAYER), "CPU", mode="interpret")
    inputs = layer_inputs()
    assert_layer_outputs(prepared.run(inputs), inputs)
    outputs = prepared.run(list(inputs.values()))
    assert_layer_outputs([outputs["hidden"], outputs.total], inputs)
    assert prepared.session.report()["compilations"] == 0
    with pytest.raises(braze.InvalidError, match="got 1 inputs"):
        prepared.run(inputs["image"])


def test_run_model():
    inputs = layer_inputs()
    assert_layer_outputs(braze.backend.run_model(onnx.load_from_string(LAYER), inputs), inputs)


def test_run_node_with_an_input_left_out():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    (y,) = braze.backend.run_node(node, [np.float32([-4, 1, 4]), np.float32(2)])
    assert y.tolist() == [-4, 1, 2]


def test_devices():
    assert braze.backend.supports_device("CPU")
    assert not braze.backend.supports_device("CUDA")
    with pytest.raises(braze.UnsupportedError, match="CUDA"):
        braze.backend.prepare(onnx.load_from_string(LAYER), "CUDA")
