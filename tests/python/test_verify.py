"""braze verify and --check-numerics, which find where a result goes wrong."""

import re
from pathlib import Path

import numpy as np
import pytest

from inspection_support import CASES, MODEL, assert_network_outputs, write_network
from shell_support import braze_command, model_bytes, with_gpus


@pytest.fixture(autouse=True)
def folder_with_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_network()


DEVICES = pytest.mark.parametrize("device", ["cpu", "cuda"])


def command_on(device, *words, **options):
    return braze_command(*words, "--device", device, env=with_gpus(), **options)


@DEVICES
def test_a_right_compile_agrees(device):
    text = command_on(device, "verify", *MODEL).stdout
    passes, kernels = map(int, re.findall(r"\d+", text))
    assert passes >= 5
    assert kernels >= 3
    assert not Path("reproducer.bir").exists()


def test_a_graph_with_loops_on_two_gpus_agrees():
    case = CASES / "detect_loop_v2"
    inputs = sorted(case.glob("*.inputs.npz"))[-1]
    done = braze_command("verify", case / "graph.pb", "--inputs", inputs, env=with_gpus("80,90"))
    assert "agree with the interpreter" in done.stdout


@DEVICES
@pytest.mark.parametrize(
    ("fault", "culprit"),
    [
        ("rewrite", r"the pass 'fault' is wrong"),
        ("kernel", r"kernel '[kg]\d+_\w+' of .*'shifted'.* is wrong"),
    ],
)
def test_a_planted_fault_is_named_and_reproduced(fault, culprit, device):
    planted = ("--inject-fault", fault)
    Path("net.onnx").write_bytes(
        model_bytes("""
        net (float[n, 8] x, float[8, 8] w) => (float[n] y) {
            grown = Abs (x)
            product = MatMul (grown, w)
            shifted = Sub (product, x)
            mixed = MatMul (shifted, w)
            axes = Constant <value = int64[1] {1}> ()
            y = ReduceMax <keepdims = 0> (mixed, axes)
        }""")
    )
    done = command_on(device, "verify", "net.onnx", "--dim", "n=5", *planted, "-o", "bug", status=1)
    assert re.search(culprit, done.stderr)

    small = Path("bug.bir").read_text()
    assert "sub(" in small
    assert "reduce(" not in small
    assert "abs(" not in small
    reproducer = ("bug.bir", "--inputs", "bug.npz")
    again = command_on(device, "verify", *reproducer, *planted, status=1)
    assert re.search(culprit, again.stderr)
    command_on(device, "verify", *reproducer)
    wrong = command_on(device, "run", *reproducer, *planted, "--no-fallback").stdout
    assert wrong != braze_command("run", *reproducer, "--mode", "interpret").stdout


NUMBERS = model_bytes("""
numbers (float[n] x) => (float[n] y) {
    square = Mul (x, x)
    root = Sqrt (x)
    inverse = Reciprocal (root)
    sum = Add (inverse, square)
    y = Tanh (sum)
}""")


@pytest.mark.parametrize("mode", ["jit", "interpret"])
@pytest.mark.parametrize(
    ("value", "node", "flaw"),
    [
        (-1, "root", "makes a NaN"),
        (0, "inverse", "makes an infinity"),
        (1e30, "square", "makes an infinity"),
        (np.nan, "x", "holds a NaN"),
    ],
)
def test_the_first_node_that_makes_a_bad_number_is_named(value, node, flaw, mode):
    Path("numbers.onnx").write_bytes(NUMBERS)
    np.save("x.npy", np.float32([4, value, 9]))
    words = ("run", "numbers.onnx", "--input", "x=x.npy", "--mode", mode, "--no-fallback")
    braze_command(*words)
    message = braze_command(*words, "--check-numerics", status=1).stderr
    assert re.search(f"'{node}'.*{flaw}", message)


def test_checking_numbers_changes_no_good_result():
    braze_command("run", *MODEL, "--check-numerics", "--no-fallback", "--output", "out.npz")
    assert_network_outputs("out.npz")
