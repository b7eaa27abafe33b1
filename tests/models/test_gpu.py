"""The pretrained models on the test driver, and their kernels under ptxas."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from bench.error import relative_error
from bench.models import pretrained

BUILD = Path(__file__).resolve().parents[2] / "build"


def any_image_size(path, folder):
    """ResNet-18 pools globally, so the same weights take a smaller image."""
    model = onnx.load(path)
    for axis, name in ((2, "height"), (3, "width")):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def braze(*arguments):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "sim"), "SIM_CUDA_DEVICES": "80"}
    del environment["CUDA_VISIBLE_DEVICES"]
    done = subprocess.run(
        [BUILD / "bin" / "braze", *arguments], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["minilm", "resnet18"])
def test_every_op_runs_on_the_gpu(name, tmp_path):
    if name == "minilm":
        path, inputs = pretrained.minilm(), pretrained.minilm_inputs(2, 7)
    else:
        path = any_image_size(pretrained.resnet18(), tmp_path)
        inputs = {"image": pretrained.resnet18_inputs()["image"][:, :, :64, :48]}
    given, taken, report = tmp_path / "in.npz", tmp_path / "out.npz", tmp_path / "report.json"
    np.savez(given, **inputs)
    braze(
        "run",
        path,
        "--inputs",
        given,
        "--output",
        taken,
        "--report",
        report,
        "--no-fallback",
        "--device",
        "cuda",
    )

    reference = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for output, want in zip(reference.get_outputs(), reference.run(None, inputs), strict=True):
        assert relative_error(np.load(taken)[output.name], want) < 1e-4
    clusters = json.loads(report.read_text())["clusters"]
    assert {(cluster["device"], cluster["ran"]) for cluster in clusters} == {("cuda:0", "compiled")}


@pytest.mark.skipif(shutil.which("ptxas") is None, reason="needs the CUDA toolkit")
@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("model", [pretrained.minilm, pretrained.resnet18])
def test_no_kernel_spills_registers(model, target, tmp_path):
    braze("compile", model(), "--target", target, "--dump-dir", tmp_path, "--no-fallback")
    kernels = sorted(tmp_path.glob("*.ptx"))
    assert len(kernels) > 5
    for kernel in kernels:
        command = ["ptxas", "--verbose", "-arch", target, kernel, "-o", os.devnull]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert re.findall(r"(\d+) bytes spill", log) == ["0", "0"], log
