"""TensorFlow's ops round once, keep integers exact, and keep a NaN within its window."""

import numpy as np

from graph_defs import const, dtype, graph_def, node, placeholder
from onnx_support import EACH_MODE, open_session, run_session


def run(mode, *nodes, **feed):
    """The node "out", with inputs whose sizes are open."""
    inputs = (placeholder(name, [-1] * x.ndim, x.dtype.name) for name, x in feed.items())
    session = open_session(graph_def(*inputs, *nodes), mode, fetches=["out"])
    return run_session(session, mode, feed)[0]


@EACH_MODE
def test_a_batch_of_equal_elements_is_normalized_to_zero(mode):
    x = np.broadcast_to(np.array([0.1, 1234.567, -3e7], "f"), (3, 7, 11, 3)).copy()
    nodes = [const("ones", [1] * 3), const("zeros", [0] * 3), const("none", [])]
    norm = node("out", "FusedBatchNormV3", "x", "ones", "zeros", "none", "none")
    np.testing.assert_array_equal(run(mode, *nodes, norm, x=x), np.zeros_like(x))


@EACH_MODE
def test_f16_is_rounded_once(mode):
    x = np.arange(-2000, 0, 7).astype("e")
    leaky = run(mode, node("out", "LeakyRelu", "x", alpha=0.3), x=x)
    np.testing.assert_array_equal(leaky, (x.astype("f") * np.float32(0.3)).astype("e"))
    a, b = np.arange(-900, 900).astype("e"), np.array([1.1], "e")
    quotient = a.astype("d") / b.astype("d")
    for op, rounded in {"FloorDiv": np.floor, "TruncateDiv": np.trunc}.items():
        np.testing.assert_array_equal(
            run(mode, node("out", op, "a", "b"), a=a, b=b), rounded(quotient)
        )
    feed = {"x": np.array([2048], "e"), "i": np.zeros((6, 1), "i4"), "u": np.ones(6, "e")}
    assert run(mode, node("out", "TensorScatterAdd", "x", "i", "u"), **feed) == 2054


@EACH_MODE
def test_means_of_integers_do_not_overflow(mode):
    x = np.array([2**63 - 1, 2**63 - 3])
    assert run(mode, const("axis", 0, "int32"), node("out", "Mean", "x", "axis"), x=x) == 2**63 - 2
    feed = {"x": np.full(200, 100, "i1"), "ids": np.zeros(200, "i4")}
    assert run(mode, node("out", "SegmentMean", "x", "ids"), **feed) == 100


@EACH_MODE
def test_arithmetic_on_sizes_wraps(mode):
    nodes = [node("s", "Shape", "x"), const("k", 10**9, "int32"), const("seven", 7, "int32")]
    nodes += [node("hash", "Mul", "s", "k"), node("out", "FloorMod", "hash", "seven")]
    assert run(mode, *nodes, x=np.zeros(5, "f")) == (5 * 10**9 - 2**32) % 7


@EACH_MODE
def test_a_size_that_is_computed_from_sizes_may_be_minus_one(mode):
    x = np.arange(6, dtype="f")
    size = [node("s", "Shape", "like"), const("one", [1], "int32"), node("n", "Sub", "s", "one")]
    feed = {"x": x, "like": np.zeros(0, "f")}
    np.testing.assert_array_equal(run(mode, *size, node("out", "Reshape", "x", "n"), **feed), x)
    rest = node("out", "Slice", "x", "one", "n")
    np.testing.assert_array_equal(run(mode, *size, rest, **feed), x[1:])


@EACH_MODE
def test_a_resize_keeps_a_nan_within_its_window(mode):
    x = np.array([1, np.nan, 3], "f").reshape(1, 1, 3, 1)
    for op in ("ResizeBilinear", "ResizeBicubic"):
        y = run(mode, const("size", [1, 6], "int32"), node("out", op, "x", "size"), x=x)
        np.testing.assert_array_equal(y.ravel()[::2], x.ravel())


@EACH_MODE
def test_a_transposed_convolution_keeps_an_infinity_within_its_window(mode):
    nodes = [const("sizes", [1, 1, 5, 1], "int32"), const("w", np.ones((1, 3, 1, 1)))]
    settings = {"strides": [1, 1, 2, 1], "padding": "VALID", "T": dtype("float32")}
    nodes.append(node("out", "Conv2DBackpropInput", "sizes", "w", "x", **settings))
    y = run(mode, *nodes, x=np.array([np.inf, 2], "f").reshape(1, 1, 2, 1))
    assert y.ravel().tolist() == [np.inf, np.inf, np.inf, 2, 2]
