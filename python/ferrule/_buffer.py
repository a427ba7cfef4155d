"""Arrays in a device's memory."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule import _runtime
from ferrule._devices import CPU, Device, DeviceRef, open_device
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ArgumentError, OutOfMemoryError, ShapeError

FilePath = str | os.PathLike[str]

_DLPACK_CPU = (1, 0)


class Buffer(_runtime.Memory):
    """An array in a device's memory: what models take and give.

    `Buffer(array, device)` copies; `from_numpy` and `from_dlpack` share memory.
    """

    __slots__ = ()

    def __new__(cls, array: object, device: Device | DeviceRef | None = None) -> Buffer:
        return cls.from_dlpack(array).copy().to(device or CPU())

    @staticmethod
    def from_dlpack(array: object) -> Buffer:
        """A Buffer that shares the memory of a NumPy array, a Tensor or any DLPack producer."""
        return _runtime.view(array, "the source of a Buffer")

    from_numpy = from_dlpack

    @staticmethod
    def zeros(
        shape: Sequence[int], dtype: DTypeLike, device: Device | DeviceRef | None = None
    ) -> Buffer:
        """A Buffer of zeros. On the CPU its pages take no memory until they are written."""
        element = DType.from_numpy(dtype).to_numpy()
        try:
            array = np.zeros(shape, element)
        except (TypeError, ValueError) as error:
            raise ShapeError(f"Buffer.zeros: {shape!r} is not a shape: {error}") from None
        except MemoryError as error:
            raise OutOfMemoryError(f"Buffer.zeros: {error}") from None
        return Buffer.from_numpy(array).to(device or CPU())

    @property
    def dtype(self) -> DType:
        return DType(self._dtype_code)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> Device:
        return CPU()

    def to(self, device: Device | DeviceRef) -> Buffer:
        """This Buffer on `device`: itself if it is there already."""
        open_device(device)
        return self

    def item(self) -> Any:
        """The only element, as a Python number."""
        array = self.to_numpy()
        if array.size != 1:
            raise ShapeError(f"item: expected one element, but the shape is {self.shape}")
        return array.item()

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is not None and tuple(dl_device) != _DLPACK_CPU:
            raise BufferError(f"cannot export a CPU buffer to DLPack device {dl_device}")
        source = self.copy() if copy else self
        return source._to_capsule(max_version is not None and max_version[0] >= 1)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self.to_numpy(),)

    def __repr__(self) -> str:
        return f"Buffer({self.dtype}, shape={self.shape}, device={self.device!r})"


_runtime.set_buffer_class(Buffer)


def frozen(buffer: Buffer) -> Buffer:
    """A dense, read-only Buffer with these elements. One that is both already is not copied."""
    if buffer.read_only and buffer.is_contiguous:
        return buffer
    return buffer.copy()._as_read_only()


def encode_path(path: FilePath) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike) or b"\0" in os.fsencode(path):
        raise ArgumentError(f"{path!r} is not a path")
    return os.fsencode(path)


def load_safetensors(path: FilePath) -> dict[str, Buffer]:
    """The tensors of a safetensors file, as read-only Buffers.

    They are mapped from the file, except those that it stores misaligned, which are read.
    """
    return _runtime.read_safetensors(encode_path(path))
