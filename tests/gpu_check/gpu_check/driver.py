"""The CUDA driver, through ctypes."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p

NON_BLOCKING = 1
PROCESSOR_COUNT, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 75, 76
ERROR_LOG, ERROR_LOG_SIZE = 5, 6


class DriverError(Exception):
    pass


class Driver:
    """Makes the first GPU's primary context current, which Braze and PyTorch use too."""

    def __init__(self, path: str = "libcuda.so.1") -> None:
        self.library = ctypes.CDLL(path)
        self.is_simulated = hasattr(self.library, "sim_cuda_reset")
        self.call("cuInit", 0)
        self.device = c_int()
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", self.device))

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.library, name)(*arguments):
            text = c_char_p()
            self.library.cuGetErrorName(result, byref(text))
            raise DriverError(f"{name} failed with {(text.value or b'').decode()} ({result})")

    def make(self, name: str, *arguments: object) -> c_void_p:
        """Calls a function whose first parameter receives a handle or an address."""
        made = c_void_p()
        self.call(name, byref(made), *arguments)
        return made

    def attribute(self, number: int) -> int:
        value = c_int()
        self.call("cuDeviceGetAttribute", byref(value), number, self.device)
        return value.value

    def capability(self) -> int:
        return 10 * self.attribute(CAPABILITY_MAJOR) + self.attribute(CAPABILITY_MINOR)

    def allocate(self, size: int) -> c_void_p:
        return self.make("cuMemAlloc_v2", c_size_t(max(size, 1)))

    def upload(self, data: bytes) -> c_void_p:
        address = self.allocate(len(data))
        if data:
            self.call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
        self.call("cuCtxSynchronize")
        return address

    def download(self, address: c_void_p, size: int) -> bytearray:
        data = bytearray(size)
        if size:
            view = (ctypes.c_char * size).from_buffer(data)
            self.call("cuMemcpyDtoH_v2", view, address, c_size_t(size))
        return data

    def poison(self, address: c_void_p, size: int) -> None:
        """Fills memory with bits that are NaN in every float type."""
        if size:
            self.call("cuMemsetD8_v2", address, 0xFF, c_size_t(size))
        self.call("cuCtxSynchronize")

    def load(self, ptx: str) -> c_void_p:
        log = ctypes.create_string_buffer(4096)
        options = (c_int * 2)(ERROR_LOG, ERROR_LOG_SIZE)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log))
        try:
            return self.make("cuModuleLoadDataEx", ptx.encode(), 2, options, values)
        except DriverError as error:
            raise DriverError(f"{error}: {log.value.decode()}") from None

    def kernel(self, ptx: str, name: str) -> c_void_p:
        return self.make("cuModuleGetFunction", self.load(ptx), name.encode())

    def launcher(
        self,
        kernel: c_void_p,
        blocks: int,
        threads: int,
        addresses: list[c_void_p],
        stream: c_void_p | None = None,
    ) -> Callable[[], None]:
        """A function that launches a kernel whose parameters are all addresses."""
        parameters = (ctypes.POINTER(c_void_p) * len(addresses))(*map(ctypes.pointer, addresses))
        arguments = (kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, None)
        return lambda: self.call("cuLaunchKernel", *arguments)

    def device_seconds(self, stream: c_void_p, enqueue: Callable[[], object]) -> float:
        """The time between events before and after the work that `enqueue` adds to the stream."""
        first, last = self.make("cuEventCreate", 0), self.make("cuEventCreate", 0)
        self.call("cuEventRecord", first, stream)
        enqueue()
        self.call("cuEventRecord", last, stream)
        self.call("cuEventSynchronize", last)
        milliseconds = c_float()
        self.call("cuEventElapsedTime", byref(milliseconds), first, last)
        for event in (first, last):
            self.call("cuEventDestroy_v2", event)
        return milliseconds.value / 1e3
