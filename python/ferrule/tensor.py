"""Tensors, which are traced inside a graph and evaluate at once outside one."""

from ferrule._context import default_device, default_dtype, defaults
from ferrule._tensor import Tensor
from ferrule._types import TensorType

__all__ = ["Tensor", "TensorType", "default_device", "default_dtype", "defaults"]
