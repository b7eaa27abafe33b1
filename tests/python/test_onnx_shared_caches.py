"""Attention whose past and present are one buffer, in a decoding loop of bound buffers."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import attention_reference
import braze
import braze.onnxruntime as ours
from onnx_support import EACH_MODE, assert_same_outputs, open_session
from op_cases import Fed, OpCase, weights

CAPACITY = 7


def step_model():
    inputs = [*[Fed("n s 8")] * 3, weights(24), None, None, *[Fed("n 2 c 4")] * 2]
    inputs += [Fed("1", np.int32), Fed("m b c", np.int32)]
    attributes = {"num_heads": 2, "unidirectional": 1}
    model = OpCase("com.microsoft.MultiHeadAttention", inputs, attributes, (0, 1, 2)).model()
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    return model


def decode(ort, beams):
    options = ort.SessionOptions()
    if ort is ours:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = ort.InferenceSession(step_model().SerializeToString(), options)
    random = np.random.default_rng(0)
    keys, values = np.zeros((2, 2 * beams, 2, CAPACITY, 4), np.float32)
    results = []
    for filled in range(CAPACITY):
        *rows, result = random.standard_normal((4, 2 * beams, 1, 8), np.float32)
        sources = random.integers(0, beams, (2, beams, CAPACITY), np.int32)
        inputs = [*rows, keys, values, np.int32([filled]), sources]
        binding = session.io_binding()
        for name, array in zip("abcghij", inputs, strict=True):
            binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
        for number, array in enumerate([result, keys, values]):
            binding.bind_ortvalue_output(f"out{number}", ort.OrtValue.ortvalue_from_numpy(array))
        session.run_with_iobinding(binding)
        results += [result, keys.copy(), values.copy()]
    return results


@pytest.mark.parametrize("beams", [1, 3])
def test_a_beam_search_agrees_with_onnx_runtime(beams):
    assert_same_outputs(decode(ours, beams), decode(onnxruntime, beams))


@EACH_MODE
@pytest.mark.parametrize(
    ("filled", "sources", "message"),
    [
        (CAPACITY, np.zeros((1, 2, CAPACITY)), "no room"),
        (-1, np.zeros((1, 2, CAPACITY)), "negative"),
        (3, np.full((2, 1, CAPACITY), 1), "out of range"),
        (3, np.zeros((2, 2, CAPACITY)), "one beam for each item"),
    ],
)
def test_bad_lengths_and_beams_are_refused(filled, sources, message, mode):
    feed = dict.fromkeys("abc", weights(2, 1, 8)) | dict.fromkeys("gh", weights(2, 2, CAPACITY, 4))
    feed |= {"i": np.int32([filled]), "j": sources.astype(np.int32)}
    with pytest.raises(braze.InvalidError, match=message):
        open_session(step_model(), mode).run(None, feed)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"past_present_share_buffer": 1}, "needs the input 'past_sequence_length'"),
        ({"do_rotary": 1, "rotary_embedding_dim": 3}, "cannot be 3"),
        ({"do_rotary": 1, "rotary_embedding_dim": 32}, "larger than a head"),
    ],
)
def test_bad_attributes_are_refused(attributes, message):
    inputs = [Fed("n s 8"), weights(8, 24), weights(24), None, Fed("2 n 2 c 4")]
    case = OpCase("com.microsoft.Attention", inputs, attributes | {"num_heads": 2})
    with pytest.raises(braze.InvalidError, match=message):
        open_session(case.model(), "jit")


@EACH_MODE
def test_a_state_carries_the_buffer(mode):
    attributes = {
        "num_heads": 2,
        "past_present_share_buffer": 1,
        "do_rotary": 1,
        "unidirectional": 1,
    }
    projection = weights(8, 24), weights(24)
    inputs = [Fed("n s 8"), *projection, None, Fed("2 n 2 c 4"), None, Fed("1", np.int32)]
    session = open_session(
        OpCase("com.microsoft.Attention", inputs, attributes, (0, 1)).model(), mode
    )
    x = weights(3, CAPACITY, 8)
    state = session.new_state({"out1": "e"})
    parts = []
    for start, end in [(0, 4), (4, 5), (5, CAPACITY)]:
        feed = {"a": x[:, start:end], "g": np.int32([start])}
        if start == 0:
            feed["e"] = np.full((2, 3, 2, CAPACITY, 4), np.nan, np.float32)
        parts += session.run(["out0"], feed, state=state)
    whole, _ = attention_reference.attention(attributes, x, *projection)
    assert_same_outputs([np.concatenate(parts, 1)], [whole])
