"""Sessions whose model's files change, and the memory that their independence takes."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import braze
import graph_defs as tf
from artifact_support import assert_same_bits, ways
from shell_support import SANITIZED, braze_command, onnx_model

WIDTH = 768
ROWS = [3, 700, 41]


def weights(seed, width=WIDTH):
    random = np.random.default_rng(seed)
    return {
        name: random.standard_normal((width, width), np.float32) / 16
        for name in ("table", "first", "second")
    }


def expected(seed, width=WIDTH):
    table, first, second = weights(seed, width).values()
    hidden = table[np.array(ROWS) % width].astype(float) @ first
    return {"hidden": hidden, "y": hidden @ second.T}


def network(seed, width=WIDTH):
    """Runs read the table where it lies, and the matrices once they are packed."""
    model = onnx_model(f"""
        network (int64[n] rows) => (float[n, {width}] y) {{
            picked = Gather (table, rows)
            hidden = MatMul (picked, first)
            y = Gemm <transB = 1> (hidden, second)
        }}""")
    for name, array in weights(seed, width).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def write_onnx(seed):
    onnx.save(network(seed), "model")
    return Path("model")


def write_external(seed):
    Path("data").write_bytes(b"")
    model = network(seed)
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, "data")
    onnx.save(model, "model")
    return Path("data")


def write_artifact(seed):
    braze.compile(network(seed).SerializeToString(), "new.brz")
    Path("model").write_bytes(Path("new.brz").read_bytes())
    return Path("model")


def write_graph_def(seed):
    graph = tf.graph_def(
        tf.placeholder("rows", [-1], "int64"),
        *(tf.const(name, array) for name, array in weights(seed).items()),
        tf.const("axis", 0, "int32"),
        tf.node("picked", "GatherV2", "table", "rows", "axis"),
        tf.node("hidden", "MatMul", "picked", "first"),
        tf.node("y", "MatMul", "hidden", "second", transpose_b=True),
    )
    Path("model").write_bytes(graph)
    return Path("model")


def assert_answers(session, seed, name="y", width=WIDTH):
    (result,) = session.run([name], {"rows": np.array(ROWS) % width})
    np.testing.assert_allclose(result, expected(seed, width)[name], atol=1e-4)


def copy_of(session):
    return pickle.loads(pickle.dumps(session))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("mode", ["jit", "interpret", "tiered"])
@pytest.mark.parametrize("write", [write_onnx, write_external, write_artifact, write_graph_def])
def test_answers_do_not_depend_on_the_files(write, mode):
    path = write(0)
    session = braze.Session("model", mode, fallback=False)
    write(1)
    assert_answers(session, 0)
    os.truncate(path, 100)
    while mode == "tiered" and ways(session.report()) != {"cpu compiled"}:
        assert_answers(session, 0)
    assert_answers(session, 0)


@pytest.mark.parametrize("write", [write_onnx, write_external, write_graph_def])
@pytest.mark.parametrize("is_cut", [False, True])
def test_what_needs_a_changed_file_says_so(write, is_cut):
    path = write(0)
    session = braze.Session("model")
    before = session.run(None, {"rows": ROWS})
    os.truncate(path, 100) if is_cut else write(1)
    for needs_file in (lambda: assert_answers(session, 0, "hidden"), lambda: copy_of(session)):
        with pytest.raises(braze.InvalidError, match=f"{path}' has changed"):
            needs_file()
    assert_same_bits(session.run(None, {"rows": ROWS}), before)
    write(0)
    assert_answers(session, 0, "hidden")
    assert_answers(copy_of(session), 0)


@pytest.mark.parametrize("write", [write_onnx, write_external, write_artifact])
def test_a_file_that_is_deleted_or_replaced_by_renaming_still_serves(write):
    path = write(0)
    session = braze.Session("model")
    path.unlink()
    write(1)
    assert_answers(copy_of(session), 0)
    if write is not write_artifact:
        assert_answers(session, 0, "hidden")
    assert_answers(session, 0)


def test_a_small_model_never_needs_its_file_again():
    onnx.save(network(0, 64), "model")
    session = braze.Session("model")
    onnx.save(network(1, 64), "model")
    assert_answers(session, 0, "hidden", 64)
    assert_answers(copy_of(session), 0, "y", 64)


@pytest.mark.filterwarnings("ignore:.*injected fault")
@pytest.mark.parametrize("fault", ["compile", "compile:0", "load:1", "pass"])
def test_a_fallback_has_the_old_weights(fault):
    path = write_onnx(0)
    session = braze.Session("model", inject_fault=fault)
    os.truncate(path, 0)
    assert_answers(session, 0)
    with pytest.raises(braze.InvalidError, match="out of range"):
        session.run(None, {"rows": [WIDTH]})


def test_a_file_that_is_open_for_writing_is_copied_too():
    with write_onnx(0).open("r+b") as file:
        session = braze.Session("model")
        file.truncate(0)
    assert_answers(session, 0)


def test_a_model_may_have_more_files_than_a_session_keeps_open():
    count = 20
    sums = " ".join(f"s{i + 1} = MatMul (s{i}, w{i})" for i in range(count))
    model = onnx_model(f"g (float[1, {WIDTH}] s0) => (float[1, {WIDTH}] s{count}) {{ {sums} }}")
    shift = np.roll(np.eye(WIDTH, dtype="f"), 1, axis=1)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(shift, f"w{i}") for i in range(count)
    )
    onnx.save(model, "model", save_as_external_data=True, all_tensors_to_one_file=False)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    session = braze.Session("model")
    assert len(list(Path("/proc/self/fd").iterdir())) < descriptors + count
    x = np.arange(WIDTH, dtype="f")[None]
    np.testing.assert_array_equal(session.run(["s19"], {"s0": x})[0], np.roll(x, 19))
    Path("w19").unlink()
    with pytest.raises(braze.InvalidError, match="w19' has changed"):
        session.run(["s1"], {"s0": x})


def test_saving_during_a_load_gives_one_of_the_models_or_an_error():
    versions = [network(seed).SerializeToString() for seed in (0, 1)]
    answers = [expected(seed)["y"] for seed in (0, 1)]
    for delay in (0, 0.001, 0.003, 0.01, 0.03):
        Path("model").write_bytes(versions[0])
        writer = threading.Timer(delay, Path("model").write_bytes, [versions[1]])
        writer.start()
        try:
            (result,) = braze.Session("model").run(None, {"rows": ROWS})
        except braze.InvalidError:
            continue
        finally:
            writer.join()
        assert any(np.allclose(result, answer, atol=1e-4) for answer in answers)


def test_only_those_who_ask_share_the_file():
    path = write_onnx(0).resolve()
    for maps in (False, True):
        session = braze.Session(path, map_weights=maps)
        assert (str(path) in Path("/proc/self/maps").read_text()) == maps
        assert_answers(session, 0)
    assert "y: f32" in braze_command("run", path, "--random-inputs", "--map-weights").stdout


def test_a_file_that_exceeds_the_memory_can_only_be_mapped():
    write_external(0)
    os.truncate("data", 4 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with pytest.raises(braze.InvalidError, match=r"out of memory.*\n.*--map-weights"):
        braze.Session("model")
    assert_answers(braze.Session("model", map_weights=True), 0)


PRIVATE_MEMORY = """
import re, sys, time, braze

def private():
    return 1024 * int(re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1])

braze.Session("small").run(None, {"rows": [0]})
start = private()
session = braze.Session("model", sys.argv[1])
while sys.argv[1] == "tiered" and session.report()["compilations"] == 0:
    time.sleep(0.01)
for _ in range(2):
    session.run(None, {"rows": [0]})
print(private() - start)
"""


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds freed memory back")
@pytest.mark.parametrize("mode", ["jit", "interpret", "tiered"])
def test_weights_are_held_once(mode):
    onnx.save(network(0, 64), "small")
    onnx.save(network(0, 3000), "model")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    held = subprocess.check_output([sys.executable, "-c", PRIVATE_MEMORY, mode], env=environment)
    assert int(held) < 1.15 * Path("model").stat().st_size
