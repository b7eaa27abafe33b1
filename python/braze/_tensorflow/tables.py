"""Reads the contents of TensorFlow's lookup tables, which become constants of the graph."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

SAVED_TABLES = {
    "HashTableV2": (tf.raw_ops.AnonymousHashTable, ()),
    "MutableHashTableV2": (tf.raw_ops.AnonymousMutableHashTable, ()),
    "MutableHashTableOfTensorsV2": (
        tf.raw_ops.AnonymousMutableHashTableOfTensors,
        ("value_shape",),
    ),
    "MutableDenseHashTableV2": (tf.raw_ops.AnonymousMutableDenseHashTable, ("value_shape",)),
}
"""For the op of a table in a graph, that of one in eager mode and its further attributes."""


def copy_of_saved_table(session: Any, op: Any) -> Any:
    """The handle of a table with the contents that the graph's one has in that session."""
    make, more = SAVED_TABLES[op.type]
    attributes = {name: op.get_attr(name) for name in ("key_dtype", "value_dtype", *more)}
    with op.graph.as_default():
        exported = _export(op.outputs[0], attributes["key_dtype"], attributes["value_dtype"])
    keys, values = session.run(exported)
    if op.inputs:
        special = (
            tf.constant(each, attributes["key_dtype"]) for each in session.run(list(op.inputs))
        )
        handle = make(
            **dict(zip(("empty_key", "deleted_key"), special, strict=True)),
            **{name: attributes[name] for name in ("value_dtype", *more)},
        )
    else:
        handle = make(**attributes)
    tf.raw_ops.LookupTableImportV2(
        table_handle=handle,
        keys=tf.constant(keys, attributes["key_dtype"]),
        values=tf.constant(values, attributes["value_dtype"]),
    )
    return handle


def constant_contents(handle: Any, nodes: Iterable[Any], is_live: bool) -> tuple[Any, Any] | None:
    """The keys and the values, unless the resource is no plain table or its contents may change.

    They may if the graph, which has these nodes, edits tables, or if the program `is_live` beside
    the code that owns the table.
    """
    uses = [node for node in nodes if node.op.startswith("LookupTable")]
    may_change = is_live or any(word in node.op for node in uses for word in _EDITS)
    # A handle does not tell its types, but a lookup with the wrong ones is an error.
    types = {(n.attr["Tin"].type, n.attr["Tout"].type) for n in uses if n.op == "LookupTableFindV2"}
    for key_type, value_type in sorted(types):
        no_keys = tf.zeros([0], key_type)
        fallback = tf.zeros([], value_type)
        if _works(tf.raw_ops.LookupTableFindV2, handle, keys=no_keys, default_value=fallback):
            if may_change and _works(tf.raw_ops.LookupTableRemoveV2, handle, keys=no_keys):
                return None
            keys, values = _export(handle, key_type, value_type)
            # A dense table gives its empty buckets too, as rows.
            return (keys, values) if keys.shape.rank == values.shape.rank == 1 else None
    return None


_EDITS = ("Insert", "Remove", "Import")


def _export(handle: Any, key_type: Any, value_type: Any) -> Any:
    return tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key_type, Tvalues=value_type)


def _works(op: Any, handle: Any, **arguments: Any) -> bool:
    try:
        op(table_handle=handle, **arguments)
    except tf.errors.OpError:
        return False
    return True
