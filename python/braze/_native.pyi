from collections.abc import Iterable
from typing import Any, TypeAlias

from numpy.typing import NDArray

# The name, the element type, the shape, and whether it has a default, is a sequence, is optional.
_Port: TypeAlias = tuple[str, str | None, list[int | str | None] | None, bool, bool, bool]

version: str

def gpu_count() -> int: ...
def onnx_ops() -> list[str]: ...
def newest_opset() -> int: ...
def dlpack_bits(producer: object, /) -> tuple[int, NDArray[Any]] | None: ...
def compile(
    model: bytes,
    is_path: bool,
    options: Options,
    examples: dict[str, NDArray[Any] | list[NDArray[Any]]],
    targets: list[str],
    output: bytes,
    /,
) -> None: ...

class Options:
    fallback: bool
    device: str
    strict_placement: bool
    allow_tf32: bool
    threads: int
    cache: bool
    dims: dict[str, int]
    fetches: list[str]
    inject_fault: str
    def set_mode(self, mode: str, /) -> None: ...
    def set_dump_dir(self, path: bytes, /) -> None: ...

class Session:
    def __init__(self, model: bytes, is_path: bool, options: Options, /) -> None: ...
    def run(
        self, fetches: Iterable[str] | None, feed: dict[str, Any], timeout: float | None, /
    ) -> list[Any]: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def pickle(self) -> bytes: ...
    def report_json(self) -> str: ...
    def timings(self) -> dict[str, float]: ...
