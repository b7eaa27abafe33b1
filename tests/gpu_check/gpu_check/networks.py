"""The jobs that check a network against PyTorch and time it, and that time torch.compile.

Usage: networks NAME PRECISION, or networks NAME PRECISION SECONDS for torch.compile, which gets
that long to compile.
"""

import contextlib
import copy
import functools
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import torch

from gpu_check import job, peer
from gpu_check.library import Session
from gpu_check.network_cases import Network, Tensors, build

PROFILED_CALLS = 3
# The scaling step times these on the CPU too.
SCALED = {("resnet50", "f32"), ("minilm", "f32")}


class Model(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.module, self.call = network.module, network.call

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.call(self.module, *inputs)


class Contest:
    def __init__(self, name: str, precision: str) -> None:
        self.name, self.precision, self.dtype = name, precision, peer.DTYPES[precision]
        peer.use_precision(precision)
        job.log("building")
        self.network = build(name, job.is_small())
        self.model = Model(self.network).eval().to(self.dtype)
        self.points = {
            f"{name} {point} {precision}": self.inputs(sizes)
            for point, sizes in self.network.points.items()
        }

    def inputs(self, sizes: tuple[int, ...]) -> Tensors:
        drawn = self.network.inputs(*sizes).items()
        return {name: t.to(self.dtype) if t.is_floating_point() else t for name, t in drawn}

    def export(self) -> Path:
        """By tracing on the CPU, which takes a fraction of the time of torch.export."""
        job.log("exporting")
        path = job.scratch() / f"{self.name}-{self.precision}.onnx"
        example = self.inputs(self.network.example)
        # The tracer would export PyTorch's fused attention, and all that follows it, in f32.
        choose_attention = getattr(self.network.module, "set_attn_implementation", lambda _: None)
        choose_attention("eager")
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.model,
                tuple(example.values()),
                str(path),
                input_names=list(example),
                dynamic_axes=self.network.symbols,
                opset_version=17,
                dynamo=False,
            )
        choose_attention("sdpa")
        return path

    def move_model(self) -> None:
        self.model.to(peer.device(), memory_format=torch.channels_last)

    def pytorch_call(self, model: Callable[..., object], case: str) -> Callable[[], object]:
        return functools.partial(model, *peer.moved(self.points[case].values(), self.dtype))

    def share_with_scaling(self, path: Path, case: str, outputs: list[torch.Tensor]) -> None:
        def plain(tensor: torch.Tensor) -> tuple[str, tuple[int, ...], bytes]:
            return peer.NAMES[tensor.dtype], tuple(tensor.shape), peer.bytes_of(tensor)

        inputs = {name: plain(tensor) for name, tensor in self.points[case].items()}
        workload = (case, path, inputs, [plain(tensor) for tensor in outputs])
        path.with_suffix(".workload").write_bytes(pickle.dumps(workload))


def record_time(case: str, field: str, call: Callable[[], object]) -> None:
    job.record(case, **{field: 1e3 * job.median_seconds(call)})


def compare(contest: Contest) -> None:
    path = contest.export()
    job.log("loading")
    peer.driver()
    wall, cpu = time.perf_counter(), time.process_time()
    session = Session(path, tf32=contest.precision == "tf32")
    load = {"load_s": time.perf_counter() - wall, "load_cpu_s": time.process_time() - cpu}

    contest.move_model()
    exact_model = copy.deepcopy(contest.model).double()
    calls = {}
    for case, inputs in contest.points.items():
        with job.attempt(case):
            job.record(case, **load)
            eager = contest.pytorch_call(contest.model, case)
            outputs = list(eager())
            if not calls and (contest.name, contest.precision) in SCALED:
                contest.share_with_scaling(path, case, outputs)
            braze = peer.BoundRun(session, inputs, outputs)
            begin = time.perf_counter()
            braze.run()
            job.record(case, first_call_s=time.perf_counter() - begin)
            exact = exact_model(*peer.moved(inputs.values(), torch.float64))
            braze.check(case, contest.precision, exact, outputs)
            calls[case] = braze.run, eager
            del exact, outputs
    del exact_model
    peer.free_cached_memory()

    job.wait_for_turn()
    for case, (run, eager) in calls.items():
        with job.attempt(case):
            record_time(case, "braze_ms", run)
            record_time(case, "eager_ms", peer.finished(eager))
    for case, (_, eager) in calls.items():
        with job.attempt(case, "note"):
            record_time(case, "eager_graph_ms", peer.finished(peer.in_graph(eager)))
    # Launches are slower once the profiler has been in the process, so it comes last.
    for case, (run, _) in calls.items():
        with job.attempt(case, "note"):
            job.record(case, braze=peer.device_times(run, PROFILED_CALLS))


class OutOfTime(BaseException):
    """It is no Exception, since the compiler catches those."""


def time_torch_compile(contest: Contest, seconds: float) -> None:
    def stop(*_: object) -> None:
        raise OutOfTime

    contest.move_model()
    # A rehearsal traces the model, but generates no code for the CPU.
    backend = "inductor" if peer.device() == "cuda" else "eager"
    compiled = torch.compile(contest.model, dynamic=False, backend=backend)
    calls = {}
    signal.signal(signal.SIGALRM, stop)
    with contextlib.suppress(OutOfTime):
        signal.alarm(max(1, int(seconds - job.age())))
        for case in contest.points:
            job.log(f"compiling {case}")
            with job.attempt(case, "note"):
                call = contest.pytorch_call(compiled, case)
                peer.finished(call)()
                calls[case] = call
        signal.alarm(0)
    peer.free_cached_memory()

    job.wait_for_turn()
    for case, call in calls.items():
        with job.attempt(case, "note"):
            record_time(case, "compiled_ms", peer.finished(call))
    for case, call in calls.items():
        with job.attempt(case, "note"):
            record_time(case, "compiled_graph_ms", peer.finished(peer.in_graph(call)))


if __name__ == "__main__":
    job.start()
    torch.set_grad_enabled(False)
    match sys.argv[1:]:
        case [name, precision]:
            compare(Contest(name, precision))
        case [name, precision, seconds]:
            time_torch_compile(Contest(name, precision), float(seconds))
    job.end_turn()
