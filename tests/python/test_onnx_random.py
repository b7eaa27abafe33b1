"""Random ops: their distributions, and the independence of their streams.

Draws that are held to a statistical bound are seeded, or have a bound that chance cannot break.
"""

import math
import os
from pathlib import Path

import numpy as np
import pytest

import braze
from onnx_support import EACH_MODE, open_session, parse, run_session
from shell_support import braze_command, with_gpus

COUNT = 40_000
X = {"x": np.zeros(COUNT, "f")}
ELEMENT_TYPES = {"float32": 1, "float16": 10, "float64": 11, "bfloat16": 16}


def draw(body, mode, inputs=X, declared="float[n] x", **more):
    return run_session(open_session(parse(declared, body, 22, **more), mode), mode, inputs)


def assert_follows(sample, cdf, slack=0.0):
    """Kolmogorov and Smirnov's test, which a right sample fails once in a million times."""
    levels = cdf(np.sort(sample.astype("d").ravel()))
    distance = np.abs(levels - (np.arange(sample.size) + 0.5) / sample.size).max()
    assert distance < 2.7 / math.sqrt(sample.size) + slack


def assert_independent(*streams):
    correlations = np.corrcoef([stream.ravel() for stream in streams]) - np.eye(len(streams))
    assert np.abs(correlations).max() < 7 / math.sqrt(streams[0].size)


@EACH_MODE
@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_uniform(dtype, mode):
    unit, wide = draw(
        f"""out0 = RandomUniformLike<dtype={ELEMENT_TYPES[dtype]}, seed=1.0>(x)
        out1 = RandomUniform<dtype={ELEMENT_TYPES[dtype]}, shape=[200, 200],
            low=-1.0, high=3.0, seed=1.0>()""",
        mode,
    )
    assert (unit.dtype.name, wide.dtype.name, wide.shape) == (dtype, dtype, (200, 200))
    unit, wide = unit.astype("d"), wide.astype("d")
    assert 0 <= unit.min() < unit.max() < 1
    assert -1 <= wide.min() < wide.max() < 3
    assert_follows(unit, lambda x: x, slack=2**-8 * (dtype == "bfloat16"))
    assert_follows(wide, lambda x: (x + 1) / 4, slack=2**-8 * (dtype == "bfloat16"))
    assert_independent(unit[:-2], unit[1:-1], unit[2:], wide.ravel()[2:])
    if dtype == "float64":
        assert (unit * 2**40 % 1 != 0).mean() > 0.99


@EACH_MODE
def test_a_narrow_range_leaves_out_its_upper_end(mode):
    (out,) = draw("out = RandomUniformLike<dtype=10, low=1024.0, high=1026.0>(x)", mode)
    assert set(out) == {1024, 1025}


@EACH_MODE
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_normal(dtype, mode):
    unit, moved = draw(
        f"""out0 = RandomNormalLike<dtype={ELEMENT_TYPES[dtype]}, seed=2.0>(x)
        out1 = RandomNormal<shape=[{COUNT}], mean=5.0, scale=0.5, seed=2.0>()""",
        mode,
    )
    assert (unit.dtype.name, moved.dtype.name) == (dtype, "float32")
    cdf = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    assert_follows(unit, cdf)
    assert_follows((moved - 5) * 2, cdf)
    assert 70 < (np.abs(unit) > 3).sum() < 150
    assert_independent(unit[1:], unit[:-1], unit[1:].astype("d") ** 2, moved[1:])


@EACH_MODE
def test_bernoulli(mode):
    chances = np.array([0, 0.01, 0.3, 1], "f")
    inputs = {"x": np.tile(chances, (COUNT, 1))}
    same, flags = draw(
        "out0 = Bernoulli<seed=3.0>(x) out1 = Bernoulli<dtype=9>(x)", mode, inputs, "float[n, 4] x"
    )
    assert (same.dtype, flags.dtype) == (np.float32, bool)
    assert (np.abs(same.mean(0) - chances) <= 5 * np.sqrt(chances * (1 - chances) / COUNT)).all()


@EACH_MODE
def test_multinomial(mode):
    chances = np.array([[0, 0.1, 0.6, 0.3, 0], [0.25, 0.25, 0, 0.49, 0.01]])
    with np.errstate(divide="ignore"):
        inputs = {"x": (np.log(chances) + 500).astype("f")}
    body = f"out0 = Multinomial<sample_size={COUNT}, seed=4.0>(x) out1 = Multinomial<dtype=7>(x)"
    many, one = draw(body, mode, inputs, "float[n, k] x")
    assert (many.dtype, one.dtype, one.shape) == (np.int32, np.int64, (2, 1))
    found = np.array([np.bincount(row, minlength=5) for row in many]) / COUNT
    assert (np.abs(found - chances) <= 5 * np.sqrt(chances * (1 - chances) / COUNT)).all()
    assert_independent(*many)


@EACH_MODE
def test_dropout(mode):
    model = parse(
        "float[n] x, float ratio, bool training", "out0, out1 = Dropout<seed=5>(x, ratio, training)"
    )
    session = open_session(model, mode)
    x = np.arange(1, COUNT + 1, dtype="f")
    for ratio, training in ((0.25, True), (0.9, True), (0, True), (0.25, False)):
        y, kept = run_session(session, mode, {"x": x, "ratio": ratio, "training": training})
        assert abs(kept.mean() - (1 - ratio * training)) <= 0.01 * bool(ratio * training)
        np.testing.assert_allclose(y, x * kept / (1 - ratio * training), rtol=1e-6)
    assert session.report()["compilations"] <= 1
    with pytest.raises(braze.InvalidError, match=r"'out0'.*the ratio must be"):
        session.run(None, {"x": x, "ratio": 1, "training": True})


@EACH_MODE
@pytest.mark.parametrize("seed", ["", "<seed=6.0>"])
def test_calls_differ_and_only_a_seed_repeats_them(seed, mode):
    model = parse("float[n] x", f"out = RandomUniformLike{seed}(x)")
    first, second = (
        [run_session(session, mode, X)[0] for _ in range(3)]
        for session in (open_session(model, mode), open_session(model, mode))
    )
    assert_independent(*first)
    if seed:
        np.testing.assert_array_equal(first, second)
    else:
        assert_independent(*first, *second)


def test_seeds_differ():
    assert_independent(
        *(
            draw(f"out = RandomUniformLike<seed={seed}>(x)", "interpret")[0]
            for seed in (0.0, 0.5, 1.0)
        )
    )


@EACH_MODE
def test_nodes_calls_and_trips_differ(mode):
    functions = """<domain: "local", opset_import: ["" : 22]>
        Noise (x) => (y) { y = RandomUniformLike<seed=7.0>(x) }"""
    body = """
        out0 = local.Noise(x)
        out1 = local.Noise(x)
        out2 = Loop<body = outer (int64 i, bool a) => (bool b, rows) {
            b = Identity(a)
            rows = Loop<body = inner (int64 j, bool c) => (bool d, row) {
                d = Identity(c)
                row = local.Noise(x)
            }>(three, a)
        }>(three, yes)
        both = Concat<axis=0>(out2, out2)
        out3 = Scan<num_scan_inputs=1, body = step (item) => (r) { r = local.Noise(x) }>(both)
        s = SequenceConstruct(x, x)
        out4 = SequenceMap<body = each (e) => (f) { f = local.Noise(e) }>(s)"""
    constants = "int64 three = {3}, bool yes = {1}"
    first, second, nested, scanned, mapped = draw(
        body, mode, functions=functions, constants=constants
    )
    assert_independent(first, second, *nested.reshape(9, -1), *scanned, *mapped)


def test_a_seeded_node_keeps_its_numbers_however_it_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "out0 = RandomNormal<shape=[3]>() out1 = RandomUniform<shape=[7, 99], seed=8.0>()"
    Path("m.onnx").write_bytes(parse("", body).SerializeToString())
    Path("m.bir").write_text(braze_command("opt", "m.onnx").stdout)
    expected = open_session("m.onnx", "interpret").run(None, {})[1]
    for session in (open_session("m.onnx", "jit", fetches=["out1"]), open_session("m.bir", "jit")):
        assert session.get_inputs() == []
        np.testing.assert_array_equal(session.run(["out1"], {})[0], expected)
    flags = ("--no-fallback", "--device", "cuda", "--strict-placement", "--output", "out.npz")
    braze_command("run", "m.onnx", *flags, env=with_gpus())
    np.testing.assert_array_equal(np.load("out.npz")["out1"], expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_draws_its_own_numbers():
    session = open_session(parse("", "out = RandomUniform<shape=[8]>()"), "interpret")
    session.run(None, {})
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.write(writing, session.run(None, {})[0].tobytes())
        os._exit(0)
    os.waitpid(child, 0)
    assert os.read(reading, 32) != session.run(None, {})[0].tobytes()
    os.close(reading)
    os.close(writing)


def test_integers_are_refused():
    with pytest.raises(braze.InvalidError, match=r"'out'.*must be floats, not i64"):
        draw("out = RandomNormalLike<dtype=7>(x)", "interpret")
