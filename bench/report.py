"""Puts results into words: rows for the terminal, summary lines and Markdown tables."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from bench.cost import cost_of
from bench.engines import ARRAY_COMPILERS, BASELINE, BRAZE, PEERS, REFERENCE
from bench.limits import Limits
from bench.measure import Comparison
from bench.workloads import DYNAMIC, GROUPS, LARGE_NETWORKS, OTHERS, Workload

# So that one large gain cannot hide several losses.
LARGEST_COUNTED_GAIN = 3.0

TITLES = {
    REFERENCE: "ONNX Runtime",
    "openvino": "OpenVINO",
    BRAZE: "Braze",
    "xla": "XLA (JAX)",
    "inductor": "TorchInductor",
}

_ROW = "{:<15}{:>7}  {:<12}{:>10}{:>8}{:>8}{:>7}{:>11}{:>9}{:>6}{:>9}"
HEADING = _ROW.format(
    "workload",
    "threads",
    "engine",
    "latency",
    "spread",
    "speed",
    "limit",
    "load",
    "memory",
    "idle",
    "error",
)


def duration(seconds: float) -> str:
    scale, unit = (1e6, "us") if seconds < 1e-4 else (1e3, "ms") if seconds < 1 else (1, "s")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _megabytes(count: int) -> str:
    return f"{count / 1e6:.0f} MB"


def _share(one: Comparison, engine: str, limits: Limits) -> str:
    return f"{limits.least_seconds(cost_of(one.workload)) / one.results[engine].seconds:.0%}"


def rows(one: Comparison, limits: Limits) -> Iterator[str]:
    for engine, result in one.results.items():
        yield _ROW.format(
            one.workload.name,
            one.threads,
            engine,
            duration(result.seconds),
            f"{(max(result.rounds) - min(result.rounds)) / result.seconds:.0%}",
            f"{one.speed(engine):.2f}x",
            _share(one, engine, limits),
            duration(result.load_seconds),
            _megabytes(result.peak_private_bytes),
            f"{result.idle_cpu:.0%}",
            f"{result.error:.1e}",
        )


def summary(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Of Braze's results on one number of threads."""
    done = {one.workload.name: one for one in comparisons if BRAZE in one.results}

    def mean(title: str, workloads: list[Workload], cap: float = float("inf")) -> Iterator[str]:
        speeds = {w.name: done[w.name].speed(BRAZE) for w in workloads if w.name in done}
        if speeds:
            lowest = min(speeds, key=speeds.__getitem__)
            yield (
                f"{title} ({len(speeds)} of {len(workloads)}): geometric mean "
                f"{geometric_mean(min(speed, cap) for speed in speeds.values()):.2f}x, "
                f"lowest {speeds[lowest]:.2f}x ({lowest})"
            )

    yield from mean("Main workloads", GROUPS["main"])
    yield from mean("Large networks", LARGE_NETWORKS)
    yield from mean("With dynamic axes", DYNAMIC)
    yield from mean(
        f"Others, no gain above {LARGEST_COUNTED_GAIN:.0f}x", OTHERS, LARGEST_COUNTED_GAIN
    )
    for group in ("quantized", "optimized", "trees", "classical"):
        yield from mean(group.capitalize(), GROUPS[group])
    for name, one in done.items():
        if one.twin_rounds:
            ratio = one.time_over(one.twin_rounds)
            yield f"{name} takes {ratio:.2f}x as long as {one.workload.twin}"
    for name, one in done.items():
        if baseline := one.results.get(BASELINE):
            load = one.results[BRAZE].load_seconds / baseline.load_seconds
            ratio = one.time_over(baseline.rounds)
            yield f"{name} takes {ratio:.2f}x the baseline's time, and {load:.2f}x to load"


def table(heading: list[str], body: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |\n" for cells in (heading, *body)]
    return "".join([lines[0], "|---" * len(heading) + "|\n", *lines[1:]])


def latencies(one: Comparison, engines: Iterable[str]) -> list[str]:
    return [duration(one.results[e].seconds) if e in one.results else "-" for e in engines]


def _speed_table(group: list[Comparison], fewer: list[Comparison], limits: Limits) -> str:
    engines = [*PEERS, BRAZE]
    counts = sorted({one.threads for one in fewer})
    speeds = {(one.workload.name, one.threads): f"{one.speed(BRAZE):.2f}x" for one in fewer}
    heading = ["Workload", *map(TITLES.__getitem__, engines), "Speed", "Share of limit"]
    return table(
        heading + [f"Speed on {threads_in_words(count)}" for count in counts],
        (
            [
                one.workload.title,
                *latencies(one, engines),
                f"{one.speed(BRAZE):.2f}x",
                _share(one, BRAZE, limits),
                *(speeds.get((one.workload.name, count), "-") for count in counts),
            ]
            for one in group
        ),
    )


def _compilers_table(formulas: list[Comparison]) -> str:
    engines = [*ARRAY_COMPILERS, BRAZE]

    def row(one: Comparison) -> list[str]:
        best = max(one.speed(engine) for engine in ARRAY_COMPILERS if engine in one.results)
        return [one.workload.title, *latencies(one, engines), f"{one.speed(BRAZE) / best:.2f}x"]

    return table(["Workload", *map(TITLES.__getitem__, engines), "Speed"], map(row, formulas))


def _footprint_table(comparisons: list[Comparison]) -> str:
    def row(one: Comparison) -> list[str]:
        ours, theirs = one.results[BRAZE], one.results[REFERENCE]
        return [
            one.workload.title,
            *(duration(result.load_seconds) for result in (theirs, ours)),
            *(_megabytes(result.peak_private_bytes) for result in (theirs, ours)),
            f"{ours.error:.0e}",
        ]

    heading = [f"{what}: {TITLES[e]}" for what in ("Load", "Memory") for e in (REFERENCE, BRAZE)]
    return table(["Workload", *heading, "Error"], map(row, comparisons))


def threads_in_words(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def markdown(comparisons: Sequence[Comparison], threads: int, limits: Limits) -> str:
    """The results on `threads` threads, with the speeds on other numbers beside them."""
    done = [one for one in comparisons if BRAZE in one.results]
    shown = [one for one in done if one.threads == threads]
    fewer = [one for one in done if one.threads != threads]
    parts = [f"On {threads_in_words(threads)}, the machine's limits are {limits}.\n"]
    parts.append("".join(f"- {line}\n" for line in summary(shown)))
    for name, workloads in GROUPS.items():
        if group := [one for one in shown if one.workload in workloads]:
            beside = [one for one in fewer if one.workload in workloads]
            parts += [f"## {name.capitalize()}\n", _speed_table(group, beside, limits)]
    if formulas := [one for one in shown if one.results.keys() & ARRAY_COMPILERS]:
        parts += ["## Array compilers\n", _compilers_table(formulas)]
    return "\n".join([*parts, "## Loading and memory\n", _footprint_table(shown)])
