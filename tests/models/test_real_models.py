"""Pretrained models against ONNX Runtime. These download, so `make test` leaves them out."""

import functools

import onnxruntime
import pytest

import braze
from bench.error import relative_error
from bench.models import pretrained

MODELS = {
    "minilm": (pretrained.minilm, pretrained.minilm_inputs(2, 19)),
    "resnet18": (pretrained.resnet18, pretrained.resnet18_inputs()),
}


@functools.cache
def reference(path):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def assert_right(session, path, inputs):
    for got, want in zip(session.run(None, inputs), reference(path).run(None, inputs), strict=True):
        assert relative_error(got, want) < 1e-4


def nodes_that_ran(session, how):
    clusters = session.report()["clusters"]
    return {node for cluster in clusters if cluster["ran"] == how for node in cluster["nodes"]}


def ways_that_ran(session):
    return {cluster["ran"] for cluster in session.report()["clusters"]}


@pytest.fixture(params=MODELS)
def model(request):
    fetch, inputs = MODELS[request.param]
    return fetch(), inputs


def test_all_of_it_is_compiled_and_right(model):
    path, inputs = model
    session = braze.Session(path, fallback=False)
    assert_right(session, path, inputs)
    assert ways_that_ran(session) == {"compiled"}


def test_the_interpreter_is_right(model):
    path, inputs = model
    session = braze.Session(path, mode="interpret")
    assert_right(session, path, inputs)
    assert ways_that_ran(session) == {"interpreted"}


def test_one_compile_of_minilm_serves_fifty_shapes():
    path = pretrained.minilm()
    session = braze.Session(path, fallback=False)
    for batch in (1, 2, 3, 4, 7):
        for length in (1, 2, 5, 8, 15, 16, 17, 33, 64, 129):
            assert_right(session, path, pretrained.minilm_inputs(batch, length))
    assert session.report()["compilations"] == 1
    assert ways_that_ran(session) == {"compiled"}


@pytest.mark.parametrize(
    ("fault", "cause", "ways"),
    [
        ("compile", "injected", {"interpreted"}),
        ("load", "injected", {"interpreted"}),
        ("compile:3", "injected", {"compiled", "interpreted"}),
        ("load:3", "injected", {"compiled", "interpreted"}),
        ("llvm:3", "Cannot select", {"compiled", "interpreted"}),
    ],
)
def test_failed_kernels_fall_back(model, fault, cause, ways):
    path, inputs = model
    with pytest.warns(braze.BrazeWarning, match=cause) as warned:
        session = braze.Session(path, inject_fault=fault)
        assert_right(session, path, inputs)
        assert_right(session, path, inputs)
    assert len(warned) == 1
    assert ways_that_ran(session) == ways
    assert nodes_that_ran(session, "interpreted")
    reasons = [cluster["reason"] or "" for cluster in session.report()["clusters"]]
    assert any(cause in reason for reason in reasons)
