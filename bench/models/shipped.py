"""What ONNX Runtime's tools make of a model. Each function writes that to `path`."""

from pathlib import Path

import numpy as np

from bench.models.files import Inputs

CALIBRATION_BATCHES = 4


def quantize_statically(
    source: Path, path: Path, inputs: Inputs, form: str, defaults: bool = False
) -> None:
    """By channel, with the u8 activations that ONNX Runtime runs fastest; or with its defaults."""
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    random = np.random.default_rng(1)
    batches = iter(
        {name: random.standard_normal(x.shape, np.float32) for name, x in inputs.items()}
        for _ in range(CALIBRATION_BATCHES)
    )

    class Reader:
        def get_next(self) -> object:
            return next(batches, None)

    tuned = {"per_channel": True, "activation_type": QuantType.QUInt8}
    quantize_static(source, path, Reader(), QuantFormat[form], **({} if defaults else tuned))


def fuse_minilm(source: Path, path: Path, _: Inputs) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))


def save_optimized(source: Path, path: Path, _: Inputs) -> None:
    """At the highest level that is the same for all machines."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
