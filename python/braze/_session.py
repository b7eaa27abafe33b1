"""A model, loaded and ready to run."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from braze import _native
from braze._archives import read_archive, write_archive
from braze._arrays import TensorLike
from braze._gpu_array import with_gpu_arrays
from braze._options import ModelSource, lone_name, name_list, native_model, native_options
from braze._state import State

_ONNX_TYPES = {
    "bool": "bool",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float",
    "f64": "double",
    "f4e2m1": "float4e2m1",
    "string": "string",
}
_ONNX_TYPES |= {
    f"f8{name}": f"float8{name}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0")
}
_ONNX_TYPES |= {f"i{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)}
_ONNX_TYPES |= {f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)}


@dataclass(frozen=True)
class Port:
    """An input or output, with the attributes of ONNX Runtime's `NodeArg`."""

    name: str
    type: str | None
    """Such as "tensor(float)" or "optional(seq(tensor(int64)))"; None if it is not declared."""
    shape: list[int | str | None] | None
    """A number, a name or None for each axis; None if the rank is not declared."""


class Cluster(TypedDict):
    """Nodes that run together, in one way and on one device."""

    device: str
    ran: Literal["compiled", "interpreted", "pytorch"]
    reason: str | None
    nodes: list[str]
    ops: list[str]


class Report(TypedDict):
    compilations: int
    cache_hits: int
    clusters: list[Cluster]


def _onnx_type(dtype: str, is_sequence: bool, is_optional: bool, keys: str | None) -> str:
    text = f"tensor({_ONNX_TYPES[dtype]})"
    text = f"map({_ONNX_TYPES[keys]},{text})" if keys else text
    text = f"seq({text})" if is_sequence else text
    return f"optional({text})" if is_optional else text


def _ports(described: list["_native._Port"], with_default: bool = False) -> list[Port]:
    return [
        Port(name, dtype and _onnx_type(dtype, is_sequence, is_optional, keys), shape)
        for name, dtype, shape, has_default, is_sequence, is_optional, keys in described
        if has_default == with_default
    ]


class Session:
    """Loads a model and compiles it. Many threads may use one session at once.

    Args:
        path_or_bytes: The file of a model or an artifact, the contents of that file, or
            PyTorch's `ExportedProgram`.
        mode: "jit" compiles before the first call; "interpret" compiles nothing; "tiered"
            interprets while it compiles in the background.
        fallback: Whether the host takes over what fails to compile, load or run on a GPU, or
            that is an error.
        device: "auto", "cpu", "cuda" or "cuda:N". "auto" is the CPU for nodes that request no GPU.
        threads: None for as many as the process may use.
        cache: Whether to use the compile cache on disk. Its entries hold weights, so None uses it
            for a file, and not for bytes.
        strict_placement: Whether a request for a device that cannot be met is an error.
        allow_tf32: Lets f32 products on a GPU round their operands to 10 bits, for tensor cores.
        dims: Values for named sizes of the inputs.
        fetches: Named values, inner ones too, that take the place of the model's outputs.
        dump_dir: A folder for the graph after each pass, and for the generated code.
        inject_fault: "compile", "llvm" or "load" fails every kernel at that stage, and with ":K"
            the K-th, to rehearse the fallback.
        check_numerics: Fails a run at the first node that makes a NaN or an infinity.
        map_weights: Reads weights from the model's files in place, so that processes share them.
            The files must then stay as they are for as long as the session lives.
        memory_limit: The most bytes of host memory that the session's tensors may take at once.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        mode: str = "jit",
        fallback: bool = True,
        device: str = "auto",
        threads: int | None = None,
        cache: bool | None = None,
        *,
        strict_placement: bool = False,
        allow_tf32: bool = False,
        dims: Mapping[str, int] | None = None,
        fetches: Sequence[str] | None = None,
        dump_dir: str | os.PathLike[str] | None = None,
        inject_fault: str | None = None,
        check_numerics: bool = False,
        map_weights: bool = False,
        memory_limit: int | None = None,
    ) -> None:
        if not isinstance(mode, str):
            raise TypeError(
                f"the mode is a string, not {type(mode).__name__}\n"
                "  for ONNX Runtime's options and providers, use braze.onnxruntime.InferenceSession"
            )
        self._mode = mode
        self._settings = {
            "fallback": bool(fallback),
            "device": device,
            "threads": threads or 0,
            "cache": None if cache is None else bool(cache),
            "map_weights": bool(map_weights),
            "memory_limit": memory_limit or 0,
            "strict_placement": bool(strict_placement),
            "allow_tf32": bool(allow_tf32),
            "check_numerics": bool(check_numerics),
            "dims": dict(dims or {}),
            "fetches": name_list(fetches),
        }
        options = native_options(self._settings | {"inject_fault": inject_fault or ""})
        options.set_mode(mode)
        options.set_dump_dir(os.fsencode(dump_dir or ""))
        self._native = self._open(path_or_bytes, options)

    def _open(self, model: ModelSource, options: _native.Options) -> _native.Session:
        return _native.Session(*native_model(model), options)

    def __getstate__(self) -> dict[str, Any]:
        """A session pickles as an artifact for this machine, its options and its variables."""
        return vars(self) | {"_native": self._native.pickle(), "variables": self.get_variables()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        variables = vars(self).pop("variables", {})
        options = native_options(self._settings)
        options.set_mode(self._mode)
        self._native = _native.Session(state["_native"], False, options)
        self.set_variables(variables)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, TensorLike | Sequence[TensorLike] | Mapping[Any, Any] | None],
        *,
        timeout: float | None = None,
        output_device: str = "cpu",
        state: State | None = None,
    ) -> list[Any]:
        """Runs the model, without the GIL, and returns one array for each name.

        A sequence goes in and comes out as a list of arrays, a map as a dict, and an empty
        optional as None. So does an op of a TensorFlow graph that is run for its effect.

        Args:
            output_names: Any named values, inner ones too; None for the session's outputs.
            input_feed: The inputs by name. Row-major arrays and DLPack tensors are not copied.
            timeout: The seconds after which the run ends with `RunTimeoutError`.
            output_device: With "cuda" or "cuda:N", each result that is one tensor of numbers comes
                as a `GpuArray` there.
            state: Supplies the inputs that it carries, unless they are in the feed, and keeps
                their next values. With None for the names, its outputs are left out.
        """
        if isinstance(output_names, str):
            raise lone_name(output_names)
        if type(input_feed) is not dict:
            if not isinstance(input_feed, Mapping):
                raise TypeError(f"inputs come as a dict by name, not {type(input_feed).__name__}")
            input_feed = dict(input_feed)
        if state is not None and not isinstance(state, State):
            raise TypeError(f"a state comes from new_state, and is no {type(state).__name__}")
        native = state._native if state else None
        results = self._native.run(output_names, input_feed, timeout, output_device, None, native)
        return results if output_device == "cpu" else with_gpu_arrays(results)

    def new_state(self, carried: Mapping[str, str]) -> State:
        """A state in which each output among the keys feeds that input of the next call.

        An input that has no value yet starts as zeros, with a length of 0 where it grows.
        """
        return State(self._native.new_state(dict(carried)))

    def get_inputs(self) -> list[Port]:
        """The inputs that a run needs."""
        return _ports(self._native.inputs())

    def get_overridable_initializers(self) -> list[Port]:
        """The inputs for which the model holds a value, which a run may replace."""
        return _ports(self._native.inputs(), with_default=True)

    def get_outputs(self) -> list[Port]:
        return _ports(self._native.outputs())

    def list_variables(self) -> list[Port]:
        """The tensors that the session keeps between calls, as a TensorFlow graph's variables."""
        return _ports(self._native.variables())

    def get_variables(self, names: Sequence[str] | None = None) -> dict[str, Any]:
        """Copies of the variables that are named, or else of all that have a value."""
        return self._native.get_variables(name_list(names))

    def set_variables(self, values: Mapping[str, TensorLike]) -> None:
        """Copies all of the values, or raises and changes nothing."""
        self._native.set_variables(dict(values))

    def save_variables(self, path: str | os.PathLike[str]) -> None:
        """Writes the variables that have a value as a NumPy archive, whole or not at all."""
        write_archive(path, self.get_variables())

    def restore_variables(self, path: str | os.PathLike[str]) -> None:
        """Sets the variables that a NumPy archive has arrays for."""
        self.set_variables(read_archive(path))

    def report(self) -> Report:
        """How often the graph was compiled, and which nodes run compiled or interpreted."""
        report: Report = json.loads(self._native.report_json())
        return report

    def timings(self) -> dict[str, float]:
        """The seconds spent on each step of loading and compiling, which differ by release."""
        return self._native.timings()
