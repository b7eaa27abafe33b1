"""Runs an entry of PyTorch's OpInfo database through a back end, beside eager PyTorch."""

import os
import tomllib
import warnings
from pathlib import Path

import pytest
import torch
import torch.testing._internal.common_methods_invocations as database
from torch.utils._pytree import tree_leaves, tree_map

import braze
import braze.torch

# The database seeds its random ops from inside, which Dynamo cannot trace.
database.wrapper_set_seed = lambda op, *arguments, **keywords: op(*arguments, **keywords)

ENTRIES = {entry.full_name: entry for entry in database.op_db}
DTYPES = {"f32": torch.float32, "i64": torch.int64}
GAPS = tomllib.loads(Path(__file__).with_name("torch_known_gaps.toml").read_text())
SAMPLES = int(os.environ.get("BRAZE_TEST_SAMPLES", "4"))


def samples_of(entry, dtype):
    """Spread evenly, since an entry's samples go from simple to odd."""
    torch.manual_seed(0)
    differentiates = dtype in entry.supported_backward_dtypes("cpu") and entry.supports_autograd
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad=differentiates))
    count = min(SAMPLES, len(samples))
    picked = [samples[(2 * i + 1) * len(samples) // (2 * count)] for i in range(count)]
    return [((sample.input, *sample.args), sample.kwargs) for sample in picked]


def is_tensor(value):
    return isinstance(value, torch.Tensor)


def fresh(value):
    if not is_tensor(value):
        return value
    return value.detach().clone().requires_grad_(value.requires_grad)


def results_of(function, samples):
    """The outputs, the inputs afterwards, and the gradients of a weighted sum of the outputs."""
    samples = tree_map(fresh, samples)
    torch.manual_seed(1)
    outputs = function(samples)
    inputs = [each for each in tree_leaves(samples) if is_tensor(each)]
    leaves = [each for each in inputs if each.requires_grad]
    ends = [each for each in tree_leaves(outputs) if is_tensor(each) and each.requires_grad]
    generator = torch.Generator().manual_seed(2)
    weights = [torch.randn(end.shape, dtype=end.dtype, generator=generator) for end in ends]
    gradients = (
        torch.autograd.grad(ends, leaves, weights, materialize_grads=True)
        if ends and leaves
        else ()
    )
    return {"outputs": outputs, "inputs": inputs, "gradients": gradients}


def compare(entry, samples, backend):
    def apply(samples):
        return [entry.op(*arguments, **keywords) for arguments, keywords in samples]

    expected = results_of(apply, samples)
    torch.compiler.reset()
    actual = results_of(
        torch.compile(apply, backend=backend, fullgraph=True, dynamic=False), samples
    )
    for found, wanted in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if not is_tensor(wanted) or not (wanted.is_floating_point() or wanted.is_complex()):
            torch.testing.assert_close(found, wanted) if wanted is not None else None
            continue
        values = wanted.detach().to_dense().abs().nan_to_num(0, 0, 0)
        scale = float(values.max()) if values.numel() else 0
        rounding = max(1e-4, 4 * torch.finfo(wanted.dtype).eps)
        atol = rounding / 10 * min(max(scale, 1), 1e3)
        torch.testing.assert_close(found, wanted, rtol=rounding, atol=atol, equal_nan=True)


def handed_back(name, dtype):
    """The ops that Braze has left to PyTorch. None if PyTorch's own `aot_eager` fails the entry."""
    entry = ENTRIES[name]
    samples = samples_of(entry, DTYPES[dtype])
    braze.torch.clear_report()
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            compare(entry, samples, "braze")
        except Exception:
            try:
                compare(entry, samples, "aot_eager")
            except Exception:
                return None
            raise
    messages = [str(each.message) for each in warned if each.category is braze.BrazeWarning]
    assert all(message.startswith("only PyTorch can run") for message in messages), messages
    return {
        line.split(",")[0].strip(): line
        for message in messages
        for line in message.splitlines()[1:]
    }


def cases(names):
    return [
        (name, dtype)
        for name in names
        for dtype in DTYPES
        if DTYPES[dtype] in ENTRIES[name].supported_dtypes("cpu")
    ]


def is_core(op):
    namespace, name, overload = op.split(".")
    return torch.Tag.core in getattr(getattr(getattr(torch.ops, namespace), name), overload).tags


def check(name, dtype):
    if reason := GAPS["differs"].get(f"{name} {dtype}"):
        pytest.skip(reason)
    left = handed_back(name, dtype)
    assert (left is None) <= (name in GAPS["not_traced"]), "aot_eager fails it"
    if left is None:
        pytest.skip("aot_eager fails it too")
    assert not left or name in GAPS["handed_back"], left
    assert [op for op in left if is_core(op) and "complex" not in left[op]] == []
