"""Times engines on one workload, in alternating rounds."""

import statistics
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from bench import worker
from bench.cost import Cost, cost_of
from bench.engines import PEERS, REFERENCE, Job
from bench.error import relative_error
from bench.workloads import Workload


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
    cost: Cost
    threads: int
    results: dict[str, Result]
    failures: dict[str, str]
    """Why an engine has no result."""

    def speed(self, engine: str) -> float:
        """The faster peer's latency over the engine's."""
        best = min(result.seconds for name, result in self.results.items() if name in PEERS)
        return best / self.results[engine].seconds


def measure(
    workload: Workload, engines: list[str], threads: int, rounds: int, seconds: float
) -> Comparison:
    """`engines` must start with the reference."""
    job = Job(workload.name, workload.model(), workload.inputs(), threads)
    comparison = Comparison(workload, cost_of(workload), threads, {}, {})
    # Or the first engine's load alone would wait for the disk.
    job.model.read_bytes()
    with ExitStack() as stack:
        ready: list[tuple[worker.Worker, Result]] = []
        for engine in engines:
            process = stack.enter_context(closing(worker.Worker(engine)))
            try:
                load_seconds = process.load(job)
                outputs = process.ask(worker.outputs, watch_memory=True)
            except worker.EngineError as error:
                if engine == REFERENCE:
                    raise
                comparison.failures[engine] = str(error)
                continue
            if engine == REFERENCE:
                wanted = outputs
            errors = [relative_error(*pair) for pair in zip(outputs, wanted, strict=True)]
            comparison.results[engine] = Result(load_seconds, max(errors))
            ready.append((process, comparison.results[engine]))
        for number in range(rounds):
            for process, result in ready if number % 2 == 0 else reversed(ready):
                result.rounds.append(process.ask(partial(worker.latency, seconds=seconds)))
        for process, result in ready:
            result.idle_cpu = process.ask(worker.idle_cpu)
            result.peak_private_bytes = process.peak_private_bytes
    return comparison
