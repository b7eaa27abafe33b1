"""What the libraries export and need, and libbraze_rt at work."""

import json
import re
import subprocess

import numpy as np
import onnxruntime
import pytest

from shell_support import BUILD, ROOT, braze_command, with_gpus

LIBRARIES = BUILD / "lib"
DIGITS = ROOT / "examples" / "digits" / "model.onnx"

# Prints the digit for a blank image, and the report.
HOST = r"""
#include <stdio.h>
#include <braze/c_api.h>

int main(int count, char** words) {
  const braze_session_options options = {.struct_size = sizeof options, .no_fallback = count > 2};
  const uint8_t image[64] = {0};
  const int64_t shape[] = {1, 8, 8};
  braze_session* session;
  braze_tensor *pixels, *outputs[2];
  char* report;
  if (braze_session_open(words[1], &options, &session) ||
      braze_tensor_borrow(BRAZE_U8, shape, 3, image, &pixels) ||
      braze_session_run(session, &(braze_input){"pixels", pixels}, 1, outputs, 2, NULL) ||
      braze_session_report(session, &report)) {
    fputs(braze_last_error(), stderr);
    return 1;
  }
  printf("%d\n%s", (int)*(int64_t*)braze_tensor_data(outputs[0]), report);
  return 0;
}
"""

LINK_FLAGS = {
    "shared": [f"-L{LIBRARIES}", "-lbraze_rt", f"-Wl,-rpath,{LIBRARIES}"],
    "static": [LIBRARIES / "libbraze_rt.a", "-lstdc++", "-lm"],
}


def output_of(*words):
    return subprocess.check_output(words, text=True)


def exports(library):
    return set(output_of("nm", "-DC", "--defined-only", "-j", LIBRARIES / library).splitlines())


def stripped_size(file, folder):
    output_of("strip", "-o", folder / "stripped", file)
    return (folder / "stripped").stat().st_size


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    (folder / "host.c").write_text(HOST)
    compiler = ("gcc", "-std=c99", "-Wall", "-Werror", f"-I{ROOT}/api/include", folder / "host.c")
    for kind, flags in LINK_FLAGS.items():
        output_of(*compiler, "-o", folder / kind, *flags)
    return folder


@pytest.fixture(scope="module")
def digit():
    pixels = np.zeros((1, 8, 8), np.uint8)
    return onnxruntime.InferenceSession(DIGITS).run(None, {"pixels": pixels})[0][0]


def artifact(folder, target):
    braze_command("compile", DIGITS, "-o", folder / "digits.brz", "--target", target)
    return folder / "digits.brz"


def run(host, *words, env=None):
    return subprocess.run([host, *words], capture_output=True, text=True, env=env, check=False)


def what_ran(done, digit):
    assert done.returncode == 0, done.stderr
    answer, text = done.stdout.split("\n", 1)
    report = json.loads(text)
    assert (int(answer), report["compilations"]) == (digit, 0)
    return {(cluster["device"], cluster["ran"]) for cluster in report["clusters"]}


@pytest.mark.parametrize("library", ["libbraze.so", "libbraze_rt.so"])
def test_only_our_own_symbols_are_exported(library):
    names = exports(library)
    ours = r"braze_\w+$|((typeinfo|typeinfo name|vtable) for )?braze::"
    assert [name for name in names if not re.match(ours, name)] == []
    header = (ROOT / "api" / "include" / "braze" / "c_api.h").read_text()
    declared = set(re.findall(r"BRAZE_API [^(]*?(braze_\w+)\(", header))
    assert {name for name in names if name.startswith("braze_")} == declared


def test_the_runtime_has_the_whole_session_but_for_graphs():
    missing = exports("libbraze.so") - exports("libbraze_rt.so")
    assert [
        name for name in missing if not re.search("tools::|Graph|Expr|Operand|Size", name)
    ] == []


def test_the_runtime_is_small_and_needs_only_the_languages_libraries(hosts, tmp_path):
    for file in (LIBRARIES / "libbraze_rt.so", hosts / "static"):
        assert stripped_size(file, tmp_path) <= 4_000_000
        needed = re.findall(r"NEEDED.*\[(\S+?)\.so", output_of("readelf", "-d", file))
        assert [n for n in needed if not re.match(r"lib(stdc\+\+|gcc_s|m|c)$|ld-linux", n)] == []


@pytest.mark.parametrize("kind", LINK_FLAGS)
def test_the_runtime_runs_an_artifact(hosts, digit, kind, tmp_path):
    done = run(hosts / kind, artifact(tmp_path, "host"), "no-fallback")
    assert what_ran(done, digit) == {("cpu", "compiled")}
    assert done.stderr == ""


def test_the_runtime_uses_a_gpu_and_interprets_without_one(hosts, digit, tmp_path):
    file = artifact(tmp_path, "sm_80")
    done = run(hosts / "shared", file, "no-fallback", env=with_gpus())
    assert ("cuda:0", "compiled") in what_ran(done, digit)

    done = run(hosts / "shared", file)
    assert what_ran(done, digit) == {("cpu", "interpreted")}
    assert "has no code for this machine" in done.stderr
    assert "fallback is off" in run(hosts / "shared", file, "no-fallback").stderr


def test_the_runtime_points_other_models_to_the_compiler(hosts):
    done = run(hosts / "shared", DIGITS)
    assert done.returncode == 1
    assert f"braze compile {DIGITS}" in done.stderr
