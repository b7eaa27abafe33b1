"""Keeps a session's variables and TensorFlow's the same.

TensorFlow writes over a variable's memory only while nothing else refers to it. So as long as a
tensor read from a variable is held here, any assignment moves the variable, and its address tells.

In the other direction, TensorFlow's variable gets a view of the session's value, which neither side
writes over.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from braze import _native

_ALIGNMENT = 64  # that TensorFlow's kernels assume


def to_array(tensor: Any) -> NDArray[Any]:
    """Of a tensor on the CPU, this is a view."""
    if tensor.dtype == tf.string:
        return np.asarray(tensor.numpy(), object)
    return np.asarray(tensor.numpy() if tensor.dtype == tf.bfloat16 else tensor)


def to_tensor(array: NDArray[Any]) -> Any:
    if array.dtype != object:
        return tf.constant(array)
    texts = [x if isinstance(x, bytes) else x.encode(errors="surrogateescape") for x in array.flat]
    return tf.constant(texts, tf.string, array.shape)


def assign(handle: Any, value: NDArray[Any]) -> None:
    tf.raw_ops.AssignVariableOp(resource=handle, value=to_tensor(value))


def _address(tensor: Any) -> int:
    return _native.dlpack_address(tf.experimental.dlpack.to_dlpack(tensor))


@dataclass
class _Link:
    handle: Any
    dtype: Any
    seen: Any = None
    """The variable's value when it last was the session's."""

    def read(self) -> Any:
        return tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=self.dtype)

    def has_changed(self) -> bool:
        if self.seen is None:
            return True
        if self.dtype == tf.string:
            return not np.array_equal(self.read().numpy(), self.seen.numpy())
        now = self.read()
        return _address(now) != _address(self.seen) or now.shape != self.seen.shape

    def current(self) -> Any:
        # After an op on some of its rows, each read of a variable would be a copy.
        tf.raw_ops.DisableCopyOnRead(resource=self.handle)
        return self.read()


class SharedVariables:
    def __init__(self, session: _native.Session, variables: dict[str, tuple[Any, Any]]) -> None:
        """`variables` has the handle and the element type of each."""
        self._session = session
        self._links = {name: _Link(*variable) for name, variable in variables.items()}

    def collect(self) -> None:
        """Before steps: takes in what was assigned in TensorFlow."""
        values = {name: link.current() for name, link in self._links.items() if link.has_changed()}
        self._session.set_variables({name: to_array(value) for name, value in values.items()})
        for name, value in values.items():
            self._links[name].seen = value

    def conflicts(self) -> list[str]:
        """Those that both sides have written since `collect`."""
        written = self._session.written_variables()
        return [name for name in written if self._links[name].has_changed()]

    def publish(self) -> None:
        """After steps: gives TensorFlow what they wrote."""
        for name in self._session.written_variables():
            link, view = self._links[name], self._session.view_variable(name)
            if view.dtype.kind in "fiu" and view.size and view.ctypes.data % _ALIGNMENT == 0:
                value = tf.experimental.dlpack.from_dlpack(view.__dlpack__())
            else:
                value = to_tensor(view)
            tf.raw_ops.AssignVariableOp(resource=link.handle, value=value)
            link.seen = link.current()
