"""Joins the stages of a graph into one Python function, without a loop or a test at run time."""

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from braze import _native
from braze._errors import BrazeError
from braze.torch._layouts import (
    Order,
    channels_last,
    images_in,
    in_order,
    is_dense,
    lies_otherwise,
    order_of,
    restrided,
)
from braze.torch._ops import (
    NUMBERS,
    SYMBOLIC,
    draws_like,
    is_item,
    is_mutation,
    producer,
    traced,
    value_name,
)
from braze.torch._parts import Part, Port
from braze.torch._report import Record, in_pytorch
from braze.torch._settings import Purpose, Settings
from braze.torch._stages import Stage, Stages, operands_of, symbols_of

# A microsecond faster than torch.empty_strided, as it passes the dispatcher by.
_empty_on_host = torch._C._dynamo.guards._empty_strided_cpu


class RefusedError(Exception):
    """The importer cannot take these nodes after all, for the reasons that it gives."""

    def __init__(self, refusals: dict[str, str]) -> None:
        self.refusals = refusals


def _compute(function: str, *operands: Any) -> Any:
    return getattr(PythonReferenceAnalysis, function)(*operands)


class _Arithmetic:
    """The functions that `sympy_interp` calls, which add their calls to a graph."""

    constant = staticmethod(PythonReferenceAnalysis.constant)

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph

    def __getattr__(self, function: str) -> Callable[..., fx.Node]:
        return lambda *operands: self._graph.call_function(_compute, (function, *operands))


class _Crossings:
    """The values that leave the stage which makes them."""

    def __init__(self, graph: fx.Graph, stages: Stages, purpose: Purpose) -> None:
        self._stages = stages
        self._seen: set[tuple[fx.Node, Stage | None]] = set()
        self.leaving: dict[Stage, dict[str, fx.Node]] = {stage: {} for stage in stages}
        self.seen_by_pytorch: set[str] = set()
        for stage in stages:
            for node in stage.nodes:
                self._note_uses(node, stage)
        for position, result in enumerate(graph.output_node().args[0]):
            is_saved = purpose.visible_outputs is not None and position >= purpose.visible_outputs
            if isinstance(result, fx.Node):
                self._note(result, None, shows_layout=not is_saved)

    def _note_uses(self, node: fx.Node, user: Stage | None) -> None:
        for operand in operands_of(node):
            self._note(operand, user, shows_layout=user is None or user.device is None)
        self._note_symbols(node, user)

    def _note_symbols(self, node: fx.Node, user: Stage | None) -> None:
        for symbol in sorted(symbols_of(node) & self._stages.sources.keys(), key=str):
            self._leave(self._stages.sources[symbol].node, user)

    def _leave(self, value: fx.Node, user: Stage | None) -> None:
        if (stage := self._stages.stage_of(value)) and stage is not user:
            self.leaving[stage][value_name(value)] = value

    def _note(self, value: fx.Node, user: Stage | None, shows_layout: bool) -> None:
        maker = producer(value)
        if isinstance(traced(value), NUMBERS):
            self._note_symbols(value, user)
        elif maker not in self._stages.views:
            self._leave(value, user)
            if shows_layout:
                self.seen_by_pytorch.add(value_name(value))
        elif (maker, user) not in self._seen:
            self._seen.add((maker, user))
            self._note_uses(maker, user)


class Linker:
    """`arguments` are those of the first call. `constants` are the inputs that are frozen."""

    def __init__(
        self,
        module: fx.GraphModule,
        stages: Stages,
        purpose: Purpose,
        settings: Settings,
        arguments: Sequence[Any],
        constants: Mapping[fx.Node, torch.Tensor],
    ) -> None:
        self._module = module
        self._stages = stages
        self._purpose = purpose
        self._settings = settings
        self._constants = constants
        self._crossings = _Crossings(module.graph, stages, purpose)
        self._graph = fx.Graph()
        self._values: dict[str, Any] = {}
        self._numbers: dict[sympy.Expr, Any] = {}
        # Between Braze's own stages, and from forward to backward, images keep their channels last.
        self._orders: dict[str, Order] = {
            value_name(node): channels_last(traced(node).ndim)
            for node in images_in(module.graph)
            if value_name(node) not in self._crossings.seen_by_pytorch
        }
        self.record = Record()
        for node, given in zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True):
            self._values[node.name] = self._graph.placeholder(node.name)
            if purpose.kind == "backward" and lies_otherwise(given, traced(node)):
                self._orders[node.name] = order_of(given)

    def link(self) -> Callable[..., Any]:
        parts = {
            stage: Part(self._stages, stage, list(leaving.values()), self._constants, self._orders)
            for stage, leaving in self._crossings.leaving.items()
            if stage.device is not None
        }
        for stage in self._stages:
            if stage.device is None:
                self._add_pytorch_stage(stage)
            else:
                self._add_part(stage, parts.pop(stage))
        results = self._module.graph.output_node().args[0]
        self._graph.output(list(fx.node.map_arg(results, self._as_it_lies)))
        function: Callable[..., Any] = fx.GraphModule(self._module, self._graph).forward
        return function

    def _call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> fx.Node:
        return self._graph.call_function(function, arguments, keywords)

    def _symbol(self, symbol: sympy.Symbol) -> Any:
        source = self._stages.sources[symbol]
        if source.method is None:
            return self._result_of(source.node)
        tensor = (self._as_it_lies if source.method == "size" else self._as_traced)(source.node)
        return self._graph.call_method(source.method, (tensor, *source.arguments))

    def _number(self, number: Any) -> Any:
        return self._formula(number.node.expr) if isinstance(number, SYMBOLIC) else number

    def _formula(self, formula: sympy.Expr) -> Any:
        if formula not in self._numbers:
            self._numbers[formula] = sympy_interp(
                _Arithmetic(self._graph), {}, formula, missing_handler=self._symbol
            )
        return self._numbers[formula]

    def _result_of(self, node: fx.Node) -> Any:
        name = value_name(node)
        if name in self._values:
            return self._values[name]
        if is_item(node):
            result = self._call(operator.getitem, self._result_of(node.args[0]), node.args[1])
        elif node.op == "get_attr":
            result = self._graph.get_attr(node.target)
        else:
            result = self._graph.node_copy(node, self._as_traced)
        self._values[name] = result
        return result

    def _as_it_lies(self, node: fx.Node) -> Any:
        number = traced(node)
        return self._number(number) if isinstance(number, NUMBERS) else self._result_of(node)

    def _as_traced(self, node: fx.Node) -> Any:
        """With the strides that PyTorch's ops and views expect."""
        if node.op != "placeholder" or node.name not in self._orders:
            return self._as_it_lies(node)
        return self._call(in_order, self._result_of(node), order_of(traced(node)))

    def _strides(self, tensor: torch.Tensor) -> list[Any]:
        return [self._number(stride) for stride in tensor.stride()]

    def _empty_like(self, tensor: torch.Tensor) -> fx.Node:
        sizes = tuple(self._number(size) for size in tensor.shape)
        if not is_dense(tensor):
            return self._call(torch.empty, sizes, dtype=tensor.dtype, device=tensor.device)
        strides = tuple(self._strides(tensor))
        if tensor.is_cpu:
            return self._call(_empty_on_host, sizes, strides, tensor.dtype)
        return self._call(
            torch.empty_strided, sizes, strides, dtype=tensor.dtype, device=tensor.device
        )

    def _add_pytorch_stage(self, stage: Stage) -> None:
        for node in stage.nodes:
            if draws_like(node):
                like = self._empty_like(traced(node.args[0]))
                others, keywords = fx.node.map_arg((node.args[1:], node.kwargs), self._as_traced)
                self._values[node.name] = self._call(node.target, like, *others, **keywords)
            else:
                self._result_of(node)
        for reason, group in itertools.groupby(stage.nodes, self._stages.reasons.__getitem__):
            self.record.steps.append(in_pytorch(list(group), reason.text))

    def _add_part(self, stage: Stage, part: Part) -> None:
        options = self._settings.for_session(self._purpose, stage.device, part.is_frozen)
        try:
            session, run = part.open(options)
        except BrazeError:
            if refusals := _native.aten_refusals(part.program):
                raise RefusedError(refusals) from None
            raise
        self.record.steps.append(session)
        inputs = [self._lent(port) for port in part.inputs] + [*map(self._formula, part.symbols)]
        inputs += [self._lent(port) for port in part.variables]
        places = [self._place_for(port, stage) for port in part.outputs]
        lent = [
            self._call(torch.view_as_real, place)
            if place and traced(port.node).is_complex()
            else place
            for port, place in zip(part.outputs, places, strict=True)
        ]
        run.__name__ = run.__qualname__ = "run_in_braze"
        results = self._call(run, tuple(inputs), lent)
        for position, (port, place) in enumerate(zip(part.outputs, places, strict=True)):
            self._values[value_name(port.node)] = place or self._adopted(
                port, self._call(operator.getitem, results, position)
            )

    def _lent(self, port: Port) -> Any:
        tensor, value = traced(port.node), self._as_it_lies(port.node)
        # DLPack and memory addresses do not show the flags for lazy negation and conjugation.
        if tensor.is_neg():
            value = self._graph.call_method("resolve_neg", (value,))
        if not tensor.is_complex():
            return value
        # Tracing does not show this one either, on the conjugate of a Python number.
        return self._call(torch.view_as_real, self._graph.call_method("resolve_conj", (value,)))

    def _is_known(self, numbers: Sequence[Any], stage: Stage | None) -> bool:
        """Whether they can be computed before that stage."""
        sources = self._stages.sources
        return all(
            symbol in sources
            and (stage is None or self._stages.stage_of(sources[symbol].node) is not stage)
            for number in numbers
            if isinstance(number, SYMBOLIC)
            for symbol in number.node.expr.free_symbols
        )

    def _place_for(self, port: Port, stage: Stage) -> fx.Node | None:
        """What a program sees lies in PyTorch's memory, which it may resize or share.

        The rest lies in Braze's, which is used again from call to call without page faults.
        """
        tensor = traced(port.node)
        is_wanted = (
            value_name(port.node) in self._crossings.seen_by_pytorch
            and not all(
                is_mutation(u) or self._stages.stage_of(u) is stage for u in port.node.users
            )
            and tensor.is_cpu
            and is_dense(tensor)
            and self._is_known([*tensor.shape, *tensor.stride()], stage)
        )
        return self._empty_like(tensor) if is_wanted else None

    def _adopted(self, port: Port, result: fx.Node) -> fx.Node:
        tensor = traced(port.node)
        if not isinstance(tensor, torch.Tensor):
            return self._graph.call_method("item", (result,))
        if tensor.is_complex():
            result = self._call(torch.view_as_complex, result)
        self._values[value_name(port.node)] = result
        if (
            value_name(port.node) in self._orders
            or is_dense(tensor)
            or not self._is_known(tensor.stride(), None)
        ):
            return result
        return self._call(restrided, result, self._strides(tensor))
