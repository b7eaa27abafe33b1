"""PyTorch's own decompositions, for the ops that the importer has no rule for."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves

from braze.torch._attention import attention_gradients
from braze.torch._fused_ops import fused_ops
from braze.torch._layouts import inverse, order_of
from braze.torch._ops import draws, is_plain, op_name, rules

aten = torch.ops.aten
Table = dict[Any, Callable[..., Any]]

# Their decompositions end in ops that Braze lacks too, or give other results than the op.
_LEFT_TO_PYTORCH = {
    *("frexp", "gcd", "i0", "igamma", "igammac", "lcm", "mkldnn_rnn_layer", "nextafter"),
    *("special_bessel_j0", "special_bessel_j1", "special_erfcx", "special_i0e", "special_i1"),
    *("special_i1e", "special_spherical_bessel_j0"),
}


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """The mask depends on no values, so it can be drawn before the compiled code runs."""
    if train is False or p == 0:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    order = order_of(x)  # in which eager PyTorch draws
    mask = aten.bernoulli.p(x.new_empty([x.shape[axis] for axis in order], dtype=torch.bool), 1 - p)
    mask = mask.permute(inverse(order))
    return x * mask * (0.0 if p == 1 else 1 / (1 - p)), mask


def _for_real_tensors(decompose: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch runs one op on other tensors faster than it would all of the parts."""

    @functools.wraps(decompose)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        for each in tree_leaves((arguments, keywords)):
            if isinstance(each, torch.Tensor) and (each.is_complex() or not is_plain(each)):
                return NotImplemented
        return decompose(*arguments, **keywords)

    return guarded


def _is_wanted(op: Any) -> bool:
    return (
        isinstance(op, OpOverload)
        and op.namespace == "aten"
        and not op._schema.is_mutable
        and not draws(op)
        and op_name(op) not in rules()
        and op_name(op).partition(".")[0] not in _LEFT_TO_PYTORCH
    )


@functools.cache
def decompositions() -> Table:
    known = {**decomposition_table, **core_aten_decompositions(), **fused_ops()}
    return {op: _for_real_tensors(known[op]) for op in known if _is_wanted(op)} | {
        aten.native_dropout.default: _dropout,
        **attention_gradients(),
    }


def decompositions_for_export() -> Table:
    """An exported program also holds the ops that autograd would have taken apart."""
    composites = torch.export.default_decompositions().materialize()
    return decompositions() | {
        op: decompose
        for op, decompose in composites.items()
        if op_name(op) not in rules() and op is not aten.native_dropout.default
    }
