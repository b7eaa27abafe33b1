"""The ops that run in the interpreter between compiled code, and those that go with them."""

import numpy as np
import onnx
import onnx.reference
import pytest

import braze
from onnx_support import (
    EACH_MODE,
    assert_like_onnx_runtime,
    assert_same_outputs,
    open_session,
    parse,
    random_inputs,
    run_session,
)

pytestmark = EACH_MODE

NAN = float("nan")
DETECTOR = "float[b, n, 4] boxes, float[b, c, n] scores, int64[1] most, float[1] iou, float[1] low"


def run(model, mode, **inputs):
    return run_session(open_session(model, mode), mode, inputs)


def assert_compiled_after(session, mode, op):
    clusters = session.report()["clusters"]
    if mode == "jit":
        position = next(i for i, cluster in enumerate(clusters) if op in cluster["ops"])
        assert clusters[position]["reason"] == "opaque op"
        assert clusters[-1]["ran"] == "compiled"


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("dtype", ["float", "int64"])  # the integers are full of ties
def test_top_k_with_a_count_at_run_time(dtype, axis, largest, mode):
    body = f"best, out0 = TopK<axis = {axis}, largest = {largest}>(x, k) out1 = Add(best, best)"
    model = parse(f"{dtype}[n, m] x, int64[1] k", body)
    calls = [
        {"n": n, "m": m, "k": [k]} for n, m, k in [(4, 5, 3), (1, 1, 1), (3, 2, 0), (90, 70, 6)]
    ]
    assert_compiled_after(assert_like_onnx_runtime(model, mode, calls), mode, "top_k")


@pytest.mark.parametrize(
    ("opset", "call"), [(9, "TopK<k = 2>(x)"), (10, "TopK(x, k)"), (18, "TopK(x, k)")]
)
def test_top_k_with_a_fixed_count(opset, call, mode):
    model = parse("float[n, m] x", f"out0, out1 = {call}", opset, "int64[1] k = {2}")
    assert_like_onnx_runtime(model, mode, [{"n": 3, "m": 5}, {"n": 1, "m": 2}])


def test_nan_sorts_last_as_in_numpy(mode):
    body = "out0, out1 = TopK<largest = 0>(x, k) out2, out3, out4, out5 = Unique(x)"
    x = np.array([2, NAN, -1, 2, NAN, np.inf], np.float32)
    outputs = run(parse("float[n] x, int64[1] k", body), mode, x=x, k=np.array([5]))
    order = np.argsort(x, kind="stable")[:5]
    assert_same_outputs(outputs, [x[order], order, *np.unique(x, True, True, True)])


@pytest.mark.parametrize("attributes", ["sorted = 0", "sorted = 1", "axis = -1", "axis = 0"])
def test_unique(attributes, mode):
    model = parse("int64[n, m] x", f"out0, out1, out2, out3 = Unique<{attributes}>(x)")
    calls = [{"n": n, "m": m} for n, m in [(2, 30), (30, 2), (1, 1)]]
    assert_like_onnx_runtime(model, mode, calls)


def test_compiled_code_follows_the_number_of_distinct_elements(mode):
    body = """whole = Floor(x) values, first, inverse, counts = Unique(whole)
        weights = Cast<to = 1>(counts) out0 = Mul(values, weights) out1 = Gather(out0, inverse)"""
    session = assert_like_onnx_runtime(
        parse("float[n] x", body), mode, [{"n": n} for n in (40, 1, 0, 5)]
    )
    assert_compiled_after(session, mode, "unique")


@pytest.mark.parametrize("centered", [0, 1])
def test_compiled_code_follows_the_detections(centered, mode):
    body = f"""positive = Abs(boxes)
        out0 = NonMaxSuppression<center_point_box = {centered}>(positive, scores, most, iou, low)
        chosen = GatherND(scores, out0) out1 = Sigmoid(chosen)"""
    usual = {"b": 2, "c": 3, "n": 40, "most": [50], "iou": [0.2], "low": [-0.5]}
    changes = [{}, {"most": [2]}, {"most": [0]}, {"low": [99]}, {"n": 1}, {"n": 0}, {"iou": [1]}]
    changes.append({"b": 1, "c": 1, "n": 5, "scores": [[[1, 1, NAN, 2, 1]]]})
    session = assert_like_onnx_runtime(
        parse(DETECTOR, body), mode, [usual | change for change in changes]
    )
    assert_compiled_after(session, mode, "non_max_suppression")


@pytest.mark.parametrize("limits", ["", ", most", ", most, iou"])
def test_suppression_without_its_optional_inputs(limits, mode):
    model = parse(DETECTOR, f"out = NonMaxSuppression(boxes, scores{limits})")
    call = {"b": 1, "c": 1, "n": 4, "most": [9], "iou": [0.9], "scores": [[[1, -np.inf, -3, 2]]]}
    assert_like_onnx_runtime(model, mode, [call])


def test_suppression_names_scores_that_do_not_fit_the_boxes(mode):
    model = parse(
        "float[1, n, 4] boxes, float[1, 1, 6] scores", "out = NonMaxSuppression(boxes, scores)"
    )
    inputs = {"boxes": np.ones((1, 5, 4), np.float32), "scores": np.ones((1, 1, 6), np.float32)}
    with pytest.raises(braze.InvalidError, match=r"f32\[1, 5, 4\], f32\[1, 1, 6\].*kept"):
        open_session(model, mode).run(None, inputs)


def test_det(mode):
    calls = [{"b": b, "n": n} for b, n in [(3, 4), (1, 1), (0, 2), (2, 9)]]
    assert_like_onnx_runtime(parse("float[b, n, n] x", "out = Det(x)"), mode, calls, rtol=1e-3)


@pytest.mark.parametrize(("parts", "attributes"), [(1, "onesided = 1"), (2, "inverse = 1")])
@pytest.mark.parametrize("opset", [17, 20])  # they differ in the default axis
def test_dft(opset, parts, attributes, mode):
    model = parse(f"double[2, n, m, {parts}] x", f"out = DFT<{attributes}>(x)", opset)
    assert_like_onnx_runtime(model, mode, [{"n": 8, "m": 37}, {"n": 41, "m": 6}, {"n": 2, "m": 2}])


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_dft_with_a_length_at_run_time(name, mode):
    parts = 1 if name == "rfft" else 2
    attributes = f"axis = 0, inverse = {int('i' in name)}, onesided = {int('r' in name)}"
    model = parse(f"double[n, 3, {parts}] x, int64 size", f"out = DFT<{attributes}>(x, size)", 17)
    session = open_session(model, mode)
    x = random_inputs(model, {"n": 6})["x"]
    signal = x[..., 0] if parts == 1 else x[..., 0] + 1j * x[..., 1]
    for size in (1, 4, 7, 10, 43, 400):
        y = getattr(np.fft, name)(signal, size, axis=0)
        expected = y[..., None] if name == "irfft" else np.stack([y.real, y.imag], -1)
        outputs = run_session(session, mode, {"x": x, "size": np.array(size)})
        assert_same_outputs(outputs, [expected], 1e-10, 1e-10)


@pytest.mark.parametrize("rest", ["window", '"", size', "window, size"])
def test_stft(rest, mode):
    inputs = "float[b, n, 1] x, int64 step, float[w] window, int64 size"
    model = parse(inputs, f"out = STFT(x, step, {rest})")
    calls = [
        {"b": b, "n": n, "step": step, "w": w, "size": w}
        for b, n, step, w in [(2, 50, 4, 16), (1, 10, 3, 10), (1, 33, 9, 7)]
    ]
    assert_like_onnx_runtime(model, mode, calls, atol=1e-4)


def test_stft_of_a_complex_signal(mode):
    model = parse(
        "float[2, n, 2] x, int64 step, float[w] w", "out = STFT<onesided = 0>(x, step, w)"
    )
    inputs = random_inputs(model, {"n": 20, "w": 6}) | {"step": np.array(5)}
    expected = onnx.reference.ReferenceEvaluator(model).run(None, inputs)
    assert_same_outputs(run(model, mode, **inputs), expected)


def test_mel_weight_matrix(mode):
    model = parse(
        "int64 bands, int64 size, int64 rate, float low, float high",
        "out = MelWeightMatrix(bands, size, rate, low, high)",
    )
    names = ["bands", "size", "rate", "low", "high"]
    rows = [(80, 400, 16000, 0, 8000), (5, 33, 8000, 125, 3800), (40, 16, 8192, 20, 4000)]
    assert_like_onnx_runtime(model, mode, [dict(zip(names, row, strict=True)) for row in rows])


def test_max_roi_pool(mode):
    body = "out = MaxRoiPool<pooled_shape = [2, 3], spatial_scale = 0.5>(x, rois)"
    rois = [[0, 0, 0, 15, 11], [1, 3, 5, 9, 7], [1, -7, -3, 4, 40], [0, 50, 50, 60, 60]]
    rois.append([0, 8, 8, 2, 2])
    calls = [{"h": h, "w": w, "r": r, "rois": rois[:r]} for h, w, r in [(6, 8, 5), (1, 1, 2)]]
    assert_like_onnx_runtime(parse("float[2, 3, h, w] x, float[r, 5] rois", body), mode, calls)


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("y = Det(big)", (30_000, 2, 2)),
        ("y = DFT(big)", (300, 256, 2)),
        ("y, at = TopK(big, k)", (300, 400)),
        ("y = Unique(big)", (120_000,)),
    ],
)
def test_operand_is_a_constant_too_large_to_fold(call, shape, mode):
    model = parse(
        "float x", f"{call} negated = Neg(y) out = Add(negated, x)", 18, "int64[1] k = {2}"
    )
    big = np.random.default_rng(1).standard_normal(shape, np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(big, "big"))
    assert_like_onnx_runtime(model, mode, [{"x": 1}, {"x": 2}], atol=1e-3)


@pytest.mark.parametrize(
    ("body", "number", "message"),
    [
        ("out, at = TopK(x, k)", 2, "fewer elements"),
        ("out, at = TopK(x, k)", -1, "negative"),
        ("out = Det(x)", 0, "not square"),
        ("out = DFT(x, k)", 0, "at least 1"),
        ("out = DFT<axis = 2>(x)", 0, "parts of a number"),
        ("out = STFT(x, k)", 0, "frame_step must be at least 1"),
        ('out = STFT(x, k, "", k)', 9, "shorter than a frame"),
    ],
)
def test_bad_operands_are_named(body, number, message, mode):
    model = parse("float[b, n, p] x, int64[1] k", body)
    with pytest.raises(braze.InvalidError, match=message):
        run(model, mode, x=np.ones((1, 4, 1), np.float32), k=np.array([number]))


def test_ops_with_several_results_inside_a_loop(mode):
    body = """out = Loop(trips, "", x) <body = step (int64 i, bool go, float[a] v) =>
            (bool again, float[b] w) {
        again = Identity(go)
        values, first, inverse, counts = Unique(v)
        best, at = TopK(counts, k)
        common = Gather(values, at)
        rounded = Floor(v)
        w = Concat<axis = 0>(rounded, common)
    }>"""
    model = parse("float[n] x, int64 trips", body, constants="int64[1] k = {2}")
    assert_like_onnx_runtime(model, mode, [{"n": 9, "trips": trips} for trips in (0, 1, 3)])
