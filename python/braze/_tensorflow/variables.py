"""Keeps a session's variables and TensorFlow's the same, without copying the large ones.

TensorFlow writes over a variable's memory only while nothing else refers to it. So as long as a
tensor read from a variable is held here, any assignment moves the variable, and its address tells.

In the other direction, TensorFlow's variable is made to lie in the session's memory. The session
updates that in place, which it must not while the user holds a tensor that was read from it.
"""

import weakref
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


def _address(tensor: Any) -> int | None:
    if tensor.dtype == tf.string:
        return None
    return _native.dlpack_address(tf.experimental.dlpack.to_dlpack(tensor))


@dataclass
class _Link:
    handle: Any
    dtype: Any
    seen: Any = None
    """The variable's value when it last was the session's."""
    address: int | None = None
    lent: "weakref.ref[NDArray[Any]] | None" = None
    """The view of the session's memory in which that value lies, if it does."""

    def read(self) -> Any:
        return tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=self.dtype)

    def has_changed(self) -> bool:
        return self.address is None or _address(self.read()) != self.address

    def note(self) -> None:
        # After an op on some of its rows, each read of a variable would be a copy.
        tf.raw_ops.DisableCopyOnRead(resource=self.handle)
        self.seen = self.read()
        self.address = _address(self.seen)


class SharedVariables:
    def __init__(self, session: _native.Session, variables: dict[str, tuple[Any, Any]]) -> None:
        """`variables` has the handle and the element type of each."""
        self._session = session
        self._links = {name: _Link(*variable) for name, variable in variables.items()}

    def collect(self) -> None:
        """Before steps: takes in what was assigned in TensorFlow."""
        links = self._links.items()
        stale = {name: link for name, link in links if link.has_changed()}
        for name, link in links:
            if name not in stale and (earlier := link.lent):
                # Once the variable has another view, only a tensor of the user keeps this one.
                self._publish(name)
                if earlier() is not None:
                    stale[name] = link
        for link in stale.values():
            link.note()
            link.lent = link.address = None
        self._session.set_variables({name: to_array(link.seen) for name, link in stale.items()})
        for link in stale.values():
            link.address = _address(link.seen)

    def publish(self) -> None:
        """After steps: gives TensorFlow what they wrote."""
        for name in self._session.written_variables():
            self._publish(name)

    def _publish(self, name: str) -> None:
        link = self._links[name]
        view = self._session.view_variable(name)
        link.lent = None
        if view.nbytes < _native.least_bytes_updated_in_place:
            assign(link.handle, view)
        elif view.dtype.kind not in "fiu" or view.ctypes.data % _ALIGNMENT != 0:
            assign(link.handle, view.copy())
        else:
            tf.raw_ops.DisableCopyOnRead(resource=link.handle)
            value = tf.experimental.dlpack.from_dlpack(view.__dlpack__())
            tf.raw_ops.AssignVariableOp(resource=link.handle, value=value)
            link.lent = weakref.ref(view)
        link.note()
