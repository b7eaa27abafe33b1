"""What the nodes of a GraphDef call, and the types that they take and give."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from braze import _native
from braze._errors import UnsupportedError


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending.extend(neighbours(name))
    return found


def used_functions(nodes: Iterable[Any], library: Mapping[str, Any]) -> list[Any]:
    def called_by(body: Iterable[Any]) -> Iterator[str]:
        for node in body:
            names = [f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func)]
            yield from (name for name in (node.op, *names) if name in library)

    used = reachable(called_by(nodes), lambda name: called_by(library[name].node_def))
    return [library[name] for name in sorted(used)]


def op_def_of(node: Any, library: Mapping[str, Any]) -> Any:
    op_def = library[node.op].signature if node.op in library else op_def_registry.get(node.op)
    if op_def is None:
        raise UnsupportedError(
            f"node '{node.name}' has the op {node.op}, which neither Braze nor TensorFlow has\n"
            "  import the package that adds it to TensorFlow first"
        )
    return op_def


def argument_types(node: Any, op_def: Any, arguments: Iterable[Any]) -> list[list[Any]]:
    """For each of the op's inputs, or of its outputs, the types of the tensors in it."""
    attributes = {each.name: each.default_value for each in op_def.attr} | dict(node.attr)

    def types(argument: Any) -> list[int]:
        if argument.type_list_attr:
            return list(attributes[argument.type_list_attr].list.type)
        count = attributes[argument.number_attr].i if argument.number_attr else 1
        return [argument.type or attributes[argument.type_attr].type] * count

    return [[tf.as_dtype(each) for each in types(argument)] for argument in arguments]


@cache
def _ops_of_braze() -> frozenset[str]:
    return frozenset(_native.tensorflow_ops())


def with_numbered_outputs(function: Any, library: Mapping[str, Any]) -> Any:
    """A function refers to outputs by their names, which Braze knows only for the ops it has.

    This gives a copy that counts the outputs of other ops through, if any has several names.
    """
    starts: dict[str, int] = {}
    for node in function.node_def:
        if node.op in _ops_of_braze() or node.op in library:
            continue
        op_def = op_def_registry.get(node.op)
        if op_def is None or len(op_def.output_arg) < 2:
            continue
        start = 0
        types = argument_types(node, op_def, op_def.output_arg)
        for output, each in zip(op_def.output_arg, types, strict=True):
            starts[f"{node.name}:{output.name}"] = start
            start += len(each)
    if not starts:
        return function

    def numbered(reference: str) -> str:
        output, _, position = reference.rpartition(":")
        if output not in starts:
            return reference
        return f"{output.partition(':')[0]}:outputs:{starts[output] + int(position)}"

    copy = type(function)()
    copy.CopyFrom(function)
    for node in copy.node_def:
        node.input[:] = map(numbered, list(node.input))
    for name, reference in function.ret.items():
        copy.ret[name] = numbered(reference)
    return copy
