"""The command and the Python package, on the test driver and with no driver."""

import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shell_support import (
    BRAZE,
    LAYER,
    assert_layer_outputs,
    braze_command,
    layer_inputs,
    with_gpus,
)

TWO_GPUS = """bir 1
graph(%x: f32[n]) {
  %a = exp(%x) on(cuda:0)
  %b = neg(%a) on(cuda:1)
  return %b
}"""


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@pytest.fixture(autouse=True)
def in_folder_with_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("layer.onnx").write_bytes(LAYER)
    Path("two.bir").write_text(TWO_GPUS)
    np.savez("in.npz", **layer_inputs())


def run_layer(*flags, env):
    """Checks the answer, and returns the messages and what ran where."""
    files = ("--inputs", "in.npz", "--output", "out.npz", "--report", "ran.json")
    stderr = braze_command("run", "layer.onnx", *files, *flags, env=env).stderr
    assert_layer_outputs(list(np.load("out.npz").values()), layer_inputs())
    clusters = json.loads(Path("ran.json").read_text())["clusters"]
    return stderr, {f"{cluster['device']} {cluster['ran']}" for cluster in clusters}


@pytest.mark.parametrize(
    ("devices", "flags", "ran"),
    [
        ("80", "", "cpu compiled"),
        ("80", "--device cuda", "cuda:0 compiled"),
        ("75,120", "--device cuda:1", "cuda:1 compiled"),
        ("61,86", "--device cuda:0", "cuda:0 compiled"),
        ("80", "--device cpu", "cpu compiled"),
        ("80", "--mode interpret", "cpu interpreted"),
        ("", "", "cpu compiled"),
    ],
)
def test_where_a_model_runs(devices, flags, ran):
    assert run_layer("--no-fallback", *flags.split(), env=with_gpus(devices)) == ("", {ran})


@pytest.mark.parametrize(
    ("flags", "opened"),
    [("--device cuda", True), ("", False), ("--device cpu", False), ("--mode interpret", False)],
)
def test_the_driver_is_opened_only_when_it_may_be_needed(flags, opened):
    loader_log, _ = run_layer(*flags.split(), env=with_gpus() | {"LD_DEBUG": "files"})
    assert ("libcuda" in loader_log) == opened


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        pytest.param(
            None,
            "no CUDA driver is installed",
            marks=pytest.mark.skipif(has_driver(), reason="this machine has a driver"),
        ),
        (with_gpus(init_result=34), "stub"),
        (with_gpus(""), "finds no GPU"),
        (with_gpus("70"), "compute capability 7.0"),
        (with_gpus(driver_version=10020), "too old"),
    ],
)
def test_a_missing_gpu_is_explained(env, cause):
    stderr, ran = run_layer("--device", "cuda", env=env)
    assert re.fullmatch(f"warning: .*{cause}.*\n", stderr)
    assert ran == {"cpu compiled"}
    strict = ("--random-inputs", "--device", "cuda", "--strict-placement")
    assert cause in braze_command("run", "layer.onnx", *strict, status=1, env=env).stderr
    assert re.search(f"gpus +none: .*{cause}", braze_command("doctor", env=env).stdout)


def test_auto_honours_requests_and_leaves_the_rest_on_the_cpu():
    Path("one.bir").write_text(
        "bir 1 graph(%x: f32[64]) { %a = exp(%x) on(cuda) %b = sin(%a) return %b }"
    )
    flags = ("--random-inputs", "--no-fallback", "--report", "ran.json")
    braze_command("run", "one.bir", *flags, env=with_gpus())
    clusters = json.loads(Path("ran.json").read_text())["clusters"]
    assert [(each["device"], each["nodes"]) for each in clusters] == [
        ("cuda:0", ["a"]),
        ("cpu", ["b"]),
    ]


@pytest.mark.parametrize("targets", [[], ["sm_80"], ["sm_80", "host"]])
@pytest.mark.parametrize("failure", [{"memory": 256}, {"fail": "cuLaunchKernel:1:700"}])
def test_the_host_takes_over_with_compiled_code(failure, targets):
    if targets:
        braze_command(
            "compile", "layer.onnx", "-o", "layer.brz", *(f"--target={t}" for t in targets)
        )
        Path("layer.brz").replace("layer.onnx")
    stderr, ran = run_layer("--device", "cuda", env=with_gpus(quiet=1, **failure))
    assert re.fullmatch("warning: .*the host takes over.*\n", stderr)
    assert ran == {"cpu compiled"}
    assert json.loads(Path("ran.json").read_text())["compilations"] == 2 - len(targets)


def test_interpret_mode_meets_no_request_for_a_gpu():
    stderr, _ = run_layer("--mode", "interpret", "--device", "cuda", env=with_gpus())
    assert re.fullmatch("warning: .*interpret mode uses no GPU.*\n", stderr)


@pytest.mark.parametrize("stage", ["compile", "load"])
def test_one_kernel_falls_back(stage):
    stderr, ran = run_layer("--device", "cuda", "--inject-fault", f"{stage}:0", env=with_gpus())
    assert re.fullmatch(f"warning: .*failed to {stage}: injected fault.*\n", stderr)
    assert ran == {"cpu interpreted", "cuda:0 compiled"}


def test_doctor_probes_each_device():
    printed = braze_command("doctor", env=with_gpus("80,61,90")).stdout
    probed = re.findall(r"(\S+) probe +compiled, ran and gave the right answer", printed)
    assert probed == ["cpu", "cuda:0", "cuda:1"]
    assert re.search(r"driver +CUDA 13\.0", printed)
    assert re.search(r"cuda:1 .*compute capability 9\.0, \d+ MiB", printed)
    assert re.search(r"too old .*compute capability 6\.1", printed)


def test_doctor_fails_with_a_probe():
    env = with_gpus(memory=256)
    done = subprocess.run([BRAZE, "doctor"], env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search("cuda:0 probe +FAILED: .*out of memory", done.stdout)


def test_compile_needs_no_gpu():
    targets = ("--target", "sm_75", "--target", "aarch64", "--target", "sm_90")
    done = braze_command("compile", "layer.onnx", *targets, "--dump-dir", "dumps", "--no-fallback")
    assert re.search(r"sm_75: 0 CPU kernels, [1-9]\d* GPU kernels", done.stdout)
    for target in ("sm_75", "sm_90"):
        assert f".target {target}" in next(Path("dumps", target).glob("*.ptx")).read_text()
    assert list(Path("dumps/aarch64").glob("*.s"))
    assert not list(Path("dumps/aarch64").glob("*.ptx"))


def test_compile_tells_of_a_kernel_that_fails():
    words = ("compile", "layer.onnx", "--target", "sm_80", "--inject-fault", "compile:0")
    assert re.fullmatch("warning: .*injected fault\n", braze_command(*words).stderr)
    assert "injected fault" in braze_command(*words, "--no-fallback", status=1).stderr


def test_tf32_is_used_only_where_it_is_allowed():
    Path("dot.bir").write_text(
        "bir 1 graph(%a: f32[256, 256], %b: f32[256, 256]) { %c = dot(%a, %b) return %c }"
    )
    for folder, flags in {"exact": (), "rounded": ("--allow-tf32",)}.items():
        braze_command("compile", "dot.bir", "--target", "sm_80", "--dump-dir", folder, *flags)
        ptx = "".join(path.read_text() for path in Path(folder).glob("*.ptx"))
        assert ("tf32" in ptx) == bool(flags)


def test_opt_shows_the_placement_for_a_target():
    done = braze_command("opt", "two.bir", "--target", "sm_80")
    assert re.findall(r"transfer\(.* on\((.*?)\)", done.stdout) == ["cuda:0", "cuda:1", "cpu"]
    assert done.stderr == ""
    done = braze_command("opt", "two.bir", "--target", "host")
    assert "transfer" not in done.stdout
    assert "no GPU is among the targets" in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compile layer.onnx --target sm_70", "sm_75 or later"),
        ("compile layer.onnx --target sm_90a", "no suffix"),
        ("compile layer.onnx --target riscv", "aarch64-dotprod; or for a GPU"),
        ("compile layer.onnx --emit library", "artifact or object"),
        ("opt layer.onnx --target host --target sm_80", "one target"),
    ],
)
def test_bad_usage(line, message):
    assert message in braze_command(*line.split(), status=2).stderr


def run_python(script, env):
    prelude = (
        "import braze, braze.backend, onnx, pytest\n"
        "from shell_support import *\n"
        "def devices(session): return {c['device'] for c in session.report()['clusters']}\n"
    )
    env = env | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", prelude + script], env=env, check=True, timeout=120)


def test_python_runs_on_a_gpu():
    script = """
session = braze.Session(LAYER, device="cuda", fallback=False, allow_tf32=False)
assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
assert devices(session) == {"cuda:0"}

supported = [braze.backend.supports_device(name) for name in ("CUDA", "CUDA:1", "CUDA:2", "TPU")]
assert supported == [True, True, False, False]
prepared = braze.backend.prepare(onnx.load_from_string(LAYER), "CUDA:1", fallback=False)
assert_layer_outputs(prepared.run(layer_inputs()), layer_inputs())
assert devices(prepared.session) == {"cuda:1"}
"""
    run_python(script, with_gpus("80,90"))


def test_the_gpu_is_tried_again_after_a_call_that_it_failed():
    script = """
import ctypes
open("gone.onnx", "wb").write(LAYER)
session = braze.Session("gone.onnx", device="cuda")
open("gone.onnx", "wb").close()
ran = []
with pytest.warns(braze.BrazeWarning, match="each call that fails so") as warned:
    for batch in range(1, 5):
        if batch % 2:
            ctypes.CDLL("libcuda.so.1").sim_cuda_fail_call(b"cuLaunchKernel", ctypes.c_int64(1), 2)
        assert_layer_outputs(session.run(None, layer_inputs(batch)), layer_inputs(batch))
        ran += {(c["device"], c["ran"]) for c in session.report()["clusters"]}
assert ran == [("cpu", "compiled"), ("cuda:0", "compiled")] * 2, ran
assert (len(warned), session.report()["compilations"]) == (1, 2)
"""
    run_python(script, with_gpus(quiet=1))


def test_after_a_fault_new_sessions_compile_for_the_cpu():
    script = """
import ctypes
session = braze.Session(LAYER, device="cuda")
ctypes.CDLL("libcuda.so.1").sim_cuda_fail_call(b"cuLaunchKernel", ctypes.c_int64(1), 700)
with pytest.warns(braze.BrazeWarning, match="ILLEGAL_ADDRESS") as warned:
    for _ in range(2):
        assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
assert len(warned) == 1
assert devices(session) == {"cpu"}

with pytest.warns(braze.BrazeWarning, match="out of use.*ILLEGAL_ADDRESS"):
    later = braze.Session(LAYER, device="cuda", fallback=False)
assert_layer_outputs(later.run(None, layer_inputs()), layer_inputs())
assert devices(later) == {"cpu"}
"""
    run_python(script, with_gpus())


SHARING = """
import numpy as np
from cuda_library import *
MODEL = b'''bir 1 graph(%x: f32[n, 4]) {
  %y = mul(%x, %x)
  %z = neg(%x)
  %flat = reshape(%z) : f32[4*n]
  return %y, %flat
}'''
def rows(count, start=0): return np.arange(start, start + 4 * count, dtype="f4").reshape(count, 4)
def copies(): return sum(calls_of(f"cuMemcpy{way}Async") for way in ("HtoD", "DtoH", "DtoD"))
"""


def run_sharing(script, devices="80"):
    checks = "\nassert not exports\nassert not last_violation()\n"
    run_python(SHARING + script + checks, with_gpus(devices))


def test_cuda_tensors_come_and_go_in_stream_order_without_copies():
    run_sharing("""
stream = Stream()
session = braze.Session(MODEL, device="cuda", fallback=False)
for step in range(6):
    x = Array(stream, rows(3, step))
    copied, waits = copies(), calls_of("cuStreamSynchronize")
    y, flat = session.run(None, {"x": x}, output_device="cuda")
    assert (copies() - copied, calls_of("cuStreamSynchronize") - waits) == (0, 1)
    assert (y.shape, y.dtype, y.device) == ((3, 4), np.float32, "cuda:0")
    assert np.array_equal(stream.read(y), x.values**2)
    assert np.array_equal(flat.numpy(), -x.values.ravel())
assert calls_of("cuCtxSynchronize") == 0

again, _ = session.run(None, {"x": y})
assert isinstance(again, np.ndarray) and np.array_equal(again, x.values**4)
del session
assert np.array_equal(np.asarray(y), x.values**2)
""")


def test_a_dropped_result_is_not_overwritten_while_its_consumer_reads_it():
    run_sharing("""
stream = Stream()
session = braze.Session(MODEL, device="cuda", fallback=False)
pending = [
    stream.start_reading(session.run(None, {"x": rows(3, step)}, output_device="cuda")[0])
    for step in range(6)
]
del session
stream.finish()
for step, array in enumerate(pending):
    assert np.array_equal(array, rows(3, step) ** 2)
""")


def test_cuda_tensors_may_be_anywhere_wherever_the_model_runs():
    run_sharing(
        """
stream = Stream(2)
for options in ({"device": "cuda:1"}, {"device": "cuda:0"}, {"mode": "interpret"}):
    session = braze.Session(MODEL, fallback=False, **{"device": "cuda"} | options)
    for count, offset in ((3, 0), (3, 4), (3, 4), (0, 0)):
        x = Array(stream, rows(count), offset=offset)
        y, _ = session.run(None, {"x": x}, output_device="cuda:1")
        assert y.device == "cuda:1"
        assert np.array_equal(stream.read(y), x.values**2)
""",
        devices="80,61,90",
    )


def test_what_cannot_be_shared_is_refused():
    run_sharing(
        """
session = braze.Session(MODEL, device="cuda", fallback=False)
stream = Stream()
session.run(None, {"x": Array(stream, rows(1), strides=(9, 1))})
for make, message in [
    (lambda: Array(stream, rows(4), strides=(1, 4)), "input 'x'.*contiguous"),
    (lambda: Array(stream, rows(4).astype("c8")), "input 'x'.*no element type"),
    (lambda: Array(stream, rows(4).astype("f8")), "input 'x' is f64"),
    (lambda: Array(Stream(1), rows(4)), "too old"),
]:
    with pytest.raises(braze.InvalidError, match=message):
        session.run(None, {"x": make()})
for device, message in {"gpu:x": "cpu, cuda or cuda:N", "cuda:3": "no cuda:3"}.items():
    with pytest.raises(braze.InvalidError, match=message):
        session.run(None, {"x": rows(1)}, output_device=device)
with pytest.raises(BufferError, match="numpy"):
    session.run(None, {"x": rows(1)}, output_device="cuda")[0].__dlpack__(dl_device=(1, 0))
""",
        devices="80,61",
    )
