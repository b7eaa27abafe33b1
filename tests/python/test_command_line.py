"""The braze command: its commands, flags and exit statuses."""

import json
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import braze
from shell_support import (
    BRAZE,
    COUNTER,
    LAYER,
    ROOT,
    assert_layer_outputs,
    braze_command,
    copy_model,
    layer_inputs,
    model_bytes,
)

RUN = ("run", "layer.onnx", "--inputs", "in.npz")


@pytest.fixture(autouse=True)
def folder_with_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("layer.onnx").write_bytes(LAYER)
    np.savez("in.npz", **layer_inputs())


def assert_saved_outputs(path="out.npz"):
    saved = np.load(path)
    assert saved.files == ["hidden", "total"]
    assert_layer_outputs(saved.values(), layer_inputs())


def ways_that_ran():
    return {cluster["ran"] for cluster in json.loads(Path("ran.json").read_text())["clusters"]}


def test_run_prints_names_types_and_first_values():
    Path("m").write_bytes(
        model_bytes("""
        show (float[n] x) => (float[n] half, bool[n] big, int64 count) {
            two = Constant <value = float {2}> ()
            half = Div (x, two)
            big = Greater (x, two)
            count = Size (x)
        }""")
    )
    np.save("x.npy", np.arange(12, dtype=np.float32))
    done = braze_command("run", "m", "--input", "x=x.npy")
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "half: f32[12] = [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, ...]",
        "big: bool[12] = [false, false, false, true, true, true, true, true, true, true, ...]",
        "count: i64[] = 12",
    ]


@pytest.mark.parametrize(
    ("flags", "way"),
    [
        ("--no-fallback", "compiled"),
        ("--mode jit --threads 1 --no-cache --device cpu --strict-placement", "compiled"),
        ("--dim batch=2 --device auto --timeout 60", "compiled"),
        ("--mode interpret", "interpreted"),
    ],
)
def test_run_saves_outputs_and_report(flags, way):
    done = braze_command(*RUN, "--output", "out.npz", "--report", "ran.json", *flags.split())
    assert done.stderr == ""
    assert_saved_outputs()
    assert ways_that_ran() == {way}
    assert json.loads(Path("ran.json").read_text())["compilations"] == (way == "compiled")


def test_fetch_takes_one_name_at_a_time():
    fetches = ["--fetch", "product", "--fetch", "total", "--fetch", "product"]
    braze_command("run", *fetches, *RUN[1:], "--output", "out.npz")
    saved, inputs = np.load("out.npz"), layer_inputs()
    assert saved.files == ["product", "total"]
    np.testing.assert_allclose(saved["product"], inputs["image"] @ inputs["weights"], atol=1e-5)


def test_one_input_replaces_that_of_the_archive():
    np.save("image.npy", layer_inputs(5)["image"])
    assert "hidden: f32[5, 4]" in braze_command(*RUN, "--input", "image=image.npy").stdout


def test_random_inputs():
    words = ("run", "layer.onnx", "--random-inputs")
    first = braze_command(*words)
    assert "hidden: f32[1, 4]" in first.stdout
    assert "--dim batch=1" in first.stderr
    assert braze_command(*words).stdout == first.stdout
    assert "hidden: f32[7, 4]" in braze_command(*words, "--dim", "batch=7").stdout


def test_random_inputs_follow_the_sizes_of_given_ones():
    Path("m").write_bytes(model_bytes("g (float[n] a, float[n] b) => (float[n] y) {y = Add(a, b)}"))
    np.save("b.npy", np.ones(5, np.float32))
    assert "f32[5]" in braze_command("run", "m", "--input", "b=b.npy", "--random-inputs").stdout
    Path("m").write_bytes(copy_model("float32"))
    assert "rank" in braze_command("run", "m", "--random-inputs", status=1).stderr


@pytest.mark.parametrize("fault", ["compile", "compile:0", "load", "load:1", "llvm:0"])
def test_a_failed_kernel_warns_once_or_is_an_error(fault):
    words = (*RUN, "--inject-fault", fault, "--output", "out.npz", "--report", "ran.json")
    assert braze_command(*words).stderr.count("warning: ") == 1
    assert_saved_outputs()
    assert ways_that_ran() == ({"compiled", "interpreted"} if ":" in fault else {"interpreted"})
    assert braze_command(*words, "--no-fallback", status=1).stderr.startswith("error: ")


def test_a_missing_gpu_warns_or_is_an_error():
    warning = braze_command(*RUN, "--device", "cuda").stderr
    assert re.fullmatch("warning: cuda was asked for.*running on the CPU\n", warning)
    done = braze_command(*RUN, "--device", "cuda:0", "--strict-placement", status=1)
    assert "placement is strict" in done.stderr


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_timeout_writes_no_output(command):
    Path("counter.bir").write_bytes(COUNTER)
    np.savez("in.npz", limit=-1)
    words = (command, "counter.bir", "--inputs", "in.npz", "--output", "out.npz")
    assert "timed out after 0.1 s" in braze_command(*words, "--timeout", 0.1, status=1).stderr
    assert not Path("out.npz").exists()


@pytest.mark.parametrize("passes", [(), ("--passes", "none")])
def test_what_opt_prints_runs(passes):
    Path("layer.bir").write_text(braze_command("opt", "layer.onnx", *passes).stdout)
    braze_command("run", "layer.bir", "--inputs", "in.npz", "--output", "out.npz")
    assert_saved_outputs()


def test_opt_runs_the_neutral_passes_unless_told_otherwise():
    Path("m").write_bytes(
        model_bytes("g (float[2] x) => (float[2] y) { a = Exp(x) b = Exp(x) y = Mul(a, b) }")
    )
    assert braze_command("opt", "m", "--passes", "none").stdout.count("exp") == 2
    assert braze_command("opt", "m").stdout.count("exp") == 1


def test_bench_prints_its_measurements():
    done = braze_command("bench", "layer.onnx", "--dim", "batch=8", "--seconds", 0)
    assert "f32[8, 3]" in done.stdout
    for label in ("load and compile", "first run", "median", "99th percentile", "peak memory"):
        assert re.search(rf"{label} +[\d.]+ (us|ms|s|MB)", done.stdout)


def test_dump_dir():
    braze_command(*RUN, "--dump-dir", "dumps")
    suffixes = {path.suffix for path in Path("dumps").iterdir()}
    assert suffixes == {".bir", ".kir", ".ll", ".s", ".dot", ".html"}


@pytest.mark.parametrize(
    "command", ["", "run", "compile", "opt", "explain", "bench", "verify", "doctor"]
)
def test_help_has_an_example(command):
    assert re.search(r"Examples?:\n  braze ", braze_command(*command.split(), "--help").stdout)


def test_version():
    assert braze_command("--version").stdout == f"braze {braze.__version__}\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no command given"),
        ("walk layer.onnx", "'walk' is not a command"),
        ("run", "MODEL is required"),
        ("run layer.onnx --fech total", "unexpected argument '--fech'"),
        ("run layer.onnx --input image", "expected NAME=FILE, not 'image'"),
        ("run layer.onnx --dim batch", "expected NAME=N"),
        ("run layer.onnx --dim batch=-1", "not '-1'"),
        ("run layer.onnx --dim batch=99999999999999999999", "whole number"),
        ("run layer.onnx --threads two", "not 'two'"),
        ("run layer.onnx --threads 100000", "number of threads"),
        ("run layer.onnx --timeout nan", "not 'nan'"),
        ("run layer.onnx --mode fast", "not 'fast'"),
        ("run layer.onnx --device gpu", "not 'gpu'"),
        ("run layer.onnx --inject-fault link", "link"),
        ("opt layer.onnx --passes polish", "polish"),
        ("rnu layer.onnx", "did you mean 'run'?"),
        ("run layer.onnx --no-fallbak", "did you mean '--no-fallback'?"),
        ("run layer.onnx --treads=2", "did you mean '--threads'?"),
        ("run layer.onnx --mode interpet", "did you mean 'interpret'?"),
        ("opt layer.onnx --passes simplfy", "did you mean 'simplify'?"),
        ("compile layer.onnx --target arch64", "did you mean 'aarch64'?"),
        ("bench layer.onnx --profile --mode interpret", "a profile is of compiled kernels"),
    ],
)
def test_bad_usage(line, message):
    assert message in braze_command(*line.split(), status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.onnx", "absent.onnx"),
        ("run in.npz", "in.npz"),
        ("opt .", "'.'"),
        ("run layer.onnx", "missing inputs 'image' (f32[batch, 3]), 'weights' (f32[3, 4])\n  use"),
        (
            "run layer.onnx --inputs in.npz --dim batch=3",
            "f32[2, 3], but the model takes f32[3, 3]",
        ),
        ("run layer.onnx --inputs in.npz --inputs in.npz", "'image' is given twice"),
        ("run layer.onnx --inputs in.npz --fetch hiden", "did you mean 'hidden'"),
        ("run layer.onnx --inputs in.npz --dump-dir layer.onnx/dumps", "layer.onnx/dumps"),
        ("run layer.onnx --inputs in.npz --report absent/ran.json", "absent/ran.json"),
    ],
)
def test_bad_models_and_inputs(line, message):
    stderr = braze_command(*line.split(), status=1).stderr
    assert stderr.startswith("error: ")
    assert message in stderr


@pytest.mark.parametrize("batch", [100_000_000, 100_000_000_000])
def test_too_little_memory_is_a_message(batch):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    words = ("run", "layer.onnx", "--random-inputs", "--threads", 1, "--dim", f"batch={batch}")
    assert "memory" in braze_command(*words, status=1, preexec_fn=limit_memory).stderr


def test_the_example_reads_its_digit():
    folder = ROOT / "examples" / "digits"
    reference = onnxruntime.InferenceSession(folder / "model.onnx")
    digit, _ = reference.run(None, {"pixels": np.load(folder / "sample.npy")})
    assert digit == [2]
    shown = subprocess.check_output(folder / "run", text=True, env=os.environ | {"BRAZE": BRAZE})
    assert "@@" in shown
    assert "digit: i64[1] = [2]" in shown
