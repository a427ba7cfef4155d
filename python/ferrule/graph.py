"""Building graphs."""

from ferrule import functional as ops
from ferrule._devices import DeviceRef
from ferrule._dim import Dim
from ferrule._graph import Graph
from ferrule._tensor import Tensor as TensorValue
from ferrule._types import BufferType, TensorType

__all__ = ["BufferType", "DeviceRef", "Dim", "Graph", "TensorType", "TensorValue", "ops"]
