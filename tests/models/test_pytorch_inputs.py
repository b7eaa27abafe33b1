"""PyTorch's tensors as inputs."""

import numpy as np
import onnx.parser
import pytest
import torch

import braze


def widen(element_type):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        widen ({element_type}[m, n] x) => (float[m, n] y) {{ y = Cast<to = 1>(x) }}""")
    return braze.Session(model.SerializeToString(), fallback=False)


@pytest.mark.parametrize(
    ("element_type", "dtype"),
    [
        ("float", torch.float32),
        ("bool", torch.bool),
        ("bfloat16", torch.bfloat16),
        ("float8e4m3fn", torch.float8_e4m3fn),
        ("float8e5m2fnuz", torch.float8_e5m2fnuz),
    ],
)
def test_types_and_layouts(element_type, dtype):
    session = widen(element_type)
    whole = torch.arange(12.0).reshape(3, 4).to(dtype)
    for x in (whole, whole.T, whole[1:, ::2], whole[:0]):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x.float(), strict=True)


def test_a_lazy_negation():
    x = torch.tensor([[1 + 2j, 3 - 4j]]).conj().imag
    assert x.is_neg()
    assert widen("float").run(None, {"x": x})[0].tolist() == [[-2, 4]]


def test_a_tensor_that_needs_gradients_is_refused_with_advice():
    with pytest.raises(braze.InvalidError, match=r"input 'x'.*detach"):
        widen("float").run(None, {"x": torch.ones(2, 2, requires_grad=True)})
