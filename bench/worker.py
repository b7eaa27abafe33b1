"""One engine with one model, in a process of its own that is stopped between its turns."""

import multiprocessing
import os
import re
import signal
import statistics
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from bench.engines import Call, Job
from bench.error import as_numbers

WARM_UP_CALLS = 3
FEWEST_CALLS = 3
SETTLING_SECONDS = 0.1
IDLE_SECONDS = 0.2
EXIT_SECONDS = 5
MEMORY_SAMPLE_SECONDS = 0.002

T = TypeVar("T")
Engine = Callable[[], Callable[[Job], Any]]


class EngineError(Exception):
    """An engine raised an exception, or its process died."""


def one_call(call: Call) -> None:
    call()


def outputs(call: Call) -> list[NDArray[Any]]:
    for _ in range(WARM_UP_CALLS):
        call()
    return [as_numbers(output) for output in call()]


def latency(call: Call, seconds: float) -> float:
    """The median, after a first call that takes the caches back from the other engines."""
    call()
    latencies: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(latencies) < FEWEST_CALLS:
        call()
        latencies.append(time.perf_counter() - start)
    return statistics.median(latencies)


def idle_cpu(call: Call) -> float:
    """The share of a core that the process uses shortly after a call."""
    call()
    time.sleep(SETTLING_SECONDS)
    start = time.process_time()
    time.sleep(IDLE_SECONDS)
    return (time.process_time() - start) / IDLE_SECONDS


def _serve(parent: Connection, engine: Engine) -> None:
    try:
        job = parent.recv()
        load = engine()
        start = time.perf_counter()
        call = load(job)
        parent.send(time.perf_counter() - start)
        while True:
            parent.send(parent.recv()(call))
    except EOFError:
        pass
    except Exception:
        parent.send(EngineError(traceback.format_exc()))


class Worker:
    def __init__(self, engine: Engine) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, engine))
        self._process.start()
        other_end.close()
        self.peak_private_bytes = 0

    def load(self, job: Job) -> float:
        """Returns the seconds that loading took."""
        return float(self._exchange(job, watch_memory=True))

    def ask(self, question: Callable[[Any], T], watch_memory: bool = False) -> T:
        answer: T = self._exchange(question, watch_memory)
        return answer

    def private_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))

    def close(self) -> None:
        self._pipe.close()
        if self._process.is_alive():
            self._signal(signal.SIGCONT)
        self._process.join(EXIT_SECONDS)
        self._process.kill()
        self._process.join()

    def _signal(self, number: int) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def _exchange(self, message: object, watch_memory: bool) -> Any:
        self._signal(signal.SIGCONT)
        try:
            self._pipe.send(message)
            # Linux keeps a peak only of all resident memory, mapped files included.
            while watch_memory and not self._pipe.poll(MEMORY_SAMPLE_SECONDS):
                self._sample_memory()
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise EngineError(f"its process ended with status {self._process.exitcode}") from None
        if isinstance(answer, EngineError):
            raise answer
        # So that its idle threads cannot spin beside another engine's work.
        self._signal(signal.SIGSTOP)
        self._sample_memory()
        return answer

    def _sample_memory(self) -> None:
        self.peak_private_bytes = max(self.peak_private_bytes, self.private_bytes())
