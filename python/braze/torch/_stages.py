"""Cuts an ATen graph into stages, which Braze and PyTorch run in turn.

A view belongs to no stage. It is repeated wherever it is used, so it is never stored, and an
output that is one shares the memory of its base as it does in eager PyTorch.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from braze.torch._layouts import is_dense
from braze.torch._ops import (
    NUMBERS,
    SYMBOLIC,
    attribute_of,
    draws,
    draws_like,
    is_call,
    is_formula,
    is_mutation,
    is_plain,
    is_strided,
    is_view,
    memory_owner,
    op_name,
    producer,
    rules,
    tensors_of,
    traced,
)
from braze.torch._serializing import own_symbol


@dataclass(frozen=True)
class Reason:
    """Why PyTorch runs a node."""

    text: str
    is_gap: bool = True
    """False where that is the design, and no cause for a warning."""


@dataclass(eq=False)
class Stage:
    device: torch.device | None
    """None for PyTorch's stages."""
    nodes: list[fx.Node] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    """Where a symbol gets its value: from a number, or from a tensor's method."""

    node: fx.Node
    method: str | None = None
    arguments: tuple[int, ...] = ()


def operands_of(node: fx.Node) -> list[fx.Node]:
    """The nodes whose elements it reads."""
    inputs = [each for each in node.all_input_nodes if not isinstance(traced(each), NUMBERS)]
    if draws_like(node):
        return [each for each in inputs if each is not node.args[0] or each in node.args[1:]]
    if is_strided(node):
        return [memory_owner(inputs[0]), *(each for each in inputs if each in node.args[1:])]
    return inputs


def symbols_of(node: fx.Node) -> set[sympy.Symbol]:
    """Those of its number arguments, and of its results' sizes."""
    numbers = [traced(each) for each in (node, *node.all_input_nodes)]
    for tensor in tensors_of(traced(node)):
        numbers += tensor.shape
    if is_strided(node):
        numbers.append(traced(node.args[0]).storage_offset())
    return {
        s for each in numbers if isinstance(each, SYMBOLIC) for s in each.node.expr.free_symbols
    }


def _sources_in(node: fx.Node) -> Iterator[tuple[Any, Source]]:
    value = traced(node)
    yield value, Source(node)
    if isinstance(value, torch.Tensor):
        for axis, size in enumerate(value.shape):
            yield size, Source(node, "size", (axis,))
        if value.layout == torch.strided:
            for axis, stride in enumerate(value.stride()):
                yield stride, Source(node, "stride", (axis,))
            yield value.storage_offset(), Source(node, "storage_offset")


def _inner_nodes(node: fx.Node) -> Iterator[fx.Node]:
    for held in map(attribute_of, node.all_input_nodes):
        if isinstance(held, fx.GraphModule):
            yield from held.graph.nodes


def lack_in(node: fx.Node) -> str | None:
    """What keeps Braze from taking the node, as far as that shows without an import."""
    if op_name(node.target) not in rules():
        return "Braze lacks this op"
    arguments = tree_leaves((node.args, node.kwargs))
    if any(isinstance(each, torch.Tensor) for each in arguments):
        return "Braze takes no traced tensor as a literal argument"
    if any(isinstance(each, int) and each >= 2**63 for each in arguments):
        return "an argument does not fit 64 bits"
    for tensor in tensors_of([traced(each) for each in (node, *node.all_input_nodes)]):
        if not is_plain(tensor):
            return f"Braze lacks tensors of {tensor.dtype} in the layout {tensor.layout}"
    if is_strided(node) and not is_dense(traced(memory_owner(node.args[0]))):
        return "its operand has gaps in memory"
    for inner in _inner_nodes(node):
        if is_call(inner) and (lack := lack_in(inner)):
            return f"it holds {op_name(inner.target)}: {lack}"
    return None


def _holds_draws(node: fx.Node) -> bool:
    return any(draws(inner.target) or _holds_draws(inner) for inner in _inner_nodes(node))


def _devices_of(node: fx.Node) -> set[torch.device]:
    """A scalar on the host may take part in any device's op."""
    operands = tensors_of([traced(each) for each in operands_of(node)])
    devices = {each.device for each in tensors_of(traced(node))}
    return devices | {each.device for each in operands if each.ndim > 0 or not each.is_cpu}


def _can_be_lent(node: fx.Node) -> bool:
    tensor = traced(node)
    return (
        node.op == "placeholder"
        and is_plain(tensor)
        and tensor.is_cpu
        and not (tensor.is_complex() or tensor.is_neg())
        and all(isinstance(size, int) for size in (*tensor.shape, *tensor.stride()))
        and is_dense(tensor)
    )


class Stages:
    """`refusals` has what the importer has said of some nodes, by their names. `may_write` says
    whether the inputs will lie as they were traced, so that Braze can write to them."""

    def __init__(self, graph: fx.Graph, refusals: Mapping[str, str], may_write: bool) -> None:
        self.sources: dict[sympy.Symbol, Source] = {}
        self.reasons: dict[fx.Node, Reason] = {}
        self.views: set[fx.Node] = set()
        self._refusals = refusals
        self._numbers: dict[fx.Node, int] = {}
        self._stages: dict[int, Stage] = {}
        # Draws and effects keep their order, and nothing moves across a mutation.
        self._latest_ordered = self._floor = 0
        for node in graph.nodes:
            if not is_formula(node):
                for number, source in _sources_in(node):
                    if (symbol := own_symbol(number)) is not None:
                        self.sources.setdefault(symbol, source)
        self._defining = {producer(source.node) for source in self.sources.values()}
        for node in graph.nodes:
            if is_call(node):
                self._place(node)
        if may_write:
            self._take_over_writes()

    def __iter__(self) -> Iterator[Stage]:
        return (self._stages[number] for number in sorted(self._stages))

    def stage_of(self, node: fx.Node) -> Stage | None:
        """None for an input, a constant or a view."""
        node = producer(node)
        return None if node in self.views else self._stages.get(self._numbers.get(node, -1))

    def _reason_for(self, node: fx.Node) -> Reason | None:
        if is_mutation(node):
            return Reason("it writes to an input", op_name(node.target) not in ("copy_", "resize_"))
        if draws(node.target):
            return Reason("it draws from PyTorch's generator", is_gap=False)
        if _holds_draws(node):
            return Reason("it holds an op that draws from PyTorch's generator")
        lack = self._refusals.get(node.name) or lack_in(node)
        if is_view(node) and (lack or node in self._defining or self._may_leave_input(node)):
            return Reason("it only views memory", is_gap=False)
        if lack:
            return Reason(lack)
        devices = _devices_of(node)
        if any(device.type not in ("cpu", "cuda") for device in devices):
            return Reason("Braze lacks its device")
        return Reason("it moves between devices", is_gap=False) if len(devices) > 1 else None

    @staticmethod
    def _may_leave_input(node: fx.Node) -> bool:
        """Such a view may reach memory that the input does not cover."""
        return is_strided(node) and bool(memory_owner(node).op == "placeholder")

    def _place(self, node: fx.Node) -> None:
        needed = operands_of(node) + [
            self.sources[s].node for s in symbols_of(node) & self.sources.keys()
        ]
        number = max([self._floor, *(self._numbers.get(producer(each), 0) for each in needed)])
        reason = self._reason_for(node)
        if not reason and is_view(node):
            self.views.add(node)
            self._numbers[node] = number
            return
        device = None if reason else next(iter(_devices_of(node)), torch.device("cpu"))
        is_ordered = reason and (
            draws(node.target) or node.is_impure() or not hasattr(node.target, "_schema")
        )
        if reason:
            self.reasons[node] = reason
        if is_ordered:
            number = max(number, self._latest_ordered)
        if is_mutation(node):
            number = max([number, *self._stages])
        # The first is PyTorch's, so that random numbers are drawn before all else.
        number = max(number, 0 if reason else 1)
        while number in self._stages and self._stages[number].device != device:
            number += 1
        self._stages.setdefault(number, Stage(device)).nodes.append(node)
        self._numbers[node] = number
        if is_ordered:
            self._latest_ordered = number
        if is_mutation(node):
            self._floor = number

    def _take_over_writes(self) -> None:
        """A graph ends by copying new values into its inputs. The stage before makes them there."""
        if len(self._stages) < 2:
            return
        *_, number, last_number = sorted(self._stages)
        stage, last = self._stages[number], self._stages[last_number]
        if stage.device != torch.device("cpu") or last.device is not None:
            return
        # Any other op could still fail, or read memory that an input shares with a written one.
        if not all(
            op_name(node.target) == "copy_" and self.stage_of(memory_owner(node.args[1]))
            for node in last.nodes
        ):
            return
        writes = Counter(memory_owner(node.args[0]) for node in last.nodes)
        for node in last.nodes:
            if (
                not node.users
                and node.name not in self._refusals
                and _can_be_lent(node.args[0])
                and writes[node.args[0]] == 1
                and self.stage_of(memory_owner(node.args[1])) is stage
            ):
                stage.nodes.append(node)
                self._numbers[node] = number
                del self.reasons[node]
        last.nodes = [node for node in last.nodes if node in self.reasons]
