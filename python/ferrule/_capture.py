"""Arrays and tensors from outside a graph, as its constants and named weights."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ferrule._buffer import Buffer
from ferrule._devices import Device, DeviceRef
from ferrule._tensor import Tensor
from ferrule._types import encode_type

if TYPE_CHECKING:
    from ferrule._compiler import Builder

_MAX_INLINE_ELEMENTS = 64


class Weight(NamedTuple):
    """Where a weight's elements come from. If it is external, the user supplies them."""

    # Followed once it is frozen, so that `load_state_dict` reaches the model.
    tensor: Tensor | None = None
    # A copy from the time of tracing.
    snapshot: Buffer | None = None

    @property
    def is_external(self) -> bool:
        return self.tensor is None and self.snapshot is None


def _same_bits(x: Buffer, y: Buffer) -> bool:
    bits = f"u{x.dtype.size_in_bytes}"
    return bool(np.array_equal(x.to_numpy().view(bits), y.to_numpy().view(bits)))


class Captures:
    def __init__(self, builder: Builder) -> None:
        self.weights: dict[str, Weight] = {}
        self._builder = builder
        self._names: dict[Tensor, str] = {}
        self._tensors: dict[Tensor, int] = {}
        self._arrays: dict[object, tuple[Buffer, int]] = {}
        self.inside_module = False

    def suggest_names(self, tensors: Iterable[tuple[str, Tensor]]) -> None:
        for name, tensor in tensors:
            self._names.setdefault(tensor, name)

    def tensor(self, tensor: Tensor) -> int:
        if tensor not in self._tensors:
            snapshot = None if tensor._is_frozen else tensor._to_buffer().copy()
            name = self._names.get(tensor, "tensor")
            self._tensors[tensor] = self._add(name, tensor, tensor.device, Weight(tensor, snapshot))
        return self._tensors[tensor]

    def array(self, buffer: Buffer, device: Device | DeviceRef) -> int:
        array = buffer.to_numpy()
        if math.prod(buffer.shape) <= _MAX_INLINE_ELEMENTS:
            encoded = encode_type(buffer.dtype, buffer.shape, device)
            return self._builder.constant(encoded, array.tobytes())
        # An array used in a loop is one weight, unless the loop changes it.
        place = array.ctypes.data, array.shape, array.strides, buffer.dtype, device._gpu
        if place not in self._arrays or not _same_bits(self._arrays[place][0], buffer):
            snapshot = buffer.copy()
            value = self._add("constant", snapshot, device, Weight(None, snapshot))
            self._arrays[place] = snapshot, value
        return self._arrays[place][1]

    def _add(
        self, name: str, like: Tensor | Buffer, device: Device | DeviceRef, weight: Weight
    ) -> int:
        while name in self.weights:
            name = f"{name}.{len(self.weights)}"
        value = self._builder.weight(name, encode_type(like.dtype, like.shape, device))
        self.weights[name] = weight
        return value
