"""What dynamic axes cost: one compile for all sizes, beside a compile for the sizes at hand."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench.engines import BRAZE, FIXED
from bench.measure import measure
from bench.report import latencies, table
from bench.workloads import Workload


def fixed_sizes_table(
    workloads: Sequence[Workload], threads: int, rounds: int, seconds: float
) -> str:
    def rows() -> Iterator[list[str]]:
        for workload in workloads:
            for inputs in (workload.inputs, workload.other_inputs) if workload.other_inputs else ():
                engines = [FIXED, BRAZE]
                one = measure(replace(workload, inputs=inputs), engines, threads, rounds, seconds)
                for engine, cause in one.faults():
                    raise RuntimeError(f"{engine} on {workload.name}: {cause}")
                yield [
                    workload.title.split(",")[0],
                    "x".join(map(str, next(iter(inputs().values())).shape)),
                    *latencies(one, engines),
                    f"{one.time_over(one.results[FIXED].rounds):.2f}x",
                ]

    return table(["Network", "Input", "With `--dim`", "Dynamic", "Time"], rows())
