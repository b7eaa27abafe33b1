"""Tiny graphs of kinds that compilers get wrong, with their values as inputs and as constants."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_support import EACH_MODE, assert_same_outputs, open_session, run_session
from shell_support import braze_command, with_gpus

TRAPS = Path(__file__).resolve().parents[1] / "traps"
DATA_SETS = sorted(TRAPS.glob("*/*.inputs.npz"))
# A view needs no kernel, and arithmetic on a few integers stays on the host.
WITHOUT_GPU_WORK = ("reshape_", "size_hash_", "int_mean_")


def expected_outputs(path):
    return np.load(path.with_name(path.name.replace(".inputs.", ".expected.")))


@EACH_MODE
@pytest.mark.parametrize("path", DATA_SETS, ids=lambda path: path.parent.name)
def test_trap(path, mode):
    model = onnx.load(path.with_name("model.onnx"))
    expected = expected_outputs(path)
    outputs = run_session(open_session(model, mode), mode, dict(np.load(path)))
    assert_same_outputs(outputs, [expected[output.name] for output in model.graph.output])


@pytest.mark.parametrize("path", DATA_SETS, ids=lambda path: path.parent.name)
def test_trap_on_the_test_driver(path, tmp_path):
    flags = ("--no-fallback", "--device", "cuda", "--strict-placement")
    files = ("--inputs", path, "--output", tmp_path / "out.npz", "--report", tmp_path / "ran.json")
    braze_command("run", path.with_name("model.onnx"), *flags, *files, env=with_gpus())
    outputs, expected = np.load(tmp_path / "out.npz"), expected_outputs(path)
    assert_same_outputs([outputs[name] for name in expected], list(expected.values()))
    clusters = json.loads((tmp_path / "ran.json").read_text())["clusters"]
    if np.load(path).files and not path.parent.name.startswith(WITHOUT_GPU_WORK):
        assert ("cuda:0", "compiled") in {(each["device"], each["ran"]) for each in clusters}


def test_every_trap_has_data():
    assert (
        {path.parent for path in DATA_SETS}
        == {path.parent for path in TRAPS.glob("*/*.onnx")}
        != set()
    )
