"""Estimates the time of a run on an H100 from what the test driver counted.

A kernel takes as long as the resource that it loads most, plus the cost of starting it. That is
enough to rank schedules and to budget a network; it is no measurement.

usage: python -m bench.gpu_estimate STATS.json [--top N] [--in-graph]
"""

import argparse
import json
import math
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path


@dataclass(frozen=True)
class Card:
    """The model's constants. Rates are for one processor and one cycle, unless they say more."""

    processors: int = 132
    cycles_per_second: float = 1.75e9
    threads_per_processor: int = 2048
    blocks_per_processor: int = 32
    shared_bytes_per_processor: int = 228 * 1024

    memory_bytes_per_second: float = 3.0e12
    cache_bytes: float = 32  # from the L2 cache
    shared_wavefronts: float = 1
    warp_instructions: float = 4
    mma_instructions: float = 0.65  # mma.sync reaches about two thirds of the tensor cores' peak

    cycles_per_instruction: float = 2.5  # of a warp that nothing else hides
    cycles_per_memory_wait: float = 400
    launch_seconds: float = 3.0e-6
    launch_in_graph_seconds: float = 1.2e-6


H100 = Card()


@dataclass(frozen=True)
class Launch:
    """A record of SIM_CUDA_STATS; docs/test-driver.md explains the fields."""

    kernel: str
    blocks: int
    threads_per_block: int
    shared_bytes: int
    global_bytes: int
    distinct_global_bytes: int
    shared_wavefronts: int
    longest_thread: int
    memory_waits: int
    warp_instructions: int
    mma_instructions: int
    in_graph: bool


@dataclass(frozen=True)
class Estimate:
    seconds: float
    limit: str  # what takes the most time


def read_launches(path: Path) -> list[Launch]:
    records = json.loads(path.read_text())["launches"]
    return [Launch(*(record[field.name] for field in fields(Launch))) for record in records]


def resident_blocks(launch: Launch, card: Card) -> int:
    """How many blocks a processor holds at once, if registers do not limit them."""
    by_threads = card.threads_per_processor // launch.threads_per_block
    by_shared_memory = card.shared_bytes_per_processor // max(launch.shared_bytes, 1)
    return max(1, min(card.blocks_per_processor, by_threads, by_shared_memory))


def estimate(launch: Launch, card: Card = H100) -> Estimate:
    # The kernel ends with the processor that gets the most blocks.
    blocks = math.ceil(launch.blocks / card.processors)
    share = blocks / launch.blocks
    waves = math.ceil(blocks / resident_blocks(launch, card))
    cycles_of_thread = (
        launch.longest_thread * card.cycles_per_instruction
        + launch.memory_waits * card.cycles_per_memory_wait
    )
    cycles = {
        "cache": share * launch.global_bytes / card.cache_bytes,
        "shared memory": share * launch.shared_wavefronts / card.shared_wavefronts,
        "instructions": share * launch.warp_instructions / card.warp_instructions,
        "tensor cores": share * launch.mma_instructions / card.mma_instructions,
        "latency": waves * cycles_of_thread,
    }
    seconds = {limit: count / card.cycles_per_second for limit, count in cycles.items()}
    seconds["memory"] = launch.distinct_global_bytes / card.memory_bytes_per_second
    limit = max(seconds, key=seconds.__getitem__)
    start = card.launch_in_graph_seconds if launch.in_graph else card.launch_seconds
    return Estimate(start + seconds[limit], limit if seconds[limit] > start else "launch")


def table(launches: list[Launch], top: int | None = None) -> str:
    """A row for each kernel, the costliest first, with the blocks of its costliest launch."""
    by_kernel = defaultdict(list)
    for launch in launches:
        by_kernel[launch.kernel].append(launch)
    totals = {
        kernel: sum(estimate(launch).seconds for launch in own) for kernel, own in by_kernel.items()
    }
    width = max(map(len, ["kernel", *totals]))
    rows = [f"{'kernel':{width}}  launches    blocks  microseconds  limit"]
    for kernel in sorted(totals, key=totals.__getitem__, reverse=True)[:top]:
        worst = max(by_kernel[kernel], key=lambda launch: estimate(launch).seconds)
        rows.append(
            f"{kernel:{width}}  {len(by_kernel[kernel]):8}  {worst.blocks:8}"
            f"  {totals[kernel] * 1e6:12.1f}  {estimate(worst).limit}"
        )
    rows.append(f"{'all':{width}}  {len(launches):8}  {'':8}  {sum(totals.values()) * 1e6:12.1f}")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Estimates a run's time on an H100.")
    parser.add_argument("stats", type=Path, help="the file that SIM_CUDA_STATS named")
    parser.add_argument("--top", type=int, help="show only this many kernels")
    parser.add_argument(
        "--in-graph", action="store_true", help="count only the kernels that CUDA graphs launched"
    )
    arguments = parser.parse_args()
    try:
        launches = read_launches(arguments.stats)
    except (OSError, ValueError, KeyError) as error:
        parser.exit(1, f"error: cannot read launches from {arguments.stats}: {error!r}\n")
    if arguments.in_graph:
        launches = [launch for launch in launches if launch.in_graph]
    print(table(launches, arguments.top))


if __name__ == "__main__":
    main()
