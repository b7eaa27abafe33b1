"""Turns the arguments that name a model and its options into their native forms."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from braze import _native

if TYPE_CHECKING:
    from torch.export import ExportedProgram

ModelSource: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | ExportedProgram"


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
    if (export := sys.modules.get("torch.export")) and isinstance(model, export.ExportedProgram):
        from braze.torch._exported import serialize

        return serialize(model), False
    raise TypeError(
        f"the model is a path, bytes or an ExportedProgram, not {type(model).__name__};"
        " for an onnx.ModelProto, pass model.SerializeToString(),"
        " and for a torch.nn.Module, torch.export.export(model, example_inputs)"
    )
