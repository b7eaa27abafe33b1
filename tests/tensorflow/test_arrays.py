"""What the array ops promise beyond their values."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf
from cases_array import reduction_gradients
from reference import case, check, floats, with_gradients, without_defaults

import braze
from onnx_support import open_session
from shell_support import BRAZE


def random_slice(random):
    entries = random.integers(1, 6)
    masks = dict.fromkeys(["begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask"])
    masks = {name: int(random.integers(32) & random.integers(32)) for name in masks}
    masks["ellipsis_mask"] = int(random.integers(2) << random.integers(entries))
    begin, end = random.integers(-5, 6, (2, entries))
    steps = random.choice([-3, -1, 1, 1, 1, 2], entries)
    return lambda x: tf.raw_ops.StridedSlice(input=x, begin=begin, end=end, strides=steps, **masks)


def test_strided_slices_with_random_masks():
    random = np.random.default_rng(0)
    arrays = [floats(3, 4, 2), floats(5, 1, 4), floats(4, 3, 0)]
    slices = []
    while len(slices) < 150:
        function = random_slice(random)
        try:
            for x in arrays:
                function(x)
        except tf.errors.InvalidArgumentError:
            continue
        slices.append(function)
    function = with_gradients(lambda x: [each(x) for each in slices])
    check(case(function, arrays[0], also=[(x,) for x in arrays[1:]], empty=False), ["interpret"])


def counted_rows(x):
    def add_row(i, total):
        return i + 1, total + x[i, 0] + x[:, i][0] + tf.slice(x, [i, 0, 0], [1, 1, -1])[0, 0]

    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], add_row, (0, x[0, 0]))[1]


@pytest.mark.parametrize(
    ("function", "run_time_sizes"), [(with_gradients(reduction_gradients), 0), (counted_rows, 1)]
)
def test_shape_arithmetic_stays_symbolic(function, run_time_sizes, tmp_path):
    traced = case(function, floats(2, 3, 4), also=[(floats(3, 4, 2),)]).trace()
    path = tmp_path / "graph.pb"
    path.write_bytes(without_defaults(traced.graph))
    text = subprocess.check_output([BRAZE, "opt", path], text=True)
    assert text.count("bind_size") == run_time_sizes


@pytest.mark.parametrize(
    ("function", "index", "message"),
    [
        (lambda x, i: x[i], 3, "out of range"),
        (lambda x, i: tf.gather(x, [i]), -1, "out of range"),
        (lambda x, i: tf.slice(x, [i], [2]), 2, "out of range"),
        (lambda x, i: tf.pad(x, [[i, 0]], "REFLECT"), 3, "wider than what it mirrors"),
        (lambda x, i: tf.split(x, [i, 1]), 1, "do not add up"),
        (lambda x, i: tf.dynamic_partition(x, [0, i, 1], 2), 2, "not between 0 and 1"),
        (lambda x, i: tf.math.invert_permutation([0, i]), 0, "twice"),
        (lambda x, i: tf.squeeze(tf.where(tf.range(3) < i)), 1, "give the axes"),
    ],
)
def test_bad_operands_are_errors(function, index, message):
    traced = case(function, floats(3), np.int32(index), empty=False).trace()
    fetches = [tensor.name for tensor in traced.outputs]
    session = open_session(without_defaults(traced.graph), "interpret", fetches=fetches)
    feed = {"x0": floats(3), "x1": np.int32(index)}
    with pytest.raises(braze.InvalidError, match=message):
        session.run(None, {port.name: feed[port.name] for port in session.get_inputs()})
