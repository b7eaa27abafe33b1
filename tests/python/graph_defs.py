"""Writes small GraphDefs, for the tests that must not need TensorFlow."""

import struct
from dataclasses import dataclass

import numpy as np

TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 9, "bool": 10, "complex64": 8}
TYPES |= {"int8": 6, "float16": 19}


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


@dataclass
class Raw:
    """The bytes of an attribute's value."""

    value: bytes


def shape_proto(sizes):
    return field(3, 1) if sizes is None else b"".join(field(2, field(1, size)) for size in sizes)


def shape(sizes):
    return Raw(field(7, shape_proto(sizes)))


def dtype(name):
    return Raw(field(6, TYPES[name]))


def function_name(name, **attributes):
    entries = (field(2, entry(*each)) for each in attributes.items())
    return Raw(field(10, field(1, name) + b"".join(entries)))


def attribute(value):
    if isinstance(value, Raw):
        return value.value
    if isinstance(value, list):
        return field(1, b"".join(map(attribute, value)))
    return field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def entry(name, value):
    return field(1, name) + field(2, attribute(value))


def node(name, op, *inputs, device="", **attributes):
    parts = [field(1, name), field(2, op), *(field(3, each) for each in inputs), field(4, device)]
    return b"".join([*parts, *(field(5, entry(*each)) for each in attributes.items())])


def placeholder(name, sizes, kind="float32", **options):
    return node(name, "Placeholder", dtype=dtype(kind), shape=shape(sizes), **options)


def listed(name, type_number, sizes, elements, *controls, **options):
    """A constant whose elements are these fields of a TensorProto."""
    tensor = field(1, type_number) + field(2, shape_proto(sizes)) + elements
    return node(name, "Const", *controls, value=Raw(field(8, tensor)), **options)


def const(name, value, kind="float32", *controls, **options):
    array = np.asarray(value, kind)
    return listed(name, TYPES[kind], array.shape, field(4, array.tobytes()), *controls, **options)


def variable(name, sizes, **options):
    return node(name, "VarHandleOp", dtype=dtype("float32"), shape=shape(sizes), **options)


def function(name, inputs, results, *nodes):
    signature = field(1, name) + b"".join(field(2, field(1, each)) for each in inputs)
    signature += b"".join(field(3, field(1, each)) for each in results)
    returned = (field(4, field(1, output) + field(2, value)) for output, value in results.items())
    return b"".join([field(1, signature), *(field(3, each) for each in nodes), *returned])


def graph_def(*nodes, functions=(), producer=1000):
    library = b"".join(field(1, each) for each in functions)
    return (
        b"".join(field(1, each) for each in nodes)
        + field(2, library)
        + field(4, field(1, producer))
    )
