"""Strings and narrow numbers in the command's files."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper

from shell_support import braze_command, copy_model, model_bytes

TEXTS = np.array([["é", "", "日本語"], ["😀", "a b", "\udcff"]])


def run_copy(folder, dtype, file, **options):
    (folder / "m.onnx").write_bytes(copy_model(dtype))
    words = ["run", "m.onnx", "--input", f"x={file}", "--output", "y.npz"]
    return braze_command(*words, cwd=folder, errors="surrogateescape", **options)


@pytest.mark.parametrize(
    "x", [TEXTS, np.asfortranarray(TEXTS), TEXTS.astype(">U5"), np.array(b"ab"), TEXTS[:0]]
)
def test_numpy_texts(x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    printed = run_copy(tmp_path, object, "x.npy").stdout
    assert np.load(tmp_path / "y.npz")["y"].tolist() == x.astype(str).tolist()
    shown = (text.replace("\udcff", r"\xff") for text in x.astype(str).flat)
    assert all(f'"{text}"' in printed for text in shown)


@pytest.mark.parametrize(
    ("x", "printed"),
    [
        (np.array(["a\n", "é"], object), 'string[2] = ["a\\x0a", "é"]'),
        (np.array([-8, 7, -1], ml_dtypes.int4), "i4[3] = [-8, 7, -1]"),
        (np.array([3, 0, 1, 2, 1], ml_dtypes.uint2), "u2[5] = [3, 0, 1, 2, 1]"),
        (np.array([-0.375, np.inf], ml_dtypes.float8_e5m2), "f8e5m2[2] = [-0.375, inf]"),
    ],
)
def test_onnx_tensors(x, printed, tmp_path):
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    assert run_copy(tmp_path, x.dtype, "x.pb").stdout == f"y: {printed}\n"
    saved = np.load(tmp_path / "y.npz")["y"]
    assert (saved if x.dtype == object else saved.view(x.dtype)).tolist() == x.tolist()


@pytest.mark.parametrize(
    ("x", "advice"),
    [
        (np.array([{}], object), "other than str and bytes"),
        (np.zeros(2, ml_dtypes.int4), ".pb file"),
    ],
)
def test_arrays_that_cannot_be_read_get_advice(x, advice, tmp_path):
    np.save(tmp_path / "x.npy", x)
    assert advice in run_copy(tmp_path, x.dtype, "x.npy", status=1).stderr


def test_random_inputs(tmp_path):
    graph = """m (string[2] s, float8e4m3fn[2] f, int4[2] i)
                 => (string[2] s, float8e4m3fn[2] f, int4[2] i) {}"""
    (tmp_path / "m.onnx").write_bytes(model_bytes(graph))
    lines = braze_command("run", tmp_path / "m.onnx", "--random-inputs").stdout.splitlines()
    assert [line.split(" = ")[0] for line in lines] == [
        "s: string[2]",
        "f: f8e4m3fn[2]",
        "i: i4[2]",
    ]
