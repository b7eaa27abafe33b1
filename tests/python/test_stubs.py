"""The stub of the native module, which mypy cannot compare with it."""

import ast
from pathlib import Path

from braze import _native

STUB = Path(__file__).resolve().parents[2] / "python" / "braze" / "_native.pyi"


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(scope):
    return public(
        node.target.id if isinstance(node, ast.AnnAssign) else node.name
        for node in scope.body
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    )


def test_the_stub_declares_just_what_the_module_has():
    stub = ast.parse(STUB.read_text())
    assert declared(stub) == public(vars(_native))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node) == public(vars(getattr(_native, node.name)))
