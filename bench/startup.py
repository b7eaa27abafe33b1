"""The time from a file to the first result: from an artifact, a warm cache and a cold start."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from bench.engines import BRAZE, ENGINES, REFERENCE, Job
from bench.report import TITLES, duration, table, threads_in_words
from bench.workloads import Workload

T = TypeVar("T")


def _in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _write_artifact(model: Path, artifact: Path) -> None:
    import braze

    braze.compile(model, artifact, fallback=False, cache=False)


def _first_result(engine: str, job: Job) -> float:
    load = ENGINES[engine]()
    start = time.perf_counter()
    load(job)()
    return time.perf_counter() - start


def _first_result_uncompiled(job: Job, cache: Path, may_compile: bool = False) -> float:
    os.environ["BRAZE_CACHE_DIR"] = str(cache)
    os.environ.pop("BRAZE_CACHE_MIB", None)
    import braze

    start = time.perf_counter()
    session = braze.Session(job.model, fallback=False, device="cpu", threads=job.threads)
    session.run(None, job.inputs)
    seconds = time.perf_counter() - start
    if session.report()["compilations"] != 0 and not may_compile:
        raise RuntimeError(f"{job.model} was compiled again")
    return seconds


def _row(workload: Workload, threads: int, rounds: int) -> list[str]:
    job = Job(workload.name, workload.model(), workload.inputs(), threads)
    with tempfile.TemporaryDirectory() as name:
        cache, artifact = Path(name, "cache"), Path(name, "model.brz")
        _in_new_process(_write_artifact, job.model, artifact)
        _in_new_process(_first_result_uncompiled, job, cache, True)
        times = [
            (
                _in_new_process(_first_result, REFERENCE, job),
                _in_new_process(_first_result, BRAZE, job),
                _in_new_process(_first_result_uncompiled, job, cache),
                _in_new_process(_first_result_uncompiled, replace(job, model=artifact), cache),
            )
            for _ in range(rounds)
        ]
    theirs, *ours = map(statistics.median, zip(*times, strict=True))
    cells = (f"{duration(seconds)} ({theirs / seconds:.2f}x)" for seconds in ours)
    return [workload.title, duration(theirs), *cells]


def startup_table(workloads: Sequence[Workload], threads: int, rounds: int) -> str:
    heading = ["Workload", TITLES[REFERENCE], "Braze, compiling", "Warm cache", "Artifact"]
    rows = [_row(workload, threads, rounds) for workload in workloads]
    return f"The time to the first result on {threads_in_words(threads)}:\n\n{table(heading, rows)}"
