"""The memory that a session keeps between calls, and the limit on it."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import braze
from shell_support import SANITIZED, braze_command, model_bytes

MIB = 2**20
# The product is stored, as each of its elements is read many times.
OUTER = model_bytes("""
    g (float[n, 8] x) => (float[n, 8] y) {
        turned = Transpose (x)
        pairs = MatMul (x, turned)
        y = MatMul (pairs, x)
    }""")


def private_memory():
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def run(session, rows, name="y"):
    (result,) = session.run([name], {"x": np.ones((rows, 8), np.float32)})
    assert result[-1, -1] == (8 * rows if name == "y" else 8)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
@pytest.mark.parametrize("name", ["y", "pairs"])
def test_memory_goes_back_once_calls_are_small(name):
    session = braze.Session(OUTER, fallback=False)
    run(session, 4, name)
    run(session, 6000, name)
    large = private_memory()
    for _ in range(20):
        run(session, 4)
    assert private_memory() < large - 100 * MIB
    run(session, 6000, name)


@pytest.mark.parametrize("mode", ["jit", "interpret"])
def test_a_memory_limit(mode):
    session = braze.Session(OUTER, mode, memory_limit=8 * MIB)
    for each in (session, pickle.loads(pickle.dumps(session))):
        with pytest.raises(braze.MemoryLimitError, match=f"memory limit is {8 * MIB}"):
            run(each, 6000, "y")
        run(each, 100)


def test_a_bad_memory_limit():
    with pytest.raises(braze.InvalidError, match="number of bytes"):
        braze.Session(OUTER, memory_limit=-1)
    with pytest.raises(TypeError, match="memory_limit cannot be '1G'"):
        braze.Session(OUTER, memory_limit="1G")


def test_the_command_takes_a_memory_limit(tmp_path):
    (tmp_path / "model").write_bytes(OUTER)
    words = ("run", tmp_path / "model", "--random-inputs", "--memory-limit", 8 * MIB)
    assert "memory limit" in braze_command(*words, "--dim=n=6000", status=1).stderr
    braze_command(*words, "--dim=n=100")
