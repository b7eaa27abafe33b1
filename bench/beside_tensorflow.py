"""Times Braze beside TensorFlow, with and without XLA, on Keras's networks and training steps."""

import argparse
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import report
from bench.engines import BRAZE_FROM_TENSORFLOW, TENSORFLOW_PEERS
from bench.measure import Comparison, add_timing_arguments, measure
from bench.workloads import KERAS, TRAINING, Workload

ENGINES = [*TENSORFLOW_PEERS, BRAZE_FROM_TENSORFLOW]
WORKLOADS = [*KERAS, *TRAINING]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.beside_tensorflow", description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=[workload.name for workload in WORKLOADS])
    add_timing_arguments(parser)
    parser.add_argument(
        "--markdown", type=Path, metavar="FILE", help="write the table of results there too"
    )
    return parser.parse_args()


def row(one: Comparison) -> list[str]:
    ours = one.results.get(BRAZE_FROM_TENSORFLOW)
    reference = one.results[TENSORFLOW_PEERS[0]]
    return [
        one.workload.title,
        str(one.threads),
        *report.latencies(one, ENGINES),
        f"{one.speed(BRAZE_FROM_TENSORFLOW):.2f}x" if ours else "-",
        f"{ours.peak_private_bytes / reference.peak_private_bytes:.2f}x" if ours else "-",
        f"{ours.error:.0e}" if ours else "-",
    ]


def main() -> int:
    arguments = parse_arguments()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    workloads = [w for w in WORKLOADS if w.name in (arguments.workload or [w.name])]
    # In another process, so that TensorFlow's threads are gone before anything is timed.
    with ProcessPoolExecutor(1) as process:
        list(process.map(Workload.model, [w for w in workloads if w in KERAS]))

    done = [
        measure(workload, ENGINES, threads, arguments.rounds, arguments.seconds)
        for threads in sorted(arguments.threads, reverse=True)
        for workload in workloads
    ]
    heading = ["Workload", "Threads", "TensorFlow", "With XLA", "Braze", "Speed", "Memory", "Error"]
    table = report.table(heading, map(row, done))
    print(table, end="")
    for threads in arguments.threads:
        speeds = [
            one.speed(BRAZE_FROM_TENSORFLOW)
            for one in done
            if one.threads == threads
            and one.workload in TRAINING
            and BRAZE_FROM_TENSORFLOW in one.results
        ]
        if speeds:
            mean = statistics.geometric_mean(speeds)
            print(f"Geometric mean of {len(speeds)} training steps, {threads} threads: {mean:.2f}x")
    if arguments.markdown:
        arguments.markdown.write_text(table)
    faults = [(one, *fault) for one in done for fault in one.faults()]
    for one, engine, cause in faults:
        print(f"error: {engine} on {one.workload.name}: {cause}", file=sys.stderr)
    return int(any(engine not in TENSORFLOW_PEERS for _, engine, _ in faults))


if __name__ == "__main__":
    sys.exit(main())
