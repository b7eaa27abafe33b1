"""Variables that live in a session."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import braze
from graph_defs import const, graph_def, node, placeholder, variable
from onnx_support import EACH_MODE, assert_same_outputs, open_session
from shell_support import braze_command, with_gpus

START = np.arange(40, dtype=np.float32)
ONES = np.ones(40, np.float32)


def counter(device=""):
    """`step` adds x to w. `after` and `guarded` follow it; `before` is not ordered against it."""
    return graph_def(
        *(placeholder("x", [40]), placeholder("fine", [], "bool"), const("start", START)),
        variable("handle", [40], shared_name="w", device=device),
        node("init", "AssignVariableOp", "handle", "start"),
        node("step", "AssignAddVariableOp", "handle", "x", device="/cpu:0" if device else ""),
        node("before", "ReadVariableOp", "handle"),
        node("after", "ReadVariableOp", "handle", "^step"),
        node("guarded", "Assert", "fine", "^step"),
        node("scaled", "Mul", "before", "x", device=device),
        node("is_set", "VarIsInitializedOp", "handle"),
    )


def assert_holds(session, wanted):
    assert_same_outputs([session.get_variables()["w"]], [wanted])


@EACH_MODE
def test_reads_and_writes_are_in_order(mode):
    session = open_session(counter(), mode)
    assert session.list_variables() == [braze.Port("w", "tensor(float)", [40])]
    assert session.get_variables() == {}
    assert session.run(["is_set"], {}) == [False]
    for fetches in (["before"], ["before", "is_set"]):
        with pytest.raises(braze.InvalidError, match="variable 'w' has no value"):
            session.run(fetches, {})
    assert session.run(["init"], {}) == [None]
    assert session.run(["is_set"], {}) == [True]
    assert_same_outputs(session.run(["after", "before"], {"x": ONES}), [START + 1, START])
    assert_same_outputs(session.run(["before"], {}), [START + 1])
    assert session.run(["^after"], {"x": ONES}) == [None]
    assert_holds(session, START + 2)


@EACH_MODE
def test_a_call_that_fails_changes_nothing(mode):
    session = open_session(counter(), mode)
    session.set_variables({"w": START})
    with pytest.raises(braze.InvalidError, match="assertion failed"):
        session.run(["guarded"], {"x": ONES, "fine": False})
    assert_holds(session, START)
    session.run(["guarded"], {"x": ONES, "fine": True})
    assert_holds(session, START + 1)


def test_values_are_copied_and_checked():
    session = braze.Session(counter())
    mine = START.copy()
    session.set_variables({"w:0": mine})
    for array in (mine, session.get_variables(["w"])["w"], *session.run(["after"], {"x": ONES})):
        array[:] = -1
    with pytest.raises(braze.InvalidError, match=r"'w' is f32\[40\], and cannot hold f32\[2\]"):
        session.set_variables({"w:0": ONES, "w": [1, 2]})
    with pytest.raises(braze.InvalidError, match="no variable 'v'"):
        session.set_variables({"w": ONES, "v": ONES})
    assert_holds(session, START + 1)


def test_threads_lose_no_update():
    session = braze.Session(counter(), mode="tiered")
    session.run(["init"], {})
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: session.run(["after"], {"x": ONES})[0][0], range(200)))
    assert sorted(seen) == list(range(1, 201))


def test_they_are_saved_restored_and_pickled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph.pb").write_bytes(counter())
    np.save("x.npy", ONES)
    done = braze_command("run", "graph.pb", "--fetch", "init", "--save-variables", "0.npz")
    assert done.stdout == "init: no value\n"
    session = braze.Session("graph.pb")
    session.restore_variables("0.npz")
    session = pickle.loads(pickle.dumps(session))
    session.run(["step"], {"x": ONES})
    session.save_variables("1.npz")
    braze_command("compile", "graph.pb", "--fetch", "step", "--fetch", "before", "-o", "step.brz")
    Path("step.bir").write_text(braze_command("opt", "step.brz").stdout)
    for model in ("step.brz", "step.bir"):
        words = ("run", model, "--input", "x=x.npy", "--variables", "1.npz")
        braze_command(*words, "--no-fallback", "--save-variables", "1.npz")
        assert (
            "'step' must be fetched too"
            in braze_command(*words, "--fetch", "before", status=1).stderr
        )
    assert_same_outputs([np.load("1.npz")["w"]], [START + 3])
    with pytest.raises(braze.InvalidError, match=r"cannot read 'graph\.pb'"):
        session.restore_variables("graph.pb")
    words = ("compile", "graph.pb", "--fetch", "step", "--emit", "object")
    assert "'w' is a variable" in braze_command(*words, status=1).stderr


ON_GPUS = """
import ctypes, warnings, pytest, braze
from test_tensorflow_variables import *

driver = ctypes.CDLL("libcuda.so.1")
driver.sim_cuda_calls_of.restype = ctypes.c_int64
warnings.simplefilter("ignore")
session = braze.Session(counter("/gpu:1"))
session.set_variables({"w": START})

def step():
    session.run(["step"], {"x": ONES})

def fail_next_launch(code):
    driver.sim_cuda_fail_call(b"cuLaunchKernel", ctypes.c_int64(1), code)
"""


def run_on_gpus(script):
    folder = Path(__file__).parent
    env = with_gpus("80,90", quiet=1) | {"PYTHONPATH": str(Path(braze.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", ON_GPUS + script], check=True, cwd=folder, env=env)


def test_a_variable_stays_on_its_gpu_and_a_call_that_falls_back_updates_it_once():
    run_on_gpus("""
for _ in range(3):
    step()
assert [each["device"] for each in session.report()["clusters"]] == ["cuda:1"]
copies = lambda way: driver.sim_cuda_calls_of(f"cuMemcpy{way}Async".encode())
assert (copies("HtoD"), copies("DtoH")) == (4, 0)
fail_next_launch(701)
step()
(cluster,) = session.report()["clusters"]
assert (cluster["device"], cluster["ran"]) == ("cpu", "compiled")
step()
assert_holds(session, START + 5)
""")


def test_a_lost_gpu_takes_the_only_copy_with_it():
    run_on_gpus("""
step()
fail_next_launch(700)
lost = "'w' is lost: cuda:1 has failed, and held its only"
for attempt in (step, step, session.get_variables):
    with pytest.raises(braze.InvalidError, match=lost):
        attempt()
session.set_variables({"w": START})
step()
assert_holds(session, START + 1)
""")


def test_a_lost_gpu_costs_nothing_where_the_host_has_a_copy():
    run_on_gpus("""
step()
session.get_variables()
fail_next_launch(700)
step()
assert_holds(session, START + 2)
""")
