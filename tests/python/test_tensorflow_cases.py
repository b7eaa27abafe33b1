"""Graphs with the structure of programs that fail in TensorFlow."""

import json
from pathlib import Path

import numpy as np
import pytest

from onnx_support import OPAQUE_OPS, assert_same_outputs
from shell_support import braze_command, with_gpus

CASES = Path(__file__).resolve().parents[1] / "cases"
DATA_SETS = sorted(CASES.glob("*/*.inputs.npz"))
ORDINARY = {path.parent.name: path for path in DATA_SETS}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem[:-7]}")


@pytest.fixture
def run(tmp_path):
    """Checks the outputs, and gives the warnings and the clusters."""

    def run(path, *flags, **options):
        expected = np.load(path.with_name(path.name.replace(".inputs.", ".expected.")))
        fetches = [word for name in expected for word in ("--fetch", name)]
        files = ("--inputs", path, "--output", tmp_path / "out.npz", "--report", tmp_path / "ran")
        done = braze_command("run", path.with_name("graph.pb"), *fetches, *files, *flags, **options)
        outputs = np.load(tmp_path / "out.npz")
        assert_same_outputs([outputs[name] for name in expected], list(expected.values()), 1e-3)
        return done.stderr, json.loads((tmp_path / "ran").read_text())["clusters"]

    return run


def compiled_devices(clusters):
    for cluster in clusters:
        assert cluster["ran"] == "compiled" or set(cluster["ops"]) <= OPAQUE_OPS, cluster
    return {cluster["device"] for cluster in clusters if cluster["ran"] == "compiled"}


@each(DATA_SETS)
def test_without_a_gpu(run, path):
    assert compiled_devices(run(path, "--no-fallback")[1]) == {"cpu"}
    assert {cluster["ran"] for cluster in run(path, "--mode", "interpret")[1]} == {"interpreted"}


@each(DATA_SETS)
def test_on_two_gpus(run, path):
    devices = compiled_devices(run(path, "--no-fallback", env=with_gpus("80,90"))[1])
    assert "cuda:0" in devices
    assert ("cuda:1" in devices) == (path.parent.name in ("clone_towers", "short_last_batch"))


@each(ORDINARY.values())
def test_on_one_gpu(run, path):
    assert "cuda:0" in compiled_devices(run(path, "--no-fallback", env=with_gpus("80"))[1])


@each(ORDINARY.values())
@pytest.mark.parametrize("fault", ["compile", "load:1", "pass"])
def test_with_a_fault(run, path, fault):
    assert "injected" in run(path, "--inject-fault", fault, env=with_gpus("80,90"))[0]


def test_a_conflict_warns_once_or_shows_its_chain(run):
    path = ORDINARY["colocated_gradient"]
    warnings, _ = run(path, env=with_gpus("80,90"))
    assert warnings.count("warning:") == 1
    words = ("run", path.with_name("graph.pb"), "--inputs", path, "--strict-placement")
    error = braze_command(*words, status=1, env=with_gpus("80,90")).stderr
    for text in (warnings, error):
        assert "Mean_grad/Shape" in text
        assert "Mean_grad/DynamicStitch" in text
    assert "is in group" in error


@pytest.mark.parametrize("name", ORDINARY)
def test_the_outputs_are_found_without_fetches(name):
    path = ORDINARY[name]
    printed = braze_command("run", path.with_name("graph.pb"), "--inputs", path).stdout
    names = {line.partition(": ")[0] for line in printed.splitlines()}
    assert names >= set(path.with_name("outputs.txt").read_text().split())
