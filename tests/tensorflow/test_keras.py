"""Keras's networks, compiled whole."""

import numpy as np
import pytest

import braze
from bench.error import relative_error
from bench.models import keras_networks
from onnx_support import run_session

TOLERANCE = 5e-4


def assert_agrees(model, batches):
    session = braze.from_tensorflow(model, fallback=False, device="cpu", cache=False)
    for batch in batches:
        (logits,) = run_session(session, "jit", {session.get_inputs()[0].name: batch})
        wanted = model(batch).numpy()
        error = relative_error(logits, wanted)
        print(f"relative error of {model.name} on {batch.shape}: {error:.1e}")
        assert error < TOLERANCE
        if len(batch) > 1:
            # Or the comparison would show only the last layer's bias.
            assert relative_error(wanted[0], wanted[1]) > 100 * TOLERANCE
    assert {cluster["ran"] for cluster in session.report()["clusters"]} == {"compiled"}


@pytest.mark.parametrize("name", keras_networks.APPLICATIONS)
def test_an_application_agrees_with_tensorflow(name):
    images = keras_networks.images(2)["x"]
    assert_agrees(keras_networks.application(name), [images, images[:1]])


def test_an_lstm_agrees_with_tensorflow():
    sequences = keras_networks.sequences(3)["x"]
    short = np.ascontiguousarray(sequences[:1, :7])
    assert_agrees(keras_networks.lstm(), [sequences, short])
