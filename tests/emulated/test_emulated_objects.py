"""Object files on emulated CPUs."""

import re

import pytest
from emulators import AARCH64, AARCH64_C, x86

from object_support import OK, UNSUPPORTED_CPU, ObjectProgram
from schedule_models import CASES

MACHINES = {"aarch64": (AARCH64_C, AARCH64), "x86-64-v2": (["cc"], x86("Nehalem"))}


@pytest.mark.parametrize("target", MACHINES)
@pytest.mark.parametrize("name", CASES)
def test_every_schedule_is_right(name, target, tmp_path):
    case = CASES[name]
    compiler, emulator = MACHINES[target]
    program = ObjectProgram(tmp_path, case.model, "--target", target, compiler=compiler)
    assert re.search(case.kernel, " ".join(program.kernels()))
    for feed in case.feeds():
        case.assert_right(program.run(feed.values(), threads=2, emulator=emulator).outputs, feed)


@pytest.mark.parametrize(
    ("target", "cpu", "status"),
    [
        ("x86-64-v2", "core2duo", UNSUPPORTED_CPU),
        ("x86-64-v3", "Nehalem", UNSUPPORTED_CPU),
        ("x86-64-v3", "max,-avx2", UNSUPPORTED_CPU),
        ("x86-64-v3", "max,-fma", UNSUPPORTED_CPU),
        ("x86-64-v3", "max,-xsave", UNSUPPORTED_CPU),
        ("x86-64-v3", "max", OK),
        ("x86-64-v4", "max,-avx512f", UNSUPPORTED_CPU),
    ],
)
def test_a_cpu_that_lacks_a_feature_gets_a_status(target, cpu, status, tmp_path):
    case = CASES["layers"]
    program = ObjectProgram(tmp_path, case.model, "--target", target)
    assert program.run(next(case.feeds()).values(), emulator=x86(cpu)).status == status
