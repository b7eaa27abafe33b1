"""Artifacts in libbraze_rt, on emulated CPUs."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from emulators import AARCH64, AARCH64_C, DOTPROD, x86

from schedule_models import CASES, Case
from shell_support import BUILD, ROOT, braze_command

NO_AVX = x86("Nehalem")
# Its opaque op runs in the interpreter, between two compiled clusters.
MIXED = Case(
    """g (float[n, m] x) => (float[n, 3] y, int64[n, 3] at) {
        three = Constant <value_ints = [3]> ()
        e = Exp (x)
        top, at = TopK (e, three)
        y = Softmax (top)
    }""",
    "exp",
    [[7, 20]],
)
BYTES = Case(
    """g (uint8[n, 6, 7, 9] x) => (int32[n, 20, 7, 9] y) {
        zero = Constant <value = uint8 {131}> ()
        w = Cast <to = 3> (q)
        y = ConvInteger <pads = [1, 1, 1, 1]> (x, w, zero)
    }""",
    "interleaved_product",
    [[2]],
    {"q": (20, 6, 3, 3)},
)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    builds = {"aarch64": (AARCH64_C, ROOT / "build-aarch64/lib"), "x86": (["cc"], BUILD / "lib")}
    for name, (compiler, libraries) in builds.items():
        source = Path(__file__).with_name("artifact_host.c")
        flags = [f"-I{ROOT}/api/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lbraze_rt"]
        subprocess.run([*compiler, source, *flags, "-o", folder / name], check=True)
    return folder


def check(case, targets, command, folder):
    """Gives the ways that the clusters ran, and the messages."""
    (folder / "source").write_bytes(case.model)
    flags = [word for target in targets for word in ("--target", target)]
    braze_command("compile", "source", "-o", "model.brz", "--no-fallback", *flags, cwd=folder)
    ports = onnx.load_from_string(case.model).graph.output
    dtypes = [onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in ports]
    for feed in case.feeds():
        for i, array in enumerate(feed.values()):
            array.tofile(folder / f"in{i}")
        sizes = [str(size) for array in feed.values() for size in array.shape]
        done = subprocess.run([*command, *sizes], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        *shapes, report = done.stdout.split("\n", len(ports))
        outputs = [
            np.fromfile(folder / f"out{i}", dtype).reshape([*map(int, shapes[i].split())])
            for i, dtype in enumerate(dtypes)
        ]
        case.assert_right(outputs, feed)
    return [cluster["ran"] for cluster in json.loads(report)["clusters"]], done.stderr


@pytest.mark.parametrize("name", CASES)
def test_aarch64_runs_its_code(name, hosts, tmp_path):
    ways, _ = check(CASES[name], ["x86-64-v3", "aarch64"], [*AARCH64, hosts / "aarch64"], tmp_path)
    assert set(ways) == {"compiled"}


@pytest.mark.parametrize(("emulator", "way"), [(AARCH64, "interpreted"), (DOTPROD, "compiled")])
def test_aarch64_multiplies_bytes_with_sdot_where_it_has_that(emulator, way, hosts, tmp_path):
    ways, _ = check(BYTES, ["aarch64-dotprod"], [*emulator, hosts / "aarch64"], tmp_path)
    assert set(ways) == {way}


def test_aarch64_runs_opaque_ops_beside_its_code(hosts, tmp_path):
    ways, _ = check(MIXED, ["aarch64"], [*AARCH64, hosts / "aarch64"], tmp_path)
    assert ways == ["compiled", "interpreted", "compiled"]


@pytest.mark.parametrize("name", CASES)
def test_a_cpu_without_avx_picks_the_code_that_it_can_run(name, hosts, tmp_path):
    targets = ["x86-64-v4", "x86-64-v2", "x86-64-v3"]
    ways, _ = check(CASES[name], targets, [*NO_AVX, hosts / "x86"], tmp_path)
    assert set(ways) == {"compiled"}


@pytest.mark.parametrize("name", ["layers", "depthwise", "rows", "loop", "int8"])
@pytest.mark.parametrize(("host", "emulator"), [("aarch64", AARCH64), ("x86", NO_AVX)])
def test_without_code_for_it_a_cpu_interprets_and_says_so(name, host, emulator, hosts, tmp_path):
    ways, messages = check(CASES[name], ["x86-64-v3"], [*emulator, hosts / host], tmp_path)
    assert set(ways) == {"interpreted"}
    assert "interpret" in messages
