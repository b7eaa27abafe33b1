"""Prints docs/operators.md. It needs a GPU, for which the test driver will do.

The ops are those of the importers' tables. How an ONNX op is run is read from the report of a small
model.
"""

import itertools

import onnx

import classical_cases
import decoder_cases
import microsoft_cases
from braze import _native
from onnx_suite import CASES, PASSING, as_feed
from onnx_support import open_session, parse
from op_cases import SIZES
from tensorflow_opaque_parts import OPAQUE_USERS

OLDEST_OPSET = 7

INTRODUCTION = """\
# Operators

`make operators` writes this page from the tables of the importers, for [ONNX](#onnx),
[TensorFlow](#tensorflow) and [PyTorch](#pytorch). [Placement](devices.md) may keep cheap work, such
as that on sizes, on the CPU.

## ONNX

The last two columns come from the report of a small model with each op, on numbers where it takes
them. [ONNX models](onnx.md) has the limits that all share.

| Entry | Meaning |
|---|---|
| yes | the op becomes compiled code for that device, or vanishes at import |
| interpreted | the opaque IR ops that are named are interpreted, and the rest is compiled |

| Op | Opsets | Compiled for CPU | Compiled for GPU |
|---|---|---|---|"""

TENSORFLOW_INTRODUCTION = """\
## TensorFlow

Braze imports these {count} ops. [TensorFlow graphs](tensorflow.md) says what is missing, and where
results differ.

| | Ops |
|---|---|"""

PYTORCH_INTRODUCTION = """\
## PyTorch

Braze has rules for these {count} ATen ops. PyTorch decomposes most others into them, and
[runs the rest](pytorch.md#ops).

| | Ops |
|---|---|"""

OPAQUE_INTRODUCTION = """
They are compiled for the CPU and the GPU, but for these parts, which the interpreter runs, as it
does the making and joining of strings:

| Opaque IR op | Is part of |
|---|---|"""

# For the ops of which the suite has no case that passes, or only ones with strings.
SAMPLES = {
    "Bernoulli": "out = Bernoulli(x)",
    "ai.onnx.ml.LabelEncoder": """out = ai.onnx.ml.LabelEncoder<
        keys_floats=[0.1], values_int64s=[1]>(x)""",
    "MaxRoiPool": """axes = Constant<value_ints=[0, 1]>() image = Unsqueeze(x, axes)
        box = Constant<value = float[1, 5] {0, 0, 0, 1, 1}>()
        out = MaxRoiPool<pooled_shape=[1, 1]>(image, box)""",
    "Multinomial": "out = Multinomial(x)",
    "RandomNormal": "out = RandomNormal<shape=[9]>()",
    "RandomNormalLike": "out = RandomNormalLike(x)",
    "RandomUniform": "out = RandomUniform<shape=[9]>()",
    "RandomUniformLike": "out = RandomUniformLike(x)",
}


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def full_name(domain, op_type):
    return f"{domain}.{op_type}" if domain else op_type


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def has_texts(model):
    ports = (*model.graph.input, *model.graph.output)
    attributes = [attribute.name for node in model.graph.node for attribute in node.attribute]
    return any(port.type.tensor_type.elem_type == onnx.TensorProto.STRING for port in ports) or any(
        name.endswith("_strings") for name in attributes
    )


def examples():
    """A model and its inputs for each op: with few nodes, with numbers if it can, and small."""

    def simplicity(name):
        graph = CASES[name].model.graph
        types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        return (
            has_texts(CASES[name].model),
            len(graph.node),
            onnx.TensorProto.FLOAT not in types,
            len(name),
            name,
        )

    found = {}
    for op, body in SAMPLES.items():
        found[op] = parse("float[n, 3] x", body), {"x": [[0.1, 0.2, 0.3]] * 2}
    for case in map(CASES.get, sorted(PASSING, key=simplicity)):
        for node in nodes_in(case.model.graph):
            example = case.model, as_feed(case.model, case.data_sets[0][0])
            found.setdefault(full_name(node.domain, node.op_type), example)
    for case in microsoft_cases.CASES + decoder_cases.CASES + classical_cases.CASES:
        known = found.get(case.op)
        if known is None or (has_texts(known[0]) and not has_texts(case.model())):
            found[case.op] = case.model(), case.feed(SIZES[0])
    for model, given in classical_cases.MAP_MODELS:
        found[f"ai.onnx.ml.{model.graph.node[0].op_type}"] = model, {"a": given}
    return found


def how_it_runs(op, model, inputs, device):
    for node in nodes_in(model.graph):
        node.name = full_name(node.domain, node.op_type)
    session = open_session(model, "jit", device=device, strict_placement=True)
    session.run(None, inputs)
    clusters = [cluster for cluster in session.report()["clusters"] if op in cluster["nodes"]]
    opaque = {kind for each in clusters if each["ran"] == "interpreted" for kind in each["ops"]}
    if opaque:
        return "interpreted: " + quoted(sorted(opaque))
    return "yes"


def opsets(schemas):
    if not schemas:
        return "as ONNX Runtime has it"
    first = min(schema.since_version for schema in schemas)
    if schemas[0].domain:
        return f"from {first} of its domain"
    newest = max(schemas, key=lambda schema: schema.since_version)
    last = newest.since_version - 1 if newest.deprecated else _native.newest_opset()
    first = max(first, OLDEST_OPSET)
    return str(first) if first == last else f"{first} to {last}"


def onnx_section():
    schemas = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        schemas.setdefault(full_name(schema.domain, schema.name), []).append(schema)
    models = examples()
    ops = _native.onnx_ops()
    assert set(ops) <= models.keys(), f"add to SAMPLES: {sorted(set(ops) - models.keys())}"
    lines = [INTRODUCTION]
    for op in ops:
        cpu, gpu = (how_it_runs(op, *models[op], device) for device in ("cpu", "cuda"))
        lines.append(f"| `{op}` | {opsets(schemas.get(op))} | {cpu} | {gpu} |")
    missing = quoted(sorted(schemas.keys() - set(ops)))
    lines.append(
        f"\nThe other ops of onnx {onnx.__version__.rpartition('.')[0]} are refused: {missing}."
    )
    return "\n".join(lines)


def tensorflow_section():
    ops = _native.tensorflow_ops()
    lines = [TENSORFLOW_INTRODUCTION.format(count=len(ops))]
    for letter, group in itertools.groupby(ops, key=lambda op: op[0]):
        lines.append(f"| {letter} | {quoted(group)} |")
    lines.append(OPAQUE_INTRODUCTION)
    for kind, users in OPAQUE_USERS.items():
        assert set(users) <= set(ops)
        lines.append(f"| `{kind}` | {quoted(users)} |")
    return "\n".join(lines)


def pytorch_section():
    overloads = (op for op in _native.aten_ops() if not op.startswith(("braze.", "prims.")))
    ops = sorted({op.partition(".")[0] for op in overloads}, key=lambda op: (op.lstrip("_"), op))
    lines = [PYTORCH_INTRODUCTION.format(count=len(ops))]
    for letter, group in itertools.groupby(ops, key=lambda op: op.lstrip("_")[0]):
        lines.append(f"| {letter} | {quoted(group)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(onnx_section(), tensorflow_section(), pytorch_section(), sep="\n\n")
