"""Runs jobs as processes with time limits: many at once, or one alone."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NO_TEST_RAN = re.compile(r"No test cases matched|No tests ran")


@dataclass
class Job:
    step: str
    name: str
    command: Sequence[str]
    limit: float  # in seconds; for a job with a turn, until it is ready for that
    turn_limit: float = 0  # if not 0, it gets ready beside other jobs and then has the card alone
    variables: Mapping[str, str] = field(default_factory=dict)
    is_optional: bool = False  # it only times a peer, so its failure is not Braze's

    failure: str = ""
    seconds: float = 0
    turn_seconds: float = 0
    files: str = ""  # the start of the paths of its files

    def file(self, suffix: str) -> Path:
        return Path(self.files + suffix)

    def records(self) -> list[dict[str, Any]]:
        path = self.file(".jsonl")
        # What follows the last line end was cut off by the job's end.
        lines = path.read_text().split("\n")[:-1] if self.files and path.exists() else []
        return [json.loads(line) for line in lines]

    def log(self) -> str:
        return self.file(".log").read_text(errors="replace") if self.files else ""


class Process:
    """A job that has started, in a process group of its own."""

    def __init__(self, job: Job, environment: Mapping[str, str]) -> None:
        self.job = job
        self.started = time.monotonic()
        own = {"GPU_CHECK_JOB": job.files, "GPU_CHECK_STARTED": str(time.time())}
        with job.file(".log").open("w") as log:
            self.process = subprocess.Popen(
                job.command,
                env={**environment, **own, **job.variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=0,
            )

    def age(self) -> float:
        return time.monotonic() - self.started

    def has_ended(self) -> bool:
        status = self.process.poll()
        if status and not self.job.failure:
            self.job.failure = f"signal {-status}" if status < 0 else f"exit status {status}"
        elif status == 0 and NO_TEST_RAN.search(self.job.log()):
            self.job.failure = "no test ran"
        return status is not None

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


def stop(processes: Sequence[Process], reason: str) -> None:
    """Gives them a moment to log where they were."""
    living = [process for process in processes if not process.has_ended()]
    for process in living:
        process.job.failure = reason
        process.send(signal.SIGTERM)
    end = time.monotonic() + 1
    while time.monotonic() < end and not all(process.has_ended() for process in living):
        time.sleep(0.02)
    for process in living:
        process.send(signal.SIGKILL)


class Runner:
    def __init__(self, logs: Path, environment: Mapping[str, str], patience: float) -> None:
        """`patience` multiplies every time limit."""
        self.logs, self.environment, self.patience = logs, environment, patience
        self.started: list[Process] = []

    def _start(self, job: Job) -> Process:
        name = re.sub(r"\W+", "-", f"{len(self.started):03} {job.step} {job.name}")[:80]
        job.files = str(self.logs / name)
        self.started.append(Process(job, self.environment))
        return self.started[-1]

    def together(
        self, first: Sequence[Job], queued: Sequence[Job], width: int, limit: float
    ) -> list[Process]:
        """Starts all of `first`, and `queued` with `width` at a time.

        Gives those that then wait for their turn.
        """
        end = time.monotonic() + limit * self.patience
        queue, waiting = list(queued), []
        running = [self._start(job) for job in first]
        while (running or queue) and time.monotonic() < end:
            # A job of `first` that is ready leaves its core to the queue.
            busy = sum(not process.job.is_optional for process in running)
            in_queue = sum(not process.job.turn_limit for process in running)
            if queue and (in_queue < (width + 1) // 2 or busy < width):
                running.append(self._start(queue.pop(0)))
            for process in list(running):
                process.job.seconds = process.age()
                if process.job.file(".ready").exists():
                    waiting.append(process)
                elif process.age() > process.job.limit * self.patience:
                    stop([process], f"not done in {process.age():.0f} s")
                elif not process.has_ended():
                    continue
                running.remove(process)
            time.sleep(0.02)
        stop(running, "not done when the time for the jobs that share the card ran out")
        for job in queue:
            job.failure = "not started, for lack of time"
        return waiting

    def at_once(self, jobs: Sequence[Job]) -> None:
        self.together(jobs, [], len(jobs), max(job.limit for job in jobs) + 1)

    def in_turn(self, waiting: Sequence[Process], limit: float) -> None:
        """Lets each go on alone. Those that come too late are ended."""
        end = time.monotonic() + limit * self.patience
        for position, process in enumerate(waiting):
            begin = time.monotonic()
            if begin > end:
                stop(waiting[position:], "not timed, for lack of time")
                return
            process.job.file(".go").touch()
            own_end = min(end, begin + process.job.turn_limit * self.patience)
            while not process.has_ended() and time.monotonic() < own_end:
                time.sleep(0.01)
            process.job.turn_seconds = time.monotonic() - begin
            stop([process], f"its turn took over {process.job.turn_seconds:.0f} s")

    def stop_all(self) -> None:
        stop(self.started, "the run was interrupted")
