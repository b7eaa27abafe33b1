"""The files that the braze command reads and writes, against NumPy's and ONNX's own code."""

import io
import json
import os
import pickle
import resource
import signal
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from shell_support import DTYPES, braze_command, copy_model, model_bytes, onnx_model

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy(*flags, dtype="float32", output="out.npz", **options):
    Path("m").write_bytes(copy_model(dtype))
    return braze_command("run", "m", "--mode", "interpret", "--output", output, *flags, **options)


def assert_copied(x):
    native = x.astype(x.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load("out.npz")["y"], native, strict=True)


def npy_bytes(x, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, x, version)
    return file.getvalue()


def npz_bytes(save=np.savez):
    file = io.BytesIO()
    save(file, x=CUBE)
    return file.getvalue()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("layout", "CF")
def test_every_element_type_byte_order_and_layout(dtype, byte_order, layout):
    x = (CUBE * 5).astype(np.dtype(dtype).newbyteorder(byte_order), order=layout)
    np.save("x.npy", x)
    copy("--input", "x=x.npy", dtype=dtype)
    assert_copied(x)


def test_bfloat16_is_two_opaque_bytes():
    x = CUBE.astype(ml_dtypes.bfloat16)
    np.save("x.npy", x)
    assert "bf16[2, 3, 4] = [0, 1, 2" in copy("--input", "x=x.npy", dtype=x.dtype).stdout
    np.testing.assert_array_equal(np.load("out.npz")["y"].view(x.dtype), x)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (300, 400)])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(shape, save):
    x = np.random.default_rng(0).random(shape, np.float32)
    save("in.npz", x=x)
    copy("--inputs", "in.npz")
    assert_copied(x)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_format_versions(version):
    Path("x.npy").write_bytes(npy_bytes(CUBE, version))
    copy("--input", "x=x.npy")
    assert_copied(CUBE)


def test_no_texts_of_endless_length():
    header = {"descr": f"<U{2**62}", "fortran_order": True, "shape": (0,)}
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    assert "y: string[0]" in copy("--input", "x=x.npy", dtype=object).stdout


@pytest.mark.parametrize("protocol", [3, 4, 5])
@pytest.mark.parametrize("order", "CF")
def test_pickled_strings_keep_their_zeros(protocol, order):
    texts = [b"b", b"a\0\0", "caf\xe9", b"", b"long" * 30000, "x" * 300]
    x = np.array(texts * 2 + [str(i) for i in range(1200)] * 2, object).reshape(2, -1).copy(order)
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(x))
        pickle.dump(x, file, protocol)
    Path("bytes.bir").write_text("""bir 3
        graph(%x: string[m, n]) {
          %bytes, %lengths = string_bytes(%x) : u8[total], i64[m, n]
          return %bytes
        }""")
    braze_command("run", "bytes.bir", "--input", "x=x.npy", "--output", "out.npy")
    wanted = b"".join(text.encode() if isinstance(text, str) else text for text in x.flat)
    assert np.load("out.npy").tobytes() == wanted


def test_an_onnx_tensor():
    onnx.save_tensor(onnx.numpy_helper.from_array(CUBE), "x.pb")
    copy("--input", "x=x.pb")
    assert_copied(CUBE)


def test_an_empty_archive_suits_a_model_without_inputs():
    Path("m").write_bytes(model_bytes("g () => (int64 y) { y = Constant <value = int64 {7}> () }"))
    np.savez("in.npz")
    assert braze_command("run", "m", "--inputs", "in.npz").stdout == "y: i64[] = 7\n"


@pytest.mark.parametrize("name", ["a/b:0", "/../up", "größe 尺寸", 'a=b,"c"', "x.npy", "end/"])
def test_odd_names(name):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Neg (x) }")
    graph, node, result = model.graph, model.graph.node[0], f"{name}{name}"
    graph.input[0].name = node.input[0] = node.name = name
    graph.output[0].name = node.output[0] = result
    onnx.save(model, "m.onnx")
    x = np.float32([1, 2])
    np.savez("in.npz", **{name: x})
    np.save("x=1.npy", x)
    for flags in (["--inputs", "in.npz"], ["--input", f"{name}=x=1.npy", "--fetch", result]):
        braze_command("run", "m.onnx", *flags, "--output", "out.npz", "--report", "ran.json")
        assert {key: y.tolist() for key, y in np.load("out.npz").items()} == {result: [-1, -2]}
        assert json.loads(Path("ran.json").read_bytes())["clusters"][0]["nodes"] == [name]


def with_shape(text):
    return npy_bytes(CUBE).replace(b"(2, 3, 4), }" + b" " * 40, text.ljust(52))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"1.0, 2.0\n", "neither a .npy file nor an ONNX tensor"),
        (npz_bytes(), "give it with --inputs"),
        (npy_bytes(CUBE)[:7], "cut short in its header"),
        (npy_bytes(CUBE)[:40], "cut short in its header"),
        (npy_bytes(CUBE)[:-1], "f32[2, 3, 4] takes 96 bytes, and it has 95"),
        (with_shape(b"(4611686018427387904, 4), }"), "cut short"),
        (with_shape(b"(-1, 4), }"), "damaged shape"),
        (with_shape(b"(2, 3"), "damaged shape"),
        (npy_bytes(CUBE).replace(b"descr", b"other"), "no 'descr'"),
        (npy_bytes(CUBE).replace(b"NUMPY\1", b"NUMPY\7"), "version 7"),
        (npy_bytes(np.zeros(2, np.complex64)), "'<c8'"),
        (npy_bytes(np.array([None])), "objects other than str and bytes"),
        (npy_bytes(np.zeros(2, [("a", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays(contents, message):
    Path("bad.npy").write_bytes(contents)
    stderr = copy("--input", "x=bad.npy", status=1).stderr
    assert "'bad.npy'" in stderr
    assert message in stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"<html>", "not a .npz archive"),
        (npy_bytes(CUBE), "give it with --input NAME=bad.npz"),
        (npz_bytes()[:-30], "cut or damaged"),
        (npz_bytes().replace(CUBE.tobytes(), (-CUBE).tobytes()), "CRC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_archives(contents, message):
    Path("bad.npz").write_bytes(contents)
    stderr = copy("--inputs", "bad.npz", status=1).stderr
    assert "'bad.npz'" in stderr
    assert message in stderr


def test_a_foreign_entry_and_a_missing_file():
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("notes.txt", "hello")
    assert "'notes.txt' in 'in.npz' is not a NumPy" in copy("--inputs", "in.npz", status=1).stderr
    assert "cannot read 'no.npy': No such file" in copy("--input", "x=no.npy", status=1).stderr


def test_a_failed_write_leaves_the_old_file_and_no_other():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    np.save("x.npy", np.ones(1000, np.float32))
    Path("out.npz").write_text("old")
    done = copy("--input", "x=x.npy", status=1, preexec_fn=limit_file_size)
    assert "cannot write 'out.npz': File too large" in done.stderr
    assert Path("out.npz").read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"m", "x.npy", "out.npz"}


def test_a_link_and_a_pipe_are_written_through():
    np.save("x.npy", CUBE)
    Path("out.npz").touch()
    Path("link").symlink_to("out.npz")
    copy("--input", "x=x.npy", output="link")
    assert_copied(CUBE)

    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        copy("--input", "x=x.npy", output="pipe")
        np.testing.assert_array_equal(np.load(io.BytesIO(pipe.read()))["y"], CUBE)
