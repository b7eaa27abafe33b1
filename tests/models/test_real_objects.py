"""Pretrained models as object files, against ONNX Runtime."""

import onnxruntime
import pytest

from bench.error import relative_error
from bench.models import pretrained
from object_support import ObjectProgram


@pytest.mark.parametrize(
    ("fetch", "feed"),
    [
        (pretrained.minilm, pretrained.minilm_inputs(2, 19)),
        (pretrained.resnet18, pretrained.resnet18_inputs()),
    ],
    ids=["minilm", "resnet18"],
)
def test_an_object_file_is_right(fetch, feed, tmp_path):
    [got] = ObjectProgram(tmp_path, fetch().read_bytes()).run(feed.values(), threads=2).outputs
    [want] = onnxruntime.InferenceSession(fetch()).run(None, feed)
    assert relative_error(got, want) < 1e-4
