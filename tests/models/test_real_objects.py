"""Pretrained and converted models as object files, against ONNX Runtime."""

from functools import partial

import numpy as np
import onnxmltools
import onnxruntime
import pytest
import skl2onnx
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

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


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "kind",
    [
        partial(RandomForestClassifier, 11, random_state=0),  # an odd count, for no even split
        AdaBoostClassifier,
        LogisticRegression,
        GaussianNB,
        SVC,
        LGBMClassifier,
    ],
)
def test_a_classifier_with_named_classes(kind, count, tmp_path):
    x, unseen = np.random.default_rng(0).standard_normal((2, 200, 4), np.float32)
    fitted = kind().fit(x, np.array(["cat", "dog", "émeu"])[x[:, :count].argmax(1)])
    if kind is LGBMClassifier:
        model = onnxmltools.convert_lightgbm(
            fitted, initial_types=[("X", FloatTensorType([None, 4]))]
        )
    else:
        model = skl2onnx.to_onnx(fitted, x[:1])
    program = ObjectProgram(tmp_path, model.SerializeToString())
    best, scores = program.run([unseen]).outputs
    names = program.labels(program.outputs[0][0])
    assert names == list(fitted.classes_)
    labels, want = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": unseen})
    assert [names[i] for i in best] == list(labels)
    if isinstance(want, list):
        want = [[row[key] for key in program.labels(program.outputs[1][0])] for row in want]
    np.testing.assert_allclose(scores, want, atol=1e-4)
