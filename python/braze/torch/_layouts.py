"""How tensors lie in memory. Braze takes one that is dense in any order of its axes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from braze.torch._ops import is_view, op_name, producer, traced

Order = list[int]

# For a size that depends on the data. A prime, so that no two strides agree by chance.
_SOME_SIZE = 4099


def _example(number: Any) -> int:
    """Unlike `int`, this makes no promise to Dynamo that the number is always the same."""
    if isinstance(number, int):
        return number
    symbols = number.node.shape_env
    # PyTorch 2.10 has only the second name, which later releases warn of.
    known = (
        symbols.backed_var_to_val if hasattr(symbols, "backed_var_to_val") else symbols.var_to_val
    )
    formula = number.node.expr
    return int(formula.xreplace({s: known.get(s, _SOME_SIZE) for s in formula.free_symbols}))


def order_of(tensor: torch.Tensor) -> Order:
    """The axes from the outermost to the innermost. Those of size 1 stay where they are."""
    strides = [_example(stride) for stride in tensor.stride()]
    long = [axis for axis, size in enumerate(tensor.shape) if _example(size) != 1]
    if any(strides[axis] == 0 for axis in long):
        return list(range(tensor.ndim))
    by_stride = iter(sorted(long, key=lambda axis: -strides[axis]))
    return [next(by_stride) if axis in long else axis for axis in range(tensor.ndim)]


def is_dense(tensor: torch.Tensor) -> bool:
    count, dense = 1, True
    for axis in reversed(order_of(tensor)):
        size = _example(tensor.shape[axis])
        dense = dense and (size == 1 or _example(tensor.stride(axis)) == count)
        count *= size
    return dense or count == 0


def channels_last(rank: int) -> Order:
    return [0, *range(2, rank), 1]


def inverse(order: Order) -> Order:
    return sorted(range(len(order)), key=order.__getitem__)


def arranged(tensor: torch.Tensor, dtype: torch.dtype, order: Order) -> torch.Tensor:
    """A copy on the host that is dense in that order."""
    return torch.empty_permuted(tensor.shape, order, dtype=dtype, device="cpu").copy_(tensor)


def lies_otherwise(value: Any, example: Any) -> bool:
    """Whether it is a tensor whose axes are not in the example's order."""
    is_strided = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return is_strided and order_of(value) != order_of(example)


def as_traced(value: Any, example: Any) -> Any:
    """A tensor with its axes in the example's order, as PyTorch's views of it expect."""
    return in_order(value, order_of(example)) if lies_otherwise(value, example) else value


def in_order(tensor: torch.Tensor, order: Order) -> torch.Tensor:
    return tensor.permute(order).contiguous().permute(inverse(order))


def restrided(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    if tensor.stride() == tuple(strides) or 0 in strides:
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def images_in(graph: fx.Graph) -> set[fx.Node]:
    """The tensors that come from a convolution, which Braze holds with the channels last."""
    images: set[fx.Node] = set()
    for node in graph.nodes:
        if node.op != "call_function":
            continue
        inputs = [each for each in node.all_input_nodes if each in images]
        if is_view(node) and op_name(node.target) not in ("alias", "detach", "slice.Tensor"):
            continue
        result = traced(node)
        if op_name(node.target) == "convolution" or (inputs and isinstance(result, tuple | list)):
            images.add(node)
        elif inputs and isinstance(result, torch.Tensor):
            first = traced(inputs[0])
            like = first[0] if isinstance(first, tuple | list) else first
            if (
                isinstance(like, torch.Tensor)
                and result.ndim == like.ndim
                and op_name(producer(node).target) != "bmm"
            ):
                images.add(node)
    return {node for node in images if isinstance(traced(node), torch.Tensor)}
