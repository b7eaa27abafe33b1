"""Compares torch.compile with Braze against eager PyTorch."""

import pytest
import torch

import braze.torch


@pytest.fixture(autouse=True)
def fresh_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    torch.compiler.reset()
    braze.torch.clear_report()
    torch.manual_seed(0)


def compiled(function, dynamic=None, fullgraph=True, **options):
    options = {"fallback": False, "cache": False} | options
    return torch.compile(
        function, backend="braze", dynamic=dynamic, fullgraph=fullgraph, options=options
    )


def ops_that_ran(how):
    return {
        op for each in braze.torch.report()["clusters"] if each["ran"] == how for op in each["ops"]
    }


def assert_near(found, wanted, tolerance=1e-4):
    """By the relative L2 error, which suits sums that cancel."""
    assert found.shape == wanted.shape and found.dtype == wanted.dtype
    error = (found.detach().double() - wanted.detach().double()).norm()
    assert error <= tolerance * wanted.detach().double().norm() + 1e-7


def with_gradients(function, inputs, leaves):
    torch.manual_seed(1)
    output = function(*inputs)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(2)).to(output.dtype)
    return output, *torch.autograd.grad(output, leaves, weights, materialize_grads=True)


def assert_same_gradients(function, ours, inputs, leaves, tolerance=1e-4):
    for found, wanted in zip(
        with_gradients(ours, inputs, leaves), with_gradients(function, inputs, leaves), strict=True
    ):
        assert_near(found, wanted, tolerance)
        assert found.stride() == wanted.stride() or 1 in found.shape
