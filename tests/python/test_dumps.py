"""The files of --dump-dir."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import braze
from inspection_support import CASES, IMAGE, MODEL, assert_network_outputs, write_network
from onnx_support import assert_same_outputs
from shell_support import braze_command, with_gpus


@pytest.fixture(autouse=True)
def folder_with_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_network()


def dumped(pattern):
    paths = sorted(Path("dumps").glob(pattern))
    assert paths, pattern
    return paths


def ran_compiled():
    clusters = json.loads(Path("ran.json").read_text())["clusters"]
    return all(each["ran"] == "compiled" or each["reason"] == "opaque op" for each in clusters)


@pytest.mark.parametrize(("target", "code"), [("host", "s"), ("sm_80", "ptx")])
def test_source_names_appear_at_every_level(target, code):
    braze_command("compile", "net.onnx", "--target", target, "--dump-dir", "dumps")
    assert dumped("*.bir")[0].name == "000-input.bir"
    assert all("convolved" in path.read_text() for path in dumped("*.bir"))
    for suffix in ("kir", "ll", code):
        heads = [path.read_text().splitlines()[0] for path in dumped(f"*-[kg]*.{suffix}")]
        for node in ("convolved", "active", "product", "scores"):
            assert any(f'"{node}"' in head for head in heads)


def test_only_a_pass_that_changed_the_graph_is_dumped():
    braze_command("opt", "net.onnx", "--passes", "fold,dead-code,dead-code", "--dump-dir", "dumps")
    names = [path.name for path in dumped("*.bir")]
    assert names == ["000-input.bir", "001-fold.bir", "002-dead-code.bir"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_graph_runs_again(device):
    braze_command("run", *MODEL, "--device", device, "--dump-dir", "dumps", env=with_gpus())
    (weights,) = dumped("*.bin")
    assert weights.stat().st_size < 3 * Path("net.onnx").stat().st_size
    flags = ("--inputs", "in.npz", "--output", "out.npz", "--report", "ran.json", "--no-fallback")
    for path in dumped("*.bir"):
        assert path.stat().st_size < weights.stat().st_size
        braze_command("run", path, *flags, "--device", device, env=with_gpus())
        assert_network_outputs("out.npz")
        assert ran_compiled(), path


def test_the_last_graph_is_optimized_again_and_runs_anywhere():
    braze_command("compile", "net.onnx", "--target", "sm_80", "--dump-dir", "dumps")
    last = dumped("*.bir")[-1]
    assert "fusion(" in last.read_text()
    Path("again.bir").write_text(braze_command("opt", last).stdout)
    assert "fusion(" not in Path("again.bir").read_text()
    for model, mode in [("again.bir", "jit"), (last, "jit"), (last, "interpret")]:
        braze_command("run", model, "--inputs", "in.npz", "--output", "out.npz", "--mode", mode)
        assert_network_outputs("out.npz")


@pytest.mark.parametrize("name", ["detect_loop_v1", "clone_towers"])
def test_a_lowered_graph_with_loops_and_devices_runs_again(name):
    inputs = sorted((CASES / name).glob("*.inputs.npz"))[0]
    expected = np.load(str(inputs).replace(".inputs.", ".expected."))
    fetches = [word for output in expected for word in ("--fetch", output)]
    flags = ("--inputs", inputs, "--no-fallback", "--output", "out.npz")
    gpus = with_gpus("80,90")
    model = CASES / name / "graph.pb"
    braze_command("run", model, *fetches, *flags, "--dump-dir", "dumps", env=gpus)
    braze_command("run", dumped("*.bir")[-1], *flags, env=gpus)
    outputs = np.load("out.npz")
    assert_same_outputs([outputs[output] for output in expected], list(expected.values()), 1e-3)


def test_a_dump_into_its_own_folder_loses_nothing():
    braze_command("run", *MODEL, "--dump-dir", "dumps")
    before = {path: path.read_bytes() for path in dumped("[0-9]*")}
    braze_command("run", "dumps/000-input.bir", "--inputs", "in.npz", "--dump-dir", "dumps")
    assert {path: path.read_bytes() for path in before} == before
    assert len(dumped("*-input.bir")) == 2


def test_a_host_program_dumps_where_the_variable_says(monkeypatch):
    monkeypatch.setitem(os.environ, "BRAZE_DUMP_DIR", "dumps")
    braze.Session("net.onnx").run(None, {"image": IMAGE})
    assert {".bir", ".kir", ".ll", ".s"} <= {path.suffix for path in dumped("*")}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../net.onnx", "lies outside the model's folder"),
        ("gone.bin", "'gone.bin' is missing"),
        ("short.bin", "lies outside the 3 bytes of weights"),
    ],
)
def test_bad_weights_are_refused(name, message):
    braze_command("opt", "net.onnx", "--dump-dir", "dumps")
    Path("dumps/short.bin").write_bytes(b"abc")
    graph = Path("dumps/000-input.bir")
    graph.write_text(graph.read_text().replace("000-weights.bin", name))
    assert message in braze_command("run", graph, "--random-inputs", status=1).stderr
