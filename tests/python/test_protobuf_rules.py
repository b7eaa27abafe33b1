"""Files that no usual writer makes, but that protobuf's own parser reads."""

import numpy as np
import onnx
import onnx.reference
import pytest

import braze
from graph_defs import Raw, dtype, entry, field, graph_def, node, placeholder, shape_proto, varint
from shell_support import onnx_model

X = np.float32([[1, -2, 3], [-4, 5, -6]])


def group(number, contents):
    return varint(number << 3 | 3) + contents + varint(number << 3 | 4)


# Its fields have the numbers of ones that matter, and one number is of protobuf's reserved range.
UNKNOWN = group(90, field(1, "lost") + group(7, field(2, 5)) + field(7, b"")) + field(19500, 1)


def floats(*values):
    return np.float32(values).tobytes()


def base():
    return onnx_model("g (float[2, 3] x) => (float[2, 3] y) { y = Relu (x) }").SerializeToString()


def with_graph(*fields):
    """A second `graph`, which adds to the first."""
    return base() + field(7, b"".join(fields) + field(12, field(1, "z")))


def onnx_node(op, *inputs, attribute=None):
    attributes = field(5, attribute) if attribute else b""
    return field(
        1, b"".join(field(1, each) for each in inputs) + field(2, "z") + field(4, op) + attributes
    )


TENSOR_HEAD = field(1, 3) + field(2, 1) + field(8, "w")
ONNX_FILES = {
    "graph in two pieces": with_graph(onnx_node("Neg", "y")),
    "groups": UNKNOWN + with_graph(UNKNOWN, onnx_node("Neg", "y")) + UNKNOWN,
    "float twice": with_graph(
        onnx_node(
            "LeakyRelu",
            "x",
            attribute=field(1, "alpha") + field(2, 0.5) + field(2, 0.25) + field(20, 1),
        )
    ),
    "integer twice": with_graph(
        onnx_node(
            "Softmax", "x", attribute=field(1, "axis") + field(3, 1) + field(3, 0) + field(20, 2)
        )
    ),
    "a single value beside a list": with_graph(
        onnx_node(
            "Transpose",
            "x",
            attribute=field(1, "perm") + field(3, 7) + field(8, 1) + field(8, 0) + field(20, 7),
        )
    ),
    "raw data twice": with_graph(
        field(5, TENSOR_HEAD + field(9, floats(1, 2, 3)) + field(9, floats(4, 5, 6))),
        onnx_node("Add", "x", "w"),
    ),
    "tensor in two pieces": with_graph(
        onnx_node(
            "Constant",
            attribute=field(1, "value")
            + field(5, TENSOR_HEAD + field(4, floats(1)))
            + field(5, field(4, floats(2, 3)))
            + field(20, 4),
        )
    ),
}


@pytest.mark.parametrize("name", ONNX_FILES)
def test_an_onnx_file_means_what_protobuf_makes_of_it(name):
    plain = onnx.load_from_string(ONNX_FILES[name])
    plain.DiscardUnknownFields()
    expected = onnx.reference.ReferenceEvaluator(plain).run(None, {"x": X})
    outputs = braze.Session(ONNX_FILES[name], "interpret").run(None, {"x": X})
    assert len(outputs) == 2
    np.testing.assert_allclose(outputs[1], expected[1], rtol=1e-6, strict=True)


def test_a_type_is_merged_and_its_last_kind_counts():
    def tensor_type(*fields):
        return field(2, field(1, b"".join(fields)))

    def size(*fields):
        return field(2, field(1, b"".join(fields)))

    declared = field(1, "z") + field(2, field(4, b""))
    declared += tensor_type(field(1, 7), size(field(1, 5), field(2, "n")))
    declared += tensor_type(field(1, 1), size(field(2, "m"), field(1, 4)))
    port = braze.Session(with_graph(field(11, declared)), "interpret").get_inputs()[1]
    assert (port.type, port.shape) == ("tensor(float)", ["n", 4])


@pytest.mark.parametrize(
    "tail", [varint(90 << 3 | 3), varint(90 << 3 | 4), group(9, b"")[:1] + varint(8 << 3 | 4)]
)
def test_a_group_must_end_as_it_began(tail):
    with pytest.raises(braze.InvalidError, match=r"damaged|cut short"):
        braze.Session(base() + tail)


def leaky(*entries):
    return node("y", "LeakyRelu", "x") + b"".join(field(5, each) for each in entries)


QUARTER = np.where(X > 0, X, X / 4)
SPLIT_TENSOR = field(8, field(1, 1) + field(2, shape_proto([2])) + field(5, floats(1, 2))) + field(
    8, field(2, shape_proto([3])) + field(5, floats(3, 4, 5, 6))
)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (leaky(entry("alpha", 0.5), entry("alpha", 0.25)), QUARTER),
        (leaky(entry("alpha", Raw(field(4, 0.5) + field(4, 0.25)))), QUARTER),
        (leaky(entry("alpha", Raw(field(3, 9) + field(4, 0.25)))), QUARTER),
        (leaky(entry("alpha", 0.25) + field(2, b"")), QUARTER),
        (UNKNOWN + leaky(entry("alpha", Raw(field(4, 0.25) + UNKNOWN))) + UNKNOWN, QUARTER),
        (node("y", "Const", value=Raw(SPLIT_TENSOR), dtype=dtype("float32")), abs(X)),
    ],
    ids=["key twice", "scalar twice", "two kinds", "value in pieces", "groups", "tensor in pieces"],
)
def test_a_graph_def(y, expected):
    session = braze.Session(graph_def(placeholder("x", [2, 3]), y) + UNKNOWN, "interpret")
    np.testing.assert_array_equal(session.run(["y"], {"x": X})[0], expected, strict=True)
