"""The options of the back end, and what a graph is for."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import torch

from braze import _native
from braze._errors import InvalidError
from braze._options import native_options

_dumped = itertools.count()


@dataclass(frozen=True)
class Purpose:
    kind: Literal["inference", "forward", "backward"]
    visible_outputs: int | None = None
    """Only the backward graph reads the outputs after that many."""


@dataclass(frozen=True)
class Settings:
    fallback: bool = True
    freeze: bool = False
    cache: bool | None = None
    check_numerics: bool = False
    dump_dir: str | os.PathLike[str] | None = None
    inject_fault: str | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> "Settings":
        names = [field.name for field in fields(Settings)]
        for name in options:
            if name not in names:
                raise InvalidError(f"Braze has no option {name!r}\n  it has {', '.join(names)}")
        return Settings(**options)

    def for_session(self, purpose: Purpose, device: torch.device, frozen: bool) -> _native.Options:
        options = native_options(
            {
                "fallback": bool(self.fallback),
                "device": str(device),
                "threads": torch.get_num_threads(),
                # An entry holds its graph's constants.
                "cache": not frozen if self.cache is None else bool(self.cache),
                "allow_tf32": torch.backends.cuda.matmul.fp32_precision == "tf32",
                "check_numerics": bool(self.check_numerics),
                "inject_fault": self.inject_fault or "",
            }
        )
        if self.dump_dir:
            folder = Path(self.dump_dir) / f"{next(_dumped)}-{purpose.kind}"
            options.set_dump_dir(os.fsencode(folder))
        return options
