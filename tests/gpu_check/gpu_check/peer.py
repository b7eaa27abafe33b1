"""Compares Braze with PyTorch: the same tensors for both, their errors, and their times."""

import collections
import functools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from gpu_check import job
from gpu_check.driver import Driver
from gpu_check.library import Buffer, Session

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
NAMES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16", torch.int64: "i64"}
# A relative error passes below these, or below a multiple of PyTorch's own in that precision.
TOLERANCES = {"f32": 1e-4, "tf32": 5e-3, "f16": 1e-2, "bf16": 3e-2}
TIMES_PYTORCHS_ERROR = 4


@functools.cache
def driver() -> Driver:
    return Driver()


def device() -> str:
    """PyTorch cannot use the test driver, so it rehearses on the CPU."""
    return "cpu" if driver().is_simulated else "cuda"


def use_precision(precision: str) -> None:
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.allow_tf32 = precision == "tf32"


def moved(tensors: Iterable[torch.Tensor], dtype: torch.dtype) -> list[torch.Tensor]:
    """The tensors on PyTorch's device, those of floats as `dtype`."""
    return [t.to(device(), dtype if t.is_floating_point() else t.dtype) for t in tensors]


def bytes_of(tensor: torch.Tensor) -> bytes:
    if tensor.numel() == 0:
        return b""
    return tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()


def relative_error(actual: Sequence[torch.Tensor], exact: Sequence[torch.Tensor]) -> float:
    """The largest relative L2 error among the outputs. A NaN counts as a huge one."""
    errors = [
        (got.to(want.device, torch.float64) - want).norm() / want.norm()
        for got, want in zip(actual, exact, strict=True)
    ]
    return float(torch.stack(errors).nan_to_num(1e30, 1e30).max())


class BoundRun:
    """A session with copies of the inputs on the GPU, and buffers like `outputs` there."""

    def __init__(
        self, session: Session, inputs: Mapping[str, torch.Tensor], outputs: Sequence[torch.Tensor]
    ) -> None:
        self.session = session
        self._kinds = [(t.dtype, t.shape, t.nbytes) for t in outputs]
        self._addresses = [driver().allocate(t.nbytes) for t in outputs]
        self.run = session.bind(
            {
                name: Buffer("cuda:0", NAMES[t.dtype], t.shape, driver().upload(bytes_of(t)))
                for name, t in inputs.items()
            },
            [
                Buffer("cuda:0", NAMES[t.dtype], t.shape, address)
                for t, address in zip(outputs, self._addresses, strict=True)
            ],
        )

    def results(self) -> list[torch.Tensor]:
        """Of a run into poisoned buffers."""
        outputs = list(zip(self._addresses, self._kinds, strict=True))
        for address, (_, _, size) in outputs:
            driver().poison(address, size)
        self.run()
        return [
            torch.frombuffer(driver().download(address, size), dtype=dtype).reshape(shape)
            for address, (dtype, shape, size) in outputs
        ]

    def check(
        self,
        case: str,
        precision: str,
        exact: Sequence[torch.Tensor],
        pytorchs: Sequence[torch.Tensor],
    ) -> None:
        """Records the error of several runs, since a warm run takes other paths than the first."""
        runs = 1 if job.is_small() else 4
        error = max(relative_error(self.results(), exact) for _ in range(runs))
        pytorchs_error = relative_error(pytorchs, exact)
        job.record(case, error=error, torch_error=pytorchs_error)
        allowed = TOLERANCES[precision]
        if pytorchs_error < 0.1:
            allowed = max(allowed, TIMES_PYTORCHS_ERROR * pytorchs_error)
        if error > allowed:
            job.record(case, failure=f"the error is {error:.1e}, and {allowed:.1e} is allowed")
        elif misplaced := self.session.misplaced():
            job.record(case, failure=misplaced)


def finished(call: Callable[[], object]) -> Callable[[], None]:
    """Makes a call to PyTorch wait for its work, as a call to Braze does."""
    wait = torch.cuda.synchronize if device() == "cuda" else torch.cpu.synchronize

    def call_and_wait() -> None:
        call()
        wait()

    return call_and_wait


def in_graph(call: Callable[[], object]) -> Callable[[], object]:
    """A replay of the call as a CUDA graph."""
    if device() == "cpu":
        return call
    stream = torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    # The outer scope restores the current stream even if the capture fails.
    with torch.cuda.stream(stream):
        call()
        with torch.cuda.graph(graph, stream=stream):
            call()
    return graph.replay


def free_cached_memory() -> None:
    if device() == "cuda":
        torch.cuda.empty_cache()


def _trace(call: Callable[[], object], calls: int) -> list[dict[str, Any]]:
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CUDA if device() == "cuda" else kinds.CPU]) as p:
        # The profiler drops work that its two clocks put outside of its window.
        time.sleep(0.005)
        for _ in range(calls):
            call()
        time.sleep(0.005)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        p.export_chrome_trace(str(path))
        return json.loads(path.read_text(errors="replace"))["traceEvents"]


@functools.cache
def _warm_profiler() -> None:
    """Its first trace may lack the first kernels."""
    _trace(finished(lambda: torch.ones(1, device=device())), 1)


def device_times(call: Callable[[], object], calls: int) -> dict[str, Any]:
    """What one call does on the GPU, from CUPTI, which sees every launch in the process."""
    _warm_profiler()
    calls = 1 if job.is_small() else calls
    # In a rehearsal, PyTorch's ops on the CPU stand for kernels.
    category = "kernel" if device() == "cuda" else "cpu_op"
    durations = collections.defaultdict(list)
    copies = []
    for event in _trace(call, calls):
        if event.get("cat") == category:
            facts = event.get("args", {})
            launch = [facts.get(key) for key in ("grid", "block", "registers per thread")]
            key = json.dumps([event["name"][:100], *launch, facts.get("shared memory")])
            durations[key].append(float(event["dur"]))
        elif event.get("cat") in ("gpu_memcpy", "gpu_memset"):
            copies.append(float(event["dur"]))
    kernels = [
        dict(
            zip(("name", "grid", "block", "registers", "shared"), json.loads(key), strict=True),
            launches=len(times) / calls,
            median_us=round(statistics.median(times), 2),
            total_us=round(sum(times) / calls, 2),
        )
        for key, times in durations.items()
    ]
    if not kernels and device() == "cuda":
        raise RuntimeError("the profiler saw no kernel")
    return {
        "kernel_us": sum(kernel["total_us"] for kernel in kernels),
        "launches": sum(kernel["launches"] for kernel in kernels),
        "copy_us": sum(copies) / calls,
        "copies": len(copies) / calls,
        "kernels": sorted(kernels, key=lambda kernel: -kernel["total_us"]),
    }
