"""The table of rules, and what the rules share.

A rule takes its op's inputs by position and its attributes by name, after the Node if its first
parameter is called `node`. So an operand that moved from an attribute to an input is one parameter.
A rule raises UnsupportedError for a case that it lacks. An unknown attribute is refused for it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import ferrule.functional as F
from ferrule._dim import Size
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import ShapeError, UnsupportedError
from ferrule.onnx import _values
from ferrule.onnx._values import Value

if TYPE_CHECKING:
    from ferrule.onnx._importer import Importer, Scope

_R = TypeVar("_R", bound=Callable[..., Any])


@dataclass
class Node:
    op: str
    opset: int
    inputs: list[Value | None]
    attributes: dict[str, Any]
    outputs: list[str]
    importer: Importer
    scope: Scope

    def wants(self, output: int) -> bool:
        return any(self.outputs[output:])

    def producer(self, position: int, op: str) -> Node | None:
        """The node that made an input, if it is an `op`."""
        value = self.inputs[position]
        return value.node if value and value.node and value.node.op == op else None

    def derive(self, op: str, inputs: list[Value | None], **attributes: Any) -> Value:
        """The first result of another op in this one's place."""
        node = replace(self, op=op, inputs=inputs, attributes=attributes)
        return self.importer.apply(RULES[op], node)[0]


class Rule:
    def __init__(
        self, function: Callable[..., Any], numbers: str, sizes: str, reads: str, gives_values: bool
    ) -> None:
        self.function, self.gives_values = function, gives_values
        self.order = list(inspect.signature(function).parameters)
        self.takes_node = self.order[0] == "node"
        self.order = self.order[self.takes_node :]
        self.parameters = {*self.order, *reads.split()}
        self.readers = dict.fromkeys(numbers.split(), _values.numbers)
        self.readers |= dict.fromkeys(sizes.split(), _values.sizes)

    def _argument(self, position: int, value: Value | None) -> Any:
        if value is None or self.gives_values:
            return value
        reader = self.readers.get(self.order[position] if position < len(self.order) else "")
        return reader(value).tolist() if reader else value.tensor

    def apply(self, node: Node) -> list[Value]:
        arguments = [self._argument(*each) for each in enumerate(node.inputs)]
        options = {name: x for name, x in node.attributes.items() if name in self.order}
        result = self.function(*[node] * self.takes_node, *arguments, **options)
        results = result if isinstance(result, tuple) else (result,)
        return [x if isinstance(x, Value) else Value(x) for x in results]


RULES: dict[str, Rule] = {}


def rule(
    names: str, *, numbers: str = "", sizes: str = "", reads: str = "", on_values: bool = False
) -> Callable[[_R], _R]:
    """Inputs are Tensors, and several results are a tuple.

    numbers: the inputs that the rule takes as Python's numbers or lists.
    sizes: the same, where a number may be a Dim.
    reads: the attributes that it reads from the node.
    on_values: the rule takes and gives Values.
    """

    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(names.split(), Rule(function, numbers, sizes, reads, on_values)))
        return function

    return register


def require(condition: object, case: str) -> None:
    if not condition:
        raise UnsupportedError(case)


def only(entries: Any) -> Any:
    """A scalar, which models also give as a list of one."""
    while isinstance(entries, list):
        (entries,) = entries
    return entries


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """`vector`, shaped to broadcast along one axis."""
    return vector.reshape(*vector.ravel().shape, *[1] * (rank - 1 - axis_of(axis, rank)))


def wide(x: Tensor) -> Tensor:
    """In the float type that compositions compute in."""
    return x.astype(DType.float64 if x.dtype is DType.float64 else DType.float32)


def common_size(sizes: Sequence[Size]) -> Size:
    """What sizes broadcast to, if those other than a literal 1 are equal: the simplest of them."""
    others = [size for size in sizes if size != 1]
    return min(others, key=lambda size: (not isinstance(size, int), len(str(size))), default=1)


def require_equal(x: Size, y: Size) -> None:
    """Now if that is possible, or else when the model runs."""
    F.split(F.zeros([x], DType.bool), sizes=[y])


def with_size(x: Tensor, axis: int, size: Size) -> Tensor:
    """`x` with one size written differently. The two are compared when the model runs."""
    own = x.shape[axis]
    if own == 1 or own == size or (isinstance(own, int) and isinstance(size, int)):
        return x
    return F.split(x, sizes=[size], axis=axis)[0]


def aligned(*tensors: Tensor, core_axes: int = 0) -> list[Tensor]:
    """Ready to broadcast together, but for their last axes. Models give one size many names."""
    result = list(tensors)
    for axis in range(-max(x.ndim for x in tensors), -core_axes):
        size = common_size([x.shape[axis] for x in result if x.ndim >= -axis])
        result = [with_size(x, axis, size) if x.ndim >= -axis else x for x in result]
    return result
