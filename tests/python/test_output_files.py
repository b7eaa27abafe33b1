"""What the command's output flags write, and what they refuse to."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import braze
from artifact_support import feed, network
from shell_support import braze_command, copy_model, model_bytes

RUN = "run net.onnx --inputs in.npz"


@pytest.fixture(autouse=True)
def folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load_from_string(network())
    onnx.save(model, "net.onnx", save_as_external_data=True, location="net.data")
    np.savez("in.npz", **feed())
    np.save("x.npy", feed()["x"])
    Path("soft.npz").symlink_to("net.onnx")
    os.link("in.npz", "hard.npz")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        f"{RUN} --output net.onnx",
        f"{RUN} --output ./net.data",
        f"{RUN} --output soft.npz",
        f"{RUN} --output hard.npz",
        f"{RUN} --report net.onnx",
        f"{RUN} --save-variables in.npz",
        "run net.onnx --input x=x.npy --fetch y --output x.npy",
        "run net.onnx --random-inputs --variables in.npz --output in.npz",
        "bench net.onnx --trace net.onnx",
        "compile net.onnx -o net.data",
        "compile net.onnx --emit object -o net.onnx",
        "compile net.onnx --inputs in.npz -o in.npz",
        "verify net.onnx --inputs in.npz -o in",
    ],
)
def test_no_output_replaces_an_input(line):
    before = contents()
    assert "would replace" in braze_command(*line.split(), status=2).stderr
    assert contents() == before


def test_python_does_not_compile_over_a_file_of_the_model():
    before = contents()
    for path in ("net.onnx", "net.data"):
        with pytest.raises(braze.InvalidError, match="would replace"):
            braze.compile("net.onnx", path)
    assert contents() == before


def test_two_outputs_cannot_share_a_file_but_may_share_a_device():
    done = braze_command(*RUN.split(), "--output", "out", "--report", "./out", status=2)
    assert "--output and --report both name" in done.stderr
    braze_command(*RUN.split(), "--output", "/dev/null", "--report", "/dev/null")


def test_a_reproducer_is_not_replaced_by_its_own():
    words = ("--inject-fault", "rewrite", "--no-cache")
    Path("m.onnx").write_bytes(
        model_bytes("g (float[4] a, float[4] b) => (float[4] c) { c = Sub (a, b) }")
    )
    assert "reproducer.bir" in braze_command("verify", "m.onnx", *words, status=1).stderr
    again = braze_command("verify", "reproducer.bir", *words, status=1)
    assert "reproducer2.bir" in again.stderr


@pytest.mark.parametrize(
    "array", [np.arange(6, dtype="f").reshape(2, 3), np.array(True), np.zeros((0, 2), "i8")]
)
def test_one_result_is_saved_as_an_array(array):
    Path("copy.onnx").write_bytes(copy_model(array.dtype))
    np.save("x.npy", array)
    braze_command("run", "copy.onnx", "--input", "x=x.npy", "--output", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), array, strict=True)


def test_several_results_do_not_fit_an_array():
    done = braze_command(*RUN.split(), "--output", "out.npy", status=1)
    assert "there are 2 results" in done.stderr
    Path("pair.onnx").write_bytes(
        model_bytes("g (float[2] x) => (seq(float[2]) xs) { xs = SequenceConstruct (x, x) }")
    )
    done = braze_command("run", "pair.onnx", "--random-inputs", "--output", "out.npy", status=1)
    assert "there are 2 results" in done.stderr
    assert ".npz" in braze_command(*RUN.split(), "--save-variables", "out.npy", status=2).stderr
    assert not Path("out.npy").exists()
