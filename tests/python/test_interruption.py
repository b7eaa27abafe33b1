"""Ending a run that would never end."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import braze
from onnx_support import parse
from shell_support import COUNTER


@pytest.fixture(scope="module", params=["jit", "interpret"])
def counter(request):
    return braze.Session(COUNTER, mode=request.param, fallback=False)


def test_a_timeout(counter):
    with pytest.raises(braze.RunTimeoutError, match=r"timed out after 0\.05 s"):
        counter.run(None, {"limit": -1}, timeout=0.05)
    assert counter.run(None, {"limit": 10}, timeout=60) == [10]


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_bad_timeout(counter, timeout):
    with pytest.raises(braze.InvalidError, match="timeout"):
        counter.run(None, {"limit": 1}, timeout=timeout)


def test_ctrl_c_from_a_thread_that_needs_the_gil(counter):
    # A process that was started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    ctrl_c = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt) as caught:
        ctrl_c.start()
        counter.run(None, {"limit": -1}, timeout=60)
    signal.signal(signal.SIGINT, previous)
    assert caught.value.__context__ is None
    assert counter.run(None, {"limit": 3}) == [3]


def suppression_feed(candidates):
    """No box hides another, so each is compared with all before it: for many minutes."""
    count = max(candidates)
    corners = np.arange(count, dtype="f")[:, None] + np.float32([0, 0, 0.5, 0.5])
    scores = np.arange(count) < np.array(candidates)[:, None]
    return {"boxes": corners[None], "scores": scores[None].astype("f"), "most": [count]}


@pytest.mark.parametrize(
    "candidates", [[10**6], [10**6] * 4, [10**4, 10**6]], ids=["caller", "all", "a worker"]
)
def test_a_timeout_in_one_long_item_of_an_opaque_op(candidates):
    model = parse(
        "float[1, n, 4] boxes, float[1, c, n] scores, int64[1] most",
        "out = NonMaxSuppression(boxes, scores, most, half, half)",
        constants="float[1] half = {0.5}",
    )
    session = braze.Session(model.SerializeToString(), threads=2)
    with pytest.raises(braze.RunTimeoutError, match="timed out"):
        session.run(None, suppression_feed(candidates), timeout=1)
    assert len(session.run(None, suppression_feed([5, 7]))[0]) == 12


DAEMONS = """
import sys, threading, time, numpy, braze
from shell_support import COUNTER, LAYER, layer_inputs

class Slow:
    def __array__(self, dtype=None, copy=None):
        time.sleep(0.001)
        return numpy.array(3)

counter = braze.Session(COUNTER)
work = {
    "short runs": lambda: counter.run(None, {"limit": numpy.array(9999)}),
    "an endless run": lambda: counter.run(None, {"limit": numpy.array(-1)}),
    "converting": lambda: counter.run(None, {"limit": Slow()}),
    "compiling": lambda: braze.Session(LAYER).run(None, layer_inputs()),
}[sys.argv[1]]

def repeat(work=work):
    while True:
        work()

class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

for _ in range(2):
    threading.Thread(target=repeat, daemon=True).start()
time.sleep(0.1)
sys.lingers = Lingers()
sys.exit(7)
"""


@pytest.mark.parametrize("work", ["short runs", "an endless run", "converting", "compiling"])
def test_python_exits_while_daemon_threads_are_at_work(work):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", DAEMONS, work]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (7, "")
