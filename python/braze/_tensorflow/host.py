"""Runs the nodes that Braze lacks in TensorFlow. ir/model/host.h describes the other side."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from braze._errors import UnsupportedError, warn
from braze._tensorflow.functions import argument_types, op_def_of, used_functions
from braze._tensorflow.graph_def import HELD_RESOURCE, GraphWriter
from braze._tensorflow.variables import to_array, to_tensor

_Result = tuple[NDArray[Any], list[int]] | None
"""An array of the element type and the sizes, or None for a value that stays in TensorFlow."""


@dataclass
class _Run:
    foreign: list[Any] = field(default_factory=list)
    fetched: dict[str, Any] = field(default_factory=dict)

    def keep(self, value: Any) -> NDArray[np.int64]:
        self.foreign.append(value)
        return np.array(len(self.foreign) - 1, np.int64)


_Function = Callable[[_Run, list[NDArray[Any]]], list[NDArray[Any]]]


def _result_of(dtype: Any, shape: Any) -> _Result:
    is_plain = dtype.is_floating or dtype.is_integer or dtype in (tf.bool, tf.string)
    if not is_plain or shape is None or shape.unknown_rank:
        return None
    return np.empty(0, dtype.as_numpy_dtype), [axis.size for axis in shape.dim]


class _Op:
    """One node, as a function of TensorFlow."""

    def __init__(self, node: Any, kinds: Sequence[str], library: dict[str, Any]) -> None:
        self._node, self._kinds = node, kinds
        self._functions = used_functions([node], library)
        inner = [each for function in self._functions for each in function.node_def]
        for each in (node, *inner):
            # It would wait forever for the other replicas, which come later.
            if each.op.startswith("Collective"):
                raise UnsupportedError(
                    f"node '{each.name}' ({each.op}) is not supported at this place\n  make the"
                    " strategy with cross_device_ops=tf.distribute.ReductionToOneDevice()"
                )
        op_def = op_def_of(node, library)
        self._inputs = [t for each in argument_types(node, op_def, op_def.input_arg) for t in each]
        outputs = [t for each in argument_types(node, op_def, op_def.output_arg) for t in each]
        shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else []
        self.results = [
            _result_of(dtype, shapes[i] if i < len(shapes) else None)
            for i, dtype in enumerate(outputs)
        ]

    @cached_property
    def _traced(self) -> Any:
        graph = tf.compat.v1.GraphDef()
        graph.versions.producer = tf.version.GRAPH_DEF_VERSION
        graph.library.function.extend(self._functions)
        names = [f"input_{i}" for i in range(len(self._inputs))]
        for name, dtype in zip(names, self._inputs, strict=True):
            graph.node.add(name=name, op="Placeholder").attr["dtype"].type = dtype.as_datatype_enum
        node = graph.node.add(name="node", op=self._node.op, input=names)
        for key, value in self._node.attr.items():
            if not key.startswith("_"):
                node.attr[key].CopyFrom(value)

        def body(*inputs: Any) -> Any:
            given = dict(zip(names, inputs, strict=True))
            (op,) = tf.graph_util.import_graph_def(graph, given, return_elements=["node"])
            with tf.control_dependencies([op]):
                return [tf.constant(True), *op.outputs]

        specs = [tf.TensorSpec(None, dtype) for dtype in self._inputs]
        return tf.function(body, autograph=False).get_concrete_function(*specs)

    def __call__(self, run: _Run, operands: list[NDArray[Any]]) -> list[NDArray[Any]]:
        arrays = iter(operands)
        inputs, stand_ins, written = [], [], []
        for kind, dtype in zip(self._kinds, self._inputs, strict=True):
            if kind == "foreign":
                inputs.append(run.foreign[next(arrays)])
            elif kind == "complex":
                inputs.append(tf.complex(next(arrays), next(arrays)))
            elif dtype == tf.resource:
                # A frozen variable comes as a tensor.
                stand_ins.append(ResourceVariable(to_tensor(next(arrays)), trainable=False))
                inputs.append(stand_ins[-1].handle)
                written += stand_ins[-1:] if kind == "variable" else []
            else:
                inputs.append(to_tensor(next(arrays)))
        _, *outputs = self._traced(*inputs)
        results = [
            run.keep(output) if result is None else to_array(output)
            for output, result in zip(outputs, self.results, strict=True)
        ]
        return [*results, *(to_array(variable.read_value()) for variable in written)]


class Host:
    def __init__(self, writer: GraphWriter, takes_ops: bool) -> None:
        self.takes_ops = takes_ops
        self._library = writer.library
        self._resources = writer.resources
        self._python_functions = writer.python_functions
        self._functions: list[_Function] = []
        self._plans: dict[object, tuple[int, list[_Result]]] = {}
        self._unreported: dict[str, dict[str, str]] = {}
        self._thread = threading.local()

    def has_ops(self) -> bool:
        return bool(self._functions)

    def plan(
        self, name: bytes, node: bytes, kinds: list[str], reason: bytes
    ) -> tuple[int, list[_Result]]:
        key = (name, node, *kinds)
        if key not in self._plans:
            function, results = self._function_for(name.decode(), node, kinds, reason)
            self._plans[key] = len(self._functions), results
            self._functions.append(function)
        return self._plans[key]

    def call(self, function: int, operands: list[NDArray[Any]]) -> list[NDArray[Any]]:
        return self._functions[function](self._thread.run, operands)

    @contextmanager
    def running(self) -> Iterator[dict[str, Any]]:
        """Holds one run's foreign values. Gives those that are fetched, by name."""
        outer = getattr(self._thread, "run", None)
        run = self._thread.run = _Run()
        try:
            yield run.fetched
        finally:
            self._thread.run = outer

    def warn(self) -> None:
        """Of the ops that have come to TensorFlow since the last warning, if any have."""
        if not self._unreported:
            return
        ops, self._unreported = self._unreported, {}
        lines = []
        for op, nodes in sorted(ops.items()):
            name, reason = next(iter(nodes.items()))
            more = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
            lines.append(f"\n  {op}: node '{name}'{more}: {reason.splitlines()[0]}")
        message = "these ops run in TensorFlow, between the compiled parts:" + "".join(lines)
        warn(message)

    def _function_for(
        self, name: str, message: bytes, kinds: list[str], reason: bytes
    ) -> tuple[_Function, list[_Result]]:
        def fetch(run: _Run, operands: list[NDArray[Any]]) -> list[NDArray[Any]]:
            value = tf.complex(*operands) if kinds == ["complex"] else run.foreign[operands[0]]
            if value.dtype in (tf.resource, tf.variant):
                raise UnsupportedError(
                    f"'{name}' is a {value.dtype.name}, and only tensors can be fetched"
                )
            run.fetched[name.removesuffix(":0")] = to_array(value).copy()
            return []

        if not message:
            return fetch, []
        node = tf.compat.v1.NodeDef.FromString(message)
        if node.op == HELD_RESOURCE:
            resource = self._resources[node.name]
            return (lambda run, _: [run.keep(resource)]), [None]
        op = _Op(node, kinds, self._library)
        self._unreported.setdefault(node.op, {})[name] = reason.decode(errors="replace")
        return op, op.results
