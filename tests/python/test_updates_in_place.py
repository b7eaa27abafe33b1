"""Large variables are updated in their own memory, yet a call that fails changes none."""

import contextlib
import ctypes
import itertools
import json
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import braze
from graph_defs import const, graph_def, node, placeholder, variable
from onnx_support import assert_same_outputs
from shell_support import braze_command, with_gpus

SHAPE = [2200, 31]
LIVE_BYTES = 28  # its place in SimCudaCounters
RANDOM = np.random.default_rng(0)
START = {name: RANDOM.integers(-9, 9, SHAPE).astype(np.float32) for name in ("m", "t", "u", "w")}


def optimizer(device=""):
    """`w` follows a momentum `m`. Rows are added to `t`, and replace those of `u`."""
    return graph_def(
        *(variable(name, SHAPE, device=device) for name in START),
        *(placeholder(name, [-1], "int32") for name in ("rows", "others")),
        *(placeholder("g", [31]), placeholder("fine", [], "bool"), const("half", 0.5)),
        *(node(f"old_{name}", "ReadVariableOp", name) for name in START),
        node("decayed", "Mul", "old_m", "half"),
        node("new_m", "AddV2", "decayed", "g"),
        # This reads the old momentum, whose memory the new one takes.
        node("move", "Sub", "new_m", "old_m"),
        node("set_m", "AssignVariableOp", "m", "new_m"),
        node("set_w", "AssignSubVariableOp", "w", "move"),
        node("set_t", "ResourceScatterAdd", "t", "rows", "half"),
        node("set_u", "ResourceScatterUpdate", "u", "others", "half"),
        node("step", "Assert", "fine", "^set_m", "^set_w", "^set_t", "^set_u"),
        node("gap", "AddV2", "old_w", "old_m"),
    )


def feed(rows=(3, 7, 3), others=(5,), fine=True):
    rows, others = np.array(rows, np.int32), np.array(others, np.int32)
    return {"g": np.arange(31, dtype=np.float32), "rows": rows, "others": others, "fine": fine}


def stepped(values, given):
    m, t, u = values["m"] * 0.5 + given["g"], values["t"].copy(), values["u"].copy()
    np.add.at(t, given["rows"], 0.5)
    u[given["others"]] = 0.5
    return {"m": m, "t": t, "u": u, "w": values["w"] - (m - values["m"])}


def opened(device="", fetches=("step",), **options):
    options = {"fallback": False, "device": "cuda" if device else "cpu"} | options
    session = braze.Session(optimizer(device), fetches=fetches, **options)
    session.set_variables(START)
    return session


def assert_holds(session, values):
    assert_same_outputs([session.get_variables()[name] for name in values], list(values.values()))


def addresses(session):
    return [session._native.view_variable(name).ctypes.data for name in START]


def test_the_variables_stay_where_they_are():
    session, values = opened(), START
    before = addresses(session)
    for given in (feed(), feed(rows=[], others=[]), feed(rows=[2199, 0], others=[1, 1])):
        session.run(None, given)
        values = stepped(values, given)
        assert_holds(session, values)
    assert addresses(session) == before
    assert {cluster["ran"] for cluster in session.report()["clusters"]} == {"compiled"}


def test_a_view_is_not_written_over():
    session = opened()
    views = [session._native.view_variable(name) for name in "tw"]
    session.run(None, feed())
    assert_same_outputs(views, [START["t"], START["w"]])
    assert_holds(session, stepped(START, feed()))


def test_a_table_that_is_viewed_after_each_step_takes_turns_between_two_blocks():
    session, values, kept = opened(), START, None
    view = session._native.view_variable("t")
    blocks = set()
    for step in range(9):
        given = feed(rows=[step, 7, step * 100])
        session.run(None, given)
        assert_same_outputs([view], [values["t"]])
        values = stepped(values, given)
        given["rows"][:] = 0
        if step == 5:
            kept = view, view.copy()
        view = session._native.view_variable("t")
        blocks.add(view.ctypes.data)
        assert_holds(session, values)
        assert len(blocks) <= 2 + (step > 5)
    assert_same_outputs([kept[0]], [kept[1]])


@pytest.mark.parametrize("name", ["old_m", "old_t", "new_m", "move"])
def test_a_fetched_value_is_not_written_over(name):
    session, first = opened(fetches=[name, "step"]), stepped(START, feed())
    fetched, _ = session.run(None, feed())
    session.run(None, feed())
    wanted = {"old_m": START["m"], "old_t": START["t"], "new_m": first["m"]}
    assert_same_outputs([fetched], [wanted.get(name, first["m"] - START["m"])])
    assert_holds(session, stepped(first, feed()))


def failed_calls(device=""):
    session = opened(device)
    session.run(None, feed())
    for given in (feed(rows=[1, 2200]), feed(others=[4, -1]), feed(fine=False)):
        with pytest.raises(braze.InvalidError):
            session.run(None, given)
    with pytest.raises(braze.RunTimeoutError):
        session.run(None, feed(), timeout=0)
    assert_holds(session, stepped(START, feed()))


def test_a_call_that_fails_changes_nothing():
    failed_calls()


def test_a_timeout_at_any_moment_leaves_all_or_nothing():
    session, values = opened(), START
    given = feed(rows=np.arange(20_000) % 2200)
    for timeout in np.geomspace(1e-6, 1e-2, 40):
        with contextlib.suppress(braze.RunTimeoutError):
            session.run(None, given, timeout=timeout)
            values = stepped(values, given)
    assert_holds(session, values)


@pytest.mark.filterwarnings("ignore::braze.BrazeWarning")
@pytest.mark.parametrize("fault", ["compile", "load", *(f"llvm:{k}" for k in range(1, 6))])
def test_the_interpreter_takes_over_an_update(fault):
    session = opened(fallback=True, inject_fault=fault)
    session.run(None, feed())
    assert_holds(session, stepped(START, feed()))


def test_a_reader_sees_one_state():
    """No step changes the sum of the weights and the momentum."""
    session = opened()
    session.run(["gap"], {})

    def call(number):
        if number % 2:
            return session.run(None, feed()) == [None]
        return np.allclose(session.run(["gap"], {})[0], START["w"] + START["m"], atol=1e-3)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(300)))
    assert_same_outputs([session.get_variables()["t"][3]], [START["t"][3] + 150])


def test_an_artifact_and_a_profile_have_the_updates(tmp_path):
    (tmp_path / "graph.pb").write_bytes(optimizer())
    np.savez(tmp_path / "start.npz", **START)
    np.savez(tmp_path / "feed.npz", **feed())
    braze_command("compile", "graph.pb", "--fetch", "step", "-o", "step.brz", cwd=tmp_path)
    session = braze.Session(tmp_path / "step.brz", fallback=False)
    session.set_variables(START)
    before = addresses(session)
    session.run(None, feed())
    assert_holds(session, stepped(START, feed()))
    assert addresses(session) == before
    files = ["--inputs", "feed.npz", "--variables", "start.npz", "--fetch", "step"]
    done = braze_command("bench", "graph.pb", *files, "--profile", "--seconds", 0.01, cwd=tmp_path)
    assert done.stdout.count("scatter") >= 2


def on_gpu(case, *arguments, **settings):
    command = [sys.executable, __file__, case.__name__, *map(str, arguments)]
    subprocess.run(command, env=with_gpus(quiet=1, **settings), check=True)


def test_a_call_that_fails_on_a_gpu_changes_nothing():
    on_gpu(failed_calls, "/gpu:0")


def failing_each_driver_call(fallback, names):
    driver = ctypes.CDLL("libcuda.so.1")

    def count_calls():
        counters = (ctypes.c_int64 * 1024)()
        driver.sim_cuda_counters(counters)
        return counters[0]

    warnings.simplefilter("ignore")
    fetches = [f"set_{name}" for name in names]
    session, values = opened("/gpu:0", fetches, fallback=fallback == "True"), START

    def step():
        session.run(None, feed())
        return values | {name: stepped(values, feed())[name] for name in names}

    for number in itertools.count(1):
        # After these two, the GPU has the only copy.
        for _ in range(2):
            values = step()
        calls = count_calls()
        driver.sim_cuda_fail_call(None, ctypes.c_int64(number), 701)
        with contextlib.suppress(braze.InternalError):
            values = step()
        if count_calls() - calls < number:
            break
        assert_holds(session, values)
    assert number > 8


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("names", ["tu", "mw", "mtuw"])
def test_each_driver_call_may_fail(fallback, names):
    on_gpu(failing_each_driver_call, fallback, names)


def dense_steps():
    driver = ctypes.CDLL("libcuda.so.1")
    counters = (ctypes.c_int64 * 1024)()
    session, values = opened("/gpu:0", ["set_m", "set_w"]), START
    for _ in range(8):
        session.run(None, feed())
        values = stepped(values, feed())
    driver.sim_cuda_counters(counters)
    assert_holds(session, {name: values[name] for name in "mw"})
    assert 2 * START["m"].nbytes <= counters[LIVE_BYTES] < 2.5 * START["m"].nbytes


def test_a_dense_update_on_a_gpu_needs_no_second_block():
    on_gpu(dense_steps)


def initialized_again(step):
    graph = graph_def(
        variable("w", SHAPE, device="/gpu:0"),
        *(const("start", START["w"], device="/gpu:0"), const("one", 1.0)),
        *(placeholder("g", SHAPE), placeholder("row", [1], "int32")),
        node("init", "AssignVariableOp", "w", "start"),
        node("dense", "AssignAddVariableOp", "w", "g"),
        node("sparse", "ResourceScatterAdd", "w", "row", "one"),
    )
    session = braze.Session(graph, fetches=[step], device="cuda", fallback=False)
    given = {"g": np.ones(SHAPE, np.float32)} if step == "dense" else {"row": np.zeros(1, np.int32)}
    for _ in range(3):
        session.run(["init"], {})
        for _ in range(3):
            session.run(None, given)
        assert_same_outputs([session.get_variables()["w"][0]], [START["w"][0] + 3])


@pytest.mark.parametrize("step", ["dense", "sparse"])
def test_an_update_on_a_gpu_leaves_the_initializers_value_alone(step):
    on_gpu(initialized_again, step)


def sparse_steps():
    session = opened("/gpu:0", ["set_t"])
    for _ in range(4):
        session.run(None, feed())
    assert_same_outputs([session.get_variables()["t"][3]], [START["t"][3] + 4])


def test_a_sparse_update_on_a_gpu_moves_only_its_rows(tmp_path):
    on_gpu(sparse_steps, stats=tmp_path / "stats.json")
    moved = [
        each["global_bytes"]
        for each in json.loads((tmp_path / "stats.json").read_text())["launches"]
    ]
    # The first step copies the variable, which the host has too.
    assert sum(moved[len(moved) // 2 :]) < START["t"].nbytes / 10


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
