"""PyTorch's symbolic sizes, which are SymPy expressions, as Dims."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ferrule._dim import Dim, Size, greater, lesser
from ferrule._tensor import Tensor
from ferrule.errors import UnsupportedError
from ferrule.functional import broadcast_to, split

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Min": lesser,
    "Max": greater,
}


def _is_small_power(expression: sympy.Expr) -> bool:
    exponent = expression.args[-1]
    is_power = type(expression).__name__ in ("Pow", "PowByNatural")
    return bool(is_power and exponent.is_Integer and 0 < exponent <= 8)


def is_expressible(expression: sympy.Expr) -> bool:
    """Whether a Dim can say it, given one for each of its symbols."""
    if expression.is_Integer or expression.is_Symbol:
        return bool(expression.is_integer)
    is_known = type(expression).__name__ in _OPERATORS or _is_small_power(expression)
    return is_known and all(map(is_expressible, expression.args))


def sizes_in(value: object) -> Iterator[tuple[int | None, torch.SymInt]]:
    """The symbolic sizes of a tensor with their axes, or a symbolic integer with None."""
    if isinstance(value, torch.SymInt):
        yield None, value
    elif isinstance(value, torch.Tensor) and not value.is_nested:
        yield from ((d, s) for d, s in enumerate(value.shape) if isinstance(s, torch.SymInt))


def example_of(size: Any) -> int | None:
    """The value that a size had when it was traced; None if that depends on data."""
    return size if isinstance(size, int) else size.node.hint


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """The axes from the outermost in memory on, or None if the tensor is not dense."""
    rank = tensor.ndim
    shape, strides = tensor.shape, tensor.stride()
    orders = [list(range(rank))]
    if None not in (examples := [example_of(stride) for stride in strides]):
        orders.append(sorted(range(rank), key=lambda axis: -(examples[axis] or 0)))
    for order in orders:
        expected = 1
        for axis in reversed(order):
            if example_of(shape[axis]) == 1:
                continue
            if example_of(strides[axis]) != example_of(expected):
                break
            expected = expected * shape[axis]
        else:
            return order
    return None


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def may_be_negative(size: torch.SymInt) -> bool:
    return not statically_known_true(size >= 0)


class Sizes:
    """The Dims of one graph. PyTorch has checked its sizes; Ferrule compares them again when the
    graph runs, wherever it cannot follow PyTorch's reasoning."""

    def __init__(self) -> None:
        self.known: dict[sympy.Expr, Size] = {}
        self._count = 0

    def new_symbol(self) -> Dim:
        self._count += 1
        return Dim(f"_s{self._count}")

    def can_express(self, expression: sympy.Expr) -> bool:
        return expression in self.known or (
            is_expressible(expression) and all(s in self.known for s in expression.free_symbols)
        )

    def declare(self, size: int | torch.SymInt, make: Callable[[], Size]) -> Size:
        """The size as a Dim. If it cannot be written in the known ones, `make` gives a new one."""
        if not isinstance(size, int) and not self.can_express(expression := size.node.expr):
            made = self.known[expression] = make()
            # 2 * n + 1 also tells n.
            constant, term = expression.as_coeff_Add()
            factor, symbol = term.as_coeff_Mul()
            if symbol.is_Symbol and factor.is_Integer:
                self.known.setdefault(symbol, (made - int(constant)) // int(factor))
        return self(size)

    def __call__(self, size: int | torch.SymInt) -> Size:
        return size if isinstance(size, int) else self.convert(size.node.expr)

    def convert(self, expression: sympy.Expr) -> Size:
        if expression.is_Integer:
            return int(expression)
        if expression not in self.known:
            if not self.can_express(expression):
                raise UnsupportedError(f"the size {expression}")
            parts = [self.convert(part) for part in expression.args]
            if _is_small_power(expression):
                parts, combine = parts[:1] * int(parts[1]), _OPERATORS["Mul"]
            else:
                combine = _OPERATORS[type(expression).__name__]
            self.known[expression] = functools.reduce(combine, parts)
        return self.known[expression]

    def conform(self, x: Tensor, like: torch.Tensor) -> Tensor:
        """`x` with its sizes written as PyTorch writes them, so that later ops find them equal."""
        if x.ndim != like.ndim:
            return broadcast_to(x, [self(size) for size in like.shape])
        for axis, (own, size) in enumerate(zip(x.shape, like.shape, strict=True)):
            wanted = self.declare(size, lambda own=own: own)  # type: ignore[misc]
            if own == wanted:
                continue
            if own == 1:
                x = broadcast_to(x, (*x.shape[:axis], wanted, *x.shape[axis + 1 :]))
            else:
                x = split(x, sizes=[wanted], axis=axis)[0]
        return x
