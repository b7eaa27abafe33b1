"""Execution providers, as Braze's devices."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from braze import _native
from braze._errors import InvalidError, warn
from braze.onnxruntime._options import refuse

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]]

# The beginnings of the options that only tune ONNX Runtime's own memory and kernels.
_TUNING_OPTIONS = (
    "arena_",
    "cudnn_",
    "do_copy_in_default_stream",
    "enable_cuda_graph",
    "enable_skip_layer_norm_strict_mode",
    "gpu_mem_limit",
    "prefer_nhwc",
    "sdpa_kernel",
    "tunable_op_",
    "use_arena",
    "use_ep_level_unified_stream",
)


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if _native.gpu_count() > 0 else [CPU]


def get_device() -> str:
    return "GPU" if _native.gpu_count() > 0 else "CPU"


def choose_providers(
    providers: Providers | None, options: ProviderOptions | None
) -> dict[str, dict[str, str]]:
    """Those that are available, in order, each with its options. The CPU's is always among them."""
    if isinstance(providers, str):
        raise TypeError(f"expected a list of providers; write [{providers!r}]")
    providers = providers or []
    if options and len(options) != len(providers):
        raise InvalidError("'providers' and 'provider_options' must be of the same length")
    chosen: dict[str, dict[str, str]] = {}
    for entry, beside in zip(providers, options or [{}] * len(providers), strict=True):
        name, given = (entry, beside) if isinstance(entry, str) else entry
        if name != CPU and name not in get_available_providers():
            warn(f"{name} is not available; these are: {', '.join(get_available_providers())}")
            continue
        for key in given:
            if key not in ("device_id", "use_tf32") and not key.startswith(_TUNING_OPTIONS):
                refuse(f"the option {key!r} of {name}")
        chosen.setdefault(name, {key: str(value) for key, value in given.items()})
    chosen.setdefault(CPU, {})
    return chosen


def device_settings(chosen: dict[str, dict[str, str]]) -> dict[str, Any]:
    """The arguments of `braze.Session` that the first provider stands for."""
    name, options = next(iter(chosen.items()))
    if name == CPU:
        return {"device": "cpu"}
    return {
        "device": f"cuda:{options.get('device_id', 0)}",
        "allow_tf32": options.get("use_tf32", "0").lower() in ("1", "true"),
    }
