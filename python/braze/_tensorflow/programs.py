"""Finds the graph, the inputs and the outputs of each kind of TensorFlow model."""

import os
import re
import weakref
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

from braze._errors import InvalidError, UnsupportedError
from braze._tensorflow.graph_def import Capture, Program, unique_name
from braze._tensorflow.tables import SAVED_TABLES, copy_of_saved_table

_Path = tuple[str | int, ...]


def program_of(model: Any, input_signature: Any, signature: str | None) -> Program:
    if isinstance(model, str | os.PathLike):
        if input_signature is not None:
            raise InvalidError("a SavedModel has its own signatures: choose one with signature=")
        return _saved_program(Path(model), signature)
    is_keras = any(kind.__module__.split(".")[0].endswith("keras") for kind in type(model).__mro__)
    if is_keras and signature is None:
        return _keras_program(model, input_signature)
    signatures = getattr(model, "signatures", None)
    if signature is not None or (signatures and input_signature is None):
        return function_program(_choose(signatures or {}, signature, "the model"))
    if isinstance(model, tf.types.experimental.ConcreteFunction):
        if input_signature is not None:
            raise InvalidError("a concrete function has its signature: leave input_signature out")
        return function_program(model)
    if not callable(model):
        raise TypeError(
            "the model is a tf.function, a Keras model or the folder of a SavedModel,"
            f" not {type(model).__name__}"
        )
    return function_program(_trace(model, input_signature))


def _choose(signatures: Mapping[str, Any], key: str | None, owner: str) -> Any:
    keys = sorted(each for each in signatures if not each.startswith("__"))
    if not keys:
        raise InvalidError(
            f"{owner} has no signature\n  pass one of its functions, with an input_signature;"
            " tf.saved_model.load gives those of a folder"
        )
    key = key or (keys[0] if len(keys) == 1 else "serving_default")
    if key not in keys:
        raise InvalidError(
            f"{owner} has no signature {key!r}\n  pass one of {', '.join(map(repr, keys))}"
            " as signature="
        )
    return signatures[key]


def _named(
    inputs: Iterable[tuple[str, Any]], outputs: Iterable[tuple[str, Any]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each is to be a node, so no two may share a name."""
    ports: tuple[dict[str, Any], dict[str, Any]] = ({}, {})
    for named, given in zip(ports, (inputs, outputs), strict=True):
        for name, tensor in given:
            named[unique_name(re.sub(r"[:^]", "_", name), ports[0] | ports[1])] = tensor
    return ports


def _has_resource(tensors: Iterable[Any]) -> bool:
    return any(x.dtype == tf.resource for x in tensors)


def _saved_program(folder: Path, key: str | None) -> Program:
    """A graph-mode session loads what any version of TensorFlow saved."""
    if folder.name in ("saved_model.pb", "saved_model.pbtxt"):
        folder = folder.parent
    if not tf.saved_model.contains_saved_model(str(folder)):
        raise InvalidError(
            f"'{folder}' is no folder with a SavedModel\n  load a Keras file with"
            " keras.saving.load_model first, and pass a GraphDef to braze.Session"
        )
    graph = tf.Graph()
    session = tf.compat.v1.Session(
        graph=graph, config=tf.compat.v1.ConfigProto(allow_soft_placement=True)
    )
    loader = SavedModelLoader(str(folder))
    tag_sets = [list(each.meta_info_def.tags) for each in loader.saved_model.meta_graphs]
    saved = loader.load(session, min(tag_sets, key=lambda tags: ("serve" not in tags, len(tags))))
    signature = _choose(saved.signature_def, key, f"'{folder}'")

    def tensors(infos: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        # A map has no order, and output_10 is to follow output_9.
        for name in sorted(infos, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name)):
            if not infos[name].name:
                raise UnsupportedError(f"'{name}' is a sparse or ragged tensor")
            yield name, graph.get_tensor_by_name(infos[name].name)

    def read(op: Any) -> Any:
        if op.type != "VarHandleOp":
            return session.run(op.outputs[0])
        with graph.as_default():
            value = tf.raw_ops.ReadVariableOp(resource=op.outputs[0], dtype=op.get_attr("dtype"))
        return session.run(value)

    def resource(op: Any) -> Any:
        if op.type not in SAVED_TABLES:
            raise UnsupportedError(
                f"the state of '{op.name}' ({op.type}) cannot be taken from a folder\n"
                "  pass the model that tf.saved_model.load gives"
            )
        return copy_of_saved_table(session, op)

    captures = {}
    for op in graph.get_operations():
        if op.type in ("VarHandleOp", "VariableV2", "Variable"):
            captures[op.name] = Capture(
                partial(read, op), op.name, op.device, shape=tf.TensorShape(op.get_attr("shape"))
            )
        elif _has_resource(op.outputs) and not _has_resource(op.inputs):
            captures[op.name] = Capture(partial(resource, op), is_resource=True)
    inputs, outputs = _named(tensors(signature.inputs), tensors(signature.outputs))
    return Program(graph, inputs, outputs, [], captures)


def _arguments(input_signature: Any) -> list[Any]:
    """Arrays give their types and shapes. Other values, such as flags, are traced as they are."""

    def spec(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic | tf.Tensor):
            return tf.TensorSpec(value.shape, tf.as_dtype(value.dtype))
        return value

    is_list = isinstance(input_signature, list | tuple)
    return list(tf.nest.map_structure(spec, input_signature if is_list else [input_signature]))


def _missing_signature() -> InvalidError:
    return InvalidError(
        "the model does not declare its inputs\n"
        "  pass input_signature, a list with a tf.TensorSpec or an example for each argument"
    )


def _trace(model: Any, input_signature: Any) -> Any:
    traceable = (each for each in (model, model.__call__) if hasattr(each, "get_concrete_function"))
    function = next(traceable, None) or tf.function(model)
    if input_signature is not None:
        return function.get_concrete_function(*_arguments(input_signature))
    restored = getattr(function, "concrete_functions", [])
    if len(restored) == 1:
        return restored[0]
    parameters = function.function_spec.function_type.parameters.values()
    if function.input_signature is None and not all(each.optional for each in parameters):
        raise _missing_signature()
    return function.get_concrete_function()


def _keras_program(model: Any, input_signature: Any) -> Program:
    declared = getattr(model, "inputs", None) or []
    structure = getattr(model, "input", declared) if declared else []
    if input_signature is not None:
        arguments = _arguments(input_signature)
        if len(declared) > 1 and len(arguments) > 1:
            arguments = [tf.nest.pack_sequence_as(structure, tf.nest.flatten(arguments))]
    elif declared:
        specs = tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), structure)
        arguments = [specs[0] if isinstance(specs, list) and len(specs) == 1 else specs]
    else:
        raise _missing_signature()

    layers = [x._keras_history[0].name for x in tf.nest.flatten(structure)]
    specs = [each for each in _leaves(arguments) if isinstance(each[1], tf.TensorSpec)]
    if len(layers) != len(specs):
        layers = [f"input_{i}" for i in range(len(specs))]
    names = [
        spec.name or _keys(path) or layer for (path, spec), layer in zip(specs, layers, strict=True)
    ]
    function = tf.function(lambda *given: model(*given, training=False))
    return function_program(function.get_concrete_function(*arguments), names)


def _leaves(structure: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """In the order of `tf.nest`, each with the keys and positions that lead to it."""
    children: Iterable[tuple[str | int, Any]]
    if isinstance(structure, Mapping):
        children = ((str(key), structure[key]) for key in sorted(structure))
    elif isinstance(structure, list | tuple):
        children = zip(getattr(structure, "_fields", range(len(structure))), structure, strict=True)
    else:
        parts = tf.nest.flatten(structure, expand_composites=True)
        for i, part in enumerate(parts):
            if part is not None:
                yield (path if len(parts) == 1 else (*path, i)), part
        return
    for step, child in children:
        yield from _leaves(child, (*path, step))


def _keys(path: _Path) -> str:
    """The path from its first key on; empty if it has only positions."""
    first = next((i for i, step in enumerate(path) if isinstance(step, str)), len(path))
    return "_".join(map(str, path[first:]))


def _argument_names(function: Any, arguments: list[Any]) -> list[str]:
    positional, keywords = function.structured_input_signature or ((), {})
    given = [
        *zip(function.function_type.parameters, positional, strict=False),
        *sorted(keywords.items()),
    ]
    paths = [
        (parameter, path)
        for parameter, value in given
        for path, spec in _leaves(value)
        if isinstance(spec, tf.TensorSpec)
    ]
    if len(paths) != len(arguments):
        return [x.op.name for x in arguments]
    names = []
    for (parameter, path), x in zip(paths, arguments, strict=True):
        # This is the spec's name, or else the parameter's.
        name = x.op.node_def.attr["_user_specified_name"].s.decode()
        is_named = name not in ("", parameter)
        names.append(name if is_named else _keys(path) or "_".join(map(str, (parameter, *path))))
    return names


def function_program(function: Any, names: list[str] | None = None) -> Program:
    captured = function.captured_inputs
    arguments = function.inputs[: len(function.inputs) - len(captured)]
    if any(x.dtype in (tf.resource, tf.variant) for x in arguments):
        raise UnsupportedError(
            "an argument of the function is a variable, an iterator or a data set\n"
            "  let it take tensors, and use variables from outside"
        )
    names = names or _argument_names(function, arguments)
    paths = [path for path, _ in _leaves(function.structured_outputs)]
    results = [
        (_keys(path) or f"output_{i}", tensor)
        for i, (path, tensor) in enumerate(zip(paths, function.outputs, strict=False))
    ]
    variables = {id(variable.handle): variable for variable in function.variables}
    captures = {
        stand_in.op.name: _capture(stand_in.op.name, value, variables)
        for stand_in, value in zip(function.inputs[len(arguments) :], captured, strict=True)
    }
    effects = [op.name for op in function.graph.control_outputs]
    inputs, outputs = _named(zip(names, arguments, strict=True), results)
    return Program(function.graph, inputs, outputs, effects, captures)


def _capture(name: str, value: Any, variables: Mapping[int, Any]) -> Capture:
    if value.dtype not in (tf.resource, tf.variant):
        return Capture(lambda: value)
    variable = variables.get(id(value))
    held = getattr(getattr(value, "_handle_data", None), "shape_and_type", [])
    # A table that was loaded describes its keys and values there.
    is_variable = variable is not None or (
        value.dtype == tf.resource
        and len(held) == 1
        and tf.raw_ops.VarIsInitializedOp(resource=value)
    )
    if not is_variable:
        return Capture(lambda: value, is_resource=True)
    dtype = held[0].dtype if variable is None else variable.dtype
    return Capture(
        lambda: tf.raw_ops.ReadVariableOp(resource=value, dtype=dtype),
        name if variable is None else variable.name.removesuffix(":0"),
        value.device,
        source=weakref.ref(value),
        shape=tf.TensorShape(held[0].shape) if variable is None else variable.shape,
    )
