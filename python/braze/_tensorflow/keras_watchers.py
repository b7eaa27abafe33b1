"""Whether code of the user may run between two steps of `fit`, `evaluate` or `predict`."""

from typing import Any

import keras
import tensorflow as tf


def may_look_between_steps(kind: str, data: Any, callbacks: Any) -> bool:
    """`kind` is "train", "test" or "predict"."""
    listed = getattr(callbacks, "callbacks", callbacks) or []
    return any(_hooks_batches(kind, each) for each in tf.nest.flatten(listed)) or _runs_code(data)


def _hooks_batches(kind: str, callback: Any) -> bool:
    known = keras.callbacks
    if type(callback) in (known.ProgbarLogger, known.TerminateOnNaN):
        return False
    if type(callback) in (known.ModelCheckpoint, known.BackupAndRestore):
        return bool(callback.save_freq != "epoch")
    hooks = [f"on_{which}batch_{end}" for which in ("", f"{kind}_") for end in ("begin", "end")]
    return any(
        getattr(getattr(callback, hook, None), "__func__", None)
        is not getattr(known.Callback, hook)
        for hook in hooks
    )


def _runs_code(data: Any) -> bool:
    if not isinstance(data, tf.data.Dataset):
        return not all(hasattr(each, "__array__") for each in tf.nest.flatten(data))
    for function in (each.function for each in data._functions()):
        graph = function.graph.as_graph_def()
        bodies = [graph.node, *(each.node_def for each in graph.library.function)]
        # A variant may be another data set.
        if any(each.dtype == tf.variant for each in function.captured_inputs):
            return True
        if function.variables or any("PyFunc" in node.op for body in bodies for node in body):
            return True
    return any(map(_runs_code, data._inputs()))
