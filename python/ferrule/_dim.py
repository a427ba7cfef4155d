"""Symbolic sizes. A Dim is an expression's text; the arithmetic is the compiler's."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, TypeAlias, TypeGuard, overload

import numpy as np

import ferrule
from ferrule import _advice
from ferrule._cache import answers
from ferrule._context import current_trace
from ferrule._source import is_user_frame, located
from ferrule.errors import ArgumentError, DTypeError, TraceError

if TYPE_CHECKING:
    from ferrule._tensor import Tensor

Size: TypeAlias = "int | Dim"
SizeLike: TypeAlias = "SupportsIndex | str | Dim"
ShapeLike: TypeAlias = "SizeLike | Sequence[SizeLike]"


class _Arithmetic:
    """An operator of Dim. Sizes give a size; a float gives a Tensor."""

    def __init__(self, template: str | None, function: str, reflected: bool = False) -> None:
        self.template, self.function, self.reflected = template, function, reflected

    def __get__(self, dim: Dim | None, owner: type) -> Any:
        return self if dim is None else lambda other: self.apply(dim, other)

    def apply(self, dim: Dim, other: object) -> Any:
        operands = (other, dim) if self.reflected else (dim, other)
        if self.template and isinstance(other, int | np.integer | Dim):
            text = self.template.format(*(encode_size(size) for size in operands))
            return decode_size(answers.canonicalize_dim(text))
        if self.function == "pow" and isinstance(other, int | np.integer | Dim):
            # Python's power is a float if the exponent is negative, and never wraps.
            trace = current_trace.get()
            if isinstance(exponent := operands[1], int | np.integer):
                operands = (dim, float(exponent) if exponent < 0 else exponent)
            elif trace is not None and trace.can_fix_sizes:
                need_numbers(*operands)
        if isinstance(other, int | float | np.number | np.ndarray | Dim):
            return getattr(ferrule.functional, self.function)(*operands)
        return NotImplemented


class Dim:
    """A size that is known only when the graph runs.

    `Dim("seq", max=4096)` in an input's type also bounds it, which is checked on entry. With other
    sizes, `+`, `-`, `*`, `//` and `%` give sizes. Anywhere else it acts as an integer scalar.
    """

    __slots__ = ("_expression", "max", "name")
    __array_priority__ = 50

    name: str | None
    max: int | None
    _expression: str | None

    def __init__(self, name: str, *, max: int | None = None) -> None:
        self.name = checked_name(name, "a Dim")
        self.max = None if max is None else integer(max, "a Dim's max")
        self._expression = None

    @staticmethod
    def _from_text(text: str) -> Dim:
        dim = Dim.__new__(Dim)
        dim.name = text if text.isidentifier() else None
        dim.max, dim._expression = None, text
        return dim

    @property
    def _text(self) -> str:
        if self._expression is None:
            self._expression = answers.quote_dim(str(self.name))
        return self._expression

    if TYPE_CHECKING:

        @overload
        def __add__(self, other: int | Dim) -> Size: ...
        @overload
        def __add__(self, other: float) -> Size | Tensor: ...
        def __add__(self, other: float | Dim) -> Size | Tensor: ...
        def __truediv__(self, other: float | Dim) -> Tensor: ...
        def minimum(self, other: Size) -> Size: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __rtruediv__ = __pow__ = __rpow__ = __truediv__
        maximum = minimum
    else:
        __add__ = __radd__ = _Arithmetic("({}) + ({})", "add")
        __sub__ = _Arithmetic("({}) - ({})", "subtract")
        __rsub__ = _Arithmetic("({}) - ({})", "subtract", reflected=True)
        __mul__ = __rmul__ = _Arithmetic("({}) * ({})", "multiply")
        __floordiv__ = _Arithmetic("floordiv({}, {})", "floor_divide")
        __rfloordiv__ = _Arithmetic("floordiv({}, {})", "floor_divide", reflected=True)
        __mod__ = _Arithmetic("mod({}, {})", "remainder")
        __rmod__ = _Arithmetic("mod({}, {})", "remainder", reflected=True)
        __truediv__ = _Arithmetic(None, "divide")
        __rtruediv__ = _Arithmetic(None, "divide", reflected=True)
        __pow__ = _Arithmetic(None, "pow")
        __rpow__ = _Arithmetic(None, "pow", reflected=True)
        minimum = _Arithmetic("min({}, {})", "minimum")
        maximum = _Arithmetic("max({}, {})", "maximum")

    def __neg__(self) -> Size:
        return 0 - self

    def __eq__(self, other: object) -> bool:
        """Whether the expressions are the same. Under `jit`, whether the sizes are."""
        if isinstance(other, str):
            return other == self.name
        if not isinstance(other, int | float | np.number | Dim):
            return NotImplemented
        if isinstance(other, Dim) and self._text == other._text:
            return True
        trace = current_trace.get()
        if trace is not None and trace.can_fix_sizes:
            need_numbers(self, other)
        return False

    def _stands_in_for_a_number(self) -> None:
        """As a key or as text it would silently differ from that, so `jit` must trace again."""
        trace = current_trace.get()
        if trace is not None and trace.can_fix_sizes and is_user_frame(2):
            trace.needed_sizes.append(self._text)

    def __hash__(self) -> int:
        self._stands_in_for_a_number()
        return hash(self._text)

    def __index__(self) -> int:
        need_numbers(self, advice=_advice.scan())

    def __bool__(self) -> bool:
        need_numbers(self, advice=_advice.cond("ops.greater(size, 0)"))

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, int | float | np.number | Dim):
            return NotImplemented
        need_numbers(self, other, advice=_advice.cond("ops.less(size, limit)"))

    __le__ = __gt__ = __ge__ = __lt__

    def __str__(self) -> str:
        self._stands_in_for_a_number()
        return self.name or self._text

    def __repr__(self) -> str:
        self._stands_in_for_a_number()
        bound = "" if self.max is None else f", max={self.max}"
        return f"Dim({str(self)!r}{bound})"


def need_numbers(*sizes: object, advice: str = "") -> NoReturn:
    """Refuse to treat sizes as numbers, and tell `jit`, which can trace again with them fixed."""
    dims = [size for size in sizes if isinstance(size, Dim)]
    trace = current_trace.get()
    if trace is not None:
        trace.needed_sizes.extend(dim._text for dim in dims)
    raise located(
        TraceError,
        f"the size {dims[0]} is symbolic, so Python cannot use it as a number; give it to an op, "
        f"or declare the size as an integer{advice and '. '}{advice}",
    )


def lesser(x: Size, y: Size) -> Size:
    if isinstance(x, Dim):
        return x.minimum(y)
    return y.minimum(x) if isinstance(y, Dim) else min(x, y)


def greater(x: Size, y: Size) -> Size:
    if isinstance(x, Dim):
        return x.maximum(y)
    return y.maximum(x) if isinstance(y, Dim) else max(x, y)


def trip_count(size: Size, axis: int) -> int:
    """The size of an axis that Python is about to iterate over."""
    if isinstance(size, Dim):
        need_numbers(size, advice=_advice.scan(axis))
    return size


def checked_name(name: object, what: str) -> str:
    if (
        not isinstance(name, str)
        or not name
        or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name)
    ):
        raise located(ArgumentError, f"the name of {what} must be non-empty text, not {name!r}")
    return name


def integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TraceError:
        raise
    except TypeError:
        raise located(DTypeError, f"{what} must be an integer, not {value!r}") from None


def as_size(size: object) -> Size:
    if isinstance(size, Dim):
        return size
    return Dim(size) if isinstance(size, str) else integer(size, "a size")


def is_listed(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether `value` is several sizes or axes, and not one."""
    return isinstance(value, tuple | list | range) or bool(getattr(value, "ndim", 0))


def as_shape(shape: object) -> tuple[Size, ...]:
    return tuple(map(as_size, shape if is_listed(shape) else [shape]))


def encode_size(size: object) -> int | str:
    size = as_size(size)
    return size._text if isinstance(size, Dim) else size


def encode_shape(shape: object) -> tuple[int | str, ...]:
    return tuple(map(encode_size, as_shape(shape)))


def decode_size(size: int | str) -> Size:
    if isinstance(size, int) or size.lstrip("-").isdigit():
        return int(size)
    return Dim._from_text(size)
