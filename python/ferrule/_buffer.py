"""Arrays in a device's memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule import _runtime
from ferrule._devices import CPU, Accelerator, Device, DeviceRef, device_at, open_device
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ArgumentError, DeviceError, FileError, OutOfMemoryError, ShapeError

FilePath = str | os.PathLike[str]

_DLPACK_CPU = (1, 0)
_DLPACK_NO_ORDERING = -1


@contextlib.contextmanager
def allocating(what: str) -> Iterator[None]:
    """Makes NumPy's MemoryError one of Ferrule's."""
    try:
        yield
    except MemoryError as error:
        raise OutOfMemoryError(f"{what}: {str(error) or 'out of memory'}") from None


def _consumer_stream(stream: int | None, api: str) -> int:
    """The driver's handle for the stream that a DLPack consumer names."""
    if stream is None:
        return 0
    if not isinstance(stream, int) or stream < 0 or stream in ((0,) if api == "cuda" else (1, 2)):
        raise BufferError(f"DLPack has no {api.upper()} stream {stream!r}")
    return stream


class Buffer(_runtime.Memory):
    """An array in a device's memory: what models take and give.

    `Buffer(array, device)` copies, by default on the array's own device; `from_numpy` and
    `from_dlpack` share memory.
    """

    __slots__ = ()

    def __new__(cls, array: object, device: Device | DeviceRef | None = None) -> Buffer:
        source = cls.from_dlpack(array)
        return source.copy() if device is None else source._copy_to(open_device(device)._gpu)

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
            with allocating("Buffer.zeros"):
                array = np.zeros(shape, element)
        except (TypeError, ValueError) as error:
            raise ShapeError(f"Buffer.zeros: {shape!r} is not a shape: {error}") from None
        return Buffer.from_numpy(array).to(device or CPU())

    @property
    def dtype(self) -> DType:
        return DType(self._dtype_code)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> Device:
        return device_at(self._gpu)

    def to(self, device: Device | DeviceRef) -> Buffer:
        """This Buffer on `device`: itself if it is there already."""
        gpu = open_device(device)._gpu
        return self if gpu == self._gpu else self._copy_to(gpu)

    def item(self) -> Any:
        """The only element, as a Python number."""
        array = self.to_numpy()
        if array.size != 1:
            raise ShapeError(f"item: expected one element, but the shape is {self.shape}")
        return array.item()

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        if self._gpu < 0:
            return np.array(self.to_numpy(), dtype=dtype, copy=copy)
        if copy is False:
            raise DeviceError(f"a NumPy array cannot share the memory of gpu:{self._gpu}")
        return np.asarray(self.to_numpy(), dtype=dtype)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if dl_device is None or tuple(dl_device) == self.__dlpack_device__():
            source = self.copy() if copy else self
        elif tuple(dl_device) == _DLPACK_CPU and copy is not False:
            source = self._copy_to(-1)
        else:
            how = " without a copy" if tuple(dl_device) == _DLPACK_CPU else ""
            raise BufferError(f"cannot export {self!r} to DLPack device {dl_device}{how}")
        device = source.device
        if isinstance(device, Accelerator) and stream != _DLPACK_NO_ORDERING:
            source._lend(_consumer_stream(stream, device.api))
        return source._to_capsule(max_version is not None and max_version[0] >= 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self.to_numpy(), self.device)

    def __repr__(self) -> str:
        return f"Buffer({self.dtype}, shape={self.shape}, device={self.device!r})"


_runtime.set_buffer_class(Buffer)


def frozen(buffer: Buffer, device: Device | DeviceRef | None = None) -> Buffer:
    """A dense, read-only Buffer with these elements. One that is all that already is not copied."""
    gpu = buffer._gpu if device is None else device._gpu
    if buffer.read_only and buffer.is_contiguous and buffer._gpu == gpu:
        return buffer
    return buffer._copy_to(gpu)._as_read_only()


def encode_path(path: FilePath) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike) or b"\0" in os.fsencode(path):
        raise ArgumentError(f"{path!r} is not a path")
    return os.fsencode(path)


def load_safetensors(path: FilePath) -> dict[str, Buffer]:
    """The tensors of a safetensors file, as read-only Buffers.

    `path` may also be an index of shards, or a folder with model.safetensors or its index.
    Tensors are mapped from the file, except those that it stores misaligned, which are copied.
    """
    return _runtime.read_safetensors(encode_path(path))


def read_file(path: FilePath) -> bytes:
    try:
        with allocating(repr(path)), open(encode_path(path), "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f"cannot read {os.fsdecode(path)}: {error.strerror}") from None
