"""Graphs with hundreds of independent sizes."""

import functools
import re

import numpy as np
import pytest

import braze
from onnx_support import open_session, parse, run_session
from shell_support import braze_command, with_gpus


def names(count):
    return [f"x{i}" for i in range(count)]


def sum_of(count):
    inputs = ", ".join(f"float[?, 8] {name}" for name in names(count))
    return parse(inputs, f"total = Sum({', '.join(names(count))}) out = Relu(total)")


def concat_of(count):
    inputs = ", ".join(f"float[n, w{i}] x{i}" for i in range(count))
    return parse(inputs, f"all = Concat<axis=1>({', '.join(names(count))}) out = Neg(all)")


def feed_of(shapes):
    random = np.random.default_rng(0)
    arrays = (random.integers(-9, 9, shape).astype("f") for shape in shapes)
    return dict(zip(names(len(shapes)), arrays, strict=True))


def test_a_long_sum_broadcasts_as_ever():
    session = open_session(sum_of(70), "jit")
    for rows in ([3] * 70, [1] * 69 + [5], [1] * 30 + [0, 1] * 20, [2] + [1] * 69):
        feed = feed_of([(count, 8) for count in rows])
        expected = np.maximum(functools.reduce(np.add, feed.values()), 0)
        np.testing.assert_array_equal(run_session(session, "jit", feed)[0], expected, strict=True)
    with pytest.raises(braze.InvalidError, match=r"do not broadcast: f32\[\d, 8\]"):
        session.run(None, feed_of([(2, 8)] * 50 + [(3, 8)] * 20))


def test_a_long_concat_joins_as_ever():
    session = open_session(concat_of(300), "jit")
    for rows, period in ((2, 5), (0, 3), (3, 1), (1, 40)):
        feed = feed_of([(rows, i % period) for i in range(300)])
        expected = -np.concatenate(list(feed.values()), axis=1)
        np.testing.assert_array_equal(run_session(session, "jit", feed)[0], expected, strict=True)


def test_both_run_on_a_gpu(tmp_path):
    sums, parts = feed_of([(1, 8), (3, 8)] * 10), feed_of([(2, i % 3) for i in range(20)])
    for model, feed, expected in (
        (sum_of(20), sums, np.maximum(functools.reduce(np.add, sums.values()), 0)),
        (concat_of(20), parts, -np.concatenate(list(parts.values()), axis=1)),
    ):
        (tmp_path / "model").write_bytes(model.SerializeToString())
        np.savez(tmp_path / "in.npz", **feed)
        flags = ("--inputs", "in.npz", "--output", "out.npy", "--device", "cuda", "--no-fallback")
        assert braze_command("run", "model", *flags, cwd=tmp_path, env=with_gpus()).stderr == ""
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)


@pytest.mark.parametrize("model_of", [sum_of, concat_of])
def test_the_lowered_graph_grows_in_step(model_of, tmp_path):
    def symbols_written(count):
        (tmp_path / "model").write_bytes(model_of(count).SerializeToString())
        text = braze_command("opt", tmp_path / "model", "--target", "host").stdout
        return len(re.findall(r"\w+", text))

    assert symbols_written(256) < 5 * symbols_written(64)
