"""Turns the arguments that name a model and its options into their native forms."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from braze import _native

ModelSource: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview


def name_list(names: Sequence[str] | None) -> list[str]:
    if isinstance(names, str):
        raise lone_name(names)
    return list(names or [])


def lone_name(name: str) -> TypeError:
    return TypeError(f"expected a list of names; write [{name!r}]")


def native_options(settings: dict[str, Any]) -> _native.Options:
    options = _native.Options()
    for name, value in settings.items():
        try:
            setattr(options, name, value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None
    return options


def native_model(model: ModelSource) -> tuple[bytes, bool]:
    """The contents or the path, and whether it is a path."""
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model), False
    if isinstance(model, str | os.PathLike):
        return os.fsencode(model), True
    raise TypeError(
        f"the model is a path or bytes, not {type(model).__name__};"
        " for an onnx.ModelProto, pass model.SerializeToString()"
    )
