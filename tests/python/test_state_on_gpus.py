"""States and packed weights on the test driver, which each case needs a process of its own for."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

import braze
import test_packed_weights as packed
import test_state as state_tests
from onnx_support import open_session, run_session
from shell_support import with_gpus
from test_state import CARRIED, feed_of, growing, normal, opened


def on_gpu(case, *arguments, **settings):
    command = [sys.executable, __file__, case.__name__, *map(str, arguments)]
    subprocess.run(command, env=with_gpus(**settings), check=True)


def statistics(folder, case, *arguments):
    on_gpu(case, *arguments, stats=folder / "stats.json")
    return json.loads((folder / "stats.json").read_text())


def the_cases_of_the_host():
    state_tests.WAYS["jit"] = {"fallback": False, "device": "cuda"}
    for axis in range(3):
        state_tests.test_an_output_that_appends_grows_on_any_axis("jit", axis)
    state_tests.test_a_call_that_fails_changes_nothing("jit")
    state_tests.test_rows_that_a_failed_call_wrote_over_come_back("jit")
    state_tests.test_the_state_shares_no_memory_with_the_caller("jit")
    state_tests.test_a_recurrence_streams_from_zeros("jit")
    state_tests.test_a_copy_goes_its_own_way()
    state_tests.test_many_threads_serve_many_states_and_take_turns_on_one()
    state_tests.test_a_state_may_carry_only_some_caches_or_cross_them()
    state_tests.test_a_cache_of_one_window_is_laid_out_as_by_onnx_runtime()


def padded_batches():
    state_tests.WAYS["jit"] = {"fallback": False, "device": "cuda"}
    for case in [(-1, 0, 0, 617), (70, 0, 700, 700)]:
        state_tests.test_a_padded_batch_decodes_as_each_sequence_alone(*case)


def replayed_steps():
    """A cache of fixed capacity has the same sizes in each call."""
    session = opened(state_tests.fixed_cache(), device="cuda")
    states = [session.new_state(CARRIED) for _ in range(3)]
    wanted = np.zeros((3, 1, 2, 6, 4), np.float32)
    for step in range(24):
        own = step % 3 if step > 8 else 0
        feed = {"x": normal(1, 2, 1, 4), "at": np.array([step % 5]), "pick": np.array(2)}
        wanted[own, :, :, step % 5] = feed["x"][:, :, 0]
        np.testing.assert_array_equal(
            session.run(None, feed, state=states[own])[0], wanted[own, :, :, 2]
        )
    for state, want in zip(states, wanted, strict=True):
        np.testing.assert_array_equal(state.values()["past"], want)


@pytest.mark.parametrize("case", [the_cases_of_the_host, padded_batches, replayed_steps])
def test_a_state_behaves_as_on_the_host(case):
    on_gpu(case)


def steps_after_a_long_cache(count):
    model = state_tests.parse(
        "float[2, p, 8] past, float[2, s, 8] x", "out_present = Concat<axis = 1>(past, x)"
    )
    session = opened(model, device="cuda")
    state = session.new_state(CARRIED)
    session.run(None, {"past": normal(2, 5000, 8), "x": normal(2, 1, 8)}, state=state)
    for _ in range(int(count)):
        session.run(None, {"x": normal(2, 1, 8)}, state=state)


def test_a_step_moves_only_its_own_rows(tmp_path):
    none, ten = (statistics(tmp_path, steps_after_a_long_cache, count) for count in (0, 10))
    assert len(ten["launches"]) == 11
    assert max(launch["global_bytes"] for launch in ten["launches"]) < 1000
    copies = [sum(n for name, n in one["calls"].items() if "Memcpy" in name) for one in (none, ten)]
    assert copies[1] - copies[0] == 10


def steps_while_a_launch_fails():
    session = braze.Session(growing().SerializeToString(), device="cuda")
    state = session.new_state(CARRIED)
    feeds = [feed_of(2) for _ in range(6)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for feed in feeds:
            session.run(None, feed, state=state)
    assert ["the host takes over" in str(warning.message) for warning in caught] == [True]
    wanted = np.tanh(np.concatenate([feed["x"] for feed in feeds], 1))
    np.testing.assert_allclose(state.values()["past"], wanted, atol=1e-6)


@pytest.mark.parametrize("launch", [2, 9, 12])
def test_a_call_that_falls_back_goes_on_from_the_state(launch):
    on_gpu(steps_while_a_launch_fails, fail=f"cuLaunchKernel:{launch}:701")


def packed_product(form, *rows):
    _, (nodes, constants) = packed.FORMS[form]
    product = packed.helper.make_node("MatMul", ["x", "w"], ["y"])
    session = open_session(packed.model_of([*nodes, product], constants), "jit", device="cuda")
    weights = packed.weights_of(nodes, constants)
    for count in rows:
        x = packed.drawn(np.float32, int(count), packed.DEPTH)
        packed.assert_close(run_session(session, "jit", {"x": x})[0], x @ weights)


@pytest.mark.parametrize("form", ["uint4 with zero points", "int2", "float8", "q4_k", "iq4_nl"])
def test_packed_weights_multiply_any_number_of_rows(form):
    on_gpu(packed_product, form, 0, 1, 3, 7, 70)


@pytest.mark.parametrize("rows", [1, 4])
def test_a_few_rows_read_under_a_byte_for_each_weight(rows, tmp_path):
    launch = statistics(tmp_path, packed_product, "int4", rows)["launches"][-1]
    assert "packed_product" in launch["kernel"]
    assert launch["distinct_global_bytes"] < packed.DEPTH * packed.COLUMNS


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
