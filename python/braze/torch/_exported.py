"""An `ExportedProgram` as a model, whose weights are constants."""

from typing import Any

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils._pytree import tree_flatten_with_path, tree_unflatten
from torch.utils._sympy.functions import FloorDiv

from braze._errors import UnsupportedError
from braze.torch._decompositions import decompositions_for_export
from braze.torch._ops import SYMBOLIC, is_call, source_of, traced
from braze.torch._serializing import Json, Writer
from braze.torch._stages import lack_in

# Tracing takes every size to be at least this, and the program holds for smaller ones too.
_LEAST_TRACED_SIZE = 2


def _named_sizes(inputs: list[fx.Node]) -> dict[sympy.Symbol, sympy.Expr]:
    """Each symbol by the first axis that has it, as in `x_0`, or that has a multiple of it."""
    axes = [
        (size.node.expr, sympy.Symbol(f"{node.name}_{axis}", integer=True, nonnegative=True))
        for node in inputs
        if isinstance(traced(node), torch.Tensor)
        for axis, size in enumerate(traced(node).shape)
        if isinstance(size, SYMBOLIC) and len(size.node.expr.free_symbols) == 1
    ]
    names: dict[sympy.Symbol, sympy.Expr] = {}
    for formula, name in sorted(axes, key=lambda pair: not pair[0].is_symbol):
        (symbol,) = formula.free_symbols
        names.setdefault(symbol, FloorDiv(name - formula.subs(symbol, 0), formula.coeff(symbol)))
    return names


def _output_names(program: ExportedProgram) -> list[str]:
    """By their keys and positions in what the module returns."""
    structure = program.call_spec.out_spec
    paths, _ = tree_flatten_with_path(tree_unflatten(range(structure.num_leaves), structure))
    names = [""] * structure.num_leaves
    for path, position in paths:
        parts = [str(key).strip(".[]'\"") for key in path]
        names[position] = "_".join(
            parts if parts and not parts[0].isdigit() else ["output", *parts]
        )
    return names


def _range_checks(program: ExportedProgram, writer: Writer, symbols: set[Any]) -> list[Json]:
    """Export may have decided a branch by these bounds."""
    checks = []
    for formula, allowed in program.range_constraints.items():
        lowest = int(allowed.lower) if allowed.lower > _LEAST_TRACED_SIZE else None
        highest = int(allowed.upper) if isinstance(allowed.upper, sympy.Integer) else None
        if formula in symbols and (lowest is not None or highest is not None):
            size = writer.formula(formula)
            name = f"range of {size.get('symbol', formula)}: {lowest or 0} to {highest or 'any'}"
            arguments = [["size", size], ["min", lowest], ["max", highest]]
            checks.append(
                {"name": name, "source": name, "op": "sym_constrain_range"}
                | {"arguments": arguments, "results": [], "graphs": []}
            )
    return checks


def _require_rules(graph: fx.Graph) -> None:
    lacks = {
        str(node.target): f"\n  {node.target}, as in {source_of(node)}: {lack}"
        for node in reversed(graph.nodes)
        if is_call(node) and (lack := lack_in(node))
    }
    if lacks:
        raise UnsupportedError(
            f"the program has ops that Braze lacks:{''.join(sorted(lacks.values()))}\n"
            '  under torch.compile(backend="braze"), PyTorch would run them'
        )


def serialize(exported: ExportedProgram) -> bytes:
    program = exported.run_decompositions(decompositions_for_export())
    graph, signature = program.graph, program.graph_signature
    _require_rules(graph)
    specs = dict(zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
    sizes = _named_sizes(given)
    writer = Writer(sizes)
    written = {spec.target for spec in signature.output_specs}
    held = {**program.state_dict, **program.constants}
    inputs = writer.held_constants(graph)
    variables = {}
    for node, spec in specs.items():
        if spec.kind != InputKind.USER_INPUT:
            inputs.append(writer.constant(node.name, held[spec.target].contiguous()))
            inputs[-1]["is_variable"] = spec.target in written
            variables[spec.target] = node.name
        elif isinstance(traced(node), (torch.Tensor, *SYMBOLIC)):
            inputs.append(writer.declare(node.name, traced(node)))
    names = iter(_output_names(program))
    outputs, updated = [], []
    for result, spec in zip(graph.output_node().args[0], signature.output_specs, strict=True):
        if spec.kind == OutputKind.USER_INPUT_MUTATION:
            updated.append(writer.output(f"{spec.target}_updated", result))
        elif spec.kind != OutputKind.USER_OUTPUT:
            outputs.append(writer.output(variables[spec.target], result) | {"is_variable": True})
        elif (name := next(names)) and result is not None:
            outputs.append(writer.output(name, result))
    calls = _range_checks(program, writer, set(sizes)) + writer.calls(graph.nodes)
    return writer.finish(inputs, calls, outputs + updated)
