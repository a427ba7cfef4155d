"""How ATen ops become Ferrule's: the table of rules, and what the rules share.

A rule takes a `Call`, then the op's arguments as its schema names them, with a Tensor for each
tensor and a Dim for each symbolic integer. It raises UnsupportedError for a case that it lacks.
Its result is cast to the dtype, and broadcast to the shape, that PyTorch expects.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

import ferrule.functional as F
from ferrule._devices import DeviceRef
from ferrule._dim import Size, greater
from ferrule._ops.elementwise import convert
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import UnsupportedError
from ferrule.torch._sizes import Sizes, example_of
from ferrule.torch._tensors import DTYPES, device_of

_R = TypeVar("_R", bound=Callable[..., Any])

RULES: dict[torch._ops.OpOverload, Callable[..., Any]] = {}


class Call:
    """One op in a graph. Its dtype, shape and device are those of its first result."""

    def __init__(self, node: torch.fx.Node, sizes: Sizes) -> None:
        self.node, self.sizes = node, sizes
        value = node.meta.get("val")
        self.results: Sequence[Any] = value if isinstance(value, tuple | list) else [value]
        # The symbolic integers among its arguments, as PyTorch has them.
        self.integers: dict[Size, torch.SymInt] = {}

    @property
    def _first(self) -> torch.Tensor:
        return next(result for result in self.results if result is not None)

    @property
    def dtype(self) -> DType:
        return DTYPES[self._first.dtype]

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(map(self.sizes, self._first.shape))

    @property
    def device(self) -> DeviceRef:
        return device_of(self._first.device)

    def example(self, position: int) -> Any:
        """An argument as PyTorch traced it: tensors have strides, and no elements."""
        return torch.fx.node.map_arg(self.node.args[position], lambda node: node.meta["val"])

    def fixed(self, value: Any) -> int:
        """An integer argument that must be a constant. PyTorch traces again for another value."""
        if isinstance(value, int):
            return value
        size = self.integers.get(value)
        if size is None or example_of(size) is None:
            raise UnsupportedError("a step that depends on data")
        number = int(size)
        # An exported program has no guards.
        F.bound_size(greater(value - number, number - value), 0)
        return number

    def operand(self, value: Any, dtype: DType | None = None) -> Tensor:
        """A tensor or a number on the result's device, in the type that `dtype` is computed in.

        That is the result's dtype by default.
        """
        dtype = dtype or self.dtype
        if isinstance(value, Tensor):
            return convert(convert(value, dtype), wide(dtype)).to(self.device)
        if type(value) is float and dtype.is_float():
            return F.full((), value, wide(dtype), self.device)
        exact = DType.float64 if type(value) is float else DType.int64
        exact = DType.uint64 if type(value) is int and value >= 2**63 else exact
        return convert(F.full((), value, exact, self.device), wide(dtype))


def wide(dtype: DType) -> DType:
    return DType.float32 if dtype in (DType.float16, DType.bfloat16) else dtype


def axis_of(x: Tensor, dim: int) -> int:
    return dim % max(x.ndim, 1)


def require(condition: object, case: str) -> None:
    if not condition:
        raise UnsupportedError(case)


def _overloads(name: str) -> list[torch._ops.OpOverload]:
    namespace, _, name = name.rpartition("::")
    name, _, overload = name.partition(".")
    packet = getattr(getattr(torch.ops, namespace or "aten"), name, None)
    if packet is None:  # this version of PyTorch lacks it
        return []
    found = [getattr(packet, each) for each in packet.overloads() if overload in ("", each)]
    return [op for op in found if overload or not op._schema.is_mutable]


def operators(names: str) -> list[torch._ops.OpOverload]:
    """Such as "add.Tensor prims::iota". Without an overload, all that change no argument."""
    return [op for name in names.split() for op in _overloads(name)]


def rule(names: str) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(operators(names), function))
        return function

    return register
