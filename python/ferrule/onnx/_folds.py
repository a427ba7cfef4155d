"""Shape arithmetic: ops on integer arrays whose elements may be symbolic sizes.

A fold takes its op's operands and attributes, and raises NeedsShapes where the sizes must be known.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ferrule._dim import Dim, Size, greater, lesser
from ferrule.onnx._files import Array
from ferrule.onnx._values import NeedsShapes


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    def fold(*operands: Array) -> Any:
        plain = [np.asarray(x).astype(object) for x in operands]
        return np.frompyfunc(function, len(operands), 1)(*plain)

    return fold


def _is_at_least(x: Size, bound: int) -> bool:
    return x >= bound if isinstance(x, int) else greater(x, bound) == x


def _less(x: Size, y: Size) -> bool:
    if not _is_at_least(y - x, 1) and not _is_at_least(x - y, 0):
        raise NeedsShapes
    return _is_at_least(y - x, 1)


def _equal(x: Size, y: Size) -> bool:
    differ = _is_at_least(x - y, 1) or _is_at_least(y - x, 1)
    if not differ and x != y:
        raise NeedsShapes
    return not differ


def _divide(x: Size, y: Size) -> Size:
    """Rounding towards zero."""
    if not _is_at_least(y, 0):
        if not _is_at_least(-y, 0):
            raise NeedsShapes
        return -_divide(x, -y)
    if y == 0:
        return 0
    return x // y if _is_at_least(x, 0) else greater(x, 0) // y - greater(-x, 0) // y


def _modulo(x: Array, y: Array, fmod: int) -> Any:
    return _each(lambda a, b: a - _divide(a, b) * b if fmod else 0 if b == 0 else a % b)(x, y)


def _integers(x: Any) -> list[int]:
    entries = np.ravel(x).tolist()
    if any(isinstance(each, Dim) for each in entries):
        raise NeedsShapes
    return [int(each) for each in entries]


def _slice(x: Array, starts: Array, ends: Array, axes: Any = None, steps: Any = None) -> Any:
    key = [slice(None)] * x.ndim
    for index, bounds in enumerate(zip(_integers(starts), _integers(ends), strict=True)):
        axis = index if axes is None else _integers(axes)[index]
        key[axis] = slice(*bounds, None if steps is None else _integers(steps)[index])
    return x[tuple(key)]


def _product(x: Array, axes: Any = None, **_: int) -> Any:
    if x.ndim > 1 or (axes is not None and not np.size(axes)):
        raise NeedsShapes
    return math.prod(x.ravel().tolist())


def _same(x: Array, *_: Any, **__: Any) -> Array:
    """The caller gives each result its shape."""
    return x


FOLDS: dict[str, Callable[..., Any]] = {
    "Abs": _each(lambda x: greater(x, -x)),
    "Add": _each(operator.add),
    "And": np.logical_and,
    "Cast": _same,
    "Concat": lambda *parts, axis: np.concatenate([x.astype(object) for x in parts], axis),
    "ConstantOfShape": lambda shape, value=0: np.full(_integers(shape), np.ravel(value)[0]),
    "Div": _each(_divide),
    "Equal": _each(_equal),
    "Expand": lambda x, shape: np.broadcast_arrays(x, np.empty(_integers(shape)))[0],
    "Flatten": _same,
    "Gather": lambda x, indices, axis: np.take(x, _integers(indices), axis),
    "Greater": _each(lambda x, y: _less(y, x)),
    "GreaterOrEqual": _each(lambda x, y: not _less(x, y)),
    "Less": _each(_less),
    "LessOrEqual": _each(lambda x, y: not _less(y, x)),
    "Max": lambda *operands: functools.reduce(_each(greater), operands),
    "Min": lambda *operands: functools.reduce(_each(lesser), operands),
    "Mod": _modulo,
    "Mul": _each(operator.mul),
    "Neg": _each(operator.neg),
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Range": lambda *bounds: list(range(*(_integers(x)[0] for x in bounds))),
    "ReduceProd": _product,
    "Reshape": _same,
    "Slice": _slice,
    "Squeeze": _same,
    "Sub": _each(operator.sub),
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Unsqueeze": _same,
    "Where": _each(lambda condition, x, y: x if condition else y),
}
