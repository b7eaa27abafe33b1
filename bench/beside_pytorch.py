"""Times torch.compile with Braze, beside eager PyTorch and Inductor."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from unittest import mock

from bench import report, worker
from bench.engines import BRAZE_FROM_PYTORCH, ENGINES, PYTORCH_PEERS, Job
from bench.measure import Comparison, add_timing_arguments, measure
from bench.workloads import PYTORCH, TINY_FUNCTION, Workload

COMPARED = [*PYTORCH_PEERS, BRAZE_FROM_PYTORCH]
WORKLOADS = [*(each for group in PYTORCH.values() for each in group), TINY_FUNCTION]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.beside_pytorch", description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=[workload.name for workload in WORKLOADS])
    parser.add_argument("--mode", nargs="+", choices=list(PYTORCH))
    parser.add_argument("--startup", action="store_true", help="time only the first result")
    add_timing_arguments(parser)
    parser.set_defaults(threads=[2])
    return parser.parse_args()


def row(one: Comparison) -> list[str]:
    ours = one.results.get(BRAZE_FROM_PYTORCH)
    return [
        one.workload.title,
        *report.latencies(one, COMPARED),
        f"{one.speed(BRAZE_FROM_PYTORCH):.2f}x" if ours else "-",
        f"{ours.error:.0e}" if ours else "-",
    ]


def first_result(workload: Workload, engine: str, threads: int) -> float:
    """With empty caches. Braze is given no programs on its path, and so no C++ compiler."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"TORCHINDUCTOR_CACHE_DIR": folder, "BRAZE_CACHE_DIR": folder, "TMPDIR": folder}
        if engine == BRAZE_FROM_PYTORCH:
            variables["PATH"] = folder
        with (
            mock.patch.dict(os.environ, variables),
            closing(worker.Worker(ENGINES[engine])) as process,
        ):
            process.load(Job(workload.name, workload.model(), workload.inputs(), threads))
            start = time.perf_counter()
            process.ask(worker.one_call)
            return time.perf_counter() - start


def startup_rows(workloads: list[Workload], threads: int) -> Iterator[list[str]]:
    for workload in workloads:
        theirs, ours = (first_result(workload, engine, threads) for engine in COMPARED[1:])
        yield [
            workload.title,
            report.duration(theirs),
            report.duration(ours),
            f"{theirs / ours:.1f}x",
        ]


def main() -> int:
    arguments = parse_arguments()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    groups = {mode: PYTORCH[mode] for mode in arguments.mode or PYTORCH}
    if not arguments.mode:
        groups["a tiny function"] = [TINY_FUNCTION]
    done: list[Comparison] = []
    for threads in arguments.threads:
        for mode, group in groups.items():
            workloads = [w for w in group if w.name in (arguments.workload or [w.name])]
            if not workloads:
                continue
            print(f"\n{mode.capitalize()}, {threads} threads", flush=True)
            if arguments.startup:
                heading = ["Workload", "Inductor", "Braze", "Speed"]
                print(report.table(heading, startup_rows(workloads, threads)), end="")
                continue
            own = [
                measure(w, COMPARED, threads, arguments.rounds, arguments.seconds)
                for w in workloads
            ]
            heading = ["Workload", "Eager", "Inductor", "Braze", "Speed", "Error"]
            print(report.table(heading, map(row, own)), end="")
            speeds = [
                one.speed(BRAZE_FROM_PYTORCH) for one in own if BRAZE_FROM_PYTORCH in one.results
            ]
            if len(speeds) > 1:
                print(f"Geometric mean: {statistics.geometric_mean(speeds):.2f}x", flush=True)
            done += own
    faults = [(one, *fault) for one in done for fault in one.faults()]
    for one, engine, cause in faults:
        print(f"error: {engine} on {one.workload.name}: {cause}", file=sys.stderr)
    return int(any(engine == BRAZE_FROM_PYTORCH for _, engine, _ in faults))


if __name__ == "__main__":
    sys.exit(main())
