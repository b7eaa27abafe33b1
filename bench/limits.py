"""Measures the most arithmetic and memory traffic that this machine does in a second."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.cost import Cost

TRIALS = 15
STEPS = 20_000_000
# Several times any last-level cache.
MEMORY_BYTES = 2**30


@dataclass(frozen=True)
class Limits:
    flop_per_second: float
    bytes_per_second: float

    def least_seconds(self, cost: Cost) -> float:
        return max(cost.flop / self.flop_per_second, cost.bytes / self.bytes_per_second)

    def __str__(self) -> str:
        return (
            f"{self.flop_per_second / 1e9:.0f} GFLOP/s and {self.bytes_per_second / 1e9:.0f} GB/s"
        )


def _compile_loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), f"{folder}/limits.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        loops = ctypes.CDLL(library)
    for loop in (loops.multiply_add, loops.copy_half, loops.read_all):
        loop.restype = ctypes.c_size_t
    return loops


def _best_rate(work: Callable[[int], int], threads: int) -> float:
    with ThreadPoolExecutor(threads) as pool:

        def trial() -> float:
            start = time.perf_counter()
            return sum(pool.map(work, range(threads))) / (time.perf_counter() - start)

        return max(trial() for _ in range(TRIALS))


def measure_limits(threads: int) -> Limits:
    loops = _compile_loops()
    memory = np.ones((threads, MEMORY_BYTES // threads // 4), np.float32)

    def traffic(loop: Callable[..., int]) -> float:
        size = ctypes.c_size_t(memory[0].nbytes)
        return _best_rate(lambda thread: loop(memory[thread].ctypes, size), threads)

    return Limits(
        _best_rate(lambda _: loops.multiply_add(ctypes.c_size_t(STEPS)), threads),
        max(traffic(loops.copy_half), traffic(loops.read_all)),
    )
