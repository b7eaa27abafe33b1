"""Serialized examples."""

import numpy as np
import tensorflow as tf
from reference import case, text, texts

raw = tf.raw_ops
io = tf.io


def feature(values):
    """None has no list at all. An empty list is given as its type."""
    if values is None:
        return tf.train.Feature()
    kind, values = (values, []) if isinstance(values, type) else (type(values[0]), values)
    name = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[kind]
    return tf.train.Feature(**{name: {"value": values}})


def features(given):
    return tf.train.Features(feature={name: feature(values) for name, values in given.items()})


def example(**given):
    return tf.train.Example(features=features(given)).SerializeToString()


def sequence(context, **lists):
    steps = {name: {"feature": list(map(feature, each))} for name, each in lists.items()}
    message = tf.train.SequenceExample(
        context=features(context), feature_lists={"feature_list": steps}
    )
    return message.SerializeToString()


EXAMPLES = texts(
    example(id=[7], pair=[1.5, 2.0], tags=[b"a", b"", b"c\0"], codes=[1, -2, 2**40, 0], other=[1]),
    example(id=[8], pair=None, tags=bytes, name=[b"Ann"]),
    # Two messages in a row are one, in which the later feature counts.
    example(id=[1], codes=[5, 6]) + example(id=[9], weights=[0.25], other=[3, 4]),
)
SEQUENCES = texts(
    sequence(
        {"id": [7], "tags": [b"a"]},
        points=[[1.0, 2.0], [3.0, 4.0]],
        words=[[b"a", b"b"], bytes, [b"c"]],
    ),
    sequence({"id": [8]}, points=[[5.0, 6.0]], marks=[[1], [2]], runs=[[1, 2], int, [3]]),
)
SCHEMA = {
    "id": io.FixedLenFeature([], tf.int64),
    "pair": io.FixedLenFeature([2, 1], tf.float32, [[-1.0], [-2.0]]),
    "name": io.FixedLenFeature([], tf.string, "nobody"),
    "tags": io.VarLenFeature(tf.string),
    "weights": io.VarLenFeature(tf.float32),
    "codes": io.FixedLenSequenceFeature([2], tf.int64, True, -1),
    "ragged": io.RaggedFeature(tf.int64, "other"),
    "absent": io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64),
}
OLD_SCHEMA = {
    "sparse_keys": ["tags", "codes"],
    "sparse_types": [tf.string, tf.int64],
    "dense_keys": ["id", "pair"],
    "dense_defaults": [np.int64([]), np.float32([0, 9])],
    "dense_shapes": [[1], [2]],
}


def in_function(function):
    """A function names an op's outputs, where a graph numbers them."""
    return lambda x: tf.function(function, autograph=False)(x)


def parse(x):
    return io.parse_example(x, SCHEMA)


def parse_sequences(x):
    context = {name: SCHEMA[name] for name in ("id", "name", "tags", "absent")}
    lists = {
        "points": io.FixedLenSequenceFeature([2], tf.float32),
        "marks": io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
        "words": io.VarLenFeature(tf.string),
        "runs": io.RaggedFeature(tf.int64),
    }
    return io.parse_sequence_example(x, context, lists)


def parse_one_as_of_old(x):
    return raw.ParseSingleExample(serialized=x, num_sparse=2, **OLD_SCHEMA)


CASES = {
    "batch": case(parse, EXAMPLES),
    "in_function": case(in_function(parse), EXAMPLES),
    "single": case(parse, text(EXAMPLES[0]), also=[(text(EXAMPLES[1]),)], empty=False),
    "old_batch": case(
        in_function(lambda x: raw.ParseExample(serialized=x, names=[], **OLD_SCHEMA)), EXAMPLES
    ),
    "old_single": case(
        in_function(parse_one_as_of_old),
        text(EXAMPLES[0]),
        also=[(text(EXAMPLES[2]),)],
        empty=False,
    ),
    "sequences": case(
        in_function(parse_sequences), SEQUENCES, also=[(SEQUENCES[1:],)], empty=False
    ),
    "single_sequence": case(parse_sequences, text(SEQUENCES[0]), empty=False),
}
