"""braze.Session: loading, options, fetches, the report and errors."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
from shell_support import LAYER, assert_layer_outputs, copy_model, layer_inputs, model_bytes

SUM_OVER_AXES = model_bytes("""
sum (float[2, 3] x, int64[1] axes) => (float[] y) { y = ReduceSum <keepdims = 0> (x, axes) }""")


def ways_that_ran(session):
    return {cluster["ran"] for cluster in session.report()["clusters"]}


@pytest.fixture(scope="module")
def layer():
    return braze.Session(LAYER, fallback=False)


def test_one_compile_before_the_first_call_serves_every_batch():
    session = braze.Session(LAYER, fallback=False)
    assert session.report()["compilations"] == 1
    for batch in (0, 1, 2, 33):
        inputs = layer_inputs(batch)
        assert_layer_outputs(session.run(None, inputs), inputs)
    report = session.report()
    assert (report["compilations"], report["cache_hits"]) == (1, 0)
    (cluster,) = report["clusters"]
    assert (cluster["device"], cluster["ran"], cluster["reason"]) == ("cpu", "compiled", None)
    assert set(cluster["nodes"]) == {"product", "hidden", "total"}
    assert "dot" in cluster["ops"]


def test_interpret_mode_compiles_nothing():
    session = braze.Session(LAYER, mode="interpret", fallback=False)
    assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
    assert session.report()["compilations"] == 0
    assert ways_that_ran(session) == {"interpreted"}


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: bytearray(LAYER)])
def test_a_model_is_a_path_or_bytes(form, tmp_path):
    path = tmp_path / "modèle.bin"
    path.write_bytes(LAYER)
    assert_layer_outputs(braze.Session(form(path)).run(None, layer_inputs()), layer_inputs())


def test_ports_are_those_of_onnxruntime(layer):
    reference = onnxruntime.InferenceSession(LAYER)
    assert [(p.name, p.type, p.shape) for p in layer.get_inputs() + layer.get_outputs()] == [
        (p.name, p.type, p.shape) for p in reference.get_inputs() + reference.get_outputs()
    ]


def test_outputs_are_picked_by_name_without_a_compile():
    session = braze.Session(LAYER)
    total, hidden = session.run(["total", "hidden"], layer_inputs())
    assert_layer_outputs([hidden, total], layer_inputs())
    assert session.report()["compilations"] == 1


def test_an_inner_value_is_compiled_once():
    session = braze.Session(LAYER, fallback=False)
    for batch in (2, 5):
        inputs = layer_inputs(batch)
        (product,) = session.run(["product"], inputs)
        np.testing.assert_allclose(product, inputs["image"] @ inputs["weights"], atol=1e-5)
        assert_layer_outputs(session.run(None, inputs), inputs)
    assert session.report()["compilations"] == 2


def test_fetches_replace_the_outputs_and_free_the_other_inputs():
    model = model_bytes("""
    two (float[2] a, float[2] b) => (float[2] y) { inner = Neg (a) y = Add (inner, b) }""")
    session = braze.Session(model, fetches=["inner"])
    assert session.get_outputs() == [braze.Port("inner", "tensor(float)", [2])]
    assert session.run(None, {"a": np.float32([1, 2])})[0].tolist() == [-1, -2]


def test_dims_fix_a_size():
    session = braze.Session(LAYER, dims={"batch": 2})
    assert session.get_inputs()[0].shape == [2, 3]
    assert session.get_outputs()[0].shape == [2, 4]
    assert_layer_outputs(session.run(None, layer_inputs(2)), layer_inputs(2))
    with pytest.raises(braze.InvalidError, match=r"f32\[5, 3\], but the model takes f32\[2, 3\]"):
        session.run(None, layer_inputs(5))


def test_a_default_may_be_replaced():
    model = model_bytes("""
    shift (float[2] x, float[2] bias = {10, 20}) => (float[2] y) { y = Add (x, bias) }""")
    session = braze.Session(model)
    x = np.float32([1, 2])
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert [port.name for port in session.get_overridable_initializers()] == ["bias"]
    assert session.run(None, {"x": x, "bias": x})[0].tolist() == [2, 4]
    assert session.run(None, {"x": x, "bias": -x})[0].tolist() == [0, 0]
    assert session.run(None, {"x": x})[0].tolist() == [11, 22]
    assert session.report()["compilations"] == 2


def test_a_value_that_decides_the_graph_is_compiled_once_each():
    session = braze.Session(SUM_OVER_AXES, fallback=False)
    assert session.report() == {"compilations": 0, "cache_hits": 0, "clusters": []}
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    axes = np.int64([0])  # changed in place, so the session must not keep a view of it
    for step, axis in enumerate((0, 1, 0, 1)):
        axes[0] = axis
        (y,) = session.run(None, {"x": x + step, "axes": axes})
        np.testing.assert_array_equal(y, (x + step).sum(axis), strict=True)
    assert session.report()["compilations"] == 2
    with pytest.raises(braze.InvalidError, match=r"missing input 'axes' \(i64\[1\]\)"):
        session.run(None, {"x": x})
    with pytest.raises(braze.InvalidError, match=r"'axes' is f32\[1\], but .* i64\[1\]"):
        session.run(None, {"x": x, "axes": np.float32([0])})


def test_an_undeclared_rank_is_compiled_once_each_and_not_kept_for_ever():
    session = braze.Session(copy_model("float32"))

    def compilations_after(shape):
        assert session.run(None, {"x": np.ones(shape, np.float32)})[0].shape == shape
        return session.report()["compilations"]

    assert [compilations_after(shape) for shape in [(2,), (5,), (2, 2), (3,)]] == [1, 1, 2, 2]
    for rank in range(3, 20):
        assert compilations_after((1,) * rank) == rank
        assert compilations_after((4,)) == rank
    assert compilations_after((2, 2)) == 20


def test_threads_that_race_for_a_value_compile_it_once():
    session = braze.Session(SUM_OVER_AXES, fallback=False)

    def check(step):
        x = np.arange(6, dtype=np.float32).reshape(2, 3) + step
        (y,) = session.run(None, {"x": x, "axes": np.int64([step % 2])})
        return np.array_equal(y, x.sum(step % 2))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(check, range(400)))
    assert session.report()["compilations"] == 2


@pytest.mark.parametrize(
    ("fault", "cause", "ways"),
    [
        ("compile", "injected", {"interpreted"}),
        ("load:0", "injected", {"compiled", "interpreted"}),
        ("llvm:1", "Cannot select", {"compiled", "interpreted"}),
    ],
)
def test_a_failed_kernel_warns_once_or_is_an_error(fault, cause, ways):
    with pytest.warns(braze.BrazeWarning, match=cause) as warned:
        session = braze.Session(LAYER, inject_fault=fault)
        assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
    assert [warning.filename for warning in warned] == [__file__]
    assert ways_that_ran(session) == ways
    with pytest.raises(braze.BrazeError, match=cause):
        braze.Session(LAYER, inject_fault=fault, fallback=False)


def test_a_missing_gpu_warns_once_or_is_an_error():
    with pytest.warns(
        braze.BrazeWarning, match="cuda:1 was asked for.*running on the CPU"
    ) as warned:
        session = braze.Session(LAYER, device="cuda:1")
        assert_layer_outputs(session.run(None, layer_inputs()), layer_inputs())
        session.run(["product"], layer_inputs())
    assert len(warned) == 1
    with pytest.raises(braze.InvalidError, match="placement is strict"):
        braze.Session(LAYER, device="cuda", strict_placement=True)


def test_dumps_and_timings(tmp_path):
    session = braze.Session(LAYER, dump_dir=tmp_path / "new" / "folder")
    assert {path.suffix for path in (tmp_path / "new" / "folder").iterdir()} >= {".bir", ".ll"}
    assert session.timings()["import"] > 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "fast"}, ValueError, "jit, interpret or tiered, not 'fast'"),
        ({"device": "tpu"}, ValueError, "not 'tpu'"),
        ({"threads": -1}, ValueError, "number of threads"),
        ({"threads": "2"}, TypeError, "threads cannot be '2'"),
        ({"dims": {"bach": 1}}, ValueError, "did you mean 'batch'"),
        ({"dims": {"batch": -1}}, ValueError, "size 'batch' must be"),
        ({"fetches": ["prodct"]}, ValueError, "did you mean 'product'"),
        ({"fetches": "product"}, TypeError, "list of names"),
        ({"inject_fault": "always"}, ValueError, "always"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        braze.Session(LAYER, **options)


def test_bad_models(tmp_path):
    with pytest.raises(braze.InvalidError, match=r"absent\.onnx"):
        braze.Session(tmp_path / "absent.onnx")
    with pytest.raises(braze.InvalidError, match="empty"):
        braze.Session(b"")
    with pytest.raises(TypeError, match="SerializeToString"):
        braze.Session(onnx.load_from_string(LAYER))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": None}, r"missing input 'weights' \(f32\[3, 4\]\)"),
        ({"image": None, "weights": None}, "missing inputs 'image' .*, 'weights'"),
        ({"imgae": np.zeros(1)}, "no input 'imgae'; did you mean 'image'"),
        (
            {"image": np.zeros((2, 3))},
            r'f64\[2, 3\], but .* f32\[batch, 3\]\n.*astype\("float32"\)',
        ),
        ({"image": np.zeros((2, 4), np.float32)}, r"f32\[2, 4\], but .* f32\[batch, 3\]\n"),
        ({"image": np.zeros(3, np.float32)}, r"f32\[3\], but .* f32\[batch, 3\]\n"),
        ({"image": np.zeros((2, 3), np.complex64)}, "'image' has elements of type complex64"),
        ({"image": "text"}, "'image' is string\\[\\]"),
        ({"image": [[1, 2, 3], [4]]}, "'image' cannot be made an array"),
    ],
)
def test_bad_inputs_leave_the_session_usable(layer, changes, message):
    inputs = {name: x for name, x in (layer_inputs() | changes).items() if x is not None}
    with pytest.raises(braze.InvalidError, match=message):
        layer.run(None, inputs)
    assert_layer_outputs(layer.run(None, layer_inputs()), layer_inputs())


@pytest.mark.parametrize(
    ("names", "inputs", "message"),
    [
        ("total", layer_inputs(), r"write \['total'\]"),
        ([0], layer_inputs(), "names are strings, not 0"),
        (None, {0: np.zeros(1)}, "names are strings, not 0"),
        (None, [np.zeros(1)], "dict by name, not list"),
    ],
)
def test_bad_arguments(layer, names, inputs, message):
    with pytest.raises(TypeError, match=message):
        layer.run(names, inputs)


def test_a_session_that_outlives_the_interpreter_is_no_leak():
    script = (
        "import braze, ctypes, sys\n"
        "session = braze.Session(sys.stdin.buffer.read())\n"
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=LAYER, capture_output=True, check=True
    )
    assert done.stderr == b""


@pytest.mark.parametrize("mode", ["jit", "interpret", "tiered"])
def test_check_numerics_names_the_first_node_and_outlasts_pickling(mode):
    model = model_bytes("""roots (float[n] x) => (float[n] y) {
        root = Sqrt (x)
        y = Neg (root)
    }""")
    good, bad = {"x": np.float32([4, 9])}, {"x": np.float32([4, -1])}
    assert np.isnan(braze.Session(model, mode).run(None, bad)[0][1])
    session = braze.Session(model, mode, check_numerics=True)
    for each in (session, pickle.loads(pickle.dumps(session))):
        with pytest.raises(braze.InvalidError, match=r"'root'.*NaN"):
            each.run(None, bad)
        assert each.run(None, good)[0].tolist() == [-2, -3]
