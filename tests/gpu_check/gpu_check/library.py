"""Braze's C API, through ctypes, so that the bundle suits any Python."""

import ctypes
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple

from gpu_check.job import BUNDLE

DTYPES = {"i64": 4, "f16": 9, "bf16": 10, "f32": 11}
# Kinds of op that belong on the host even when a GPU is the home device.
HOST_OPS = {"sizes", "check", "bind_size", "constant"}


class BrazeError(Exception):
    pass


class Buffer(NamedTuple):
    device: str
    dtype: str
    shape: Sequence[int]
    address: c_void_p


class _Options(ctypes.Structure):
    """The first members of braze_session_options."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("mode", c_int),
        ("threads", c_int),
        ("device", c_char_p),
        ("no_fallback", c_bool),
        ("strict_placement", c_bool),
        ("no_cache", c_bool),
        ("allow_tf32", c_bool),
        ("dims", c_void_p),
        ("dim_count", c_size_t),
        ("fetches", c_void_p),
        ("fetch_count", c_size_t),
        ("memory_limit", c_int64),
        ("log", c_void_p),
        ("log_context", c_void_p),
    )


class _Input(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(BUNDLE / "lib" / "libbraze.so"))
    loaded.braze_last_error.restype = loaded.braze_version.restype = c_char_p
    return loaded


def _call(name: str, *arguments: object) -> None:
    if getattr(library(), name)(*arguments):
        raise BrazeError(library().braze_last_error().decode())


def _borrow(buffer: Buffer) -> c_void_p:
    tensor = c_void_p()
    rank = len(buffer.shape)
    _call(
        "braze_tensor_borrow_on",
        buffer.device.encode(),
        DTYPES[buffer.dtype],
        (c_int64 * rank)(*buffer.shape),
        c_size_t(rank),
        buffer.address,
        byref(tensor),
    )
    return tensor


class Session:
    """A model, given as a file or its contents, with fallback off."""

    def __init__(
        self,
        model: Path | bytes,
        device: str = "cuda:0",
        *,
        tf32: bool = False,
        threads: int = 0,
        cache: bool = False,
    ) -> None:
        options = _Options(
            struct_size=ctypes.sizeof(_Options),
            threads=threads,
            device=device.encode(),
            no_fallback=True,
            strict_placement=True,
            no_cache=not cache,
            allow_tf32=tf32,
        )
        self._handle = c_void_p()
        rest = (byref(options), byref(self._handle))
        if isinstance(model, Path):
            _call("braze_session_open", bytes(model), *rest)
        else:
            _call("braze_session_from_bytes", model, c_size_t(len(model)), *rest)

    def close(self) -> None:
        library().braze_session_free(self._handle)

    def bind(self, inputs: Mapping[str, Buffer], outputs: Sequence[Buffer]) -> Callable[[], None]:
        """A function that runs the model on these buffers."""
        given = [_Input(name.encode(), _borrow(buffer)) for name, buffer in inputs.items()]
        arguments = (
            (_Input * len(given))(*given),
            c_size_t(len(given)),
            (c_void_p * len(outputs))(*map(_borrow, outputs)),
            c_size_t(len(outputs)),
            None,
        )
        return lambda: _call("braze_session_run_into", self._handle, *arguments)

    def misplaced(self) -> str:
        """What the report shows did not run compiled on cuda:0. It is empty if all did."""
        text = c_char_p()
        _call("braze_session_report", self._handle, byref(text))
        clusters = json.loads(text.value or b"")["clusters"]
        library().braze_report_free(text)
        if not any(cluster["device"] == "cuda:0" for cluster in clusters):
            return "nothing ran on cuda:0"
        return "; ".join(
            f"{', '.join(cluster['ops'])} ran {cluster['ran']} on {cluster['device']}"
            for cluster in clusters
            if (cluster["device"], cluster["ran"]) != ("cuda:0", "compiled")
            and not HOST_OPS.issuperset(cluster["ops"])
        )
