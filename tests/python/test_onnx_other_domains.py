"""The ops of com.microsoft and ai.onnx.ml, beside ONNX Runtime."""

import subprocess
import sys

import numpy as np
import pytest

import braze
import classical_cases
import decoder_cases
import microsoft_cases
from onnx_support import EACH_MODE, open_session
from op_cases import Fed, OpCase, case_ids, weights
from shell_support import with_gpus

CASES = microsoft_cases.CASES + decoder_cases.CASES + classical_cases.CASES


@EACH_MODE
@pytest.mark.parametrize("case", CASES, ids=case_ids(CASES))
def test_an_op_agrees_with_onnx_runtime(case, mode):
    case.check(mode)


@pytest.mark.parametrize("part", range(4))
def test_the_ops_agree_on_a_gpu(part):
    subprocess.run([sys.executable, __file__, str(part)], env=with_gpus(), check=True)


def refusal(op, *inputs, **attributes):
    with pytest.raises(braze.BrazeError) as raised:
        open_session(OpCase(op, list(inputs), attributes).model(), "jit")
    assert "'subject'" in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        ("com.microsoft.nchwc.Conv", "ORT_ENABLE_EXTENDED"),
        ("com.microsoft.BeamSearch", "ONNX Runtime's optimizer"),
        ("ai.onnx.contrib.BertTokenizer", "onnxruntime-extensions"),
        ("com.example.Own", "as standard ops"),
    ],
)
def test_an_unknown_op_is_refused_with_advice(op, advice):
    assert advice in refusal(op, Fed("n"))


BYTES = Fed("n 4", np.uint8)
SCALE, ZERO = np.float32(0.1), np.uint8(3)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("DequantizeLinear", [BYTES, SCALE, np.int8(3)], "a zero point of i8"),
        ("DequantizeLinear", [BYTES, weights(4), np.uint8([1, 2])], "its zero point is u8[2]"),
        ("DequantizeLinear", [BYTES, weights(3)], "broadcast"),
        ("QuantizeLinear", [Fed("n"), np.float32(0), ZERO], "no scale"),
        ("QuantizeLinear", [Fed("n"), np.float32("nan"), ZERO], "no scale"),
        ("com.microsoft.QLinearSigmoid", [BYTES, weights(4), ZERO, SCALE, ZERO], "one number"),
        ("com.microsoft.QLinearSigmoid", [BYTES, SCALE, ZERO, np.float32("inf"), ZERO], "no scale"),
    ],
)
def test_wrong_scales_and_zero_points_are_refused(op, inputs, message):
    assert message in refusal(op, *inputs)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("nodes_truenodeids", lambda ids: [0] * len(ids), "cycle"),
        ("nodes_falsenodeids", lambda ids: [999, *ids[1:]], "node 999 of tree 0, which is missing"),
        ("nodes_nodeids", lambda ids: [ids[1], *ids[1:]], "twice"),
        ("nodes_featureids", lambda ids: [6, *ids[1:]], "6 is out of range in 'nodes_featureids'"),
        ("nodes_values", lambda values: values[1:], "'nodes_values' has"),
        ("nodes_modes", lambda modes: ["BRANCH", *modes[1:]], "'BRANCH' is none"),
        ("target_ids", lambda ids: [2, *ids[1:]], "2 is out of range in 'target_ids'"),
        ("target_treeids", lambda ids: ids[1:], "'target_treeids' has"),
    ],
)
def test_inconsistent_trees_are_refused(name, change, message):
    trees = classical_cases.forest("target", 2)
    trees[name] = change(trees[name])
    assert message in refusal("ai.onnx.ml.TreeEnsembleRegressor", Fed("n 6"), n_targets=2, **trees)


if __name__ == "__main__":
    for case in CASES[int(sys.argv[1]) :: 4]:
        print(case.op, flush=True)
        session = case.check("jit", device="cuda", strict_placement=True)
        assert all(
            cluster["device"] == "cuda:0"
            for cluster in session.report()["clusters"]
            if {"dot", "conv"} & set(cluster["ops"])
        )
