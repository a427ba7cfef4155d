"""The values of a model while it is imported, and what is known of them before it runs.

Every node is traced. Where an op needs an operand as numbers, such as a shape or an axis, the nodes
that made it are evaluated as well, on arrays that may hold symbolic sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

import ferrule.functional as F
from ferrule._dim import Dim
from ferrule._tensor import Tensor
from ferrule.errors import UnsupportedError
from ferrule.onnx._files import Array

if TYPE_CHECKING:
    from ferrule.onnx._rules.table import Node

# A larger input is data, and no model is specialised on it.
MAX_SHAPE_ELEMENTS = 64
# Stands among a value's sources for what is known only while the model runs.
RUN_TIME = ""
# These ops only rearrange elements.
REARRANGING = {"Concat", "Reshape", "Squeeze", "Unsqueeze"}


class Refused(Exception):
    """Something that this needs is unsupported, and has been recorded."""


class NeedsValues(Exception):
    """The model can be imported only for given values of these inputs."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self.inputs = frozenset(inputs)


class NeedsShapes(Exception):
    """The model can be imported only for given sizes of its inputs."""


@dataclass(eq=False)
class Value:
    # A sequence is a list.
    tensor: Any
    # The inputs whose elements it depends on. Sizes do not count.
    sources: frozenset[str] = frozenset()
    array: Array | None = None
    node: Node | None = None
    # Gives its array from those of its operands.
    evaluate: Callable[[list[Array | None]], Array] | None = field(default=None, repr=False)

    @property
    def operands(self) -> list[Value | None]:
        return self.node.inputs if self.node else []


def is_small(x: Tensor) -> bool:
    count = x.size
    return isinstance(count, int) and count <= MAX_SHAPE_ELEMENTS


def is_symbolic(array: Array | None) -> bool:
    return array is not None and array.dtype == object


def packed(entries: Any, dtype: Any = np.int64) -> Array:
    """An array of `dtype`, or of objects if it has a symbolic size."""
    array = np.array(entries, object)
    return array if any(isinstance(each, Dim) for each in array.flat) else array.astype(dtype)


def _evaluated(value: Value) -> Array:
    # Without recursion, since an unrolled loop's counter may have any depth.
    pending = [value]
    while pending:
        top = pending[-1]
        waiting = [x for x in top.operands if x is not None and x.array is None]
        if top.array is None and waiting:
            pending += waiting
            continue
        if top.array is None:
            if top.evaluate is None:
                raise UnsupportedError("a shape or axis that a loop or a sequence computes")
            top.array = top.evaluate([x.array if x else None for x in top.operands])
        pending.pop()
    assert value.array is not None
    return value.array


def known(value: Value) -> Array:
    """Its elements, which may be symbolic sizes."""
    if RUN_TIME in value.sources:
        raise UnsupportedError("an axis, size or option that depends on data")
    if value.sources:
        raise NeedsValues(value.sources)
    return _evaluated(value)


def known_if_constant(value: Value) -> Array | None:
    """Its elements, if they are numbers that need no specialisation."""
    try:
        array = None if value.sources else _evaluated(value)
    except (NeedsShapes, UnsupportedError):
        return None
    return None if is_symbolic(array) else array


def numbers(value: Value) -> Array:
    if is_symbolic(array := known(value)):
        raise NeedsShapes
    return array


def sizes(value: Value) -> Array:
    """Like `known`, but integers that depend on data become sizes that are read at run time."""
    if RUN_TIME not in value.sources:
        return known(value)
    x = value.tensor
    if value.node and value.node.op in REARRANGING and value.evaluate:
        return value.evaluate([sizes(each) if each else None for each in value.operands])
    if not (is_small(x) and x.dtype.is_integral()):
        return known(value)
    return packed([F.bind_size(each) for each in x.ravel()]).reshape(x.shape)
