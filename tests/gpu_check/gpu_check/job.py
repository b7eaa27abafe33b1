"""What a job's own process uses: its settings, its records, and its turn alone on the card."""

import contextlib
import faulthandler
import json
import os
import signal
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[1]


def is_small() -> bool:
    """Whether this is a rehearsal with tiny sizes."""
    return os.environ["GPU_CHECK_SMALL"] == "1"


def scratch() -> Path:
    """A folder that all jobs share, and that goes when the run ends."""
    return Path(os.environ["GPU_CHECK_SCRATCH"])


def _own_file(suffix: str) -> Path:
    return Path(os.environ["GPU_CHECK_JOB"] + suffix)


def age() -> float:
    """The seconds since the job was started."""
    return time.time() - float(os.environ["GPU_CHECK_STARTED"])


def start() -> None:
    """Makes a job that crashes, or is ended for taking too long, log where it was."""
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)


def log(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, flush=True)


def record(case: str, **fields: object) -> None:
    """Adds to a case's results at once, so that a later crash loses nothing.

    The field `failure` fails the step, and `note` is shown in the summary.
    """
    line = json.dumps({"case": case, **fields})
    log(line[:300])
    with _own_file(".jsonl").open("a") as file:
        file.write(line + "\n")


@contextlib.contextmanager
def attempt(case: str, field: str = "failure") -> Iterator[None]:
    """Records an exception in that field of the case, and lets the job go on."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        record(case, **{field: f"{type(error).__name__}: {error}"[:1000]})


def wait_for_turn() -> None:
    """Returns when no other job is at work."""
    log("ready")
    _own_file(".ready").touch()
    runner = os.getppid()
    while not _own_file(".go").exists():
        if os.getppid() != runner:
            raise SystemExit("the run has ended")
        time.sleep(0.05)


def end_turn() -> None:
    """Ends the process without Python's slow clean-up, for which all other jobs would wait."""
    os._exit(0)


def median_seconds(call: Callable[[], object], budget: float = 0.15) -> float:
    """Of calls for `budget` seconds, after calls for a quarter of that to warm up."""
    times: list[float] = []
    for seconds, least_calls in [(0, 1)] if is_small() else [(budget / 4, 2), (budget, 3)]:
        times = []
        end = time.perf_counter() + seconds
        while len(times) < least_calls or time.perf_counter() < end:
            begin = time.perf_counter()
            call()
            times.append(time.perf_counter() - begin)
    return statistics.median(times)
