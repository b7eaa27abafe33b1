"""If, Loop, Scan and the model's own functions, against ONNX Runtime."""

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, assert_like_onnx_runtime, open_session, parse, run_session

pytestmark = EACH_MODE


def if_else(then_body, else_body):
    return f"""out = If<
        then_branch = yes () => (a) {{ {then_body} }},
        else_branch = no () => (b) {{ {else_body} }}>(flag)"""


BOTH_WAYS = [{"n": n, "flag": flag} for n in (0, 1, 3) for flag in (True, False)]


def test_branches_use_outer_values_and_may_differ_in_size(mode):
    body = "y = Exp(x) " + if_else("a = Concat<axis=0>(x, y)", "b = Neg(y)")
    assert_like_onnx_runtime(parse("float[n] x, bool flag", body), mode, BOTH_WAYS)


def test_branches_that_differ_in_rank_import_once_per_condition(mode):
    body = if_else("a = Flatten(x)", "b = Neg(x)")
    session = assert_like_onnx_runtime(parse("float[n] x, bool flag", body), mode, BOTH_WAYS)
    assert session.report()["compilations"] <= 2


def test_a_branch_that_cannot_run_fails_only_when_it_is_taken(mode):
    body = if_else("[misfit] a = Add(x, y)", "b = Neg(x)")
    session = open_session(parse("float[2] x, float[3] y, bool flag", body), mode)
    inputs = {"x": np.ones(2, "f"), "y": np.ones(3, "f")}
    (out,) = run_session(session, mode, inputs | {"flag": np.array(False)})
    assert out.tolist() == [-1, -1]
    with pytest.raises(braze.InvalidError, match=r"'misfit'.*do not broadcast"):
        session.run(None, inputs | {"flag": np.array(True)})


def loop(limit, condition, body):
    return f"""out0, out1 = Loop<
        body = trip (int64 i, bool going, float[?] state)
            => (bool more, float[?] next, float[2] row) {{ {body} }}
    >({limit}, {condition}, x)"""


LOOP_INPUTS = "float[2] x, int64 limit, bool flag"
TRIPS = [{"limit": limit, "flag": flag} for limit in (0, 1, 4, -1) for flag in (True, False)]


@pytest.mark.parametrize("condition", ["", "flag"])
def test_loop_stacks_its_rows(condition, mode):
    body = "more = Identity(going) next = Add(state, x) row = Mul(state, x)"
    calls = [call for call in TRIPS if call["limit"] >= 0]
    assert_like_onnx_runtime(parse(LOOP_INPUTS, loop("limit", condition, body)), mode, calls)


def test_loop_ends_on_its_condition_while_its_state_grows(mode):
    body = """
        next = Concat<axis=0>(state, x)
        size = Size(next)
        more = Less(size, limit)
        total = ReduceSum(next)
        row = Mul(total, x)"""
    calls = [{"limit": limit, "flag": True} for limit in (0, 5, 11)]
    assert_like_onnx_runtime(parse(LOOP_INPUTS, loop("", "flag", body)), mode, calls)


def test_loop_that_never_runs_may_index_an_empty_tensor(mode):
    body = "more = Identity(going) row = Gather(table, i) next = Add(state, row)"
    model = parse(f"{LOOP_INPUTS}, float[0, 2] table", loop("limit", "", body))
    assert_like_onnx_runtime(model, mode, [{"limit": 0}])


def test_nested_loops_use_outer_values(mode):
    body = """
        more = Identity(going)
        row = Identity(state)
        next = Loop<body = inner (int64 j, bool on, float[2] sum) => (bool still, float[2] grown) {
            still = Identity(on)
            grown = Add(sum, row)
        }>(i, , state)"""
    calls = [{"limit": limit} for limit in (1, 4)]
    assert_like_onnx_runtime(parse(LOOP_INPUTS, loop("limit", "", body)), mode, calls)


def test_scan_follows_its_axes_and_directions(mode):
    body = """out0, out1 = Scan<
        num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = step (float[2] state, float[2] a, float[2] b) => (float[2] next, float[2] row) {
            product = Mul(state, a)
            next = Add(product, b)
            row = Neg(next)
        }>(start, x, y)"""
    model = parse("float[2] start, float[2, n] x, float[n, 2] y", body)
    assert_like_onnx_runtime(model, mode, [{"n": 1}, {"n": 4}])


def test_functions_pass_on_attributes_and_missing_inputs(mode):
    functions = """
        <domain: "local", opset_import: ["" : 18]>
        Leak <slope: float = 0.5> (x, low) => (y) {
            leaked = LeakyRelu<alpha: float = @slope>(x)
            y = Clip(leaked, low)
        }
        <domain: "local", opset_import: ["" : 18, "local" : 1]>
        Twice <factor> (x, low) => (y) {
            once = local.Leak<slope: float = @factor>(x, low)
            y = local.Leak(once)
        }"""
    body = "out0 = local.Twice<factor=3.0>(x, low) out1 = local.Leak(x)"
    session = open_session(parse("float[n] x, float low", body, functions=functions), mode)
    inputs = {"x": np.array([-4, -1, 2], "f"), "low": np.array(-5, "f")}
    outputs = run_session(session, mode, inputs)
    assert [output.tolist() for output in outputs] == [[-2.5, -1.5, 2], [-2, -0.5, 2]]
