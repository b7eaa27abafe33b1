"""Tensors that stay where they are between runs."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from braze import _native
from braze._arrays import make_input
from braze._errors import InvalidError
from braze._gpu_array import GpuArray
from braze._session import Session
from braze.onnxruntime._options import refuse

# ONNX's names of element types, in the order of its numbers for them.
_ONNX_NAMES = (
    "undefined",
    "float",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "string",
    "bool",
    "float16",
    "double",
    "uint32",
    "uint64",
    "complex64",
    "complex128",
    "bfloat16",
)
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}


def _dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 0 < element_type < len(_ONNX_NAMES):
        refuse(f"the element type {element_type} in an OrtValue")
    return np.dtype(_NUMPY_NAMES.get(_ONNX_NAMES[element_type], _ONNX_NAMES[element_type]))


def _device(device_type: str, device_id: int) -> str:
    if device_type not in ("cpu", "cuda", "gpu"):
        refuse(f"the device type {device_type!r}")
    return "cpu" if device_type == "cpu" else f"cuda:{device_id}"


@functools.cache
def _byte_copier(device: str) -> Session:
    return Session(b"bir 1 graph(%x: u8[n]) { return %x }", mode="interpret", device=device)


def _address(array: NDArray[Any] | GpuArray) -> int:
    return array._tensor.address() if isinstance(array, GpuArray) else array.ctypes.data


def _retyped(array: GpuArray, dtype: np.dtype[Any], shape: Sequence[int]) -> GpuArray:
    owner = array._tensor
    return GpuArray(
        _native.view_on_gpu(owner.gpu, owner.address(), np.empty(0, dtype), list(shape), owner)
    )


def _bytes(array: NDArray[Any] | GpuArray) -> NDArray[Any] | GpuArray:
    if not isinstance(array, GpuArray):
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    count = math.prod(array.shape) * array.dtype.itemsize
    return _retyped(array, np.dtype(np.uint8), [count])


def _is_dense_memory(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.flags.carray and value.dtype.isnative and value.dtype.kind not in "OSUT"
    return isinstance(value, GpuArray)


class OrtValue:
    """A tensor on the CPU or a GPU, or another value that a run takes or gives."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """On the CPU it shares the array's memory."""
        return cls(numpy_obj)._on(_device(device_type, device_id))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        return cls.ortvalue_from_numpy(
            np.zeros(shape, _dtype(element_type)), device_type, device_id
        )

    @classmethod
    def from_dlpack(cls, data: Any) -> Self:
        tensor = make_input("data", data, None)
        return cls(GpuArray(tensor) if isinstance(tensor, _native.GpuTensor) else tensor)

    @classmethod
    def _at(
        cls, device: str, element_type: DTypeLike | int, shape: Sequence[int], address: int
    ) -> Self:
        """The caller's memory."""
        dtype = _dtype(element_type)
        count = math.prod(shape) * dtype.itemsize
        if dtype.hasobject or (count and not address):
            raise InvalidError(f"no tensor of {dtype} can lie at the address {address}")
        if device != "cpu":
            gpu = int(device.partition(":")[2])
            return cls(
                GpuArray(_native.view_on_gpu(gpu, address, np.empty(0, dtype), list(shape), None))
            )
        memory: Any = (ctypes.c_byte * count).from_address(address) if count else bytearray()
        return cls(np.frombuffer(memory, dtype).reshape(shape))

    def _place(self) -> str:
        return self._value.device if isinstance(self._value, GpuArray) else "cpu"

    def _on(self, device: str) -> Self:
        if not self.is_tensor() or self._place() == device:
            return self
        array = self.numpy()
        if device == "cpu":
            return type(self)(array)
        if array.dtype.kind in "OU":
            raise InvalidError("strings cannot lie on a GPU")
        (moved,) = _byte_copier(device).run(None, {"x": _bytes(array)}, output_device=device)
        return type(self)(_retyped(moved, array.dtype, array.shape))

    def update_inplace(self, np_arr: "NDArray[Any] | OrtValue") -> None:
        source = np_arr._value if isinstance(np_arr, OrtValue) else np_arr
        target = self._value
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            raise InvalidError(
                f"a tensor of {source.dtype}{list(source.shape)} does not fit"
                f" a buffer of {target.dtype}{list(target.shape)}"
            )
        if isinstance(target, GpuArray):
            copier = _byte_copier(target.device)._native
            copier.run_into({"x": _bytes(target)}, {"x": _bytes(source)}, None)
        else:
            np.copyto(target, np.asarray(source))

    def numpy(self) -> NDArray[Any]:
        if not self.is_tensor():
            raise InvalidError("the OrtValue is no tensor")
        return np.asarray(self._value)

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray | GpuArray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and not any(isinstance(x, dict) for x in self._value)

    def is_sparse_tensor(self) -> bool:
        return False

    def has_value(self) -> bool:
        return self._value is not None

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def _type_name(self) -> str:
        dtype = self._value.dtype
        names = {numpy: onnx for onnx, numpy in _NUMPY_NAMES.items()}
        return "string" if dtype.kind == "U" else names.get(dtype.name, dtype.name)

    def data_type(self) -> str:
        return f"tensor({self._type_name()})"

    def element_type(self) -> int:
        return _ONNX_NAMES.index(self._type_name())

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * int(self._value.dtype.itemsize)

    def device_name(self) -> str:
        return self._place().partition(":")[0]

    def data_ptr(self) -> int:
        return _address(self._value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._value, dtype, copy=copy) if copy else np.asarray(self._value, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._value.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._value.__dlpack_device__()


class IOBinding:
    """The inputs and outputs of `run_with_iobinding`."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue | str] = {}  # a buffer, or else a device
        self._results: dict[str, OrtValue] = {}  # of the outputs that are bound to a device

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = OrtValue._at(
            _device(device_type, device_id), element_type, shape, buffer_ptr
        )

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = _device(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = device
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise InvalidError("a 'buffer_ptr' needs its 'element_type' and 'shape'")
        else:
            self._outputs[name] = OrtValue._at(device, element_type, shape, buffer_ptr)

    def _buffers(self) -> dict[str, Any] | None:
        """The outputs' memory, if all of them have some that a run can write straight into."""
        buffers = {
            name: bound._value
            for name, bound in self._outputs.items()
            if isinstance(bound, OrtValue) and _is_dense_memory(bound._value)
        }
        return buffers if len(buffers) == len(self._outputs) else None

    def _results_device(self) -> str:
        places = {x if isinstance(x, str) else x._place() for x in self._outputs.values()}
        return places.pop() if len(places) == 1 else "cpu"

    def _deliver(self, results: list[Any]) -> None:
        for (name, bound), result in zip(self._outputs.items(), results, strict=True):
            if isinstance(bound, str):
                self._results[name] = OrtValue(result)._on(bound)
                continue
            try:
                bound.update_inplace(result)
            except InvalidError as error:
                raise InvalidError(f"output '{name}': {error}") from None

    def get_outputs(self) -> list[OrtValue]:
        """An output that is bound to a device has no value before a run."""
        return [
            bound if isinstance(bound, OrtValue) else self._results.get(name, OrtValue(None))
            for name, bound in self._outputs.items()
        ]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            x.numpy().copy() if isinstance(x._value, np.ndarray) else x._on("cpu")._value
            for x in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Binding starts no copy, so there is none to wait for."""

    def synchronize_outputs(self) -> None:
        """A run has finished when it returns."""
