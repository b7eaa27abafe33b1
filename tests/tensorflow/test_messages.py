"""What prints print, and what assertions say."""

import re
import sys

import numpy as np
import pytest
import tensorflow as tf
from reference import case, floats, integers, runner, texts, without_defaults

import braze
from onnx_support import EACH_MODE, open_session


def chatter(x, n):
    def only_prints():
        tf.print("only an effect", n)

    def step(i, y):
        tf.print("trip", i, y, output_stream=sys.stdout, end=";\n")
        tf.cond(i > 0, only_prints, lambda: None)
        return i + 1, y * 2

    tf.print("start", {"x": x}, summarize=2, output_stream=sys.stdout)
    tf.function(only_prints)()
    y = tf.while_loop(lambda i, _: i < n, step, (0, x))[1]
    tf.print("always the same", output_stream=sys.stdout)
    return tf.raw_ops.Print(input=y, data=[y, "done"], message="y is ")


@EACH_MODE
def test_prints_are_tensorflows(mode, capfd):
    x = floats(5, 2)
    example = case(chatter, x, np.int32(0), empty=False)
    run = runner(example, mode)
    for trips in np.int32([3, 0, 3]):
        capfd.readouterr()
        example.trace()(x, trips)
        wanted = capfd.readouterr()
        run(x, trips)
        assert capfd.readouterr() == wanted
        assert wanted.out.count("trip") == trips


def test_a_model_cannot_write_a_file(tmp_path):
    def log(x):
        tf.print(x, output_stream=f"file://{tmp_path}/log")
        return x

    with pytest.raises(braze.UnsupportedError, match="only to stdout and stderr"):
        runner(case(log, floats(2)), "interpret")(floats(2))
    assert not list(tmp_path.iterdir())


def guarded(data, summarize=None):
    def function(x, *others):
        tf.Assert(tf.reduce_all(x < 5), data(x, *others), summarize)
        return x * 2

    return function


@EACH_MODE
@pytest.mark.parametrize("summarize", [None, 4, 7, 0, -1])
@pytest.mark.parametrize("shape", [(), (9,), (3, 2), (5, 1, 6)])
def test_an_assertion_shows_its_values(mode, summarize, shape):
    feed = integers(*shape, low=5), texts("a b", "c\n")
    data = lambda x, words: [x, tf.cast(x, tf.float32) * 0.3, words]  # noqa: E731
    example = case(guarded(data, summarize), *feed, empty=bool(shape))
    with pytest.raises(tf.errors.InvalidArgumentError) as wanted:
        example.trace()(*feed)
    message = re.search("assertion failed.*", wanted.value.message)[0]
    with pytest.raises(braze.InvalidError, match=re.escape(message) + "$"):
        runner(example, mode)(*feed)


def test_a_message_costs_no_cluster():
    def data(x):
        tf.debugging.assert_less(tf.cast(x, tf.float32), 99.0)
        tf.Assert(x[0] < 99, [["two", "words"], x / 2])
        return ["too large:", tf.strings.format("x + 1 = {}", x + 1), tf.strings.as_string(x[0])]

    traced = case(guarded(data), integers(6)).trace()
    session = open_session(without_defaults(traced.graph), "jit")
    assert session.run(None, {"x0": np.int32([1, 2])})[0].tolist() == [2, 4]
    assert [cluster["ran"] for cluster in session.report()["clusters"]] == ["compiled"]
    with pytest.raises(
        braze.InvalidError, match=re.escape("[too large:] [x + 1 = [2 3 4...]] [1]")
    ):
        session.run(None, {"x0": np.int32([1, 2, 3, 9, 9])})


def test_a_message_does_without_an_op_that_is_missing():
    run = runner(
        case(guarded(lambda x: ["large", tf.strings.unicode_script(x), x]), integers(1)), "jit"
    )
    assert run(np.int32([2]))[0] == 4
    with pytest.raises(braze.InvalidError, match=re.escape("[large] [7]")):
        run(np.int32([7]))


@EACH_MODE
def test_what_is_printed_before_a_failure_is_seen(mode, capfd):
    def function(x):
        tf.print("before", x * x)
        tf.Assert(x[0] < 5, [x])
        tf.print("after")
        return x

    with pytest.raises(braze.InvalidError, match="assertion failed"):
        runner(case(function, integers(1)), mode)(np.int32([7]))
    assert capfd.readouterr().err == "before [49]\n"
