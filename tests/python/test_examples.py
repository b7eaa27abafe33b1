"""The programs in examples/. Those that download a model are tested in tests/models."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from shell_support import BUILD, ROOT, braze_command

EXAMPLES = ROOT / "examples"
MODEL = EXAMPLES / "digits/model.onnx"
SAMPLE = EXAMPLES / "digits/sample.npy"


def reference(images):
    return onnxruntime.InferenceSession(MODEL).run(None, {"pixels": images})


@pytest.fixture
def answer():
    [digit], [probabilities] = reference(np.load(SAMPLE))
    return f"digit {digit}, with probability {probabilities[digit]:.2f}\n"


def build_and_run(folder, compiling, *arguments):
    flags = ["-Wall", "-Wextra", "-Werror", "-I.", f"-I{ROOT}/api/include"]
    flags += [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run([*compiling, *flags], cwd=folder, check=True)
    return subprocess.check_output(["./a.out", *arguments], cwd=folder, text=True)


def test_object_file(answer, tmp_path):
    braze_command("compile", MODEL, "--emit", "object", "-o", tmp_path / "digits.o")
    compiling = ["cc", EXAMPLES / "object_file/classify.c", "digits.o"]
    assert build_and_run(tmp_path, compiling, SAMPLE) == answer


def test_runtime(answer, tmp_path):
    braze_command("compile", MODEL, "-o", tmp_path / "digits.brz")
    compiling = ["cc", EXAMPLES / "runtime/classify.c", "-lbraze_rt"]
    assert build_and_run(tmp_path, compiling, "digits.brz", SAMPLE) == answer


def test_graph_builder(tmp_path):
    compiling = ["c++", "-std=c++20", EXAMPLES / "graph_builder/layer.cpp", "-lbraze"]
    assert build_and_run(tmp_path, compiling).splitlines() == [
        "f32[1, 2] = [14.5, 0]",
        "f32[2, 2] = [14.5, 0, 10.5, 1]",
        "compiled on cpu",
    ]


def test_batch_scoring(tmp_path):
    images = np.random.default_rng(0).integers(0, 17, (1000, 8, 8), np.uint8)
    np.save(tmp_path / "images.npy", images)
    script = EXAMPLES / "batch_scoring/score.py"
    command = [sys.executable, script, MODEL, tmp_path / "images.npy", tmp_path / "digits.npy"]
    printed = subprocess.check_output(command, text=True, timeout=300)
    assert printed == "classified 1000 images; compilations by worker: [0, 0]\n"
    np.testing.assert_array_equal(np.load(tmp_path / "digits.npy"), reference(images)[0])
