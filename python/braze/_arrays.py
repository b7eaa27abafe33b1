"""Inputs that are not NumPy arrays."""

import contextlib
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from braze import _native
from braze._errors import InvalidError
from braze._gpu_array import DLPACK_CUDA, GpuArray

# What NumPy, and the libraries that it asks, raise for a value that makes no array.
_REFUSALS = (TypeError, ValueError, OverflowError, RuntimeError, BufferError)

# The types that NumPy lacks, by DLPack's code.
_DLPACK_TYPES = {
    4: "bfloat16",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


TensorLike: TypeAlias = ArrayLike | SupportsDLPack


def _resolved(value: Any) -> Any:
    """PyTorch may only note that a tensor is negated, and DLPack cannot pass that note on."""
    return value.resolve_neg() if hasattr(value, "resolve_neg") else value


def _from_dlpack(value: Any) -> NDArray[Any]:
    try:
        return np.from_dlpack(value)
    except _REFUSALS:
        match _native.dlpack_bits(value):
            case code, bits if code in _DLPACK_TYPES:
                import ml_dtypes

                dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _DLPACK_TYPES[code]))
                return bits.view(dtype)
        # The library may know how to copy it to the host, or say best why it will not.
        if hasattr(value, "__array__"):
            return np.asarray(value)
        raise


def make_array(name: str, value: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Lists and Python numbers take the input's `dtype`; whatever has a type keeps it."""
    try:
        if hasattr(value, "__dlpack__"):
            return _from_dlpack(_resolved(value))
        # NumPy's own strings would drop trailing zeros, and spell out numbers.
        if dtype is not None and dtype.kind == "O" and not hasattr(value, "dtype"):
            return np.array(value, object)
        array = np.asarray(value)
        if dtype is None or hasattr(value, "dtype") or array.dtype.kind not in "biuf":
            return array
        converted = np.asarray(value, dtype)
    except (*_REFUSALS, ImportError) as error:
        raise InvalidError(f"input '{name}' cannot be made an array: {error}") from error
    if (dtype.kind == "b" or "int" in dtype.name) and not np.array_equal(converted, array):
        raise InvalidError(f"input '{name}' has values that are not {dtype}")
    return converted


def make_map(
    name: str, value: Any, key_dtype: np.dtype[Any], dtype: np.dtype[Any] | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The keys and the values of a dict, which may come as the only item of a list."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if not isinstance(value, Mapping):
        raise InvalidError(f"input '{name}' is a map, so it takes one dict, not {value!r:.40}")
    return make_array(name, list(value), key_dtype), make_array(name, list(value.values()), dtype)


def make_input(
    name: str, value: Any, dtype: np.dtype[Any] | None
) -> NDArray[Any] | _native.GpuTensor:
    """Like `make_array`, but a tensor on a GPU stays there."""
    if isinstance(value, GpuArray):
        return value._tensor
    try:
        kind, ordinal = value.__dlpack_device__()
    except (AttributeError, *_REFUSALS):
        kind = None
    if kind != DLPACK_CUDA:
        return make_array(name, value, dtype)
    try:
        return _native.borrow_on_gpu(_resolved(value), ordinal)
    except (*_REFUSALS, InvalidError) as error:
        # The library may know how to copy it to the host.
        if hasattr(value, "__array__"):
            with contextlib.suppress(*_REFUSALS):
                return np.asarray(value)
        raise InvalidError(f"input '{name}' cannot be taken from its GPU: {error}") from error
