"""Keeps model files under .cache/models, and exports PyTorch modules to them."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "models"
TRAINING_SUFFIX = ".program"
"""Of a file that names a program of bench.models.training or torch_programs."""

Inputs = dict[str, NDArray[np.generic]]
Symbols = Mapping[str, Mapping[int, str]]
"""For each input that has symbolic sizes, their names by axis."""


def cached(name: str, make: Callable[[Path], object], suffix: str = ".onnx") -> Path:
    """The file of that name and suffix, which `make` writes if it is missing."""
    path = FOLDER / f"{name}{suffix}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".partial{os.getpid()}{suffix}")
        try:
            make(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def normal(**shapes: tuple[int, ...]) -> Inputs:
    random = np.random.default_rng(0)
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def export(
    module: Any,
    path: Path,
    inputs: Inputs,
    outputs: Sequence[str] = ("output",),
    symbols: Symbols | None = None,
    *,
    call: Callable[..., Any] = lambda module, *tensors: module(*tensors),
    dynamo: bool = False,
) -> None:
    """Exports `call(module, *inputs)`, by torch.export if `dynamo` and else by tracing."""
    import torch

    class Exported(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *tensors: Any) -> Any:
            return call(self.model, *tensors)

    write = functools.partial(
        torch.onnx.export,
        Exported().eval(),
        tuple(torch.from_numpy(array) for array in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        external_data=False,
        dynamo=dynamo,
        verbose=False,
    )
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        if not dynamo:
            write(opset_version=17, dynamic_axes=symbols)
        elif symbols:
            write(dynamic_shapes=(tuple(symbols.get(name) for name in inputs),))
        else:
            write()


def quantize(source: Path, path: Path) -> None:
    """Stores weights as int8, and has activations quantized in each call."""
    from onnx import TensorProto
    from onnxruntime.quantization import QuantType, quantize_dynamic

    # Its inference of types stops at the ops of its own optimizer.
    floats = {"DefaultTensorType": TensorProto.FLOAT}
    quantize_dynamic(source, path, weight_type=QuantType.QInt8, extra_options=floats)
