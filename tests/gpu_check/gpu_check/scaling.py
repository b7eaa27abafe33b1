"""The job that times the CPU back end with 1, 2, 4 and so on up to all cores."""

import ctypes
import math
import os
import pickle
import random
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpu_check import job
from gpu_check.library import Buffer, Session

Array = tuple[str, Sequence[int], bytes]  # element type, shape and elements
Workload = tuple[str, Path | bytes, Mapping[str, Array], Sequence[Array]]


def numbers(*shape: int) -> Array:
    period = struct.pack("1021f", *(random.uniform(-1, 1) for _ in range(1021)))
    size = 4 * math.prod(shape)
    return "f32", shape, (period * (size // len(period) + 1))[:size]


def single_ops() -> Iterator[Workload]:
    def workload(name: str, nodes: str, result: Array, **inputs: Array) -> Workload:
        ports = ", ".join(f"%{port}: f32{list(array[1])}" for port, array in inputs.items())
        return name, f"bir 1 graph({ports}) {{ {nodes} return %y }}".encode(), inputs, [result]

    side, channels, rows = (16, 4, 16) if job.is_small() else (2048, 64, 16384)
    square, table = numbers(side, side), numbers(rows, side // 2)
    images, window = numbers(8, 56, 56, channels), numbers(3, 3, channels, channels)
    yield workload("product 2048x2048x2048", "%y = dot(%a, %b)", square, a=square, b=square)
    convolution = "%y = conv(%x, %w, low = [1, 1], high = [1, 1])"
    yield workload("conv3x3 8x56x56x64>64", convolution, images, x=images, w=window)
    yield workload("tanh 16384x1024", "%y = tanh(%x)", table, x=table)
    sums = "%y = reduce(%x, axes = [1], combine = add)"
    yield workload("row sums 16384x1024", sums, numbers(rows), x=table)


def networks() -> Iterator[Workload]:
    """Those that the networks step of this run has left."""
    for path in sorted(job.scratch().glob("*.workload")):
        yield pickle.loads(path.read_bytes())


def measure(
    name: str, model: Path | bytes, inputs: Mapping[str, Array], outputs: Sequence[Array]
) -> None:
    def buffer(array: Array) -> Buffer:
        elements = ctypes.create_string_buffer(array[2])
        return Buffer("cpu", array[0], array[1], ctypes.cast(elements, ctypes.c_void_p))

    given = {port: buffer(array) for port, array in inputs.items()}
    taken = [buffer(array) for array in outputs]
    cores = len(os.sched_getaffinity(0))
    times = {}
    # The first session compiles for all, so it gets the most threads.
    for threads in sorted({cores, *(1 << power for power in range(cores.bit_length()))})[::-1]:
        session = Session(model, "cpu", threads=threads, cache=True)
        times[threads] = 1e3 * job.median_seconds(session.bind(given, taken))
        session.close()
        job.record(name, ms_by_threads=times)


def main() -> None:
    for workload in (*single_ops(), *networks()):
        with job.attempt(workload[0]):
            measure(*workload)


if __name__ == "__main__":
    job.start()
    main()
