"""The types of a graph's inputs and values."""

from __future__ import annotations

from dataclasses import dataclass

from ferrule._devices import KINDS, Device, DeviceRef
from ferrule._dim import ShapeLike, Size, as_shape, encode_shape
from ferrule._source import located
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ShapeError

# The dtype's code, the sizes, and the device's kind and index.
EncodedType = tuple[int, tuple[int | str, ...], int, int]


@dataclass(frozen=True, init=False, repr=False)
class TensorType:
    """A dtype, a shape and a device. A size is an integer, a name or a `Dim`."""

    dtype: DType
    shape: tuple[Size, ...]
    device: DeviceRef

    def __init__(
        self, dtype: DTypeLike, shape: ShapeLike, device: Device | DeviceRef | None = None
    ) -> None:
        sizes = as_shape(shape)
        if any(isinstance(size, int) and size < 0 for size in sizes):
            raise located(
                ShapeError,
                f"the shape {sizes} has a negative size; name a size that varies, as in "
                "('batch', 10)",
            )
        object.__setattr__(self, "dtype", DType.from_numpy(dtype))
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "device", DeviceRef.from_device(device or DeviceRef.CPU()))

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dtype}, {shape_text(self.shape)}, {self.device})"


class BufferType(TensorType):
    """The type of a mutable input: assigning to it updates the caller's buffer."""


def shape_text(shape: tuple[Size, ...]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def encode_type(
    dtype: DType | None, shape: ShapeLike, device: Device | DeviceRef | None
) -> EncodedType:
    ref = DeviceRef.from_device(device or DeviceRef.CPU())
    return dtype.value if dtype else 0, encode_shape(shape), KINDS.index(ref.device_type), ref.id
