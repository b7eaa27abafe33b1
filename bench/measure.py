"""Times engines on one workload, in alternating rounds."""

import argparse
import statistics
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from bench import worker
from bench.engines import BRAZE, ENGINES, PEERS, PYTORCH_PEERS, TENSORFLOW_PEERS, Job
from bench.error import relative_error
from bench.workloads import WORKLOADS, Workload


@dataclass
class Result:
    load_seconds: float
    error: float
    """The largest relative L2 error of any output."""
    rounds: list[float] = field(default_factory=list)
    peak_private_bytes: int = 0
    idle_cpu: float = 0

    @property
    def seconds(self) -> float:
        return statistics.median(self.rounds)


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    threads: int
    results: dict[str, Result]
    failures: dict[str, str]
    """Why an engine has no result."""
    twin_rounds: list[float] = field(default_factory=list)
    """Braze's latencies on the workload's twin, in the same rounds."""

    def speed(self, engine: str) -> float:
        """The faster peer's latency over the engine's."""
        peers = (*PEERS, *TENSORFLOW_PEERS, *PYTORCH_PEERS)
        best = min(result.seconds for name, result in self.results.items() if name in peers)
        return best / self.results[engine].seconds

    def time_over(self, other_rounds: list[float]) -> float:
        """Braze's, round by round, so that the machine's drift cancels."""
        pairs = zip(self.results[BRAZE].rounds, other_rounds, strict=True)
        return statistics.median(own / other for own, other in pairs)

    def faults(self) -> Iterator[tuple[str, str]]:
        """Each engine that failed or gave wrong outputs, with the cause."""
        yield from self.failures.items()
        for engine, result in self.results.items():
            if result.error >= self.workload.tolerance:
                yield engine, f"its outputs are off by {result.error:.1e}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def add_timing_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5, help="of each engine")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timed calls in a round")


def _job(workload: Workload, threads: int) -> Job:
    return Job(workload.name, workload.model(), workload.inputs(), threads)


def measure(
    workload: Workload, engines: list[str], threads: int, rounds: int, seconds: float
) -> Comparison:
    """`engines` must start with the reference."""
    job = _job(workload, threads)
    comparison = Comparison(workload, threads, {}, {})
    # Or the first engine's load alone would wait for the disk.
    job.model.read_bytes()
    with ExitStack() as stack:
        ready: list[tuple[worker.Worker, Result]] = []
        for engine in engines:
            process = stack.enter_context(closing(worker.Worker(ENGINES[engine])))
            try:
                load_seconds = process.load(job)
                outputs = process.ask(worker.outputs, watch_memory=True)
            except worker.EngineError as error:
                if engine == engines[0]:
                    raise
                comparison.failures[engine] = str(error)
                continue
            if engine == engines[0]:
                wanted = outputs
            errors = [relative_error(*pair) for pair in zip(outputs, wanted, strict=True)]
            comparison.results[engine] = Result(load_seconds, max(errors))
            ready.append((process, comparison.results[engine]))
        turns = [(process, result.rounds) for process, result in ready]
        if workload.twin and BRAZE in comparison.results:
            twin = stack.enter_context(closing(worker.Worker(ENGINES[BRAZE])))
            twin.load(_job(WORKLOADS[workload.twin], threads))
            twin.ask(worker.outputs)
            turns.append((twin, comparison.twin_rounds))
        for number in range(rounds):
            for process, latencies in turns if number % 2 == 0 else reversed(turns):
                latencies.append(process.ask(partial(worker.latency, seconds=seconds)))
        for process, result in ready:
            result.idle_cpu = process.ask(worker.idle_cpu)
            result.peak_private_bytes = process.peak_private_bytes
    return comparison
