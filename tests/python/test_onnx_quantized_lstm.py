"""DynamicQuantizeLSTM rounds what ONNX Runtime rounds, and multiplies integers."""

import numpy as np
import onnx
import pytest

from microsoft_cases import CASES
from onnx_support import EACH_MODE, open_peer, open_session, run_session
from shell_support import braze_command

LAYERS = [case for case in CASES if case.op.endswith("DynamicQuantizeLSTM")]


@EACH_MODE
@pytest.mark.parametrize("case", LAYERS)
def test_nearly_all_results_are_those_of_onnx_runtime(case, mode):
    session, peer = open_session(case.model(), mode), open_peer(case.model())
    errors = []
    for count in range(1, 11):
        feed = case.feed({"n": count, "s": 6})
        pairs = zip(run_session(session, mode, feed), peer.run(None, feed), strict=True)
        errors.append(max(abs(got - expected).max() for got, expected in pairs))
    # The error of another scale, or of none, is about 1e-3. One call may meet a tie.
    assert np.count_nonzero(np.array(errors) > 1e-5) <= 1, errors


@pytest.mark.parametrize("case", LAYERS)
def test_no_step_gives_empty_outputs(case):
    feed = case.feed({"n": 0, "s": 0})
    assert all(x.size == 0 for x in run_session(open_session(case.model(), "jit"), "jit", feed))


@pytest.mark.parametrize("case", LAYERS)
def test_the_products_are_of_integers(case, tmp_path):
    onnx.save(case.model(), tmp_path / "m.onnx")
    text = braze_command("opt", tmp_path / "m.onnx", "--target", "x86-64-v3").stdout
    products = [line for line in text.splitlines() if " = dot(" in line]
    assert products
    assert all(": i32[" in line for line in products)
