"""Results that stay on a GPU."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from braze import _native

DLPACK_CUDA = 2
# The streams that DLPack names by a small number. The legacy one waits for each thread's own.
_LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2


class GpuArray:
    """A finished result in a GPU's memory, which other libraries take through DLPack.

    It may also be the input of another run, and may outlive its session.
    """

    def __init__(self, tensor: _native.GpuTensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._tensor.dtype()

    @property
    def device(self) -> str:
        return f"cuda:{self._tensor.gpu}"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._tensor.to_numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"the array is on {self.device}, so NumPy needs a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CUDA, self._tensor.ordinal()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares the memory. `stream` must exist until this array and its sharers are gone."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"the array can only be shared on {self.device}; numpy() copies it")
        if not stream or stream == _PER_THREAD_STREAM:
            stream = _LEGACY_STREAM
        return self._tensor.to_capsule(stream)

    def __repr__(self) -> str:
        return f"GpuArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def with_gpu_arrays(results: list[Any]) -> list[Any]:
    """A run's results, with a `GpuArray` for each that is on a GPU."""
    return [GpuArray(item) if isinstance(item, _native.GpuTensor) else item for item in results]
