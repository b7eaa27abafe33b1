"""Who is timed. A new engine is one more entry in ENGINES.

An engine is a function that imports its library and returns a loader, so that the import is not
timed and no process holds two engines. A loader takes a job and returns the call to time.
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.models import torch_programs, training
from bench.models.files import TRAINING_SUFFIX, Inputs


@dataclass(frozen=True)
class Job:
    workload: str
    model: Path
    inputs: Inputs
    threads: int


Call = Callable[[], Sequence[NDArray[Any]]]
Loader = Callable[[Job], Call]


def _onnxruntime() -> Loader:
    import onnxruntime

    def load(job: Job) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        session = onnxruntime.InferenceSession(job.model, options, ["CPUExecutionProvider"])
        return partial(session.run, None, job.inputs)

    return load


def _openvino() -> Loader:
    # Importing OpenVINO sends telemetry, unless the module that does so cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def load(job: Job) -> Call:
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": job.threads,
        }
        request = openvino.Core().compile_model(job.model, "CPU", settings).create_infer_request()
        # Its fastest way: it copies no input, and each call overwrites the last one's outputs.
        return lambda: request.infer(job.inputs, share_inputs=True, share_outputs=True).to_tuple()

    return load


def _braze(mode: str) -> Loader:
    import braze

    def load(job: Job) -> Call:
        session = braze.Session(
            job.model, mode=mode, fallback=False, device="cpu", threads=job.threads, cache=False
        )
        return partial(session.run, None, job.inputs)

    return load


def _braze_with_fixed_sizes() -> Loader:
    import onnx

    import braze

    def load(job: Job) -> Call:
        dims = {
            axis.dim_param: size
            for port in onnx.load(job.model).graph.input
            for axis, size in zip(
                port.type.tensor_type.shape.dim, job.inputs[port.name].shape, strict=True
            )
            if axis.dim_param
        }
        session = braze.Session(
            job.model, dims=dims, fallback=False, device="cpu", threads=job.threads, cache=False
        )
        return partial(session.run, None, job.inputs)

    return load


def _baseline() -> Loader:
    sys.path.insert(0, os.environ[BASELINE_VARIABLE])
    return _braze("jit")


def _use_only(threads: int) -> None:
    """XLA starts one thread for each CPU that it may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def _xla() -> Loader:
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    from bench.models.array_formulas import jax_formulas

    def load(job: Job) -> Call:
        _use_only(job.threads)
        arrays = [jax.device_put(array) for array in job.inputs.values()]
        compiled = jax.jit(jax_formulas()[job.workload]).lower(*arrays).compile()
        return lambda: [np.asarray(output) for output in compiled(*arrays)]

    return load


def _inductor() -> Loader:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    import torch

    from bench.models.array_formulas import torch_formulas

    def load(job: Job) -> Call:
        torch.set_num_threads(job.threads)
        torch.set_grad_enabled(False)
        tensors = [torch.from_numpy(array) for array in job.inputs.values()]
        compiled = torch.compile(torch_formulas()[job.workload], fullgraph=True, dynamic=False)
        compiled(*tensors)
        return lambda: [output.numpy() for output in compiled(*tensors)]

    return load


def _traced_keras_model(job: Job, jit_compile: bool = False) -> Any:
    import keras
    import tensorflow as tf

    if job.model.suffix == TRAINING_SUFFIX:
        return training.step(job.model.read_text(), job.inputs, jit_compile)
    model = keras.saving.load_model(job.model)
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in job.inputs.items()]
    return tf.function(lambda x: model(x), input_signature=specs, jit_compile=jit_compile)


def _tensorflow(jit_compile: bool) -> Loader:
    import tensorflow as tf

    def load(job: Job) -> Call:
        _use_only(job.threads)
        tf.config.threading.set_intra_op_parallelism_threads(job.threads)
        traced = _traced_keras_model(job, jit_compile)
        function = traced.get_concrete_function()
        tensors = [tf.constant(array) for array in job.inputs.values()]
        # The concrete function does not keep the variables alive.
        return partial(lambda _: [function(*tensors).numpy()], traced)

    return load


def _braze_from_tensorflow() -> Loader:
    import braze

    def load(job: Job) -> Call:
        traced = _traced_keras_model(job)
        session = braze.from_tensorflow(
            traced, fallback=False, device="cpu", threads=job.threads, cache=False
        )
        # A user would keep the model too, and so it counts in the memory.
        return partial(lambda _: session.run(None, job.inputs), traced)

    return load


def _pytorch(backend: str | None) -> Loader:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
    import torch

    def load(job: Job) -> Call:
        torch.set_num_threads(job.threads)
        program = job.model.read_text()
        frozen = program.endswith("frozen")
        options = (
            {"fallback": False, "freeze": frozen, "cache": False} if backend == "braze" else None
        )
        if backend == "inductor":
            from torch._inductor import config

            config.freezing = frozen
        compiled = partial(torch.compile, backend=backend, options=options)
        return torch_programs.call_of(program, job.inputs, compiled if backend else lambda f: f)

    return load


BRAZE = "braze"
# Braze, told the sizes of the inputs before it compiles.
FIXED = "fixed-sizes"
# Another build of Braze, whose Python package is in the folder that the variable names.
BASELINE = "baseline"
BASELINE_VARIABLE = "BRAZE_BENCH_BASELINE"
# The other engines' outputs, load times and memory are compared with this one's.
REFERENCE = "onnxruntime"
PEERS = (REFERENCE, "openvino")
# These read no ONNX, so they take only the workloads that are formulas.
ARRAY_COMPILERS = ("xla", "inductor")

ONNX_ENGINES: dict[str, Callable[[], Loader]] = {
    REFERENCE: _onnxruntime,
    "openvino": _openvino,
    BRAZE: partial(_braze, "jit"),
    FIXED: _braze_with_fixed_sizes,
    "interpreter": partial(_braze, "interpret"),
    "xla": _xla,
    "inductor": _inductor,
}

# These take Keras's files. The first is their reference.
TENSORFLOW_PEERS = ("tensorflow", "tensorflow-xla")
BRAZE_FROM_TENSORFLOW = "braze-from-tensorflow"

# These take the programs of bench.models.torch_programs. The first is their reference.
PYTORCH_PEERS = ("pytorch", "pytorch-inductor")
BRAZE_FROM_PYTORCH = "braze-from-pytorch"

ENGINES: dict[str, Callable[[], Loader]] = ONNX_ENGINES | {
    PYTORCH_PEERS[0]: partial(_pytorch, None),
    PYTORCH_PEERS[1]: partial(_pytorch, "inductor"),
    BRAZE_FROM_PYTORCH: partial(_pytorch, "braze"),
    BASELINE: _baseline,
    TENSORFLOW_PEERS[0]: partial(_tensorflow, jit_compile=False),
    TENSORFLOW_PEERS[1]: partial(_tensorflow, jit_compile=True),
    BRAZE_FROM_TENSORFLOW: _braze_from_tensorflow,
}
