"""Shape and index ops with symbolic sizes, 0 and 1 among them, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, assert_like_onnx_runtime, open_session, parse, run_session

pytestmark = EACH_MODE

HUGE = 2**63 - 1
SIZES = [{"n": n, "m": m} for n, m in [(3, 5), (1, 1), (0, 2), (2, 0), (6, 1)]]
FILLED = [sizes for sizes in SIZES if all(sizes.values())]
MATRIX = "float[n, m] x"


def ints(**lists):
    return ", ".join(
        f"int64[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"
        for name, values in lists.items()
    )


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slice_clamps_constant_bounds(step, mode):
    bounds = [-HUGE - 1, -4, -1, 0, 2]
    pairs = list(itertools.product([*bounds, HUGE], [*bounds, HUGE if step > 0 else 9]))
    body = " ".join(f"out{i} = Slice(x, start{i}, end{i}, axis, step)" for i in range(len(pairs)))
    lists = {f"start{i}": [start] for i, (start, _) in enumerate(pairs)}
    lists |= {f"end{i}": [end] for i, (_, end) in enumerate(pairs)}
    model = parse("float[n] x", body, constants=ints(axis=[0], step=[step], **lists))
    assert_like_onnx_runtime(model, mode, [{"n": n} for n in (0, 1, 3, 7)])


@pytest.mark.parametrize("step", [2, -1, None], ids=["forward", "backward", "input"])
def test_slice_bounds_at_run_time_need_no_recompiling(step, mode):
    inputs = "float[n] x, int64[1] start, int64[1] end" + ("" if step else ", int64[1] step")
    constants = ints(axis=[0], step=[step]) if step else ints(axis=[0])
    model = parse(inputs, "out = Slice(x, start, end, axis, step)", constants=constants)
    bounds = [-HUGE, -3, 0, 2, 100]
    calls = [
        {"n": n, "start": [start], "end": [end], "step": [stride]}
        for n, start, end, stride in itertools.product([0, 1, 6], bounds, bounds, [1, -2])
    ]
    assert assert_like_onnx_runtime(model, mode, calls).report()["compilations"] <= 1


def test_slice_from_a_negated_size_takes_all_when_that_is_zero(mode):
    body = "size = Shape(y) start = Neg(size) out = Slice(x, start, end)"
    model = parse("float[n] x, float[m] y", body, constants=ints(end=[HUGE]))
    assert_like_onnx_runtime(model, mode, SIZES)


def test_reshape_target_at_run_time_needs_no_recompiling(mode):
    model = parse("float[n, 6] x, int64[3] target", "out = Reshape(x, target)")
    targets = [[0, 2, 3], [-1, 3, 2], [2, -1, 1], [0, 0, -1], [1, 12, 1]]
    session = assert_like_onnx_runtime(model, mode, [{"n": 2, "target": t} for t in targets])
    assert session.report()["compilations"] <= 1
    with pytest.raises(braze.InvalidError, match="'out'"):
        session.run(None, {"x": np.ones((2, 6), "f"), "target": np.array([5, 1, 1])})


def test_reshape_with_wildcard_keeps_working_for_an_empty_batch(mode):
    model = parse("float[n, 4, 3] x", "out = Reshape(x, target)", constants=ints(target=[0, -1]))
    (out,) = run_session(open_session(model, mode), mode, {"x": np.ones((0, 4, 3), "f")})
    assert out.shape == (0, 12)


SYMBOLIC = {
    "flatten": (
        "out0 = Flatten<axis=0>(x) out1 = Flatten<axis=-1>(x) out2 = Flatten<axis=2>(x)",
        "",
    ),
    "shape": ("out0 = Shape<start=-1>(x) out1 = Size(x) out2 = Shape<start=5, end=1>(x)", ""),
    "tile": ("out = Tile(x, times)", ints(times=[2, 3])),
    "tile_by_shape": ("times = Shape(x) out = Tile(x, times)", ""),
    "expand": ("out = Expand(x, shape)", ints(shape=[2, 1, 1])),
    "concat": ("out0 = Concat<axis=0>(x, x) out1 = Concat<axis=-1>(x, x, x)", ""),
    "fill": ("s = Shape(x) out = ConstantOfShape<value=int32[1] {7}>(s)", ""),
    "range": (
        "k = Size(x) out0 = Range(one, k, two) down = Neg(two) out1 = Range(k, one, down)",
        "int64 one = {1}, int64 two = {2}",
    ),
    "float_range": (
        "k = Size(x) f = Cast<to=1>(k) out = Range(half, f, step)",
        "float half = {0.5}, float step = {1.5}",
    ),
    "triangle": ("out0 = Trilu(x) out1 = Trilu<upper=0>(x, k)", "int64 k = {-1}"),
    "pad": ("out = Pad(x, pads, fill)", ints(pads=[1, 0, 2, 3]) + ", float fill = {4}"),
    "cumsum": ("out = CumSum<exclusive=1, reverse=1>(x, axis)", "int64 axis = {1}"),
    "nonzero": (
        "mask = Greater(x, zero) at = NonZero(mask) rows = Transpose(at) out0 = Identity(at)"
        " picked = GatherND(x, rows) out1 = Exp(picked)",
        "float zero = {0}",
    ),
    "pad_to_multiple": (
        "s = Shape(x) negated = Neg(s) high = Mod(negated, four) pads = Concat<axis=0>(low, high)"
        " out = Pad(x, pads)",
        ints(four=[4], low=[0, 0]),
    ),
    "torch_expand": (
        "s = Shape(x) want = Concat<axis=0>(minus, s) keep = Equal(want, minus)"
        " target = Where(keep, one, want) out = Expand(x, target)",
        ints(minus=[-1], one=[1]),
    ),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_sizes(name, mode):
    body, constants = SYMBOLIC[name]
    assert_like_onnx_runtime(parse(MATRIX, body, constants=constants), mode, SIZES)


def test_a_chain_of_slices_whose_sizes_do_not_simplify(mode):
    body = " ".join(
        f"a{i} = Slice(x{i}, three, end) b{i} = Slice(x{i}, zero, two)"
        f" x{i + 1} = Concat<axis=0>(a{i}, b{i})"
        for i in range(20)
    )
    constants = ints(zero=[0], two=[2], three=[3], end=[2**63 - 1])
    model = parse("float[n] x0", f"{body} out = Neg(x20)", constants=constants)
    assert_like_onnx_runtime(model, mode, [{"n": n} for n in (0, 1, 3, 10, 50)])


def test_two_symbols_broadcast_when_either_is_one(mode):
    model = parse("float[n] x, float[m] y", "out = Sub(x, y)")
    pairs = [(3, 3), (1, 4), (4, 1), (0, 1), (1, 0)]
    session = assert_like_onnx_runtime(model, mode, [{"n": n, "m": m} for n, m in pairs])
    with pytest.raises(braze.InvalidError, match="'out'"):
        session.run(None, {"x": np.ones(2, "f"), "y": np.ones(3, "f")})


@pytest.mark.parametrize("border", ["constant", "edge", "reflect", "wrap"])
def test_pads_at_run_time_need_no_recompiling(border, mode):
    model = parse(f"{MATRIX}, int64[4] pads", f'out = Pad<mode="{border}">(x, pads)', opset=19)
    amounts = [[0, 0, 0, 0], [1, 2, 2, 0], [-1, 1, 1, -1], [0, -2, -1, 1]]
    session = assert_like_onnx_runtime(model, mode, [{"n": 4, "m": 5, "pads": p} for p in amounts])
    assert session.report()["compilations"] <= 1


def test_split_into_uneven_parts(mode):
    model = parse(MATRIX, "out0, out1, out2 = Split<axis=1, num_outputs=3>(x)")
    assert_like_onnx_runtime(model, mode, [{"n": 2, "m": m} for m in (3, 5, 7, 9)])


def test_axes_as_an_input_import_once_per_value(mode):
    model = parse(f"{MATRIX}, int64[1] axes", "out = ReduceSum<keepdims=0>(x, axes)")
    calls = [sizes | {"axes": [axis]} for axis in (0, -1) for sizes in SIZES[:2]]
    assert assert_like_onnx_runtime(model, mode, calls).report()["compilations"] <= 2


@pytest.mark.parametrize("index", [3, -4])
def test_index_out_of_range_names_the_node(index, mode):
    model = parse("float[n] x, int64[1] at", "[lookup] out = Gather(x, at)")
    with pytest.raises(braze.InvalidError, match="'lookup'"):
        open_session(model, mode).run(None, {"x": np.ones(3, "f"), "at": np.array([index])})


OLDER_OPSETS = [
    (7, "out = Slice<starts=[1, -3], ends=[1000, -1]>(x)"),
    (7, "out = Pad<pads=[1, 0, 0, 2], value=3.0>(x)"),
    (7, "out = Clip<min=-0.5, max=0.25>(x)"),
    (7, "out0, out1 = Split<axis=0>(xx)"),
    (7, "y = Unsqueeze<axes=[0, 3]>(x) out0 = Squeeze<axes=[3]>(y) out1 = Softmax(y)"),
    (7, "y = Unsqueeze<axes=[2]>(x) out0 = LogSoftmax<axis=0>(y) out1 = Hardmax<axis=0>(y)"),
    (7, "out0 = ReduceSum<axes=[1]>(x) out1 = ReduceMean<keepdims=0>(x)"),
    (7, "out = Dropout<ratio=0.5>(x)"),
    (11, "out0 = ReduceL2<axes=[-1]>(x) out1 = ArgMin<axis=-1, keepdims=0>(x)"),
    (12, "out0 = Softmax<axis=0>(x) out1 = Softmax<axis=-1>(x)"),
    (13, "out0 = Softmax<axis=0>(x) out1 = ReduceMax<axes=[0]>(x)"),
]


@pytest.mark.parametrize(("opset", "body"), OLDER_OPSETS)
def test_older_opsets(opset, body, mode):
    model = parse(MATRIX, f"xx = Concat<axis=0>(x, x) {body}", opset)
    assert_like_onnx_runtime(model, mode, FILLED)
