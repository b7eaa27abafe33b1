"""Tiered mode: the interpreter answers while the kernels compile."""

import json
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

import braze
from shell_support import LAYER, assert_layer_outputs, braze_command, layer_inputs, with_gpus

ON_A_GPU = b"bir 1\ngraph(%x: f32[n]) {\n %y = neg(%x) on(cuda:0)\n return %y\n}"


def slow_to_compile(kernels):
    """Returns the sums of x * x over that many different lengths, each in a kernel of its own."""
    inputs = ", ".join(f"%x{k}: f32[{k + 2}]" for k in range(kernels))
    lines = [
        f"%p{k} = mul(%x{k}, %x{k})\n%y{k} = reduce(%p{k}, axes = [0], combine = add)"
        for k in range(kernels)
    ]
    results = ", ".join(f"%y{k}" for k in range(kernels))
    return "\n".join(["bir 1", f"graph({inputs}) {{", *lines, f"return {results}", "}"])


PRELUDE = """
import os, sys, time, braze, numpy as np
session = braze.Session(sys.stdin.buffer.read(), mode="tiered", device=sys.argv[1], threads=1)
feed = {port.name: np.ones(port.shape, np.float32) for port in session.get_inputs()}
def ran():
    assert session.run(None, feed) == list(range(2, len(feed) + 2))
    return {cluster["ran"] for cluster in session.report()["clusters"]}
"""


def run_script(script, kernels, env=None, device="auto"):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script, device],
        input=slow_to_compile(kernels),
        capture_output=True,
        text=True,
        timeout=120,
        env=env,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def ways(session):
    return {(cluster["ran"], cluster["reason"]) for cluster in session.report()["clusters"]}


def test_the_report_follows_the_runs():
    session = braze.Session(slow_to_compile(40).encode(), mode="tiered", fallback=False)
    feed = {port.name: np.ones(port.shape, np.float32) for port in session.get_inputs()}
    assert session.run(None, feed) == list(range(2, 42))
    assert ways(session) == {("interpreted", "not compiled yet")}
    wait_until(lambda: session.report()["compilations"] == 1)
    assert ways(session) == {("interpreted", "not compiled yet")}
    assert session.run(None, feed) == list(range(2, 42))
    assert ways(session) == {("compiled", None)}


def test_each_list_of_fetches_gets_its_code():
    session = braze.Session(LAYER, mode="tiered", fallback=False)
    wait_until(lambda: ways(session) == {("compiled", None)})
    inputs = layer_inputs()
    assert_layer_outputs(session.run(None, inputs), inputs)
    for compilations in (1, 2):
        wait_until(lambda count=compilations: session.report()["compilations"] >= count)
        product = session.run(["product"], inputs)[0]
        np.testing.assert_allclose(product, inputs["image"] @ inputs["weights"], rtol=1e-5)
    assert ways(session) == {("compiled", None)}


def test_a_warning_waits_for_a_call():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        session = braze.Session(LAYER, mode="tiered", inject_fault="compile")
        wait_until(lambda: session.report()["compilations"] == 1)
        for _ in range(2):
            assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
    assert ["injected fault" in str(warning.message) for warning in caught] == [True]
    assert ways(session) == {("interpreted", "failed to compile: injected fault")}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"strict_placement": True}, braze.InvalidError, "placement is strict"),
        ({"fallback": False, "inject_fault": "load"}, braze.InternalError, "fallback is off"),
    ],
)
def test_an_error_in_the_background_ends_later_runs(options, error, message):
    device = "auto" if "strict_placement" in options else "cpu"
    session = braze.Session(ON_A_GPU, mode="tiered", device=device, **options)
    wait_until(lambda: message in session.report()["clusters"][0]["reason"])
    for _ in range(2):
        with pytest.raises(error, match=message):
            session.run(None, {"x": np.ones(1, np.float32)})


def test_dropping_the_session_stops_the_compile(tmp_path):
    session = braze.Session(slow_to_compile(400).encode(), mode="tiered", dump_dir=tmp_path)
    wait_until(lambda: any(tmp_path.glob("*.kir")))
    del session
    assert not any(tmp_path.glob("*.s"))  # which a finished compile writes


@pytest.mark.parametrize("delay", [0, 0.05, 0.3])
def test_exit_with_a_living_session(delay):
    run_script(f"import ctypes; ran(); time.sleep({delay}); ctypes.CDLL(None).exit(0)", 400)


def test_both_sides_of_a_fork_reach_compiled_code():
    script = """
ran()
time.sleep(0.03)
child = os.fork()
while ran() != {"compiled"}:
    time.sleep(0.01)
assert session.report()["compilations"] == 1
assert child == 0 or os.waitpid(child, 0)[1] == 0
"""
    run_script(script, 30)


def test_the_second_tier_may_be_a_gpu():
    script = """
while ran() != {"compiled"}:
    time.sleep(0.01)
assert session.report()["clusters"][0]["device"] == "cuda:0"
"""
    run_script(script, 3, env=with_gpus(), device="cuda")


def test_the_command_reports_what_its_run_did(tmp_path):
    (tmp_path / "slow.bir").write_text(slow_to_compile(400))
    flags = ("--mode", "tiered", "--random-inputs", "--report", tmp_path / "ran.json")
    braze_command("run", tmp_path / "slow.bir", *flags)
    report = json.loads((tmp_path / "ran.json").read_text())
    assert [cluster["reason"] for cluster in report["clusters"]] == ["not compiled yet"]
