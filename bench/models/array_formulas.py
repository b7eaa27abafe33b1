"""The workloads of formulas.py, as users of JAX and PyTorch write them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bench.models.formulas import gelu_norm_weights

Formulas = dict[str, Callable[..., tuple[Any, ...]]]


def _adam(library: Any, p: Any, g: Any, m: Any, v: Any) -> tuple[Any, ...]:
    m = m * 0.9 + g * 0.1
    v = v * 0.999 + g * g * 0.001
    return p - m / (library.sqrt(v) + 1e-8) * 0.001, m, v


def _cross_entropy(log_softmax: Any, logits: Any, targets: Any, mask: Any) -> tuple[Any, ...]:
    losses = -(log_softmax(logits, 1) * targets).sum(1)
    return ((losses * mask).sum() / mask.sum(),)


def _iou(library: Any, a: Any, b: Any) -> tuple[Any, ...]:
    def overlap(axis: int) -> Any:
        start = library.maximum(a[:, axis, None], b[:, axis])
        end = library.minimum(a[:, axis + 2, None], b[:, axis + 2])
        return (end - start).clip(0)

    def area(boxes: Any) -> Any:
        return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])

    shared = overlap(0) * overlap(1)
    return (shared / (area(a)[:, None] + area(b) - shared),)


def jax_formulas() -> Formulas:
    import jax

    b, gain, shift = gelu_norm_weights().values()

    def gelu_norm(x: Any, r: Any) -> tuple[Any, ...]:
        total = jax.nn.gelu(x + b, approximate=False) + r
        return (jax.nn.standardize(total, epsilon=1e-5) * gain + shift,)

    return {
        "adam": partial(_adam, jax.numpy),
        "gelu-norm": gelu_norm,
        "cross-entropy": partial(_cross_entropy, jax.nn.log_softmax),
        "iou": partial(_iou, jax.numpy),
    }


def torch_formulas() -> Formulas:
    import torch
    from torch.nn import functional

    b, gain, shift = map(torch.from_numpy, gelu_norm_weights().values())

    def gelu_norm(x: Any, r: Any) -> tuple[Any, ...]:
        return (functional.layer_norm(functional.gelu(x + b) + r, b.shape, gain, shift),)

    return {
        "adam": partial(_adam, torch),
        "gelu-norm": gelu_norm,
        "cross-entropy": partial(_cross_entropy, torch.log_softmax),
        "iou": partial(_iou, torch),
    }
