"""The layers of networks, with symbolic sizes and many attributes, against ONNX Runtime."""

import numpy as np
import pytest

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

IMAGE = "float[n, 4, h, w] x"
IMAGES = [{"n": 2, "h": 7, "w": 10}, {"n": 1, "h": 8, "w": 5}, {"n": 1, "h": 9, "w": 6}]
WINDOWS = [
    "strides=[1, 1]",
    "strides=[2, 3], pads=[1, 0, 2, 1]",
    "strides=[3, 1], dilations=[2, 2], pads=[1, 1, 0, 1]",
    'strides=[2, 1], auto_pad="SAME_UPPER"',
    'strides=[2, 2], auto_pad="SAME_LOWER"',
    'strides=[1, 2], auto_pad="VALID"',
]


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_convolutions(window, groups, mode):
    inputs = (
        f"{IMAGE}, float[8, {4 // groups}, 3, 2] k, float[4, {8 // groups}, 3, 2] t, float[8] b"
    )
    attributes = f"<{window}, group={groups}>"
    body = f"out0 = Conv{attributes}(x, k, b) out1 = ConvTranspose{attributes}(x, t, b)"
    assert_like_onnx_runtime(parse(inputs, body), mode, IMAGES)


@pytest.mark.parametrize(
    "attributes",
    [
        "strides=[3], output_padding=[2]",
        "strides=[5], pads=[1, 0]",
        "strides=[2], output_shape=[9]",
        'strides=[2], output_shape=[9], auto_pad="SAME_UPPER"',
    ],
)
def test_transposed_convolution_sizes(attributes, mode):
    model = parse("float[n, 2, 4] x, float[2, 3, 4] k", f"out = ConvTranspose<{attributes}>(x, k)")
    assert_like_onnx_runtime(model, mode, [{"n": 1}, {"n": 3}])


@pytest.mark.parametrize(
    "window", WINDOWS + [f"{window}, ceil_mode=1" for window in WINDOWS if "auto_pad" not in window]
)
def test_pools(window, mode):
    shared = f"kernel_shape=[3, 2], {window}"
    body = f"""
        out0, out1 = MaxPool<{shared}>(x)
        unused, out2 = MaxPool<{shared}, storage_order=1>(x)
        out3 = AveragePool<{shared}>(x)
        out4 = AveragePool<{shared}, count_include_pad=1>(x)
        out5 = LpPool<{shared}, p=3>(x)"""
    assert_like_onnx_runtime(parse(IMAGE, body, opset=19), mode, IMAGES)


NORMS = [
    (7, "v = Abs(b) out = BatchNormalization(x, a, b, a, v)"),
    (15, "v = Abs(b) out = BatchNormalization<epsilon=0.5>(x, a, b, a, v)"),
    (7, "out = InstanceNormalization(x, a, b)"),
    (21, "out = GroupNormalization<num_groups=2>(x, a, b)"),
    (17, "y = Transpose<perm=[0, 2, 3, 1]>(x) out0, out1, out2 = LayerNormalization(y, a, b)"),
    (23, "y = Transpose<perm=[0, 2, 3, 1]>(x) out = RMSNormalization<axis=2>(y, a)"),
    (7, "out0 = LRN<size=3, alpha=0.5>(x) out1 = LpNormalization<axis=1, p=1>(x)"),
    (13, "out0 = MeanVarianceNormalization(x) out1 = GlobalAveragePool(x) out2 = GlobalMaxPool(x)"),
]


@pytest.mark.parametrize(("opset", "body"), NORMS)
def test_normalizations(opset, body, mode):
    assert_like_onnx_runtime(parse(f"{IMAGE}, float[4] a, float[4] b", body, opset), mode, IMAGES)


def test_half_precision_norms_compute_in_f32(mode):
    body = "out0 = LayerNormalization(x, scale) out1 = ReduceL2(x)"
    session = open_session(parse("float16[n] x, float16[n] scale", body), mode)
    x = np.array([300, -300, 600, -600], "e")  # the squares overflow f16
    outputs = run_session(session, mode, {"x": x, "scale": np.ones(4, "e")})
    wide = x.astype("d")
    expected = [wide / wide.std(), np.linalg.norm(wide, keepdims=True)]
    assert_same_outputs(outputs, [value.astype("e") for value in expected])


FILTERS = [
    'mode="nearest"',
    'mode="nearest", nearest_mode="floor"',
    'mode="nearest", nearest_mode="round_prefer_ceil"',
    'mode="linear"',
    'mode="cubic", exclude_outside=1',
]


@pytest.mark.parametrize(
    "mapping", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
)
@pytest.mark.parametrize("how", FILTERS)
def test_resize(how, mapping, mode):
    resize = f'Resize<{how}, coordinate_transformation_mode="{mapping}">'
    body = f"""
        out0 = {resize}(x, , whole)
        out1 = {resize}(x, , odd)
        planes = Shape<end=2>(x)
        sizes = Concat<axis=0>(planes, size)
        out2 = {resize}(x, , , sizes)"""
    constants = "float[4] whole = {1, 1, 2, 3}, float[4] odd = {1, 1, 0.7, 1.5}"
    model = parse(f"{IMAGE}, int64[2] size", body, constants=constants)
    calls = [
        image | {"size": size}
        for image, size in zip(IMAGES, [[3, 13], [1, 4], [11, 2]], strict=True)
    ]
    assert assert_like_onnx_runtime(model, mode, calls).report()["compilations"] <= 1


def test_resize_with_scales_computed_from_sizes(mode):
    body = """
        shape = Shape<start=2>(x)
        floats = Cast<to=1>(shape)
        ratios = Div(wanted, floats)
        scales = Concat<axis=0>(ones, ratios)
        out0 = Resize<mode="linear">(x, , scales)
        out1 = Resize<mode="linear", antialias=1>(x, , scales)"""
    model = parse(IMAGE, body, constants="float[2] wanted = {4.5, 3.5}, float[2] ones = {1, 1}")
    assert_like_onnx_runtime(model, mode, IMAGES)


@pytest.mark.parametrize("how", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, 'out = Upsample<mode="{}", scales=[1.0, 1.0, 2.0, 1.5]>(x)'),
        (9, 'out = Upsample<mode="{}">(x, up)'),
        (10, 'out0 = Resize<mode="{0}">(x, up) out1 = Resize<mode="{0}">(x, down)'),
        (11, 'out = Resize<mode="{}">(x, empty, down)'),
    ],
)
def test_resize_in_older_opsets(opset, body, how, mode):
    constants = "float[4] up = {1, 1, 3, 1.25}, float[4] down = {1, 1, 0.6, 2}, float[0] empty = {}"
    assert_like_onnx_runtime(parse(IMAGE, body.format(how), opset, constants), mode, IMAGES)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", ["n, 2, m, 3", "n, 2, m, 3"]),
        ("ij,jk,kl->li", ["n, m", "m, 3", "3, 2"]),
        ("...ij,...jk", ["n, 1, 2, m", "3, m, 4"]),
        ("iji,j->i", ["n, m, n", "m"]),
        ("ab, cd -> cadb", ["n, m", "2, 3"]),
        ("abc,bca", ["n, m, 2", "m, 2, n"]),
        ("bA", ["n, m"]),
    ],
)
def test_einsum_is_numpys(equation, shapes, mode):
    inputs = ", ".join(f"float[{shape}] x{i}" for i, shape in enumerate(shapes))
    names = ", ".join(f"x{i}" for i in range(len(shapes)))
    model = parse(inputs, f'out = Einsum<equation="{equation}">({names})')
    session = open_session(model, mode)
    for n, m in [(2, 5), (1, 1), (3, 0), (0, 2)]:
        feed = random_inputs(model, {"n": n, "m": m})
        assert_same_outputs(run_session(session, mode, feed), [np.einsum(equation, *feed.values())])


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [
        ("RNN", 1, "clip=0.8"),
        ("GRU", 3, "linear_before_reset=0"),
        ("GRU", 3, "linear_before_reset=1"),
        ("LSTM", 4, "input_forget=0"),
        ("LSTM", 4, "input_forget=1"),
    ],
)
def test_recurrent_layers(op, gates, attributes, direction, mode):
    d = 2 if direction == "bidirectional" else 1
    inputs = (
        f"float[t, n, 2] x, float[{d}, {3 * gates}, 2] w, float[{d}, {3 * gates}, 3] r,"
        f" float[{d}, {6 * gates}] b, int32[n] lengths, float[{d}, n, 3] h, float[{d}, 9] p"
    )
    outputs, extra = ("out0, out1, out2", ", h, p") if op == "LSTM" else ("out0, out1", "")
    node = f'{op}<hidden_size=3, direction="{direction}", {attributes}>'
    model = parse(inputs, f"{outputs} = {node}(x, w, r, b, lengths, h{extra})")
    calls = [{"t": 4, "n": 3, "lengths": [4, 1, 3]}, {"t": 1, "n": 1, "lengths": [1]}]
    assert_like_onnx_runtime(model, mode, calls)


def test_attention_with_a_cache_and_shared_heads(mode):
    inputs = "float[n, t, 16] q, float[n, t, 8] k, float[n, t, 8] v, float[n, 2, past, 4] cache"
    attributes = "q_num_heads=4, kv_num_heads=2, is_causal=1"
    body = f"out0, out1, out2 = Attention<{attributes}>(q, k, v, , cache, cache)"
    calls = [{"n": 2, "t": 3, "past": 2}, {"n": 1, "t": 1, "past": 5}, {"n": 1, "t": 4, "past": 0}]
    assert_like_onnx_runtime(parse(inputs, body, opset=23), mode, calls)


@pytest.mark.parametrize("pooling", ["avg", "max"])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align_adapts_its_samples_to_each_region(opset, pooling, mode):
    body = f'out = RoiAlign<mode="{pooling}", output_height=2, output_width=3>(x, boxes, images)'
    model = parse(f"{IMAGE}, float[r, 4] boxes, int64[r] images", body, opset)
    boxes = [[0, 0, 9, 6], [1.5, 2, 2, 2.5], [-3, 4, 14, 9]]
    assert_like_onnx_runtime(
        model, mode, [IMAGES[0] | {"r": 3, "boxes": boxes, "images": [1, 0, 1]}]
    )


@pytest.mark.parametrize("border", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("how", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(how, border, mode):
    body = " ".join(
        f'out{i} = GridSample<mode="{how}", padding_mode="{border}", align_corners={i}>(x, grid)'
        for i in (0, 1)
    )
    assert_like_onnx_runtime(parse(f"{IMAGE}, float[n, 3, 5, 2] grid", body, 16), mode, IMAGES)


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Sinh", np.sinh),
        ("Cosh", np.cosh),
        ("Asinh", np.arcsinh),
        ("Acosh", np.arccosh),
        ("Atanh", np.arctanh),
        ("Asin", np.arcsin),
        ("Acos", np.arccos),
        ("Atan", np.arctan),
        ("Softplus", lambda x: np.logaddexp(x, 0)),
    ],
)
def test_derived_functions_are_accurate_at_the_extremes(op, function, mode):
    magnitudes = np.array(
        [0, 1e-30, 1e-4, 0.5, 0.999999, 1, 1.000001, 30, 89, 1e30, np.inf, np.nan], "f"
    )
    x = np.concatenate([magnitudes, -magnitudes])
    outputs = run_session(open_session(parse("float[n] x", f"out = {op}(x)"), mode), mode, {"x": x})
    with np.errstate(all="ignore"):
        assert_same_outputs(outputs, [function(x.astype("d")).astype("f")], rtol=2e-6, atol=1e-37)
