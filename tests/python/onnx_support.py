"""Runs ONNX models in Braze and in ONNX Runtime, for the tests of the importer."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import braze

OPAQUE_OPS = {"nonzero", "top_k", "unique", "non_max_suppression", "dft", "det", "image_decode"}
STRING_OPS = """constant concat split normalize match cast tokenize lookup bytes from_bytes map
    replace hash join format features print"""
OPAQUE_OPS |= {f"string_{op}" for op in STRING_OPS.split()}
EACH_MODE = pytest.mark.parametrize("mode", ["interpret", "jit"])
EACH_WAY = pytest.mark.parametrize(
    "way",
    [("interpret", "fed"), ("jit", "fed"), ("jit", "fixed"), ("jit", "constant")],
    ids="-".join,
)


def open_session(model, mode, **options):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return braze.Session(source, mode=mode, fallback=False, threads=1, cache=False, **options)


def run_session(session, mode, inputs):
    """The outputs, after checking that they were computed in the way that `mode` names."""
    outputs = session.run(None, inputs)
    for cluster in session.report()["clusters"]:
        if mode == "interpret":
            assert cluster["ran"] == "interpreted"
        else:
            assert cluster["ran"] == "compiled" or set(cluster["ops"]) <= OPAQUE_OPS, cluster
    return outputs


def assert_same_outputs(outputs, expected, rtol=1e-4, atol=1e-5):
    assert len(outputs) == len(expected)
    for got, wanted in zip(outputs, expected, strict=True):
        if got is None or wanted is None:
            assert got is wanted
            continue
        if isinstance(got, dict):
            assert got == pytest.approx(wanted, rtol, atol)
            continue
        if isinstance(got, list):
            assert isinstance(wanted, list)
            assert_same_outputs(got, wanted, rtol, atol)
            continue
        wanted = np.asarray(wanted)
        wanted = wanted.astype(object) if wanted.dtype.kind == "U" else wanted
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biuO":
            np.testing.assert_array_equal(got, wanted)
            continue
        # The references round 16-bit floats after every step, and Braze only once.
        coarse = {"float16": 2**-9, "bfloat16": 2**-6}.get(wanted.dtype.name, 0)
        np.testing.assert_allclose(
            got.astype(np.float64), wanted.astype(np.float64), max(rtol, coarse), atol
        )


def parse(inputs, body, opset=18, constants="", functions=""):
    """A model in ONNX's text syntax. Its outputs are the values whose names start with "out"."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    initializers = f"<{constants}>" if constants else ""
    model = onnx.parser.parse_model(
        f"{header} m ({inputs}) => () {initializers} {{{body}}} {functions}"
    )
    for node in model.graph.node:
        model.graph.output.extend(
            onnx.ValueInfoProto(name=name) for name in node.output if name.startswith("out")
        )
    return model


def graph_model(nodes, inputs, constants=None, opset=29):
    """Like `parse`. The inputs have the types and ranks of these arrays, and any sizes."""
    graph = onnx.helper.make_graph(
        nodes,
        "m",
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
            )
            for name, array in inputs.items()
        ],
        [
            onnx.ValueInfoProto(name=name)
            for node in nodes
            for name in node.output
            if name.startswith("out")
        ],
        [onnx.numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    opsets = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("ai.onnx.ml", 5)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)


def random_inputs(model, sizes):
    """Normal floats and small natural numbers, with `sizes` for the sizes that have names."""
    random = np.random.default_rng(0)
    inputs = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        drawn = (
            random.standard_normal(shape)
            if dtype.kind == "f"
            else random.integers(0, 2 if dtype.kind == "b" else 4, shape)
        )
        inputs[value.name] = np.asarray(drawn, dtype)
    return inputs


def open_peer(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_like_onnx_runtime(model, mode, calls, **tolerances):
    """Each call gives named sizes, and values for those inputs that are not to be random."""
    peer = open_peer(model)
    session = open_session(model, mode)
    for call in calls:
        inputs = random_inputs(model, call)
        inputs |= {
            name: np.asarray(call[name], inputs[name].dtype) for name in inputs.keys() & call
        }
        assert_same_outputs(
            run_session(session, mode, inputs), peer.run(None, inputs), **tolerances
        )
    return session


def run_ops(way, ops, constants="", opset=18, **values):
    """Each op is in ONNX's syntax, perhaps after other nodes and a ";". `way` is the mode, and
    whether the values are "fed" with any sizes, fed with "fixed" sizes, or "constant"."""
    mode, source = way
    steps = (text.rpartition(";") for text in ops)
    body = " ".join(f"{before} out{i} = {op}" for i, (before, _, op) in enumerate(steps))
    model = parse("", body, opset, constants)
    for name, value in values.items():
        tensor = onnx.numpy_helper.from_array(value, name)
        if source == "constant":
            model.graph.initializer.append(tensor)
        else:
            sizes = value.shape if source == "fixed" else [None] * value.ndim
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(name, tensor.data_type, sizes)
            )
    return run_session(open_session(model, mode), mode, {} if source == "constant" else values)


def check_ops(way, expected, constants="", opset=18, **values):
    """Like `run_ops`, with each op's result."""
    outputs = run_ops(way, expected, constants, opset, **values)
    assert_same_outputs(outputs, list(expected.values()))
    return outputs
