"""One stage of a graph, as a session that takes and gives PyTorch's tensors."""

import ctypes
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import fx

from braze import _native
from braze._gpu_array import GpuArray
from braze.torch._layouts import Order, arranged, inverse, order_of
from braze.torch._ops import attribute_of, is_mutation, producer, traced, value_name
from braze.torch._serializing import Json, Writer, own_symbol
from braze.torch._stages import Stage, Stages, operands_of


@functools.cache
def _open_mp() -> tuple[int, int]:
    """The functions of the OpenMP runtime that PyTorch uses, if it uses one."""
    if not torch.backends.openmp.is_available():
        return 0, 0
    library = ctypes.CDLL(torch._C.__file__)
    parallel, number = (
        ctypes.cast(function, ctypes.c_void_p).value or 0
        for function in (library.GOMP_parallel, library.omp_get_thread_num)
    )
    return parallel, number


@dataclass(frozen=True)
class Port:
    """A complex tensor crosses as a real one, with its parts on one more axis."""

    node: fx.Node
    order: Order

    def native(self) -> tuple[torch.dtype | None, Order]:
        value = traced(self.node)
        if not isinstance(value, torch.Tensor):
            return None, []
        return value.dtype.to_real(), self.order + [value.ndim] * value.is_complex()


class Part:
    """`orders` has the layouts of tensors that do not lie as they were traced."""

    def __init__(
        self,
        stages: Stages,
        stage: Stage,
        outputs: Sequence[fx.Node],
        constants: Mapping[fx.Node, torch.Tensor],
        orders: Mapping[str, Order],
    ) -> None:
        def port(node: fx.Node) -> Port:
            value = traced(node)
            own = order_of(value) if isinstance(value, torch.Tensor) else []
            return Port(node, orders.get(value_name(node), own))

        members, outside = _members(stages, stage)
        writer = Writer()
        calls = writer.calls(node for node in stage.nodes[0].graph.nodes if node in members)
        writes = {node.args[0]: node for node in stage.nodes if is_mutation(node)}
        held = {n: constants.get(n, attribute_of(n)) for n in outside if n not in writes}
        self.inputs = [port(node) for node in held if held[node] is None]
        self.variables = [port(node) for node in writes]
        self.outputs = [port(node) for node in outputs]
        self.is_frozen = any(node in constants for node in outside)

        def declared(port: Port, value: fx.Node | None = None) -> Json:
            made = {"value": {"value": value_name(value)}} if value else {}
            return writer.declare(value_name(port.node), traced(port.node), port.order) | made

        is_variable = {"is_variable": True}
        inputs = [*map(declared, self.inputs), *(declared(p) | is_variable for p in self.variables)]
        inputs += [
            writer.constant(n.name, t) for n, t in held.items() if isinstance(t, torch.Tensor)
        ]
        results = [declared(each, each.node) for each in self.outputs]
        results += [declared(each, writes[each.node]) | is_variable for each in self.variables]
        sizes = {own_symbol(size) for each in self.inputs for size in traced(each.node).shape}
        self.symbols: list[sympy.Symbol] = [
            symbol
            for symbol in writer.symbols
            if symbol in stages.sources
            and symbol not in sizes
            and producer(stages.sources[symbol].node) not in members
        ]
        numbers = [writer.declare_symbol(f"#{symbol}", symbol) for symbol in self.symbols]
        self.program = writer.finish(inputs + numbers, calls, results)

    def open(self, options: _native.Options) -> tuple[_native.Session, Callable[..., Any]]:
        """The function takes the inputs, symbols and variables, and a list of outputs or Nones."""
        session = _native.Session(self.program, options, _open_mp())
        inputs: list[tuple[Any, Order]] = [each.native() for each in self.inputs]
        inputs += [(None, [])] * len(self.symbols)
        outputs = [each.native() for each in self.outputs]
        if options.device != "cpu":
            named = dict(zip((port[0] for port in session.inputs()), inputs, strict=True))
            return session, functools.partial(_run_on_gpu, session, options.device, named, outputs)
        variables = [each.native() for each in self.variables]
        exchange, adopt = torch.Tensor.__dlpack_c_exchange_api__, torch.utils.dlpack.from_dlpack
        ports = _native.TorchPorts(inputs, variables, outputs, exchange, arranged, adopt)
        return session, functools.partial(session.run_tensors, ports)


def _members(stages: Stages, stage: Stage) -> tuple[set[fx.Node], list[fx.Node]]:
    """The stage's nodes with the views that they use, and the values that all those take."""
    members = set(stage.nodes)
    outside: dict[str, fx.Node] = {}
    pending = list(reversed(stage.nodes))
    while pending:
        for operand in operands_of(pending.pop()):
            maker = producer(operand)
            if maker in stages.views and maker not in members:
                members.add(maker)
                pending.append(maker)
            elif maker not in members:
                outside.setdefault(value_name(operand), operand)
    return members, list(outside.values())


def _run_on_gpu(
    session: _native.Session,
    device: str,
    input_ports: Mapping[str, tuple[Any, Order]],
    output_ports: Sequence[tuple[Any, Order]],
    inputs: Sequence[Any],
    _: Any,
) -> list[torch.Tensor]:
    feed = {
        name: value if dtype is None else value.detach().permute(order).contiguous()
        for (name, (dtype, order)), value in zip(input_ports.items(), inputs, strict=True)
    }
    results = session.run(None, feed, None, device, None, None)
    return [
        torch.from_dlpack(GpuArray(result)).permute(inverse(order))
        for result, (_, order) in zip(results, output_ports, strict=True)
    ]
