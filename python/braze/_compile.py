"""Compiling ahead of time."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braze import _native
from braze._arrays import TensorLike, make_array
from braze._errors import InvalidError
from braze._options import ModelSource, name_list, native_model, native_options


def _example(name: str, value: Any) -> NDArray[Any] | list[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list) and value and all(hasattr(item, "__dlpack__") for item in value):
        return [make_array(name, item, None) for item in value]
    return make_array(name, value, None)


def compile(
    path_or_bytes: ModelSource,
    output: str | os.PathLike[str],
    targets: Sequence[str] = ("host",),
    *,
    inputs: Mapping[str, TensorLike | Sequence[TensorLike]] | None = None,
    dims: Mapping[str, int] | None = None,
    fetches: Sequence[str] | None = None,
    fallback: bool = True,
    allow_tf32: bool = False,
    cache: bool | None = None,
) -> None:
    """Writes an artifact, which `Session` loads without compiling. Other options are as there.

    Args:
        path_or_bytes: The model's file, the contents of that file, or PyTorch's `ExportedProgram`.
        output: The file to write, whole or not at all.
        targets: "host", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "aarch64-dotprod",
            or "sm_75" and up.
        inputs: Examples of the inputs that decide the graph. A list of arrays is a sequence.
    """
    chosen = list(dict.fromkeys(name_list(targets)))
    if not chosen:
        raise InvalidError("an artifact needs at least one target")
    if not os.fspath(output):
        raise InvalidError("the output has no name")
    options = native_options(
        {
            "dims": dict(dims or {}),
            "fetches": name_list(fetches),
            "fallback": bool(fallback),
            "allow_tf32": bool(allow_tf32),
            "cache": None if cache is None else bool(cache),
        }
    )
    examples = {name: _example(name, value) for name, value in (inputs or {}).items()}
    _native.compile(*native_model(path_or_bytes), options, examples, chosen, os.fsencode(output))
