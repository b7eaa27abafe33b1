"""Arrays by name, as .npz files that the braze command reads and writes too."""

import importlib
import io
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from braze import _native
from braze._errors import InvalidError


def write_archive(path: str | os.PathLike[str], arrays: Mapping[str, NDArray[Any]]) -> None:
    # numpy.savez takes names as keywords, some of which are its own.
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array)
    _native.write_file(os.fsencode(path), contents.getvalue())


def _with_type(array: NDArray[Any]) -> NDArray[Any]:
    """The format has no name for bfloat16, and stores it as two plain bytes."""
    if array.dtype != np.dtype("V2"):
        return array
    typed: NDArray[Any] = array.view(importlib.import_module("ml_dtypes").bfloat16)
    return typed


def read_archive(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): _with_type(np.load(io.BytesIO(archive.read(name))))
                for name in archive.namelist()
            }
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InvalidError(f"cannot read '{path}' as a .npz archive: {error}") from error
