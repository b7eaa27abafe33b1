"""Decompositions that PyTorch lacks, for ops that only bundle others to save calls."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

aten = torch.ops.aten

# The others have the name of the function that they apply.
_OF_EACH: dict[str, Callable[..., Any]] = {
    "addcdiv": lambda x, a, b, value=1: torch.addcdiv(x, a, b, value=value),
    "addcmul": lambda x, a, b, value=1: torch.addcmul(x, a, b, value=value),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "zero": torch.zeros_like,
}
_FOR_EACH = {
    *("abs", "add", "clamp_max", "clamp_min", "clone", "div", "exp", "lerp", "log", "max", "mul"),
    *("neg", "pow", "reciprocal", "rsqrt", "sigmoid", "sign", "sqrt", "sub", *_OF_EACH),
}


def _for_each(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Lists are taken item by item, as the optimizers' `_foreach_` ops do."""
    if name.startswith("addc") and isinstance(arguments[-1], torch.Tensor):
        return NotImplemented
    count = next(len(each) for each in arguments if isinstance(each, list | tuple))
    lists = [each if isinstance(each, list | tuple) else [each] * count for each in arguments]
    function = _OF_EACH.get(name) or getattr(torch, name)
    return [function(*operands, **keywords) for operands in zip(*lists, strict=True)]


def _encoder_layer(x: torch.Tensor, width: int, heads: int, *rest: Any) -> torch.Tensor:
    """The fast path of `nn.TransformerEncoderLayer`."""
    packed, packed_bias, joining, joining_bias, uses_gelu, norms_first, epsilon = rest[:7]
    first_norm, second_norm, widening, narrowing = (rest[i : i + 2] for i in range(7, 15, 2))
    mask, kind_of_mask = (*rest[15:], None, None)[:2]

    def attend(x: torch.Tensor) -> torch.Tensor:
        parts = functional.linear(x, packed, packed_bias).unflatten(2, (3, heads, width // heads))
        queries, keys, values = parts.permute(2, 0, 3, 1, 4).unbind()
        scores = queries @ keys.mT / math.sqrt(width // heads)
        if mask is not None:
            is_padding = kind_of_mask == 1
            hidden = (mask[:, None, None] if is_padding else mask).bool()
            scores = scores.masked_fill(hidden, -math.inf)
        mixed = (scores.softmax(-1) @ values).transpose(1, 2).flatten(2)
        return functional.linear(mixed, joining, joining_bias)

    def feed_forward(x: torch.Tensor) -> torch.Tensor:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *widening)), *narrowing)

    for block, weights in ((attend, first_norm), (feed_forward, second_norm)):
        norm = functools.partial(
            torch.native_layer_norm,
            normalized_shape=[width],
            weight=weights[0],
            bias=weights[1],
            eps=epsilon,
        )
        x = x + block(norm(x)[0]) if norms_first else norm(x + block(x))[0]
    return x


def _weight_norm_backward(
    gradient: torch.Tensor,
    direction: torch.Tensor,
    gain: torch.Tensor,
    norms: torch.Tensor,
    axis: int,
) -> Any:
    unit = direction / norms
    others = [each for each in range(direction.ndim) if each != axis]
    along = (gradient * unit).sum(others, keepdim=True) if others else gradient * unit
    return ((gradient - unit * along) * (gain / norms)).to(direction.dtype), along.to(gain.dtype)


def fused_ops() -> dict[Any, Callable[..., Any]]:
    packets = {name: getattr(aten, f"_foreach_{name}", None) for name in _FOR_EACH}
    return {
        getattr(packet, overload): functools.partial(_for_each, name)
        for name, packet in packets.items()
        for overload in (packet.overloads() if packet else ())
    } | {
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
        aten._weight_norm_interface_backward.default: _weight_norm_backward,
    }
