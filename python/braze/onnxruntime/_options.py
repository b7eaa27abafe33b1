"""The options of a session and of a run.

Those that mean something here take effect, those that cannot change a result are kept and have no
effect, and the others are refused by name.
"""

import enum
from dataclasses import dataclass, field
from typing import Any, NoReturn

from braze import _native
from braze._errors import InvalidError, UnsupportedError


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# The beginnings of the entries that only tune ONNX Runtime's own threads, memory and kernels.
_TUNING_ENTRIES = (
    "memory.",
    "mlas.",
    "optimization.disable_specified_optimizers",
    "session.disable_aot_function_inlining",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.qdqisint8allowed",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
)
NO_FALLBACK = "session.disable_cpu_ep_fallback"


def refuse(name: str, advice: str = "") -> NoReturn:
    raise UnsupportedError(f"Braze does not support {name}" + (advice and f"\n  {advice}"))


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidError(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    profile_file_prefix: str = "onnxruntime_profile_"
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    _dims: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _initializers: dict[str, Any] = field(default_factory=dict, init=False)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        self._dims[name] = value

    def add_free_dimension_override_by_denotation(self, denotation: str, value: int) -> None:
        refuse("add_free_dimension_override_by_denotation", "give the size by its name")

    def add_session_config_entry(self, key: str, value: str) -> None:
        is_default = (key, value) in {
            ("session.load_model_format", "ONNX"),
            ("session.set_denormal_as_zero", "0"),
        }
        if key != NO_FALLBACK and not key.startswith(_TUNING_ENTRIES) and not is_default:
            refuse(f"the session's entry {key!r} = {value!r}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_initializer(self, name: str, value: Any) -> None:
        """The model must list the initializer among its inputs."""
        self._initializers[name] = value

    def add_external_initializers(self, names: object, values: object) -> None:
        refuse("add_external_initializers", "keep the model's data files beside it")

    def register_custom_ops_library(self, path: object) -> None:
        refuse("register_custom_ops_library", "export such ops as standard ones")


class RunOptions:
    __slots__ = (
        "_entries",
        "_stop",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.logid = ""
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._stop = _native.StopFlag()

    @property
    def terminate(self) -> bool:
        """While it is set, the runs that have these options end with an error."""
        return self._stop.is_set()

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop.set(bool(value))

    def add_run_config_entry(self, key: str, value: str) -> None:
        if not key.startswith(("memory.", "gpu_graph_id", "disable_synchronize_")):
            refuse(f"the run's entry {key!r} = {value!r}")
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> None:
        refuse("add_active_adapter", "feed the adapter's weights as inputs")
