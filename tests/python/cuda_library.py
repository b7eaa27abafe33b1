"""A tiny array library on the test driver, which shares its tensors through DLPack.

The driver runs work only when something waits for it, so a missing order shows as a wrong result.
"""

import ctypes as c

import numpy as np

driver = c.CDLL("libcuda.so.1")
CODES = {"i": 0, "u": 1, "f": 2, "b": 6}
Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Managed(c.Structure):
    _fields_ = (
        ("data", c.c_uint64),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", Deleter),
    )


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
open_capsule = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)
USED = b"used_dltensor"
exports = {}  # by address, until their deleter is called
forget_export = Deleter(lambda address: exports.pop(address) and None)


def call(name, *arguments):
    wide = [c.c_uint64(item) if isinstance(item, int) else item for item in arguments]
    assert getattr(driver, name)(*wide) == 0, name


def create(name, *arguments):
    handle = c.c_uint64()
    call(name, c.byref(handle), *arguments)
    return handle.value


def calls_of(name):
    driver.sim_cuda_calls_of.restype = c.c_int64
    return driver.sim_cuda_calls_of(name.encode())


def last_violation():
    driver.sim_cuda_last_violation.restype = c.c_char_p
    return driver.sim_cuda_last_violation()


class Stream:
    """Makes its GPU's context current."""

    def __init__(self, ordinal=0):
        call("cuInit", 0)
        self.ordinal = ordinal
        self.context = create("cuDevicePrimaryCtxRetain", ordinal)
        call("cuCtxSetCurrent", self.context)
        self.handle = create("cuStreamCreate", 1)

    def start_reading(self, producer):
        """Queues a download, and drops the tensor. The array is filled by `finish`."""
        assert producer.__dlpack_device__() == (2, self.ordinal)
        capsule = producer.__dlpack__(stream=self.handle, max_version=(1, 0))
        address = open_capsule(capsule, b"dltensor")
        c.pythonapi.PyCapsule_SetName(c.py_object(capsule), USED)
        given = Managed.from_address(address)
        assert (given.device_type, given.device_id) == (2, self.ordinal)
        kind = next(kind for kind, code in CODES.items() if code == given.code)
        array = np.empty(given.shape[: given.ndim], f"{kind}{given.bits // 8}")
        if array.size:
            source = given.data + given.byte_offset
            call("cuMemcpyDtoHAsync_v2", array.ctypes.data, source, array.nbytes, self.handle)
        given.deleter(address)
        return array

    def finish(self):
        call("cuStreamSynchronize", self.handle)

    def read(self, producer):
        array = self.start_reading(producer)
        self.finish()
        return array


class Array:
    """Its upload is queued, and has not run. `strides` count elements."""

    def __init__(self, stream, values, strides=None, offset=0):
        self.stream, self.values, self.strides, self.offset = stream, values, strides, offset
        self.address = create("cuMemAlloc_v2", offset + max(values.nbytes, 1))
        if values.size:
            target = self.address + offset
            call("cuMemcpyHtoDAsync_v2", target, values.ctypes.data, values.nbytes, stream.handle)

    def __dlpack_device__(self):
        return 2, self.stream.ordinal

    def __dlpack__(self, *, stream):
        event = create("cuEventCreate", 2)
        call("cuEventRecord", event, self.stream.handle)
        call("cuStreamWaitEvent", stream, event, 0)
        call("cuEventDestroy_v2", event)
        values = self.values
        sizes = c.c_int64 * values.ndim
        managed = Managed(
            data=self.address,
            device_type=2,
            device_id=self.stream.ordinal,
            ndim=values.ndim,
            code=CODES.get(values.dtype.kind, 5),
            bits=8 * values.itemsize,
            lanes=1,
            shape=sizes(*values.shape),
            strides=self.strides and sizes(*self.strides),
            byte_offset=self.offset,
            deleter=forget_export,
        )
        exports[c.addressof(managed)] = managed
        return new_capsule(c.addressof(managed), b"dltensor", None)
