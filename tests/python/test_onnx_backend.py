"""The onnx package's backend suite: compiled, interpreted, and on the test driver."""

import functools
import re
import subprocess
import sys

import pytest

import braze
import onnx_suite
from onnx_suite import CASES, DIFFERENT, PASSING, REFUSED, check_case
from onnx_support import EACH_MODE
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


def test_nearly_all_cases_pass_and_most_have_no_interpreted_node():
    assert len(PASSING) >= 0.96 * len(CASES)
    assert sum(map(is_wholly_compiled, PASSING)) >= 0.85 * len(PASSING)


@EACH_MODE
@pytest.mark.parametrize("name", sorted(REFUSED))
def test_known_failure_is_refused_as_unsupported(name, mode):
    with pytest.raises(braze.UnsupportedError):
        check_case(name, mode)


@EACH_MODE
@pytest.mark.parametrize("name", sorted(DIFFERENT))
def test_known_failure_has_other_numbers(name, mode):
    with pytest.raises(AssertionError, match=r"Not equal to tolerance|Arrays are not equal"):
        check_case(name, mode)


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
