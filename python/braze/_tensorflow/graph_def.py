"""Makes a GraphDef that stands alone from a part of a TensorFlow graph, and the values it uses."""

import re
import weakref
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from braze._errors import UnsupportedError
from braze._tensorflow.functions import reachable, used_functions, with_numbered_outputs
from braze._tensorflow.tables import constant_contents
from braze._tensorflow.variables import to_array

HELD_RESOURCE = "ResourceOfTensorFlow"
"""The op of a node that stands for a writer, an iterator or the like: see host.py."""

_RESOURCE_UPDATE = re.compile(r"Assign\w*VariableOp|Resource(Apply|SparseApply|Scatter|Strided)\w+")
_OTHER_UPDATE = re.compile(
    r"Assign(Add|Sub)?|(Sparse)?Apply\w+|Scatter(?!Nd$)\w+|StridedSliceAssign|\w*CountUpTo"
    r"|Rng\w+|Stateful(?!PartitionedCall)\w+"
)


@dataclass(frozen=True)
class Capture:
    """A variable, a tensor or another resource that lives outside the graph."""

    read: Callable[[], Any]
    variable: str | None = None
    device: str = ""
    is_resource: bool = False
    source: "weakref.ref[Any] | None" = None
    """The variable's handle, unless it lives in a graph."""
    shape: Any = None
    """That the variable declares, which may leave sizes open."""


@dataclass(frozen=True)
class Program:
    graph: Any
    inputs: Mapping[str, Any]
    """Tensors of the graph, by the names that they are to get; likewise the outputs."""
    outputs: Mapping[str, Any]
    effects: list[str]
    captures: Mapping[str, Capture]
    """By the name of the node that stands for each."""


def unique_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 0
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _source(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def _tensor_name(reference: str) -> str:
    return reference if ":" in reference else f"{reference}:0"


def _field(number: int, *parts: bytes | memoryview) -> list[bytes | memoryview]:
    """A protobuf field that holds these parts, which are not copied."""
    header = bytearray([number << 3 | 2])
    length = sum(map(len, parts))
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*header, length]), *parts]


def _constant(name: str, value: Any) -> list[bytes | memoryview]:
    """A graph of one Const node. Protobuf would copy the elements, and stop at 2 GB in all."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    dtype = tf.as_dtype(array.dtype)
    if dtype == tf.string:
        tensor = [tf.make_tensor_proto(array, dtype).SerializeToString()]
    else:
        header = tf.make_tensor_proto([], dtype, [0])
        header.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
        elements = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        tensor = [header.SerializeToString(), *_field(4, elements)]
    node = tf.compat.v1.NodeDef(name=name, op="Const")
    node.attr["dtype"].type = dtype.as_datatype_enum
    attribute = _field(5, *_field(1, b"value"), *_field(2, *_field(8, *tensor)))
    return _field(1, node.SerializeToString(), *attribute)


def _declare(node: Any, op: str, dtype: Any, shape: Any) -> None:
    node.op = op
    node.attr["dtype"].type = tf.as_dtype(dtype).as_datatype_enum
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())


class GraphWriter:
    """The nodes that a program needs, with its inputs and outputs as nodes of their names."""

    def __init__(self, program: Program, freeze: bool | None, is_live: bool = False) -> None:
        """If the program `is_live`, it must see what becomes of its tables later."""
        self._program, self._is_live = program, is_live
        # The shapes tell what a node gives that runs in TensorFlow.
        self._graph = program.graph.as_graph_def(add_shapes=True)
        self._fed = {tensor.name: name for name, tensor in program.inputs.items()}
        self._fed_nodes = {_source(tensor): name for tensor, name in self._fed.items()}
        self._nodes = self._needed_nodes()
        library = {each.signature.name: each for each in self._graph.library.function}
        self._functions = used_functions(self._nodes.values(), library)
        self.freezes = not self._updates_variables() if freeze is None else freeze
        # An op without outputs can be fetched too, which runs it.
        self.fetches = list(program.outputs) or [unique_name("run", program.inputs)]
        taken = {*program.inputs, *self.fetches}
        self._names = {name: name for name in self._nodes}
        for name in sorted(taken & self._nodes.keys()):
            self._names[name] = unique_name(name, taken | self._nodes.keys())
            taken.add(self._names[name])
        # `write` fills these in.
        self.variables: dict[str, Callable[[], Any]] = {}
        """Reads each variable that is left in the graph."""
        self.sources: dict[str, weakref.ref[Any] | None] = {}
        self.resources: dict[str, Any] = {}
        self.library: dict[str, Any] = {}
        has_python = any("PyFunc" in node.op for node in self._all_nodes())
        self.python_functions = program.graph if has_python else None
        """TensorFlow forgets them with their graph."""

    def write(self) -> list[bytes | memoryview]:
        """The pieces of the file: messages in a row are one message. Call it once."""
        if self.freezes:
            self._drop_updates()
        graph = tf.compat.v1.GraphDef(versions=self._graph.versions)
        library = tf.compat.v1.GraphDef().library
        library.function.extend(self._functions)
        self.library = {each.signature.name: each for each in library.function}
        graph.library.function.extend(
            with_numbered_outputs(each, self.library) for each in library.function
        )
        for name, tensor in self._program.inputs.items():
            node = graph.node.add(name=name, device=tensor.device)
            _declare(node, "Placeholder", tensor.dtype, tensor.shape)
        constants = []
        for name, node in self._nodes.items():
            capture = self._program.captures.get(name)
            if capture is None:
                self._add_renamed(graph, node)
            elif capture.is_resource:
                constants += self._add_resource(graph, self._names[name], capture.read())
            elif self.freezes or capture.variable is None:
                constants += _constant(self._names[name], capture.read())
            elif capture.source and capture.read().dtype.is_complex:
                graph.node.add(name=self._names[name], op=HELD_RESOURCE)
                self.resources[self._names[name]] = capture.source()
            else:
                self._add_variable(graph, node, capture.variable, capture)
        effects = [f"^{self._names[name]}" for name in self._program.effects]
        for name, tensor in self._program.outputs.items():
            inputs = [self._renamed(tensor.name), *effects]
            node = graph.node.add(name=name, op="Identity", input=inputs)
            node.attr["T"].type = tensor.dtype.base_dtype.as_datatype_enum
        if not self._program.outputs:
            graph.node.add(name=self.fetches[0], op="NoOp", input=effects)
        return [graph.SerializeToString(), *constants]

    def _is_fed(self, reference: str) -> bool:
        if reference.startswith("^"):
            return _source(reference) in self._fed_nodes
        return _tensor_name(reference) in self._fed

    def _needed_nodes(self) -> dict[str, Any]:
        nodes = {node.name: node for node in self._graph.node}

        def sources(references: Iterable[str]) -> list[str]:
            return [_source(each) for each in references if not self._is_fed(each)]

        results = sources(tensor.name for tensor in self._program.outputs.values())
        needed = reachable(results + self._program.effects, lambda n: sources(nodes[n].input))
        return {name: node for name, node in nodes.items() if name in needed}

    def _all_nodes(self) -> Iterator[Any]:
        yield from self._nodes.values()
        for function in self._functions:
            yield from function.node_def

    def _updates_variables(self) -> bool:
        return any(
            _RESOURCE_UPDATE.fullmatch(node.op) or _OTHER_UPDATE.fullmatch(node.op)
            for node in self._all_nodes()
        )

    def _drop_updates(self) -> None:
        for node in self._all_nodes():
            if _OTHER_UPDATE.fullmatch(node.op):
                raise UnsupportedError(
                    f"the model cannot be frozen: node '{node.name}' ({node.op}) gives a result"
                    " by changing a variable"
                )
            if _RESOURCE_UPDATE.fullmatch(node.op):
                node.op = "NoOp"
                node.input[:] = [each for each in node.input if each.startswith("^")]
                node.attr.clear()

    def _renamed(self, reference: str) -> str:
        source = _source(reference)
        if not self._is_fed(reference):
            return reference.replace(source, self._names[source], 1)
        if reference.startswith("^"):
            return f"^{self._fed_nodes[source]}"
        return self._fed[_tensor_name(reference)]

    def _add_renamed(self, graph: Any, original: Any) -> None:
        node = graph.node.add()
        node.CopyFrom(original)
        node.name = self._names[original.name]
        node.input[:] = map(self._renamed, original.input)
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            partners = [group.decode().removeprefix("loc:@") for group in groups]
            names = [self._names.get(each) or self._fed_nodes.get(each) for each in partners]
            groups[:] = [f"loc:@{name}".encode() for name in names if name]

    def _add_variable(self, graph: Any, original: Any, name: str, capture: Capture) -> None:
        name = unique_name(name, self.variables)
        self.variables[name] = lambda: to_array(tf.convert_to_tensor(capture.read()))
        self.sources[name] = capture.source
        value = tf.convert_to_tensor(capture.read())
        node = graph.node.add(name=self._names[original.name], device=capture.device)
        op = "VarHandleOp" if original.op == "Placeholder" else original.op
        is_declared = capture.shape.rank == value.shape.rank
        _declare(node, op, value.dtype, capture.shape if is_declared else [None] * value.shape.rank)
        node.attr["shared_name"].s = name.encode()

    def _add_resource(self, graph: Any, name: str, handle: Any) -> list[bytes | memoryview]:
        """Gives the constants that it needs."""
        is_table = handle.dtype == tf.resource
        contents = constant_contents(handle, self._all_nodes(), self._is_live) if is_table else None
        if contents is None:
            graph.node.add(name=name, op=HELD_RESOURCE)
            self.resources[name] = handle
            return []
        table = graph.node.add(name=name, op="HashTableV2")
        parts = [unique_name(f"{name}/{part}", self._nodes) for part in ("keys", "values", "fill")]
        fill = graph.node.add(name=parts[2], op="LookupTableImportV2", input=[name, *parts[:2]])
        types = [each.dtype.as_datatype_enum for each in contents]
        table.attr["key_dtype"].type, table.attr["value_dtype"].type = types
        fill.attr["Tin"].type, fill.attr["Tout"].type = types
        return [*_constant(parts[0], contents[0]), *_constant(parts[1], contents[1])]
