"""Scripts for ONNX Runtime, run on both that and braze.onnxruntime."""

import queue
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import braze
import braze.onnxruntime as ours
from onnx_support import parse
from shell_support import with_gpus

BOTH = pytest.mark.parametrize("ort", [onnxruntime, ours], ids=["peer", "braze"])
CPU = "CPUExecutionProvider"
X = np.float32([[1, -2, 3], [4, 5, -6]])
ENDLESS = parse(
    "float x",
    """yes = Constant<value = bool {1}>()
    out = Loop<body = b (int64 i, bool c, float v) => (bool d, float w) {
        d = Identity(c) w = Sin(v) }>("", yes, x)""",
).SerializeToString()


def model():
    made = parse(
        "float[n, 3] x, float[3] w",
        "out = Mul(x, w) outer = Neg(x)",
        constants="float[3] w = {2, 2, 2}",
    )
    for output in made.graph.output:
        output.type.CopyFrom(made.graph.input[0].type)
    made.producer_name, made.model_version, made.doc_string = "maker", 7, "about"
    onnx.helper.set_model_props(made, {"classes": "a,b"})
    return made.SerializeToString()


@BOTH
def test_a_session_runs_and_describes_its_model(ort, tmp_path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    (tmp_path / "m.onnx").write_bytes(model())
    session = ort.InferenceSession(tmp_path / "m.onnx", sess_options=options, providers=[CPU])
    session.set_providers([(CPU, {})])
    (tmp_path / "m.onnx").unlink()
    assert CPU in ort.get_available_providers()
    assert session.get_providers() == [CPU]
    assert session.get_provider_options() == {CPU: {}}
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [
        ("x", "tensor(float)", ["n", 3])
    ]
    assert [x.name for x in session.get_overridable_initializers()] == ["w"]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.version, meta.description, meta.graph_name) == (
        "maker",
        7,
        "about",
        "m",
    )
    assert meta.custom_metadata_map == {"classes": "a,b"}
    for names in (None, []):
        np.testing.assert_array_equal(session.run(names, {"x": X}, ort.RunOptions()), [2 * X, -X])
    np.testing.assert_array_equal(session.run(["outer"], {"x": X.tolist()}), [-X])
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})


@BOTH
def test_options_fix_sizes_and_replace_initializers(ort):
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.add_free_dimension_override_by_name("n", 2)
    threes = ort.OrtValue.ortvalue_from_numpy(np.float32([3, 3, 3]))
    options.add_initializer("w", threes)
    session = ort.InferenceSession(model(), options)
    assert session.get_inputs()[0].shape == [2, 3]
    np.testing.assert_array_equal(session.run(["out"], {"x": X})[0], 3 * X)


@BOTH
def test_a_run_in_the_background_calls_back(ort):
    session = ort.InferenceSession(model())
    done = queue.Queue()
    session.run_async(["out"], {"x": X}, lambda *given: done.put(given), "mine")
    results, user_data, error = done.get(timeout=60)
    assert (results[0].tolist(), user_data, error) == ((2 * X).tolist(), "mine", "")
    session.run_async(["out"], {"x": X.T}, lambda *given: done.put(given), None)
    assert "x" in done.get(timeout=60)[2]


def test_terminate_ends_a_run():
    session, options = ours.InferenceSession(ENDLESS), ours.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for _ in range(2):
        with pytest.raises(braze.RunTimeoutError, match="cancelled"):
            session.run(None, {"x": np.float32(1)}, options)


def bind_and_run(ort, device):
    session = ort.InferenceSession(
        model(), providers=[{"cpu": CPU, "cuda": "CUDAExecutionProvider"}[device]]
    )
    x = ort.OrtValue.ortvalue_from_numpy(X.copy(), device, 0)
    assert (x.shape(), x.data_type(), x.element_type(), x.device_name()) == (
        [2, 3],
        "tensor(float)",
        1,
        device,
    )
    np.testing.assert_array_equal(session.run_with_ort_values(["out"], {"x": x})[0].numpy(), 2 * X)
    room = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, device, 0)
    binding = session.io_binding()
    binding.bind_input("x", device, 0, np.float32, [2, 3], x.data_ptr())
    binding.bind_output("out", device, 0, np.float32, [2, 3], room.data_ptr())
    binding.bind_output("outer", device)
    x.update_inplace(X + 1)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(room.numpy(), 2 * X + 2)
    assert binding.get_outputs()[1].device_name() == device
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [2 * X + 2, -X - 1])
    binding.clear_binding_outputs()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("outer", room)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(room.numpy(), -X)
    return session, binding


@BOTH
def test_bound_buffers_are_read_and_written(ort):
    session, binding = bind_and_run(ort, "cpu")
    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(Exception, match=r"shape|output 'outer'"):
        session.run_with_iobinding(binding)


def bound(ort, session, inputs, outputs):
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(array))
    for name, array in outputs.items():
        binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(array))
    return binding


@BOTH
@pytest.mark.parametrize("count", [0, 1, 500])
def test_each_run_fills_the_buffers_that_are_bound(ort, count):
    session = ort.InferenceSession(model())
    x, outer, out = np.zeros((3, count, 3), np.float32)
    binding = bound(ort, session, {"x": x}, {"outer": outer, "out": out})
    assert [value.shape() for value in binding.get_outputs()] == [[count, 3]] * 2
    for number in (1, 2):
        x[:] = number
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal([outer, out], [-x, 2 * x])
    if count:
        addresses = [value.data_ptr() for value in binding.get_outputs()]
        assert addresses == [outer.ctypes.data, out.ctypes.data]
    copies = binding.copy_outputs_to_cpu()
    out[:] = 0
    np.testing.assert_array_equal(copies, [-x, 2 * x])


@BOTH
def test_an_output_may_be_bound_to_the_buffer_of_an_input(ort):
    session = ort.InferenceSession(model())
    x = np.tile(X, (100, 1))
    binding = bound(ort, session, {"x": x}, {"out": x})
    for _ in range(3):
        session.run_with_iobinding(binding)
    np.testing.assert_array_equal(x, 8 * np.tile(X, (100, 1)))


def test_results_take_no_memory_of_the_session_if_all_have_buffers():
    session = ours.InferenceSession(model())
    session.session = braze.Session(model(), fallback=False, memory_limit=10_000)
    x, out, outer = np.ones((3, 100_000, 3), np.float32)
    session.run_with_iobinding(bound(ours, session, {"x": x}, {"out": out, "outer": outer}))
    np.testing.assert_array_equal([out, outer], [2 * x, -x])
    with pytest.raises(braze.MemoryLimitError):
        session.run(None, {"x": x})


def test_buffers_that_a_run_cannot_write_straight_into():
    session = ours.InferenceSession(model())
    strided = np.zeros((3, 2), np.float32).T
    session.run_with_iobinding(bound(ours, session, {"x": X}, {"out": strided}))
    np.testing.assert_array_equal(strided, 2 * X)
    frozen = np.frombuffer(bytes(24), np.float32).reshape(2, 3)
    for buffer, message in [(frozen, "read-only"), (np.zeros((2, 3)), "output 'out'")]:
        with pytest.raises(ValueError, match=message):
            session.run_with_iobinding(bound(ours, session, {"x": X}, {"out": buffer}))
        assert not buffer.any()


def test_terminate_ends_a_run_into_buffers():
    endless = onnx.load_from_string(ENDLESS)
    endless.graph.output[0].type.CopyFrom(endless.graph.input[0].type)
    session, options = ours.InferenceSession(endless.SerializeToString()), ours.RunOptions()
    binding = bound(ours, session, {"x": np.ones((), "f")}, {"out": np.ones((), "f")})
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(braze.RunTimeoutError, match="cancelled"):
        session.run_with_iobinding(binding, options)


def test_bound_buffers_may_lie_on_a_gpu():
    subprocess.run([sys.executable, __file__], env=with_gpus(), check=True)


def test_a_provider_that_is_missing_is_passed_over_with_a_warning():
    with pytest.warns(
        braze.BrazeWarning, match="TensorrtExecutionProvider is not available"
    ) as seen:
        session = ours.InferenceSession(model(), providers=["TensorrtExecutionProvider", CPU])
    assert session.get_providers() == [CPU]
    assert seen[0].filename == __file__


@pytest.mark.parametrize(
    ("name", "use"),
    [
        (
            "optimized_model_filepath",
            lambda options: setattr(options, "optimized_model_filepath", "x"),
        ),
        ("enable_profiling", lambda options: setattr(options, "enable_profiling", True)),
        ("register_custom_ops_library", lambda options: options.register_custom_ops_library("x")),
        (
            "set_denormal_as_zero",
            lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        ),
        (
            "gelu_approximation",
            lambda options: options.add_session_config_entry(
                "optimization.enable_gelu_approximation", "1"
            ),
        ),
        ("add_initializer for 'v'", lambda options: options.add_initializer("v", X)),
    ],
)
def test_other_options_are_refused_by_name(name, use):
    def open_session():
        options = ours.SessionOptions()
        use(options)
        ours.InferenceSession(model(), options)

    with pytest.raises(braze.UnsupportedError, match=name):
        open_session()


def test_a_plain_session_points_to_this_module():
    with pytest.raises(TypeError, match=r"use braze\.onnxruntime\.InferenceSession"):
        braze.Session(model(), onnxruntime.SessionOptions())


if __name__ == "__main__":
    assert ours.get_available_providers()[0] == "CUDAExecutionProvider"
    session, _ = bind_and_run(ours, "cuda")
    assert {cluster["device"] for cluster in session.session.report()["clusters"]} == {"cuda:0"}
