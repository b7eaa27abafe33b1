"""The job that checks single ops against PyTorch, and times them beside it.

Usage: kernels SHARE SHARES [TEXT...], for that share of the cases whose names hold one of the
texts, or kernels ncu [TEXT...], which runs a few cases once for Nsight Compute.
"""

import sys
import time

import onnx
import onnx.parser
import torch

from gpu_check import job, peer
from gpu_check.kernel_cases import Case, Operand, cases
from gpu_check.library import Session

ONNX_TYPES = {
    torch.float32: "float",
    torch.float16: "float16",
    torch.bfloat16: "bfloat16",
    torch.int64: "int64",
}
PROFILED_CALLS = 10
# ncu reports only once the process has ended, so that must be well within the job's limit.
SECONDS_FOR_NCU = 24


def draw(operand: Operand, case: Case) -> torch.Tensor:
    shape = [case.sizes[size] if isinstance(size, str) else size for size in operand.shape]
    if operand.index_limit:
        return torch.randint(operand.index_limit, shape, device=peer.device())
    numbers = (operand.scale * torch.randn(shape, device=peer.device())).to(
        peer.DTYPES[case.precision]
    )
    is_window = operand.is_weight and len(shape) == 4
    return numbers.contiguous(memory_format=torch.channels_last) if is_window else numbers


def onnx_model(case: Case, tensors: dict[str, torch.Tensor], result: torch.Tensor) -> bytes:
    inputs = ", ".join(
        f"{ONNX_TYPES[tensors[name].dtype]}[{', '.join(map(str, operand.shape))}] {name}"
        for name, operand in case.operands.items()
        if not operand.is_weight
    )
    output = f"{ONNX_TYPES[result.dtype]}[{', '.join('?' * result.ndim)}] y"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 23]> op ({inputs}) => ({output}) {{ {case.nodes} }}'
    )
    for name, tensor in tensors.items():
        if case.operands[name].is_weight:
            model.graph.initializer.add(
                name=name,
                data_type=getattr(onnx.TensorProto, ONNX_TYPES[tensor.dtype].upper()),
                dims=list(tensor.shape),
                raw_data=peer.bytes_of(tensor),
            )
    return model.SerializeToString()


class Contest:
    """One case, loaded in Braze and ready in PyTorch."""

    def __init__(self, case: Case) -> None:
        job.log(f"loading {case.name}")
        torch.manual_seed(0)
        self.case = case
        self.tensors = {name: draw(operand, case) for name, operand in case.operands.items()}
        self.pytorch = peer.finished(lambda: case.formula(*self.tensors.values()))
        peer.use_precision(case.precision)
        result = case.formula(*self.tensors.values())
        model = onnx_model(case, self.tensors, result)
        begin = time.perf_counter()
        session = Session(model, tf32=case.precision == "tf32")
        self.load_seconds = time.perf_counter() - begin
        self.bytes = result.nbytes + sum(tensor.nbytes for tensor in self.tensors.values())
        inputs = {n: t for n, t in self.tensors.items() if not case.operands[n].is_weight}
        self.braze = peer.BoundRun(session, inputs, [result])

    def check(self) -> None:
        case, tensors = self.case, self.tensors.values()
        job.record(case.name, load_s=self.load_seconds, flops=case.flops, bytes=self.bytes)
        exact = case.formula(*peer.moved(tensors, torch.float64))
        self.braze.check(case.name, case.precision, [exact], [case.formula(*tensors)])

    def time_calls(self) -> None:
        peer.use_precision(self.case.precision)
        job.record(
            self.case.name,
            wall_us=1e6 * job.median_seconds(self.braze.run, 0.03),
            torch_wall_us=1e6 * job.median_seconds(self.pytorch, 0.03),
        )

    def time_kernels(self) -> None:
        peer.use_precision(self.case.precision)
        job.record(self.case.name, braze=peer.device_times(self.braze.run, PROFILED_CALLS))
        job.record(self.case.name, torch=peer.device_times(self.pytorch, PROFILED_CALLS))


def compare(chosen: list[Case]) -> None:
    contests = []
    for case in chosen:
        with job.attempt(case.name):
            contest = Contest(case)
            contest.check()
            contests.append(contest)
        peer.free_cached_memory()
    job.wait_for_turn()
    # Launches are slower once the profiler has been in the process, so it comes last.
    for measure, mishap in ((Contest.time_calls, "failure"), (Contest.time_kernels, "note")):
        for contest in contests:
            with job.attempt(contest.case.name, mishap):
                measure(contest)


def run_for_ncu(chosen: list[Case]) -> None:
    for case in chosen:
        if job.age() > SECONDS_FOR_NCU:
            break
        with job.attempt(case.name):
            run = Contest(case).braze.run
            peer.driver().call("cuProfilerStart")
            run()
            peer.driver().call("cuProfilerStop")
            job.record(case.name, profiled=True)


def matching(texts: list[str]) -> list[Case]:
    found = [c for c in cases(job.is_small()) if not texts or any(t in c.name for t in texts)]
    if not found:
        job.record("kernels", note=f"no case matches {texts}")
    return found


if __name__ == "__main__":
    job.start()
    match sys.argv[1:]:
        case ["ncu", *texts]:
            run_for_ncu([case for case in matching(texts) if texts or case.for_ncu])
        case [share, shares, *texts]:
            compare(matching(texts)[int(share) :: int(shares)])
            job.end_turn()
