"""Object files on emulated CPUs."""

import re

import numpy as np
import pytest
from emulators import AARCH64, AARCH64_C, DOTPROD, x86

from object_support import OK, UNSUPPORTED_CPU, ObjectProgram
from onnx_support import assert_same_outputs
from op_cases import Fed, OpCase, weights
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


def has_sdot(path):
    """By vector or by element. Code is aligned, and no weight of the test looks like either."""
    data = path.read_bytes()
    words = np.frombuffer(data, "<u4", len(data) // 4)
    return ((words & 0xFFE0FC00 == 0x4E809400) | (words & 0xFFC0F400 == 0x4F80E000)).any()


@pytest.mark.parametrize("target", ["aarch64", "aarch64-dotprod"])
def test_sdot_is_used_where_the_target_has_it_and_the_cpu_is_asked(target, tmp_path):
    # Not ONNX Runtime's sums, which saturate on a CPU without VNNI.
    matrix = weights(67, 37, dtype=np.int8)
    case = OpCase("MatMulInteger", [Fed("n 67", np.uint8), matrix, np.uint8(119)])
    model = case.model().SerializeToString()
    program = ObjectProgram(tmp_path, model, "--target", target, compiler=AARCH64_C)
    assert f"for {target}." in program.header
    assert has_sdot(tmp_path / "model.o") == (target != "aarch64")
    for count in (0, 1, 29):
        x = case.feed({"n": count})["a"]
        exact = [(x.astype(np.int32) - 119) @ matrix]
        assert_same_outputs(program.run([x], threads=2, emulator=DOTPROD).outputs, exact)
        older = program.run([x], emulator=AARCH64)
        if target == "aarch64":
            assert_same_outputs(older.outputs, exact)
        else:
            assert (older.status, older.wrote_nothing) == (UNSUPPORTED_CPU, True)
