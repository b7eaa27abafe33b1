"""Times Braze beside other engines, through Python, and checks their outputs."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import report
from bench.chart import chart
from bench.cost import cost_of
from bench.engines import (
    ARRAY_COMPILERS,
    BASELINE,
    BASELINE_VARIABLE,
    BRAZE,
    ONNX_ENGINES,
    PEERS,
    REFERENCE,
)
from bench.fixed_sizes import fixed_sizes_table
from bench.language import language_table, make_models
from bench.limits import measure_limits
from bench.measure import Comparison, add_timing_arguments, measure, positive
from bench.scaling import print_scaling
from bench.startup import startup_table
from bench.workloads import FORMULAS, GROUPS, WORKLOADS, Workload

LEGEND = """\
latency  the median of the rounds' medians; spread is their range
speed    the faster peer's latency over the engine's, so higher is better
limit    the time that the machine's limits allow, over the latency
load     from the model's path to a session, compiling included
memory   the peak of the process's private memory; idle is its CPU use between calls
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    add = parser.add_argument
    add("--group", nargs="+", choices=GROUPS, default=[], help="default: all")
    add("--workload", nargs="+", choices=WORKLOADS, default=[])
    add(
        "--engine",
        nargs="+",
        choices=ONNX_ENGINES,
        default=[*PEERS, BRAZE, *ARRAY_COMPILERS],
        help=f"{REFERENCE} always runs; xla and inductor run the formulas, on the most threads",
    )
    add("--baseline", type=Path, metavar="BUILD", help="also time the Braze of that build folder")
    add_timing_arguments(parser)
    add("--markdown", type=Path, metavar="FILE", help="write the results as tables")
    add("--chart", type=Path, metavar="FILE", help="write the speeds as an SVG chart")
    add(
        "--scaling",
        nargs="*",
        type=positive,
        metavar="NODES",
        help="only time compiling of generated graphs; default: 1000 10000 100000",
    )
    add("--startup", action="store_true", help="only time the first result, on the most threads")
    add("--fixed-sizes", action="store_true", help="only time dynamic axes beside fixed ones")
    add("--language", action="store_true", help="only time a language model, on the most threads")
    return parser.parse_args()


def chosen_workloads(arguments: argparse.Namespace) -> list[Workload]:
    names = [workload.name for group in arguments.group for workload in GROUPS[group]]
    return [WORKLOADS[name] for name in dict.fromkeys(names + arguments.workload or WORKLOADS)]


def print_language_table(threads: int, rounds: int) -> None:
    with ProcessPoolExecutor(1) as process:
        process.submit(make_models).result()
    limits = measure_limits(threads)
    print(f"\nTokens a second on {report.threads_in_words(threads)}, whose limits are {limits}\n")
    print(language_table(threads, rounds, limits), end="")


def main() -> int:
    arguments = parse_arguments()
    # NumPy's own thread pool would spin beside the engines for a while after each start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if arguments.baseline:
        package = arguments.baseline / "python" / "braze"
        if not package.is_dir():
            sys.exit(f"error: there is no {package}; run `make build-python` in that checkout")
        os.environ[BASELINE_VARIABLE] = str(package.parent)
        arguments.engine.append(BASELINE)
    most = max(arguments.threads)
    if arguments.scaling is not None:
        print_scaling(arguments.scaling or [1_000, 10_000, 100_000], most)
        return 0

    if arguments.language:
        print_language_table(most, arguments.rounds)
        return 0

    workloads = chosen_workloads(arguments)
    twins = [WORKLOADS[workload.twin] for workload in workloads if workload.twin]
    # In another process, so that the exporters' threads are gone before anything is timed.
    with ProcessPoolExecutor(1) as process:
        list(process.map(cost_of, dict.fromkeys(workloads + twins)))
    if arguments.startup:
        print(startup_table(workloads, most, arguments.rounds), end="")
        return 0

    if arguments.fixed_sizes:
        print(fixed_sizes_table(workloads, most, arguments.rounds, arguments.seconds), end="")
        return 0

    limits = {threads: measure_limits(threads) for threads in arguments.threads}
    for threads, limit in limits.items():
        print(f"The limits on {report.threads_in_words(threads)} are {limit}.")
    print(f"\n{LEGEND}\n{report.HEADING}", flush=True)

    done: list[Comparison] = []
    for workload in workloads:
        for threads in limits:
            left_out = () if workload in FORMULAS and threads == most else ARRAY_COMPILERS
            engines = [
                e
                for e in dict.fromkeys([REFERENCE, *arguments.engine])
                if e not in left_out + workload.left_out
            ]
            done.append(measure(workload, engines, threads, arguments.rounds, arguments.seconds))
            print(*report.rows(done[-1], limits[threads]), sep="\n", flush=True)
            for engine, cause in done[-1].faults():
                print(f"error: {engine} on {workload.name}: {cause}", file=sys.stderr)

    for threads in limits:
        print(f"\nBraze against the faster peer on {report.threads_in_words(threads)}")
        for line in report.summary([one for one in done if one.threads == threads]):
            print(f"  {line}")
    if not arguments.group and not arguments.workload:
        print_language_table(most, arguments.rounds)
    if arguments.markdown:
        arguments.markdown.write_text(report.markdown(done, most, limits[most]))
    shown = [one for one in done if one.threads == most and BRAZE in one.results]
    if arguments.chart and shown:
        title = f"Braze's speed against the faster peer, on {report.threads_in_words(most)}"
        speeds = {one.workload.title: one.speed(BRAZE) for one in shown}
        arguments.chart.write_text(chart(title, speeds))
    return int(any(engine not in PEERS for one in done for engine, _ in one.faults()))


if __name__ == "__main__":
    sys.exit(main())
