"""Checks Braze on this machine's first GPU, and times it beside PyTorch."""

import argparse
import contextlib
import ctypes
import json
import os
import signal
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpu_check import steps, summary
from gpu_check.processes import Job, Runner

# With the limits of the jobs that run alone, these add up to under 8 minutes.
SHARED_SECONDS = 190
SHARED_AND_TURNS_SECONDS = 330
# The order of the turns, from the one that is most worth its time.
TURNS = ("kernels", "networks", "torch-compile")
GIB_FOR_A_JOB = 2
MOST_LOG_BYTES = 2 << 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add("--results", type=Path, metavar="DIR", help="for summary.txt, results.json and logs.tar.gz")
    add("--only", action="append", choices=steps.NAMES, help="runs only this step; repeatable")
    add("--skip", action="append", choices=steps.NAMES, default=[], help="leaves this step out")
    add(
        "--match",
        action="append",
        default=[],
        metavar="TEXT",
        help="keeps the tests, kernels and networks whose names hold TEXT; repeatable",
    )
    add("--small", action="store_true", help="tiny sizes and long limits, for the test driver")
    return parser.parse_args()


class Check:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        self.logs = scratch / "logs"
        self.logs.mkdir()
        self.environment = {
            # A cache that the caller names is kept for the next run.
            "CUDA_CACHE_PATH": str(scratch / "driver-cache"),
            "CUDA_CACHE_MAXSIZE": str(4 << 30),
            "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
            **os.environ,
            "BRAZE_TEST_REAL_GPU": "1",
            "BRAZE_CACHE_DIR": str(scratch / "braze-cache"),
            "GPU_CHECK_SCRATCH": str(scratch),
            "GPU_CHECK_SMALL": str(int(arguments.small)),
        }
        self.runner = Runner(self.logs, self.environment, patience=20 if arguments.small else 1)
        self.jobs: list[Job] = []
        self.skipped: dict[str, str] = {}
        self.seconds: dict[str, float] = {}

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        print(f"{sum(self.seconds.values()):4.0f} s: {name}", file=sys.stderr, flush=True)
        begin = time.monotonic()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - begin
        self.save()

    def plan(self, machine: dict[str, Any]) -> list[Job]:
        maker = steps.Steps(machine, self.environment, self.arguments.small, self.arguments.match)
        jobs = []
        for name in steps.NAMES:
            if name in self.arguments.skip or name not in (self.arguments.only or steps.NAMES):
                continue
            try:
                jobs += steps.jobs_of(maker, name)
            except steps.Skipped as reason:
                self.skipped[name] = str(reason)
            except RuntimeError as error:
                self.jobs.append(Job(name, name, [], 0, failure=str(error)))
        return jobs

    def cache_bytecode(self) -> None:
        if job := steps.bytecode_job():
            self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
            self.environment.setdefault("PYTHONPYCACHEPREFIX", str(self.scratch / "bytecode"))
            self.jobs.append(job)
            with self.phase("together"):
                self.runner.at_once([job])

    def share_card(self, jobs: Sequence[Job], machine: dict[str, Any]) -> None:
        """Jobs with a turn keep their memory until then, so a small machine takes them in waves."""
        timed = [job for job in jobs if job.turn_limit]
        queue = [job for job in jobs if not job.turn_limit]
        if timed:
            self.cache_bytecode()
        wave = max(1, min(2 * machine["cores"], machine["memory_gib"] // GIB_FOR_A_JOB))
        for start in range(0, max(len(timed), bool(queue)), wave):
            with self.phase("together"):
                left = SHARED_SECONDS - self.seconds.get("together", 0) / self.runner.patience
                first = timed[start : start + wave]
                waiting = self.runner.together(first, queue, machine["cores"], left)
            queue = []
            with self.phase("in turn"):
                spent = self.seconds["together"] + self.seconds.get("in turn", 0)
                left = SHARED_AND_TURNS_SECONDS - spent / self.runner.patience
                self.runner.in_turn(sorted(waiting, key=lambda p: TURNS.index(p.job.step)), left)

    def run(self) -> None:
        probe = Job("machine", "machine", steps.python("machine"), 35)
        self.jobs.append(probe)
        with self.phase("machine"):
            self.runner.at_once([probe])
        if probe.failure:
            return
        # Without a user, the driver may put the card to sleep between jobs.
        ctypes.CDLL("libcuda.so.1").cuInit(0)
        machine = self.results()["cases"]["machine"]["machine"]
        jobs = self.plan(machine)
        self.jobs += jobs
        self.share_card([job for job in jobs if job.step in steps.SHARED], machine)
        for step in steps.ALONE:
            if own := [job for job in jobs if job.step == step]:
                with self.phase(step):
                    self.runner.at_once(own)

    def results(self) -> dict[str, Any]:
        cases: dict[str, dict[str, dict[str, Any]]] = {}
        for job in self.jobs:
            table = "networks" if job.step == "torch-compile" else job.step
            for record in job.records():
                cases.setdefault(table, {}).setdefault(record.pop("case"), {}).update(record)
        jobs = [
            {
                "step": job.step,
                "name": job.name,
                "failure": job.failure or ("" if job.files else "not started"),
                "is_optional": job.is_optional,
                "last_words": summary.last_words(job.log()) if job.failure else "",
                "seconds": round(job.seconds, 1),
                "turn_seconds": round(job.turn_seconds, 1),
                "log": Path(job.files).name + ".log",
            }
            for job in self.jobs
        ]
        return {"seconds": self.seconds, "skipped": self.skipped, "jobs": jobs, "cases": cases}

    def save(self) -> None:
        """After each phase, so that a run that is killed leaves what it had."""
        if (folder := self.arguments.results) is None:
            return
        folder.mkdir(parents=True, exist_ok=True)
        results = self.results()
        (folder / "results.json").write_text(json.dumps(results, indent=1))
        with tarfile.open(folder / "logs.tar.gz", "w:gz", compresslevel=3) as archive:
            for path in sorted(self.logs.glob("*.log")):
                entry = archive.gettarinfo(path, f"logs/{path.name}")
                entry.size = min(entry.size, MOST_LOG_BYTES)
                with path.open("rb") as log:
                    archive.addfile(entry, log)
        (folder / "summary.txt").write_text(summary.summarize(results))


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as scratch:
        check = Check(arguments, Path(scratch))
        try:
            check.run()
        finally:
            check.runner.stop_all()
            check.save()
            results = check.results()
            print(summary.summarize(results), end="", flush=True)
    return 1 if summary.failed_steps(results) else 0


if __name__ == "__main__":
    sys.exit(main())
