"""A host program that flushes tiny floats to zero, or rounds another way."""

import contextlib
import ctypes
import platform
import struct

import numpy as np
import onnx
import pytest

import braze
from shell_support import onnx_model

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets x86's MXCSR")

LIBM = ctypes.CDLL("libm.so.6")
MXCSR_AT = 28  # in fenv_t
FLUSH_TO_ZERO, ROUND_UP = 0x8040, 0x4000
TINY = np.float32(1e-39)
EACH_SETTING = pytest.mark.parametrize("bits", [FLUSH_TO_ZERO, ROUND_UP])


def environment():
    state = ctypes.create_string_buffer(32)
    LIBM.fegetenv(state)
    return state


def mxcsr(state):
    return struct.unpack_from("<I", state, MXCSR_AT)[0]


@contextlib.contextmanager
def thread_with(bits):
    before, changed = environment(), environment()
    struct.pack_into("<I", changed, MXCSR_AT, mxcsr(before) | bits)
    LIBM.fesetenv(changed)
    try:
        yield
        assert mxcsr(environment()) & bits == bits
    finally:
        LIBM.fesetenv(before)


def model():
    graph = onnx_model("""
        g (float[n] x) => (float[n] scaled, float[1] folded) {
            scaled = Mul (x, tenth)
            folded = Mul (tiny, tenth)
        }""")
    for name, value in {"tiny": [TINY], "tenth": 0.1}.items():
        graph.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
    return graph.SerializeToString()


MODEL = model()
X = np.tile(np.float32([TINY, 0.3, 0.7, 1.9]), 200_000)
EXPECTED = [(values * np.float32(0.1)).tobytes() for values in (X, X[:1])]


def results(session):
    return [array.tobytes() for array in session.run(None, {"x": X})]


@EACH_SETTING
@pytest.mark.parametrize("mode", ["jit", "interpret", "tiered"])
def test_results_depend_on_no_thread_s_modes(mode, bits):
    with thread_with(bits):
        # A pool of this size is new, so its workers start from this thread.
        session = braze.Session(MODEL, mode, fallback=False, threads=5)
        inside = results(session)
    assert inside == results(session) == EXPECTED


@EACH_SETTING
def test_the_cache_and_artifacts_are_not_poisoned(bits, tmp_path, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("BRAZE_CACHE_MIB")
    with thread_with(bits):
        braze.Session(MODEL, cache=True)
        braze.compile(MODEL, tmp_path / "model.brz")
    later = braze.Session(MODEL, cache=True)
    assert later.report()["cache_hits"] == 1
    assert results(later) == results(braze.Session(tmp_path / "model.brz")) == EXPECTED
