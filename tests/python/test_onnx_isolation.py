"""A NaN, an infinity or an outlier reaches only the outputs that depend on it.

Each case is a random op with a reference in NumPy, which also tells what depends on what.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
import pytest
from onnx.helper import make_node

from onnx_support import graph_model, open_session, run_session

PLANTED = [np.nan, np.inf, -np.inf, 1e30, -3e7]
CHANNELS = [1, 2, 3, 8, 16, 40]


@dataclass
class Case:
    op: str
    shape: tuple
    # Maps the input to the result; with `support`, an input of 0 and 1 to 0 where no 1 is read.
    reference: Callable
    attributes: dict = field(default_factory=dict)
    constants: dict = field(default_factory=dict)  # the other inputs; None leaves one out


def draw(random, low, high, count):
    return random.integers(low, high + 1, count).tolist()


def windows(x, window, strides, dilations, pads, fill):
    """For each place in the window, that element of all windows."""
    rank = len(window)
    x = np.pad(
        x, [(0, 0)] * 2 + [*zip(pads[:rank], pads[rank:], strict=True)], constant_values=fill
    )
    for tap in np.ndindex(*window):
        axes = zip(tap, window, strides, dilations, x.shape[2:], strict=True)
        yield tap, x[..., *(slice(t * d, n - (k - 1 - t) * d, s) for t, k, s, d, n in axes)]


def mixed(x, weights, groups):
    """`x[n, c, space...]` by `weights[o, c / groups]`."""
    grouped = x.reshape(len(x), groups, weights.shape[1], -1)
    y = weights.reshape(groups, -1, weights.shape[1]) @ grouped
    return y.reshape(len(x), len(weights), *x.shape[2:])


def convolution(random):
    is_plain = random.random() < 0.4  # the kind that fast methods take
    rank = 2 if is_plain else random.integers(1, 4)
    window = [3, 3] if is_plain else draw(random, 1, 3, rank)
    strides, dilations = (draw(random, 1, 1 if is_plain else 2, rank) for _ in range(2))
    pads = draw(random, 0, 1, 2 * rank)
    groups = 1 if is_plain else int(random.choice([1, 2, 8]))
    members, outputs = random.choice(CHANNELS[-2:] if is_plain else CHANNELS[:3], 2)
    weights = random.standard_normal((groups * outputs, members, *window), "f")

    def reference(x, support=False):
        w = abs(weights) if support else weights
        taps = windows(x, window, strides, dilations, pads, 0)
        return sum(mixed(part, w[..., *tap], groups) for tap, part in taps)

    shape = (2, groups * members, *draw(random, *((14, 20) if is_plain else (5, 8)), rank))
    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
    return Case("Conv", shape, reference, attributes, {"w": weights})


def transposed_convolution(random):
    rank, groups = random.integers(1, 3), int(random.integers(1, 3))
    window, strides = draw(random, 1, 5, rank), draw(random, 1, 3, rank)
    dilations = draw(random, 1, random.choice([1, 1, 3]), rank)
    extra = [int(random.integers(stride)) for stride in strides]
    pads, space = draw(random, 0, 2, 2 * rank), draw(random, 5, 7, rank)
    members, outputs = random.choice(CHANNELS, 2)
    weights = random.standard_normal((groups, members, outputs, *window), "f")

    def reference(x, support=False):
        w = (abs(weights) if support else weights).swapaxes(1, 2).reshape(-1, members, *window)
        axes = [*zip(space, window, strides, dilations, extra, strict=True)]
        y = np.zeros((2, len(w), *((n - 1) * s + (k - 1) * d + 1 + e for n, k, s, d, e in axes)))
        for tap in np.ndindex(*window):
            places = zip(tap, space, strides, dilations, strict=True)
            lands = (slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in places)
            y[..., *lands] += mixed(x, w[..., *tap], groups)
        return y[..., *(slice(pads[i], y.shape[2 + i] - pads[rank + i]) for i in range(rank))]

    attributes = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
    attributes["output_padding"] = extra
    constants = {"w": weights.reshape(-1, outputs, *window)}
    return Case("ConvTranspose", (2, groups * members, *space), reference, attributes, constants)


def pooling(random):
    op, rank = str(random.choice(["MaxPool", "AveragePool", "LpPool"])), random.integers(1, 3)
    window, strides = draw(random, 2, 3, rank), draw(random, 1, 3, rank)
    dilations, pads = draw(random, 1, 2, rank), draw(random, 0, 1, 2 * rank)

    def reference(x, support=False):
        def stacked(x, fill=0):
            return np.stack(
                [part for _, part in windows(x, window, strides, dilations, pads, fill)]
            )

        if support or op == "LpPool":
            return np.sqrt(stacked(x * x).sum(0))
        if op == "MaxPool":
            return stacked(x, -np.inf).max(0)
        return stacked(x).sum(0) / stacked(np.ones_like(x)).sum(0)

    attributes = {"kernel_shape": window, "strides": strides, "dilations": dilations, "pads": pads}
    return Case(op, (2, random.choice(CHANNELS), *draw(random, 5, 12, rank)), reference, attributes)


def filter_weight(how, distance):
    if how == "linear":
        return max(1 - distance, 0)
    a = Fraction(-3, 4)
    if distance < 1:
        return (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return a * (distance - 1) * (distance - 2) ** 2 if distance < 2 else 0


def resizing(random):
    how, antialias = str(random.choice(["linear", "cubic"])), int(random.random() < 0.3)
    mapping = str(random.choice(["half_pixel", "asymmetric", "align_corners"]))
    shape = (2, 3, *draw(random, 2, 9, 2))
    sizes = (2, 3, *(int(random.choice([3 * n, 2 * n - 1, 2, 3, 7])) for n in shape[2:]))

    def matrix(old, new, support):
        step, half = Fraction(old, new), Fraction(1, 2)
        stretch = max(step, 1) if antialias else 1
        rows = np.zeros((new, old))
        for at in range(new):
            center = {
                "half_pixel": (at + half) * step - half,
                "asymmetric": at * step,
                "align_corners": at * Fraction(old - 1, new - 1),
            }[mapping]
            taps = {i: filter_weight(how, abs(i - center) / stretch) for i in range(-12, old + 12)}
            total = sum(taps.values())
            for i, weight in taps.items():
                rows[at, min(max(i, 0), old - 1)] += weight != 0 if support else weight / total
        return rows

    matrices = {s: [matrix(shape[i], sizes[i], s) for i in (2, 3)] for s in (False, True)}

    def reference(x, support=False):
        return matrices[support][0] @ x @ matrices[support][1].T

    attributes = {"mode": how, "coordinate_transformation_mode": mapping, "antialias": antialias}
    constants = {"roi": None, "scales": None, "sizes": np.array(sizes)}
    return Case("Resize", shape, reference, attributes, constants)


def grid_sampling(random):
    """Half of the positions lie on a pixel, and some lie outside."""
    positions = random.integers(-2, 11, (2, 6, 7, 2)) / 2

    def reference(x, **_support):  # no weight is negative
        columns, rows = np.moveaxis(np.maximum(1 - abs(positions[..., None] - range(5)), 0), 3, 0)
        return np.einsum("ncij,nhwi,nhwj->nchw", x, rows, columns)

    grid = (positions / 2 - 1).astype("f")
    return Case("GridSample", (2, 3, 5, 5), reference, {"align_corners": 1}, {"grid": grid})


def product(random):
    rows, depth, columns = (int(n) for n in random.choice([1, 3, 7, 17, 40], 3))
    op, equation, shape, other, attributes = [
        ("MatMul", "bik,kj->bij", (2, rows, depth), (depth, columns), {}),
        ("MatMul", "bik,bkj->bij", (3, rows, depth), (3, depth, columns), {}),
        ("Gemm", "ki,jk->ij", (depth, rows + 1), (columns, depth), {"transA": 1, "transB": 1}),
        ("Einsum", "bkj,ik->bij", (2, depth, columns), (rows, depth), {"equation": "bkj,ik->bij"}),
        ("Einsum", "ii,ij->ij", (rows, rows), (rows, columns), {"equation": "ii,ij->ij"}),
    ][random.integers(5)]
    weights = random.standard_normal(other, "f")

    def reference(x, support=False):
        return np.einsum(equation, x, abs(weights) if support else weights)

    return Case(op, shape, reference, attributes, {"w": weights})


def open_case(case, mode, seed):
    """The seed chooses whether the sizes are fixed, and whether the weights are fed."""
    x = np.zeros(case.shape, "f")
    names = ["" if value is None else name for name, value in case.constants.items()]
    others = {name: value for name, value in case.constants.items() if value is not None}
    fed = others if seed % 4 == 3 else {}
    node = make_node(case.op, ["x", *names], ["out"], **case.attributes)
    model = graph_model([node], {"x": x, **fed}, {} if fed else others, 22)
    if seed % 2 == 0:
        for dim, size in zip(model.graph.input[0].type.tensor_type.shape.dim, x.shape, strict=True):
            dim.dim_value = size
    session = open_session(model, mode)
    return lambda x: run_session(session, mode, {"x": x, **fed})[0]


COUNTS = {convolution: 14, transposed_convolution: 14, pooling: 6, resizing: 9}
COUNTS |= {grid_sampling: 2, product: 10}


@pytest.mark.parametrize(
    ("kind", "seed"),
    [(kind, seed) for kind, count in COUNTS.items() for seed in range(count)],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_a_planted_value_changes_only_what_depends_on_it(kind, seed):
    random = np.random.default_rng(seed)
    case = kind(random)
    x = random.standard_normal(case.shape, "f")
    expected = case.reference(x.astype("d"))
    runs = [open_case(case, mode, seed) for mode in ("interpret", "jit")]
    for run in runs:
        np.testing.assert_allclose(run(x), expected, rtol=1e-4, atol=2e-4)
    for value, run in [*itertools.product(PLANTED, runs), *itertools.product(PLANTED, runs[1:])]:
        place = np.zeros(case.shape)
        place.flat[random.integers(x.size)] = 1
        depends = case.reference(place, support=True) != 0
        got = run(np.where(place == 1, np.float32(value), x))
        np.testing.assert_allclose(got[~depends], expected[~depends], rtol=1e-4, atol=2e-4)
        if np.isnan(value):
            assert np.isnan(got[depends]).all()
