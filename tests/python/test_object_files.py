"""braze compile --emit object, through C programs that link the result."""

import subprocess

import numpy as np
import pytest

from object_support import (
    INVALID_INPUT,
    OK,
    OUTPUT_TOO_SMALL,
    SCRATCH_TOO_SMALL,
    STRICT,
    ObjectProgram,
)
from schedule_models import CASES
from shell_support import LAYER, braze_command, model_bytes


def emit(folder, model, name="model.o", *flags, status=0):
    (folder / "source").write_bytes(model)
    words = ["compile", "source", "--emit", "object", "-o", name, *flags]
    return braze_command(*words, cwd=folder, status=status)


@pytest.mark.parametrize("name", CASES)
def test_every_schedule_is_right_in_the_scratch_that_it_asks_for(name, tmp_path):
    case = CASES[name]
    program = ObjectProgram(tmp_path, case.model)
    for feed in case.feeds():
        alone, shared = (program.run(feed.values(), threads=count) for count in (1, 3))
        case.assert_right(alone.outputs, feed)
        assert (shared.status, shared.rooms) == (OK, alone.rooms)


def test_large_kernels_are_shared_and_small_ones_are_not(tmp_path):
    program = ObjectProgram(tmp_path, CASES["layers"].model)
    assert program.run([np.ones((500, 70), np.float32)], threads=2).launches > 0
    program = ObjectProgram(tmp_path, CASES["branch"].model)
    assert program.run([np.ones(5, np.float32)], threads=2).launches == 0


@pytest.mark.parametrize("name", ["attention", "loop"])
def test_too_little_memory_is_a_status(name, tmp_path):
    program = ObjectProgram(tmp_path, CASES[name].model)
    inputs = list(CASES[name].feeds())[-1].values()
    whole = program.run(inputs, threads=2)
    statuses = set()
    for missing in np.linspace(1, whole.scratch_bytes, 20).astype(int):
        outcome = program.run(inputs, threads=2, more_scratch=-missing)
        statuses.add(outcome.status)
        assert outcome.rooms == whole.rooms if outcome.status == OK else outcome.wrote_nothing
    assert statuses - {OK} == {SCRATCH_TOO_SMALL}
    outcome = program.run(inputs, more_output=-1)
    assert (outcome.status, outcome.wrote_nothing) == (OUTPUT_TOO_SMALL, True)


def test_bad_sizes_indices_and_null_inputs_are_a_status(tmp_path):
    program = ObjectProgram(tmp_path, CASES["indices"].model)
    x = np.ones((5, 2), np.float32)
    outcomes = [program.run([np.array([1, 5]), x]), program.run([np.array([]), x], sizes=(1, 2))]
    for sizes in [(-1, 2), (1 << 49, 2), (1 << 40, 1 << 40)]:
        outcomes.append(program.run([np.array([1]), x], sizes=sizes))
    assert {(each.status, each.wrote_nothing) for each in outcomes} == {(INVALID_INPUT, True)}


def test_sizes_that_depend_on_data(tmp_path):
    program = ObjectProgram(
        tmp_path,
        model_bytes("""g (int64 count, float[n] x) => (float[m] y) {
            yes = Constant <value = bool {1}> ()
            y = Loop <body = b (int64 i, bool go, float[k] old) => (bool again, float[l] new) {
                again = Identity (go)
                new = Concat <axis = 0> (old, x)
            }> (count, yes, x)
        }"""),
    )
    assert "depend on the data" in program.header
    inputs = [np.array(999), np.arange(3, dtype=np.float32)]
    short = program.run(inputs)
    assert (short.status, short.shapes) == (SCRATCH_TOO_SMALL, [(-1,)])
    short = program.run(inputs, more_scratch=200_000)
    assert (short.status, short.shapes) == (OUTPUT_TOO_SMALL, [(3000,)])
    [y] = program.run(inputs, more_scratch=200_000, more_output=12_000).outputs
    np.testing.assert_array_equal(y, np.tile(inputs[1], 1000))


def test_outputs_that_take_no_work(tmp_path):
    text = b"""bir 1
    graph(%x: i16[n]) {
      %c = constant([4, 5]) : i16[2]
      return %x, %c, %x as "again"
    }"""
    x = np.arange(77, dtype=np.int16)
    outputs = ObjectProgram(tmp_path, text).run([x]).outputs
    assert [each.tolist() for each in outputs] == [x.tolist(), [4, 5], x.tolist()]


def test_an_input_that_decides_the_graph_must_keep_its_value(tmp_path):
    model = model_bytes(
        "g (float[2, 3] x, int64[1] axes) => (float[a, b, c] y) { y = Unsqueeze (x, axes) }"
    )
    assert "axes" in emit(tmp_path, model, status=1).stderr
    np.save(tmp_path / "axes.npy", np.array([1]))
    program = ObjectProgram(tmp_path, model, "--input", "axes=axes.npy")
    x = np.ones((2, 3), np.float32)
    assert program.run([x, np.array([1])]).outputs[0].shape == (2, 1, 3)
    assert program.run([x, np.array([0])]).status == INVALID_INPUT


def test_random_numbers_follow_the_callers_entropy(tmp_path):
    model = model_bytes("g (float[n] x) => (float[n] y) { y = RandomUniformLike (x) }")
    program = ObjectProgram(tmp_path, model)
    x = np.zeros(50, np.float32)
    first, same, other = (program.run([x, np.array([7, call])]).rooms for call in (0, 0, 1))
    assert first == same != other


def test_several_models_with_odd_names_link_into_one_program_without_any_library(tmp_path):
    odd = r"""bir 1
    graph(%"*/ int": f32[t], %"int": f32[t], %"??/\x0a": f32["a */ b"], %"é": f32[]) {
      %y = add(%"*/ int", %"int")
      return %y as "errno", %"??/\x0a" as "errno_", %"é" as "/*"
    }"""
    emit(tmp_path, odd.encode(), "3 d-model.o")
    emit(tmp_path, LAYER, "layer.o")
    (tmp_path / "main.c").write_text("""
        #include "3 d-model.h"
        #include "layer.h"
        #include "layer.h"
        static model_3_d_model_call odd;
        static layer_call layer;
        int main(void) {
          odd.dim_t = 5;
          layer.dim_batch = 3;
          if (model_3_d_model_measure(&odd) != 0 || layer_measure(&layer) != 0) return 1;
          return odd.out_errno.bytes == 20 && layer.out_hidden.shape[0] == 3 ? 0 : 2;
        }""")
    objects = ["3 d-model.o", "layer.o"]
    for language in (["cc", "-std=c99", "-static"], ["c++", "-std=c++11", "-fPIE", "-pie"]):
        subprocess.run([*language, *STRICT, "main.c", *objects], cwd=tmp_path, check=True)
        subprocess.run(["./a.out"], cwd=tmp_path, check=True)
    shared = ["cc", "-shared", "-nostdlib", "-Wl,-z,defs,-z,text,--fatal-warnings"]
    subprocess.run([*shared, *objects], cwd=tmp_path, check=True)


def test_the_same_model_gives_the_same_bytes(tmp_path):
    files = []
    for threads in (1, 2):
        emit(tmp_path, CASES["winograd"].model, "model.o", "--threads", threads)
        files.append([(tmp_path / name).read_bytes() for name in ("model.o", "model.h")])
    assert files[0] == files[1]


@pytest.mark.parametrize(
    ("model", "flags", "named"),
    [
        (model_bytes("g (float[n] x) => (int64[1, k] at) { at = NonZero (x) }"), [], "node 'at'"),
        (model_bytes("g (string[n] x) => (string[n] y) { y = Identity (x) }"), [], "input 'x'"),
        (b"bir 1\ngraph(%x: f32[n]) {\n%y = neg(%x) on(cuda:0)\nreturn %y\n}", [], "node 'y'"),
        (LAYER, ["--target", "sm_80"], "sm_80"),
        (LAYER, ["--inject-fault", "compile:0"], "injected fault"),
    ],
    ids=["opaque", "strings", "request", "target", "fault"],
)
def test_what_needs_the_runtime_is_refused(model, flags, named, tmp_path):
    message = emit(tmp_path, model, "model.o", *flags, status=1).stderr
    assert named in message
    assert "libbraze_rt" in message
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_no_other_file_is_harmed(tmp_path):
    (tmp_path / "mine.h").write_text("int mine;")
    assert "mine.h" in emit(tmp_path, LAYER, "mine.o", status=1).stderr
    assert "header" in emit(tmp_path, LAYER, "model.h", status=1).stderr
    assert "folder" in emit(tmp_path, LAYER, "missing/model.o", status=1).stderr
    two = ["--target", "aarch64", "--target", "host"]
    assert "one target" in emit(tmp_path, LAYER, "model.o", *two, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.h", "source"]
    assert (tmp_path / "mine.h").read_text() == "int mine;"
