"""The onnx package's backend suite: compiled, interpreted, and on the test driver."""

import functools
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors

import braze
import onnx_suite
from onnx_suite import (
    CASES,
    DIFFERENT,
    PASSING,
    RANDOM,
    REFUSED,
    as_feed,
    as_value,
    check_case,
    known_failures,
)
from onnx_support import EACH_MODE, assert_same_outputs, open_peer, open_session, run_session
from shell_support import ROOT, with_gpus


@functools.cache
def is_wholly_compiled(name):
    return all(cluster["ran"] == "compiled" for cluster in check_case(name, "jit"))


@pytest.mark.parametrize("name", PASSING)
def test_case_passes_interpreted(name):
    check_case(name, "interpret")


@pytest.mark.parametrize("name", PASSING)
def test_case_passes_compiled(name):
    is_wholly_compiled(name)


def test_cases_pass_with_a_symbol_for_each_size_of_their_inputs():
    # The expanded AffineGrid takes a rank from the length of a vector.
    for name in (name for name in PASSING if not re.match("affine_grid.*_expanded", name)):
        check_case(name, "interpret", open_sizes=True)


def test_nearly_all_cases_pass_and_most_have_no_interpreted_node():
    assert len(PASSING) >= 0.96 * len(CASES)
    assert sum(map(is_wholly_compiled, PASSING)) >= 0.85 * len(PASSING)


@EACH_MODE
@pytest.mark.parametrize("name", sorted(REFUSED))
def test_known_failure_is_refused_as_unsupported(name, mode):
    with pytest.raises(braze.UnsupportedError):
        check_case(name, mode)


@EACH_MODE
@pytest.mark.parametrize("name", sorted(RANDOM | DIFFERENT))
def test_known_failure_has_other_numbers(name, mode):
    with pytest.raises(AssertionError, match=r"Not equal to tolerance|Arrays are not equal"):
        # A few random bits may be the expected ones by chance.
        for _ in range(10):
            check_case(name, mode)


def only_data_set(name):
    ((inputs, expected),) = CASES[name].data_sets
    return as_feed(CASES[name].model, inputs), [*map(as_value, expected)]


def exact_average_pool(_model, x):
    """Windows of 5 with dilation 2 and stride 3. The last one overhangs, and has fewer elements."""
    x = x.astype("d")
    for axis in (2, 3, 4):
        windows = (range(start, min(start + 9, 32), 2) for start in range(0, 27, 3))
        x = np.stack([x.take(window, axis).mean(axis) for window in windows], axis)
    return x


def exact_expanded_log_softmax(model, x):
    """Each node's exact result, rounded to its type."""
    axis = onnx.numpy_helper.to_array(model.graph.node[0].attribute[0].t).item()
    shifted = x - x.max(axis, keepdims=True)
    powers = np.exp(shifted.astype("d")).astype(x.dtype)
    total = powers.sum(axis, "d", keepdims=True).astype(x.dtype)
    return shifted - np.log(total.astype("d")).astype(x.dtype)


def exact_inverse_dft(_model, x, _axis=1):
    signal = np.fft.ifft(x.astype("d").view("D")[..., 0], axis=1)
    return np.stack([signal.real, signal.imag], -1)


EXACT = {
    "averagepool": exact_average_pool,
    "logsoftmax": exact_expanded_log_softmax,
    "dft": exact_inverse_dft,
}


@EACH_MODE
@pytest.mark.parametrize("name", sorted(DIFFERENT))
def test_known_failure_has_the_exact_numbers(name, mode):
    model = CASES[name].model
    feed, _ = only_data_set(name)
    (got,) = run_session(open_session(model, mode), mode, feed)
    exact = EXACT[name.partition("_")[0]](model, *feed.values())
    summing_error = 1e-7 if name.startswith("averagepool") else 1e-12
    np.testing.assert_allclose(got, exact, rtol=1e-6, atol=summing_error)


@EACH_MODE
@pytest.mark.parametrize("name", sorted(RANDOM))
def test_random_case_has_numbers_that_it_could_draw(name, mode):
    feed, expected = only_data_set(name)
    outputs = run_session(open_session(CASES[name].model, mode), mode, feed)
    assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in expected]
    if name.startswith("bernoulli"):
        assert set(outputs[0].flat) <= {0, 1}
        return
    x, ratio, _ = feed.values()
    kept = outputs[1] if len(outputs) > 1 else outputs[0] != 0
    assert 0 < kept.sum() < kept.size
    np.testing.assert_allclose(outputs[0], x * kept / (1 - ratio), rtol=1e-6)


@pytest.mark.parametrize("name", sorted(RANDOM | DIFFERENT))
def test_the_list_tells_what_onnx_runtime_does(name):
    case = CASES[name]
    feed, expected = only_data_set(name)

    def check_peer():
        assert_same_outputs(open_peer(case.model).run(None, feed), expected, case.rtol, case.atol)

    if name in known_failures("onnx_runtime_passes"):
        check_peer()
    elif name in known_failures("onnx_runtime_refuses"):
        with pytest.raises(peer_errors.NotImplemented):
            check_peer()
    else:
        with pytest.raises(AssertionError, match=r"Not equal to tolerance|Arrays are not equal"):
            check_peer()


def test_the_page_of_operators_is_current():
    command = [sys.executable, ROOT / "tests/python/operators_page.py"]
    page = subprocess.check_output(command, env=with_gpus(), text=True)
    assert page == (ROOT / "docs/operators.md").read_text(), "run make operators"


def test_cases_pass_on_the_test_driver():
    command = [sys.executable, onnx_suite.__file__]
    done = subprocess.run(command, env=with_gpus(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    passed, _, used_gpu = map(int, re.findall(r"\d+", done.stdout))
    assert used_gpu >= 0.85 * passed
