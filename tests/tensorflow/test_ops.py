"""Compares each imported op with TensorFlow, on the cases of the `cases_*.py` files."""

import importlib
from pathlib import Path

import pytest
from reference import check, ops_in

import braze


def modules(prefix):
    paths = sorted(Path(__file__).parent.glob(f"{prefix}_*.py"))
    return [importlib.import_module(path.stem) for path in paths]


CASES = {
    f"{module.__name__.removeprefix('cases_')}.{name}": case
    for module in modules("cases")
    for name, case in module.CASES.items()
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_tensorflow(name):
    check(CASES[name])


def test_every_imported_op_is_tested():
    """A test module names the ops that it tests in other ways in its set `COVERS`."""
    in_cases = [ops_in(case.trace().graph.as_graph_def()) for case in CASES.values()]
    elsewhere = [getattr(module, "COVERS", ()) for module in modules("test")]
    assert sorted(set(braze._native.tensorflow_ops()).difference(*in_cases, *elsewhere)) == []
