"""How arrays get into braze.Session and out of it."""

import ctypes
import gc
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import braze
from shell_support import DTYPES, copy_model, model_bytes

NEGATE = model_bytes("negate (float[m, n] x) => (float[m, n] y) { y = Neg (x) }")
MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture(scope="module")
def negate():
    return braze.Session(NEGATE, fallback=False)


@pytest.mark.parametrize("dtype", [*DTYPES, np.longlong, ml_dtypes.bfloat16])
def test_every_element_type_and_odd_shape(dtype):
    session = braze.Session(copy_model(dtype))
    for x in (MATRIX.astype(dtype), np.ones((), dtype), np.ones((0, 3), dtype)):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x, strict=True)


@pytest.mark.parametrize(
    "x",
    [
        MATRIX.T,
        MATRIX[::-1, ::2],
        MATRIX.astype(">f4"),
        np.broadcast_to(MATRIX[0], (3, 6)),
        np.frombuffer(b"\0" + MATRIX.tobytes(), np.float32, offset=1).reshape(4, 6),
        np.frombuffer(MATRIX.tobytes(), np.float32).reshape(4, 6),
        memoryview(MATRIX),
        [[1, 2.5], [3, 4]],
    ],
    ids=["fortran", "strided", "swapped", "broadcast", "unaligned", "read-only", "buffer", "list"],
)
def test_other_layouts(negate, x):
    expected = -np.array(x, np.float32)
    np.testing.assert_array_equal(negate.run(None, {"x": x})[0], expected, strict=True)


def test_python_numbers_take_the_type_unless_that_changes_them():
    session = braze.Session(copy_model("int8"))
    np.testing.assert_array_equal(session.run(None, {"x": 7})[0], np.int8(7), strict=True)
    for value in (1.5, [300]):
        with pytest.raises(braze.InvalidError, match="input 'x'"):
            session.run(None, {"x": value})
    with pytest.raises(braze.InvalidError, match=r"is i64\[\], but"):
        session.run(None, {"x": np.int64(7)})


def bytes_allocated(session, x):
    tracemalloc.start()
    session.run(None, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_numpy_allocates_for_neither_a_row_major_input_nor_an_output(negate):
    x = np.ones((1000, 1000), np.float32)
    assert bytes_allocated(negate, x) < x.nbytes / 100
    assert bytes_allocated(negate, x.T) >= x.nbytes


@pytest.mark.parametrize("mode", ["jit", "interpret"])
def test_outputs_are_the_callers_own(mode):
    model = model_bytes("""
    own (float[2] x) => (float[2] same, float[2] again, float[2] fixed) {
        same = Identity (x)
        again = Identity (x)
        fixed = Constant <value = float[2] {5, 6}> ()
    }""")
    session = braze.Session(model, mode=mode)
    x = np.float32([1, 2])
    first = session.run(None, {"x": x})
    for output in first:
        output += 100
    second = session.run(None, {"x": x})
    del session
    gc.collect()
    assert x.tolist() == [1, 2]
    assert np.array(first).tolist() == [[101, 102], [101, 102], [105, 106]]
    assert np.array(second).tolist() == [[1, 2], [1, 2], [5, 6]]


def test_no_reference_leaks(negate):
    x = MATRIX.copy()
    before = sys.getrefcount(x)
    (y,) = negate.run(None, {"x": x})
    with pytest.raises(braze.InvalidError):
        negate.run(None, {"z": x})
    gc.collect()
    assert sys.getrefcount(x) == before
    assert sys.getrefcount(y) == before


class OnlyDLPack:
    """A tensor of some other library. `change` may edit the struct that describes it."""

    def __init__(self, array, change=lambda tensor: None):
        self.array, self.change = array, change

    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        self.change(DLTensor.from_address(address_of(capsule, b"dltensor")))
        return capsule

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


@pytest.mark.parametrize("x", [MATRIX, MATRIX.T, MATRIX[1:, ::2], MATRIX[:0]])
def test_dlpack_in_any_layout(negate, x):
    np.testing.assert_array_equal(negate.run(None, {"x": OnlyDLPack(x)})[0], -x, strict=True)


def test_dlpack_is_not_copied_or_kept(negate):
    x = np.ones((1000, 1000), np.float32)
    references = sys.getrefcount(x)
    assert bytes_allocated(negate, OnlyDLPack(x)) < x.nbytes / 100
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize("x", [MATRIX, MATRIX.T, MATRIX[1, 1, ...]])
def test_dlpack_of_bfloat16_which_numpy_refuses(x):
    x = x.astype(ml_dtypes.bfloat16)
    given = OnlyDLPack(x.view(np.uint16), lambda tensor: setattr(tensor, "type_code", 4))
    (y,) = braze.Session(copy_model(ml_dtypes.bfloat16)).run(None, {"x": given})
    np.testing.assert_array_equal(y, x, strict=True)


def test_dlpack_keeps_its_type_and_must_be_on_the_cpu(negate):
    with pytest.raises(braze.InvalidError, match=r"input 'x' is f64\[4, 6\], but"):
        negate.run(None, {"x": OnlyDLPack(MATRIX.astype(np.float64))})
    on_gpu = OnlyDLPack(MATRIX, lambda tensor: setattr(tensor, "device_type", 2))
    with pytest.raises(braze.InvalidError, match=r"input 'x' .* device"):
        negate.run(None, {"x": on_gpu})


def test_a_tensor_that_only_notes_its_negation():
    class Negated:
        """As PyTorch's `z.conj().imag`, whose DLPack capsule has the values before negation."""

        stored = np.float32([1, -2])

        def __dlpack__(self, **options):
            return self.stored.__dlpack__(**options)

        def resolve_neg(self):
            return -self.stored

    assert list(braze.Session(copy_model("f")).run(None, {"x": Negated()})[0]) == [-1, 2]
