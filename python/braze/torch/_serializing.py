"""Writes an ATen graph in the form that importers/torch/program.h reads."""

import functools
import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any

import sympy
import torch
from torch import fx
from torch._ops import OpOverload
from torch.utils._sympy.interp import sympy_interp

from braze.torch._layouts import Order, order_of
from braze.torch._ops import (
    DTYPES,
    NUMBERS,
    SYMBOLIC,
    attribute_of,
    is_call,
    is_item,
    is_strided,
    memory_owner,
    op_name,
    source_of,
    traced,
    value_name,
)

Json = dict[str, Any]

_MARK = b"braze aten\n"
_ALIGNMENT = 64
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "searchsorted"}


def _real(number: float) -> Json:
    return {"real": struct.unpack("q", struct.pack("d", number))[0]}


class _Formulas:
    """The functions that `sympy_interp` calls, which only write their calls down."""

    @staticmethod
    def constant(number: Any, dtype: torch.dtype) -> Any:
        if dtype == torch.bool:
            return bool(number)
        return _real(float(number)) if dtype.is_floating_point else int(number)

    def __getattr__(self, name: str) -> Any:
        if name == "sym_sum":
            raise AttributeError(name)
        return lambda *operands: {
            "formula": name,
            "of": [each for each in operands if not isinstance(each, torch.dtype)],
        }


def own_symbol(number: Any) -> sympy.Symbol | None:
    """The symbol that a symbolic number consists of. A bool is one that equals 1."""
    if not isinstance(number, SYMBOLIC):
        return None
    formula = number.node.expr
    if isinstance(formula, sympy.Eq) and formula.rhs == 1:
        formula = formula.lhs
    return formula if isinstance(formula, sympy.Symbol) else None


def _number_dtype(number: Any) -> str:
    if isinstance(number, float | torch.SymFloat):
        return "f64"
    return "bool" if isinstance(number, bool | torch.SymBool) else "i64"


@functools.cache
def _promoted(*kinds: tuple[torch.dtype, bool] | type) -> str:
    """Each kind is a tensor's element type and whether it has axes, or the type of a number."""
    stand_ins = [
        kind() if isinstance(kind, type) else torch.empty([0] * kind[1], dtype=kind[0])
        for kind in kinds
    ]
    return DTYPES[torch.result_type(*stand_ins)]


def _promotion_kind(operand: Any) -> tuple[torch.dtype, bool] | type:
    value = traced(operand) if isinstance(operand, fx.Node) else operand
    if isinstance(value, torch.Tensor):
        return value.dtype, value.ndim > 0
    if isinstance(value, complex):
        return complex
    return {"f64": float, "bool": bool, "i64": int}[_number_dtype(value)]


def _named_arguments(node: fx.Node) -> dict[str, Any]:
    """All of them, in the order of the op's schema."""
    if not isinstance(node.target, OpOverload):
        return {str(position): argument for position, argument in enumerate(node.args)}
    named = {
        each.name: node.args[position]
        if position < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for position, each in enumerate(node.target._schema.arguments)
    }
    first = next(iter(named), "")
    if op_name(node.target).removeprefix("prims.").partition(".")[0] in _COMPARISONS:
        named["common_dtype"] = _promoted(*map(_promotion_kind, node.args[:2]))
    if is_strided(node):
        if named["storage_offset"] is None:
            named["storage_offset"] = traced(named[first]).storage_offset()
        named[first] = memory_owner(named[first])
        named["order"] = order_of(traced(named[first]))
    return named


class Writer:
    """Collects the constants and the symbols of one program, inner graphs included."""

    def __init__(self, replacements: Mapping[sympy.Symbol, sympy.Expr] | None = None) -> None:
        self.symbols: dict[sympy.Symbol, None] = {}
        self._replacements = replacements or {}
        self._sizes: set[sympy.Symbol] = set()
        self._numbers: list[tuple[sympy.Symbol, Json]] = []
        self._formulas: dict[sympy.Expr, Any] = {}
        self._pieces: list[Any] = []
        self._length = 0

    def formula(self, formula: sympy.Expr) -> Any:
        if formula not in self._formulas:
            replaced = formula.xreplace(self._replacements)
            self.symbols |= dict.fromkeys(sorted(replaced.free_symbols, key=str))
            self._formulas[formula] = sympy_interp(
                _Formulas(), {}, replaced, missing_handler=lambda name: {"symbol": str(name)}
            )
        return self._formulas[formula]

    def _size(self, size: Any) -> Any:
        if isinstance(size, int):
            return size
        bound = size.node.shape_env.bound_sympy
        self._sizes |= {s for s in size.node.expr.free_symbols - self._sizes if bound(s).lower >= 0}
        return self.formula(size.node.expr)

    def declare_symbol(self, name: str, symbol: sympy.Symbol) -> Json:
        dtype = "i64" if symbol.is_integer else "f64"
        declared = {"name": name, "dtype": dtype, "shape": [], "number": self.formula(symbol)}
        self._numbers.append((symbol, declared))
        return declared

    def declare(self, name: str, value: Any, order: Order | None = None) -> Json:
        """`order` is that of an input or an output in memory."""
        if (symbol := own_symbol(value)) is not None:
            return self.declare_symbol(name, symbol)
        if isinstance(value, NUMBERS):
            number = self.argument(value)
            return {"name": name, "dtype": _number_dtype(value), "shape": [], "number": number}
        declared = {
            "name": name,
            "dtype": DTYPES[value.dtype],
            "shape": [self._size(size) for size in value.shape] + [2] * value.is_complex(),
            "is_complex": value.is_complex(),
        }
        if order is not None and order != sorted(order):
            declared["order"] = order + [value.ndim] * value.is_complex()
        return declared

    def constant(self, name: str, tensor: torch.Tensor) -> Json:
        order = order_of(tensor)
        elements = tensor.detach().resolve_conj().resolve_neg().permute(order).contiguous().cpu()
        raw = elements.as_strided([elements.numel()], [1]).view(torch.uint8).numpy()
        # Each goes in front of the earlier ones, so that its distance from the end is known now.
        self._pieces += [bytes(-raw.size % _ALIGNMENT), raw]
        self._length += raw.size + -raw.size % _ALIGNMENT
        return self.declare(name, tensor, order) | {"from_end": self._length}

    def argument(self, argument: Any, graphs: list[Json] | None = None) -> Any:
        if isinstance(argument, list | tuple):
            return [self.argument(each, graphs) for each in argument]
        if isinstance(argument, SYMBOLIC):
            return self.formula(argument.node.expr)
        if isinstance(argument, float):
            return _real(argument)
        if isinstance(argument, complex):
            return [_real(argument.real), _real(argument.imag)]
        if argument is None or isinstance(argument, int | str):
            return argument
        if not isinstance(argument, fx.Node):
            return str(argument)
        if isinstance(traced(argument), NUMBERS):
            return self.argument(traced(argument))
        if graphs is not None and isinstance(inner := attribute_of(argument), fx.GraphModule):
            graphs.append(self._whole_graph(inner))
            return {"graph": len(graphs) - 1}
        return {"value": value_name(argument)}

    def call(self, node: fx.Node) -> Json:
        found = traced(node)
        if isinstance(found, list | tuple):
            used = {user.args[1] for user in node.users if is_item(user) and user.users}
            # A number may be used through its symbol alone.
            names = [
                f"{node.name}.{i}" if i in used or own_symbol(each) is not None else ""
                for i, each in enumerate(found)
            ]
        else:
            found, names = [found], [node.name]
        graphs: list[Json] = []
        return {
            "name": node.name,
            "op": "copy" if op_name(node.target) == "copy_" else op_name(node.target),
            "source": source_of(node),
            "arguments": [[n, self.argument(a, graphs)] for n, a in _named_arguments(node).items()],
            "results": [
                None if each is None else self.declare(name, each)
                for name, each in zip(names, found, strict=True)
            ],
            "graphs": graphs,
        }

    def calls(self, nodes: Iterable[fx.Node]) -> list[Json]:
        return [self.call(node) for node in nodes if is_call(node)]

    def held_constants(self, graph: fx.Graph) -> list[Json]:
        held = {node.name: attribute_of(node) for node in graph.nodes}
        return [self.constant(n, held[n]) for n in held if isinstance(held[n], torch.Tensor)]

    def output(self, name: str, value: Any, order: Order | None = None) -> Json:
        found = traced(value) if isinstance(value, fx.Node) else value
        return self.declare(name, found, order) | {"value": self.argument(value)}

    def _whole_graph(self, module: fx.GraphModule) -> Json:
        graph = module.graph
        inputs = [self.declare(n.name, traced(n)) for n in graph.find_nodes(op="placeholder")]
        results = graph.output_node().args[0]
        return {
            "inputs": inputs + self.held_constants(graph),
            "calls": self.calls(graph.nodes),
            "outputs": [
                self.output("", each)
                for each in (results if isinstance(results, list | tuple) else [results])
            ],
        }

    def finish(self, inputs: list[Json], calls: list[Json], outputs: list[Json]) -> bytes:
        for symbol, declared in self._numbers:
            declared["is_size"] = symbol in self._sizes
        program = {"inputs": inputs, "calls": calls, "outputs": outputs}
        head = _MARK + json.dumps(program, separators=(",", ":")).encode() + b"\n"
        return b"".join([head, bytes(-len(head) % _ALIGNMENT), *reversed(self._pieces)])
