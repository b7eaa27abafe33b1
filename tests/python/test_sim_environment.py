"""The test driver's environment variables, which it reads once per process."""

import json
import os
import subprocess
import sys

import pytest

from shell_support import BUILD

# Prints the result of each call, and the number of devices. It leaks what it allocates.
PROGRAM = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
count, context, address = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
print(
    cuda.cuInit(0),
    cuda.cuDeviceGetCount(ctypes.byref(count)),
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
    cuda.cuCtxPushCurrent_v2(context),
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(100)),
    cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(100)),
    "devices", count.value,
)
"""


def run(**variables):
    inherited = {name: value for name, value in os.environ.items() if "CUDA" not in name}
    command = [sys.executable, "-S", "-c", PROGRAM, BUILD / "sim" / "libcuda.so.1"]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "0 0 0 0 0 0 devices 1"),
        ({"SIM_CUDA_DEVICES": "80,90"}, "0 0 0 0 0 0 devices 2"),
        ({"SIM_CUDA_DEVICES": ""}, "100 3 3 3 3 3 devices 0"),
        ({"SIM_CUDA_DEVICES": "80,90", "CUDA_VISIBLE_DEVICES": "1,5,0"}, "0 0 0 0 0 0 devices 1"),
        ({"SIM_CUDA_INIT_RESULT": "34"}, "34 34 34 34 34 34 devices 0"),
        ({"SIM_CUDA_MEMORY": "150"}, "0 0 0 0 0 2 devices 1"),
        ({"SIM_CUDA_FAIL": "5:2"}, "0 0 0 0 2 0 devices 1"),
        ({"SIM_CUDA_FAIL": "cuMemAlloc:1:700"}, "0 0 0 0 700 700 devices 1"),
    ],
)
def test_a_variable_configures_the_driver(variables, expected):
    assert run(**variables).stdout.strip() == expected


def test_a_violation_is_printed_unless_quiet():
    assert "cuDeviceGetCount: cuInit has not succeeded" in run(SIM_CUDA_DEVICES="").stderr
    assert run(SIM_CUDA_DEVICES="", SIM_CUDA_QUIET="1").stderr == ""


def test_a_malformed_variable_is_named():
    result = run(SIM_CUDA_DEVICES="sm_80")
    assert result.returncode == 2
    assert "SIM_CUDA_DEVICES: 'sm_80' is not a number" in result.stderr


def test_the_report_shows_what_leaked(tmp_path):
    run(SIM_CUDA_REPORT=str(tmp_path / "report.json"), SIM_CUDA_DEVICES="80,90")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["calls"] == 6
    assert report["live_bytes"] == 200
    assert report["retained_contexts"] == report["pushed_contexts"] == 1
    assert report["launches_on"] == [0, 0]
