"""Braze compiles a model's graph to machine code and runs it.

session = braze.Session("model.onnx")
outputs = session.run(None, {"x": array})
"""

import importlib
from types import ModuleType

from braze._compile import compile
from braze._errors import (
    BrazeError,
    BrazeWarning,
    InternalError,
    InvalidError,
    MemoryLimitError,
    RunTimeoutError,
    UnsupportedError,
)
from braze._gpu_array import GpuArray
from braze._native import version as _version
from braze._session import Cluster, Port, Report, Session
from braze._state import State
from braze._tensorflow import compile_keras, export_tensorflow, from_tensorflow
from braze._tensorflow.session import TensorFlowSession

__version__ = _version

__all__ = [
    "BrazeError",
    "BrazeWarning",
    "Cluster",
    "GpuArray",
    "InternalError",
    "InvalidError",
    "MemoryLimitError",
    "Port",
    "Report",
    "RunTimeoutError",
    "Session",
    "State",
    "TensorFlowSession",
    "UnsupportedError",
    "__version__",
    "compile",
    "compile_keras",
    "export_tensorflow",
    "from_tensorflow",
]


def __getattr__(name: str) -> ModuleType:
    # braze.backend needs onnx, and braze.torch needs PyTorch, which the rest does not.
    if name in ("backend", "onnxruntime", "torch"):
        return importlib.import_module(f"braze.{name}")
    raise AttributeError(f"module 'braze' has no attribute {name!r}")
