"""The ways in which networks with dynamic axes are made fast: each is used, and is right."""

import re

import numpy as np
import onnx
import pytest

from object_support import ObjectProgram
from onnx_support import (
    assert_like_onnx_runtime,
    assert_same_outputs,
    open_peer,
    open_session,
    parse,
    random_inputs,
    run_session,
)
from shell_support import braze_command

SIZES = [{"n": 1, "h": 8, "w": 12}, {"n": 3, "h": 2, "w": 2}, {"n": 2, "h": 22, "w": 18}]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(inputs, body, opset=18, constants="", **weights):
    """`weights` are shapes, which get random values that keep the results near 1."""
    model = parse(inputs, body, opset, constants)
    random = np.random.default_rng(1)
    for name, shape in weights.items():
        values = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f"), name))
    return model


def lowered(model):
    onnx.save(model, "m.onnx")
    return braze_command("opt", "m.onnx", "--target", "host").stdout


def schedules(model, sizes):
    """The profile's rows."""
    onnx.save(model, "m.onnx")
    np.savez("in.npz", **random_inputs(model, sizes))
    words = ("bench", "m.onnx", "--inputs", "in.npz", "--profile", "--seconds", 0.01, "--all")
    return braze_command(*words).stdout


def check(model, calls=SIZES):
    assert_like_onnx_runtime(model, "jit", calls, rtol=1e-4, atol=1e-4)


def test_a_length_that_strides_divide_gets_tall_tiles():
    pools = " ".join(f"p{i + 1} = MaxPool<kernel_shape=[2], strides=[2]>(p{i})" for i in range(6))
    body = f"{pools} rows = Transpose<perm=[0, 2, 1]>(p6) out = MatMul(rows, w)"
    model = network("float[1, 64, t] p0", body, w=(64, 96))
    assert int(re.search(r"_dot .* tiles (\d+)x", schedules(model, {"t": 6400}))[1]) >= 4
    check(model, [{"t": 64}, {"t": 200}, {"t": 6400}])


DILATED = "out = Conv<dilations=[6, 6], pads=[6, 6, 6, 6]>(x, k)"


def test_taps_in_the_padding_are_skipped():
    model = network("float[n, 16, h, w] x", DILATED, k=(12, 16, 3, 3))
    assert "skips padding" in schedules(model, SIZES[0])
    check(model)


@pytest.mark.parametrize("scaled", [False, True])
def test_an_infinite_weight_still_meets_the_padding(scaled):
    weights = np.random.default_rng(0).standard_normal((12, 16, 3, 3)).astype("f")
    weights[5, 0, 0, 0] = 1e30 if scaled else np.inf
    body = f"k = Mul(raw, factor) {DILATED}"
    model = parse("float[n, 16, h, w] x", body, 18, f"float factor = {{{1e30 if scaled else 2.0}}}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "raw"))
    [y] = run_session(open_session(model, "jit"), "jit", random_inputs(model, SIZES[1]))
    assert np.isnan(y[:, 5]).all()
    assert np.isfinite(np.delete(y, 5, 1)).all()


def test_winograd_gives_way_to_the_direct_kernel_on_a_tiny_image():
    body = "c = Conv<pads=[1, 1, 1, 1]>(x, k, b) out = Relu(c)"
    model = network("float[n, 128, h, w] x", body, k=(136, 128, 3, 3), b=(136,))
    assert "Winograd" in schedules(model, {"n": 1, "h": 32, "w": 32})
    assert "Winograd" not in schedules(model, {"n": 1, "h": 3, "w": 3})
    check(model, [{"n": 1, "h": 1, "w": 1}, {"n": 1, "h": 5, "w": 6}, *SIZES])


GROUP_NORM = """
    c = Conv(x, k)
    shape = Shape(c)
    grouped = Reshape(c, groups)
    normed = InstanceNormalization<epsilon=0.001>(grouped, scale, bias)
    back = Reshape(normed, shape)
    out = Conv(back, last)"""


@pytest.mark.parametrize("members", [1, 2, 3, 16])
def test_an_exported_group_norm_stays_channels_last(members):
    shapes = {"k": (4 * members, 16, 1, 1), "last": (16, 4 * members, 1, 1)}
    groups = "int64[3] groups = {0, 4, -1}"
    model = network("float[n, 16, h, w] x", GROUP_NORM, 18, groups, scale=(4,), bias=(4,), **shapes)
    if members > 1:
        assert f"f32[n, {4 * members}, h, w]" not in lowered(model)
    check(model)


def normed_after_a_convolution(norm, x):
    """The convolution is a copy, and the norm neither scales nor shifts."""
    constants = "float[6] scale = {1, 1, 1, 1, 1, 1}, float[6] bias = {0, 0, 0, 0, 0, 0}"
    body = f"c = Conv<group=6>(x, ones) out = {norm}(c, scale, bias)"
    constants += ", float[6, 1, 1, 1] ones = {1, 1, 1, 1, 1, 1}"
    model = parse("float[n, 6, h, w] x", body, 21, constants)
    return run_session(open_session(model, "jit"), "jit", {"x": x})[0]


NORMS = {"GroupNormalization<num_groups=2>": 2, "InstanceNormalization": 6}
EACH_NORM = pytest.mark.parametrize(("norm", "groups"), NORMS.items())


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("value", [0.1, 12345.678, 3e37])
def test_a_norm_of_equal_elements_is_zero(norm, value):
    assert not normed_after_a_convolution(norm, np.full((2, 6, 7, 13), value, "f")).any()


@EACH_NORM
@pytest.mark.parametrize("offset", [0, 1e4, 1e7])
def test_a_norm_loses_nothing_to_a_large_offset(norm, groups, offset):
    x = (np.random.default_rng(0).standard_normal((2, 6, 9, 17)) + offset).astype("f")
    exact = x.astype(np.float64).reshape(2, groups, -1)
    exact = (exact - exact.mean(2, keepdims=True)) / np.sqrt(exact.var(2, keepdims=True) + 1e-5)
    np.testing.assert_allclose(normed_after_a_convolution(norm, x), exact.reshape(x.shape), 0, 1e-5)


@EACH_NORM
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_norm_keeps_what_is_not_finite_in_its_group(norm, groups, value):
    x = np.random.default_rng(0).standard_normal((2, 6, 5, 8), "f")
    x[1, 0, 2, 3] = value
    is_nan = np.isnan(normed_after_a_convolution(norm, x))
    assert is_nan[1, : 6 // groups].all()
    assert is_nan.sum() == 40 * 6 // groups


def test_an_upsampled_part_and_its_skip_stay_channels_last():
    body = """
        skip = Conv(x, a)
        small = Conv<strides=[2, 2]>(skip, b)
        large = Resize<mode="nearest">(small, , scales)
        both = Concat<axis=1>(large, skip)
        out = Conv(both, c)"""
    shapes = {"a": (32, 16, 1, 1), "b": (48, 32, 1, 1), "c": (16, 80, 1, 1)}
    scales = "float[4] scales = {1, 1, 2, 2}"
    model = network("float[n, 16, h, w] x", body, 18, scales, **shapes)
    text = lowered(model)
    assert "f32[n, 80," not in text
    assert "placed" in text
    check(model)
    # The halved and doubled size is not the skip's, though that has been written by then.
    with pytest.raises(Exception, match="both"):
        open_session(model, "jit").run(None, random_inputs(model, {"n": 1, "h": 7, "w": 8}))


def random_concats(seed):
    """Layers that each read some earlier one, and concats of earlier ones."""
    random = np.random.default_rng(seed)
    widths = {"x": 16}
    lines = []
    shapes = {}

    def convolve(source, name, filters, window, groups=1):
        shapes[f"k{name}"] = (filters, widths[source] // groups, window, window)
        pads = [window // 2] * 4
        lines.append(f"c{name} = Conv<pads={pads}, group={groups}>({source}, k{name})")
        lines.append(f"{name} = Tanh(c{name})")
        widths[name] = filters

    convolve("x", "v", 32, 1)
    for step in range(9):
        name = f"v{step}"
        recent = list(widths)[1:][-4:]
        source = random.choice(recent)
        kind = (
            "concat" if step % 3 == 2 else random.choice(["conv", "conv", "depth", "pool", "cut"])
        )
        if kind == "conv":
            convolve(source, name, int(random.choice([5, 16, 21, 32])), int(random.choice([1, 3])))
        elif kind == "depth":
            convolve(source, name, widths[source], 3, widths[source])
        elif kind == "pool":
            lines.append(f"{name} = MaxPool<kernel_shape=[5, 5], pads=[2, 2, 2, 2]>({source})")
            widths[name] = widths[source]
        elif kind == "cut":
            lines.append(f"{name}, r{name} = Split<axis=1, num_outputs=2>({source})")
            widths |= {name: (widths[source] + 1) // 2, f"r{name}": widths[source] // 2}
        else:
            parts = [*recent[-random.integers(1, 4) :], random.choice(list(widths))]
            lines.append(f"j{name} = Concat<axis=1>({', '.join(parts)})")
            widths[f"j{name}"] = sum(widths[part] for part in parts)
            convolve(f"j{name}", name, 32, int(random.choice([1, 3])))
    lines.append(f"out0 = Identity(v8) out1 = GlobalAveragePool({random.choice(list(widths))})")
    return network("float[n, 16, h, w] x", "\n".join(lines), **shapes)


@pytest.mark.parametrize("seed", range(16))
def test_random_concats_are_right(seed):
    check(random_concats(seed), [*SIZES, {"n": 1, "h": 1, "w": 1}])


def test_most_random_concats_are_written_in_place():
    assert sum("placed" in lowered(random_concats(seed)) for seed in range(8)) >= 6


def test_parts_in_place_survive_a_dump_an_artifact_and_a_failed_kernel():
    model = random_concats(0)
    text = lowered(model)
    assert "placed" in text
    inputs = random_inputs(model, SIZES[2])
    wanted = open_peer(model).run(None, inputs)
    np.savez("in.npz", **inputs)
    braze_command("compile", "m.onnx", "-o", "m.brz")
    braze_command("verify", "m.onnx", "--inputs", "in.npz")
    last = max(map(int, re.findall(r"\bk(\d+)_", schedules(model, SIZES[2]))))
    for words in (["m.brz", "--no-fallback"], ["m.onnx", "--inject-fault", f"load:{last}"]):
        braze_command("run", *words, "--inputs", "in.npz", "--output", "out.npz")
        assert_same_outputs(list(np.load("out.npz").values()), wanted, 1e-4, 1e-4)


@pytest.mark.parametrize(
    "pool",
    [
        "AveragePool<kernel_shape=[9, 11], pads=[4, 5, 4, 5]>",
        "AveragePool<kernel_shape=[9, 12], pads=[4, 6, 4, 5], strides=[2, 1], count_include_pad=1>",
        "MaxPool<kernel_shape=[7, 13], pads=[3, 6, 3, 6], strides=[1, 2], ceil_mode=1>",
    ],
)
def test_a_large_window_is_pooled_one_axis_at_a_time(pool):
    model = parse("float[n, 3, h, w] x", f"out = {pool}(x)")
    assert not re.search(r"window = \[[\d, ]*([2-9]|\d\d), ([2-9]|\d\d)", lowered(model))
    check(model, [*SIZES, {"n": 1, "h": 40, "w": 75}])


def test_the_sides_of_overlaps_are_not_stored():
    body = """
        column = Unsqueeze(a, one)
        low = Max(column, b)
        high = Min(column, c)
        signed = Sub(high, low)
        sides = Relu(signed)
        width = Gather<axis=2>(sides, first)
        height = Gather<axis=2>(sides, second)
        out = Mul(width, height)"""
    constants = "int64[1] one = {1}, int64 first = {0}, int64 second = {1}"
    model = parse("float[n, 2] a, float[m, 2] b, float[m, 2] c", body, 18, constants)
    assert "f32[n, m, 2]" not in lowered(model)
    check(model, [{"n": 1, "m": 1}, {"n": 37, "m": 101}, {"n": 0, "m": 3}])


def test_sibling_products_are_one():
    heads = " ".join(
        f"p{n} = MatMul(x, {n}) s{n} = Add(p{n}, b) t{n} = Transpose<perm=[0, 2, 1]>(s{n})"
        for n in "qkv"
    )
    body = f"{heads} out = Sum(tq, tk, tv)"
    model = network("float[n, h, 24] x", body, q=(24, 40), k=(24, 40), v=(24, 40), b=(40,))
    assert lowered(model).count("= dot(") == 1
    check(model)


@pytest.mark.parametrize(
    ("activations", "loops"),
    [
        ("", 1),
        (', activations=["Sigmoid", "Softsign", "Sigmoid", "Softsign"]', 1),
        (', activations=["Sigmoid", "Tanh", "Sigmoid", "Softsign"]', 2),
    ],
)
def test_both_directions_share_a_loop_if_they_are_alike(activations, loops):
    body = f'out0, out1 = GRU<hidden_size=8, direction="bidirectional"{activations}>(x, k, r, b)'
    model = network("float[h, n, 5] x", body, k=(2, 24, 5), r=(2, 24, 8), b=(2, 48))
    assert lowered(model).count("= while(") == loops
    check(model)


@pytest.mark.parametrize("mask", ["", "mask"])
@pytest.mark.parametrize("heads", [1, 2])
def test_causal_attention_is_one_kernel(heads, mask):
    kept = f"float[n, {heads}, past, 8] cache"
    inputs = f"float[n, 2, t, 8] q, float[n, {heads}, t, 8] k, {kept}, float[t, total] mask"
    body = f"out0, out1, out2 = Attention<is_causal=1, softcap=9.0>(q, k, k, {mask}, cache, cache)"
    model = parse(inputs, body, opset=23)
    assert "fused_attention" in lowered(model)
    lengths = [(1, 0), (1, 300), (144, 0), (145, 7), (433, 20)]
    check(model, [{"n": 2, "t": t, "past": past, "total": t + past} for t, past in lengths])


@pytest.mark.parametrize(("before", "after"), [(5, 0), (200, 3), (-1, 150), (0, -1)])
def test_attention_in_a_window_is_one_kernel(before, after):
    body = f"out = Attention<left_window_size={before}, right_window_size={after}>(q, k, v)"
    model = parse("float[1, 2, t, 8] q, float[1, 2, s, 8] k, float[1, 2, s, 4] v", body, opset=25)
    assert "fused_attention" in lowered(model)
    session = open_session(model, "jit")
    for queries, keys in [(0, 3), (3, 3), (300, 300), (450, 20), (150, 400)]:
        inputs = random_inputs(model, {"t": queries, "s": keys})
        ahead = np.arange(keys) - np.arange(queries)[:, None]
        is_seen = ((ahead >= -before) | (before < 0)) & ((ahead <= after) | (after < 0))
        powers = np.exp(inputs["q"].astype("d") @ inputs["k"].swapaxes(2, 3) / 8**0.5) * is_seen
        wanted = powers / np.maximum(powers.sum(3, keepdims=True), 1e-300) @ inputs["v"]
        assert_same_outputs(run_session(session, "jit", inputs), [wanted.astype("f")])


@pytest.mark.parametrize("seed", [0, None], ids=["concats", "special cases"])
def test_an_object_file_has_the_same_kernels(seed, tmp_path):
    body = "out = Conv<pads=[1, 1, 1, 1]>(x, k)"
    winograd = network("float[n, 128, h, w] x", body, k=(128, 128, 3, 3))
    model = winograd if seed is None else random_concats(seed)
    program = ObjectProgram(tmp_path, model.SerializeToString())
    for sizes in SIZES:
        inputs = random_inputs(model, sizes)
        outputs = program.run(list(inputs.values()), threads=3).outputs
        assert_same_outputs(outputs, open_peer(model).run(None, inputs), 1e-4, 1e-4)
