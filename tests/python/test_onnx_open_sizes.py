"""Graphs that are valid with fixed sizes stay so when the sizes are symbols."""

import numpy as np
import onnx
import pytest

import braze
from onnx_support import (
    EACH_MODE,
    EACH_WAY,
    assert_same_outputs,
    check_ops,
    open_session,
    parse,
    run_ops,
    run_session,
)
from shell_support import braze_command


def counting(*shape):
    return np.arange(np.prod(shape), dtype="f").reshape(shape)


@EACH_WAY
@pytest.mark.parametrize(
    ("shape", "like", "result"),
    [
        ((2, 3), (0, 3), (2, 3)),
        ((2, 3), (0, 0), (2, 3)),
        ((2, 3), (3, 2), (3, 2)),
        ((2, 3, 4), (6, 1, 0), (6, 1, 4)),
        ((2, 0), (0, 0), (2, 0)),
        ((0, 3), (0, 5), (0, 5)),
    ],
)
def test_a_size_of_another_tensor_may_be_the_zero_that_copies(shape, like, result, way):
    x = counting(*shape)
    check_ops(way, {"s = Shape(like); Reshape(x, s)": x.reshape(result)}, x=x, like=counting(*like))


@EACH_WAY
@pytest.mark.parametrize("rows", [2, 3, 4])
def test_arithmetic_on_sizes_may_give_the_zero_or_the_wildcard(rows, way):
    x = counting(rows, 6)
    expected = {
        """s = Shape<end=1>(x) less = Sub(s, three) chosen = Min(less, zero)
            t = Concat<axis=0>(chosen, six); Reshape(x, t)""": x,
        """few = Less(s, three) first = Where(few, rest, s)
            u = Concat<axis=0>(first, two, three); Reshape(x, u)""": x.reshape(-1, 2, 3),
        """other = Where(few, zero, s)
            v = Concat<axis=0>(other, rest, two); Reshape(x, v)""": x.reshape(rows, 3, 2),
    }
    numbers = {"rest": -1, "zero": 0, "two": 2, "three": 3, "six": 6}
    constants = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in numbers.items())
    check_ops(way, expected, constants, x=x)


def test_sizes_that_come_from_the_operand_stay_plain(tmp_path):
    body = """s = Shape(x) b = Gather(s, zero) n = Gather(s, two) rows = Mul(b, four)
        t = Concat<axis=0>(rows, n, rest) out = Reshape(x, t)"""
    numbers = {"zero": 0, "two": 2, "four": 4, "rest": -1}
    constants = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in numbers.items())
    onnx.save(parse("float[b, 4, n, 8] x", body, constants=constants), tmp_path / "m.onnx")
    assert "f32[4*b, n, 8]" in braze_command("opt", tmp_path / "m.onnx").stdout


def test_a_size_that_is_minus_one_only_for_an_empty_operand_stays_plain(tmp_path):
    """As in attention with relative positions."""
    body = """n = Shape(x) more = Add(n, one) twice = Add(n, n) odd = Sub(twice, one)
        all = Mul(more, odd) flat = ConstantOfShape(all) t = Concat<axis=0>(more, odd)
        out = Reshape(flat, t)"""
    onnx.save(parse("float[n] x", body, constants="int64[1] one = {1}"), tmp_path / "m.onnx")
    assert "f32[n + 1, 2*n - 1]" in braze_command("opt", tmp_path / "m.onnx").stdout


@EACH_WAY
@pytest.mark.parametrize("step", [5000, 2**22, 2**40, 2**63 - 1, -5000, -(2**40), -(2**63)])
def test_slices_with_huge_steps_follow_each_other(step, way):
    x = counting(10001, 3)
    start, end = (0, 2**63 - 1) if step > 0 else (-1, -(2**63))
    numbers = {"start": start, "end": end, "axis": 0, "step": step}
    constants = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in numbers.items())
    steps = [f"x{i + 1} = Slice(x{i}, start, end, axis, step)" for i in range(4)]
    expected = {
        f"{' '.join(steps)}; Neg(x4)": -x[::step][::step][::step][::step],
        "Neg(x1)": -x[::step],
    }
    check_ops(way, expected, constants, x0=x)


@EACH_WAY
@pytest.mark.parametrize("length", [1, 2, 3])
def test_the_length_of_an_index_may_be_open(length, way):
    x, indices = counting(3, 2, 5), np.array([[0, 1, 4], [-1, 0, 2], [0, 1, 4]])[:, :length]
    picked, sums = x[*indices.T], x.copy()
    np.add.at(sums, tuple(indices.T), picked)
    expected = {"GatherND(x, i)": picked, 'ScatterND<reduction="add">(x, i, u)': sums}
    check_ops(way, expected, x=x, i=indices.copy(), u=picked)


@EACH_WAY
@pytest.mark.parametrize("empty", [(0, 0), (5, 0), (2, 0)])
def test_the_other_sizes_of_an_empty_part_do_not_count(empty, way):
    x = counting(2, 3)
    expected = {
        "Concat<axis=1>(e, x)": x,
        "Concat<axis=1>(x, e)": x,
        "Concat<axis=1>(e, x, e, y)": np.hstack([x, -x]),
        "Concat<axis=1>(e, e)": counting(*empty),
    }
    check_ops(way, expected, x=x, y=-x, e=counting(*empty))


@EACH_MODE
def test_many_parts_may_each_have_their_own_symbols(mode):
    names = [f"x{i}" for i in range(40)]
    inputs = ", ".join(f"float[?, ?] {name}" for name in names)
    model = parse(inputs, f"out = Concat<axis=1>({', '.join(names)})")
    feed = {name: counting(*((2, i) if i % 3 else (i, 0))) for i, name in enumerate(names)}
    expected = np.hstack([x for x in feed.values() if x.size])
    assert_same_outputs(run_session(open_session(model, mode), mode, feed), [expected])


@EACH_WAY
def test_parts_with_elements_must_still_agree(way):
    with pytest.raises(braze.InvalidError):
        run_ops(way, ["Concat<axis=1>(a, b)"], a=counting(3, 2), b=counting(2, 3))
