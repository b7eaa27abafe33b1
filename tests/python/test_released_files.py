"""What release 0.1.0 stored still opens, and gives the answers that it gave then.

Never make the files in tests/released again: they stand for those that users hold. The artifacts
have plans for x86-64-v3 and sm_80. answers.npz has the input, and that release's results.
"""

import ctypes
import re

import numpy as np
import onnx.parser
import pytest

import braze
from shell_support import BUILD, ROOT, braze_command, with_gpus

RELEASED = ROOT / "tests" / "released"
ANSWERS = dict(np.load(RELEASED / "answers.npz"))
KINDS = "softmax|log_softmax|layer_norm|rms_norm|instance_norm|group_norm|resize|attention"

pytestmark = pytest.mark.filterwarnings("ignore:.*another release")


def assert_same_answers(results):
    assert results
    for name, result in results.items():
        np.testing.assert_allclose(result, ANSWERS[name], rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("mode", ["jit", "interpret"])
@pytest.mark.parametrize("file", ["layers.bir", "layers.brz", "totals.bir", "totals.brz"])
def test_a_session(file, mode):
    session = braze.Session(RELEASED / file, mode, fallback=False)
    if file.startswith("totals"):
        session.restore_variables(RELEASED / "totals.npz")
    names = [port.name for port in session.get_outputs()]
    results = session.run(None, {"x": ANSWERS["x"]})
    assert_same_answers(dict(zip(names, results, strict=True)) | session.get_variables())
    ran = {cluster["ran"] for cluster in session.report()["clusters"]}
    assert ran == {"compiled" if mode == "jit" else "interpreted"}


@pytest.mark.parametrize("file", ["layers.bir", "layers.brz"])
def test_on_a_gpu(file, tmp_path):
    np.save(tmp_path / "x.npy", ANSWERS["x"])
    words = ("run", RELEASED / file, "--input", "x=x.npy", "--output", "y.npz", "--device", "cuda")
    braze_command(*words, "--no-fallback", "--strict-placement", cwd=tmp_path, env=with_gpus())
    assert_same_answers(dict(np.load(tmp_path / "y.npz")))


class Runtime:
    """A session of libbraze_rt, through its C API, on tensors of floats."""

    F32 = 11

    def __init__(self, path):
        self.library = ctypes.CDLL(BUILD / "lib" / "libbraze_rt.so")
        self.library.braze_tensor_data.restype = ctypes.POINTER(ctypes.c_float)
        self.session = ctypes.c_void_p()
        self.call("session_open", bytes(path), None, ctypes.byref(self.session))

    def call(self, name, *arguments):
        assert getattr(self.library, f"braze_{name}")(*arguments) == 0

    def named(self, name, array):
        tensor = ctypes.c_void_p()
        layout = (
            array.ctypes.shape,
            ctypes.c_size_t(array.ndim),
            ctypes.c_void_p(array.ctypes.data),
        )
        self.call("tensor_borrow", self.F32, *layout, ctypes.byref(tensor))
        return (ctypes.c_void_p * 2)(ctypes.cast(name, ctypes.c_void_p), tensor), ctypes.c_size_t(1)

    def run(self, names):
        outputs = (ctypes.c_void_p * len(names))()
        inputs = self.named(b"x", ANSWERS["x"])
        self.call("session_run", self.session, *inputs, outputs, ctypes.c_size_t(len(names)), None)
        data = [self.library.braze_tensor_data(ctypes.c_void_p(output)) for output in outputs]
        return {
            name: np.ctypeslib.as_array(elements, ANSWERS[name].shape)
            for name, elements in zip(names, data, strict=True)
        }


def test_the_runtime_library():
    names = [port.name for port in braze.Session(RELEASED / "layers.bir").get_outputs()]
    assert_same_answers(Runtime(RELEASED / "layers.brz").run(names))

    totals = Runtime(RELEASED / "totals.brz")
    saved = np.load(RELEASED / "totals.npz")["total"]
    totals.call("session_set_variables", totals.session, *totals.named(b"total", saved))
    assert_same_answers(totals.run(["squashed"]))


def composites_in(model):
    """The kind and the attributes of each, but for two that the old settings lack."""
    text = re.sub(
        r", keys_after = 0, past = \[0\]|, is_ratio = \[.*?\]",
        "",
        braze_command("opt", model).stdout,
    )
    return sorted(re.findall(rf"= ({KINDS})\((?:%\w+(?:, )?)+([^)]*)\)", text))


def test_old_settings_become_the_attributes_that_the_importer_gives(tmp_path):
    model = onnx.parser.parse_model((RELEASED / "layers.onnx.txt").read_text())
    onnx.save(model, tmp_path / "layers.onnx")
    migrated = composites_in(RELEASED / "layers.bir")
    assert {kind for kind, _ in migrated} == set(KINDS.split("|"))
    assert ("attention", 'scale = 0.25, softcap = 2, scores = "capped"') in migrated
    assert migrated == composites_in(tmp_path / "layers.onnx")
