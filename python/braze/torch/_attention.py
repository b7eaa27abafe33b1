"""One op for the gradients of all of PyTorch's fused attentions.

It takes nothing that the forward pass has made, so that pass need not make the rows' sums.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OpOverload

aten = torch.ops.aten

_library = torch.library.Library("braze", "DEF")
_library.define(
    "attention_backward(Tensor grad_out, Tensor query, Tensor key, Tensor value,"
    " Tensor? attn_mask, bool is_causal, float? scale) -> (Tensor, Tensor, Tensor)"
)


def _empty_gradients(_: torch.Tensor, *operands: Any) -> tuple[torch.Tensor, ...]:
    """With the heads inside the positions, as PyTorch's kernels give them."""
    return tuple(x.new_empty(x.transpose(1, 2).shape).transpose(1, 2) for x in operands[:3])


def _gradients_in_pytorch(*arguments: Any) -> tuple[torch.Tensor, ...]:
    """For a graph that fails to compile."""
    *tensors, mask, is_causal, scale = arguments
    gradient, query, key, value = (x.to(torch.promote_types(x.dtype, torch.float)) for x in tensors)
    heads = key.shape[1]
    key, value = (x.repeat_interleave(query.shape[1] // heads, 1) for x in (key, value))
    scale = 1 / math.sqrt(query.shape[3]) if scale is None else scale
    scores = query @ key.mT * scale + (0 if mask is None else mask)
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    weights = aten._safe_softmax(scores, -1)
    of_weights = gradient @ value.mT
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True)) * scale
    shared = (of_scores.mT @ query, weights.mT @ gradient)
    found = (of_scores @ key, *(x.unflatten(1, (heads, -1)).sum(2) for x in shared))
    return tuple(map(torch.Tensor.copy_, _empty_gradients(*arguments), found))


_library.impl("attention_backward", _gradients_in_pytorch, "CompositeExplicitAutograd")
torch.library.register_fake("braze::attention_backward", _empty_gradients, lib=_library)


def _decomposed(op: OpOverload, *arguments: Any, **keywords: Any) -> Any:
    given = dict(zip((each.name for each in op._schema.arguments), arguments, strict=False))
    given |= keywords
    wants_gradient_of_mask = any(given.get("grad_input_mask", ())[3:])
    if given["dropout_p"] != 0 or wants_gradient_of_mask or given["query"].is_nested:
        return NotImplemented
    mask = given.get("attn_mask", given.get("attn_bias"))
    results = torch.ops.braze.attention_backward(
        *arguments[:4], mask, given.get("is_causal", False), given.get("scale")
    )
    return (*results, None)[: len(op._schema.returns)]


def attention_gradients() -> dict[Any, Callable[..., Any]]:
    kinds = ("flash_attention_for_cpu", "flash_attention", "efficient_attention", "cudnn_attention")
    ops = [getattr(aten, f"_scaled_dot_product_{kind}_backward").default for kind in kinds]
    return {op: functools.partial(_decomposed, op) for op in ops}
