"""ONNX Runtime's Python interface, on Braze.

import braze.onnxruntime as ort
outputs = ort.InferenceSession("model.onnx").run(None, {"x": array})
"""

from braze import Port as NodeArg
from braze import __version__
from braze.onnxruntime._inference import InferenceSession, ModelMetadata
from braze.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from braze.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from braze.onnxruntime._values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def set_default_logger_severity(level: int) -> None:
    """Braze keeps no log. Its warnings are Python's."""


def set_default_logger_verbosity(level: int) -> None:
    """Braze keeps no log."""


def disable_telemetry_events() -> None:
    """Braze sends none."""


def preload_dlls(*args: object, **kwargs: object) -> None:
    """Braze needs no library for a GPU but its driver."""
