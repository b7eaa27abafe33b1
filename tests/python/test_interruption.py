"""Ending a run that would never end."""

import signal
import threading

import pytest

import braze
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
