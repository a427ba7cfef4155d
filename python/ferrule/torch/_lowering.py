"""Applying the rules to the nodes of an FX graph, inside a Ferrule graph."""

from __future__ import annotations

import functools
import operator
import os
import re
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves, tree_map

import ferrule.functional as F
from ferrule._graph import Graph, new_trace
from ferrule._ops.elementwise import convert
from ferrule._tensor import Tensor
from ferrule._types import TensorType
from ferrule.dtype import DType
from ferrule.errors import Error, InternalError, UnsupportedError
from ferrule.torch._nodes import ITEM, is_op, location, maker, refusal, traced_value
from ferrule.torch._numbers import as_number, compute
from ferrule.torch._rules.table import RULES, Call, operators, require
from ferrule.torch._sizes import Sizes, example_of, may_be_negative
from ferrule.torch._tensors import DTYPES, device_of


class Lowering:
    """Its methods run inside `with graph`."""

    def __init__(
        self, name: str, first: Node, types: list[TensorType], names: list[str], sizes: Sizes
    ) -> None:
        """The graph's inputs have `types`, and the source line of `first`."""
        self.trace, self.sizes = new_trace(name), sizes
        self.trace.records_lines = False
        self.locate(first)
        self.trace.add_inputs(types, names)
        self.graph = Graph.__new__(Graph)
        self.graph._adopt(self.trace)
        self.values: dict[Node, Any] = {}
        # The nodes that a rule gave up on, with its reason.
        self.refused: dict[Node, str] = {}
        self._assertions = 0

    def value(self, node: Node) -> Any:
        """Lowers the node, and what it needs, unless that has been done."""
        if node not in self.values:
            example = traced_value(node)
            if isinstance(example, torch.SymInt):
                return self.sizes(example)
            if isinstance(example, int | float):
                return example
            if node.op == "get_attr" and isinstance(body := _attribute(node), GraphModule):
                return functools.partial(self._inline, body)
            if node.target is operator.getitem:
                return self.value(node.args[0])[node.args[1]]
            is_number = isinstance(example, torch.SymFloat | torch.SymBool)
            self.values[node] = self._compute(node) if is_number else self._lower(node)
        return self.values[node]

    def _compute(self, node: Node) -> Tensor:
        try:
            operands = map_arg(node.args, self.value)
            self.locate(node)
            if node.target is ITEM:
                return as_number(*operands)
            return compute(getattr(node.target, "__name__", ""), *operands)
        except UnsupportedError as error:
            self.refused[node] = _without_line(error)
            return as_number(0)

    def keep_books(self, node: Node) -> None:
        """For a node that computes no tensor: makes its assertion, or gives its integer a size."""
        example = traced_value(node)
        if node.target in _ASSERTIONS:
            condition = map_arg(node.args[0], self.value)
            self.locate(node)
            self.require(condition, *node.args[1:2])
        elif isinstance(example, torch.SymInt) and not self.sizes.can_express(example.node.expr):
            number = self._compute(node)
            if may_be_negative(example):
                size = F.bind_size(number.clip(0)) - F.bind_size((-number).clip(0))
            else:
                size = F.bind_size(number)
            self.sizes.known[example.node.expr] = size

    def require(self, condition: Any, message: str = "") -> None:
        """A call fails unless `condition` holds. The name of a size carries the message."""
        self._assertions += 1
        failures = (as_number(condition) == 0).astype(DType.int64)
        F.bind_size(failures, f"failures of assertion {self._assertions}: {message}", max=0)

    def _inline(self, body: GraphModule, *operands: Any) -> list[Any]:
        """A branch or a loop goes to PyTorch as a whole, if any op in it has to."""
        nodes = body.graph.nodes
        for node in nodes:
            self.values.pop(node, None)
        self.values.update(zip(body.graph.find_nodes(op="placeholder"), operands, strict=True))
        for node in nodes:
            is_constant = node.op == "get_attr" and isinstance(_attribute(node), torch.Tensor)
            if is_constant or (is_op(node) and refusal(node) is not None):
                raise UnsupportedError(f"{node.target} inside it")
        for node in nodes:
            if node.target in _ASSERTIONS:
                self.keep_books(node)
        results = [self.value(node) for node in tree_leaves(body.graph.output_node().args)]
        for node in nodes:
            if node in self.refused:
                raise UnsupportedError(f"{node.target} inside it")
        return results

    def _lower(self, node: Node) -> Any:
        call = Call(node, self.sizes)
        try:
            args, options = map_arg((node.args, node.kwargs), self.value)
            for each in node.all_input_nodes:
                if isinstance(size := traced_value(each), torch.SymInt):
                    call.integers[self.value(each)] = size
            self.locate(node)
            tags = getattr(node.target, "tags", ())
            if node.target in _BROADCASTING or torch.Tag.pointwise in tags:
                args = [self._stretchable(call, position, x) for position, x in enumerate(args)]
            results = RULES[node.target](call, *args, **options)
            listed = results if isinstance(results, tuple | list) else [results]
            pairs = zip(listed, call.results, strict=True)
            require(
                all(isinstance(x, torch.Tensor | None) for x in call.results),
                "a number as a result",
            )
            finished = [None if like is None else self._finish(x, like) for x, like in pairs]
        except InternalError:
            raise
        except Error as error:
            self.refuse(node, _without_line(error))
            return self.values[node]
        return finished if isinstance(traced_value(node), tuple | list) else finished[0]

    def locate(self, node: Node) -> None:
        file, line = location(node)
        self.trace.builder.set_location(os.fsencode(file), line, 0)

    def refuse(self, node: Node, reason: str) -> None:
        """Stand-ins for its results let the rest be tried, so that all refusals show at once."""
        self.refused[maker(node)] = reason
        self.values[node] = tree_map(self._stand_in, traced_value(node))

    def _stand_in(self, like: object) -> Tensor:
        if not isinstance(like, torch.Tensor):
            return F.zeros(())
        shape = [
            self.sizes.declare(size, lambda: F.bind_size(F.full((), 0))) for size in like.shape
        ]
        return F.zeros(shape, DTYPES.get(like.dtype), device_of(like.device))

    def _stretchable(self, call: Call, position: int, x: Any) -> Any:
        """A symbolic size that PyTorch found to be 1, and broadcast, must be a literal 1 here."""
        if not isinstance(x, Tensor) or all(isinstance(size, int) for size in x.shape):
            return x
        facing = zip(x.shape, call.example(position).shape, call.shape[-x.ndim :], strict=False)
        shape = [
            1 if own != wanted and example_of(size) == 1 else own for own, size, wanted in facing
        ]
        return x.reshape(shape) if len(shape) == x.ndim else x

    def _finish(self, x: Tensor, like: torch.Tensor) -> Tensor:
        x = convert(x, DTYPES[like.dtype]).to(device_of(like.device))
        return self.sizes.conform(x, like)


_BROADCASTING = (torch.ops.aten.expand.default, torch.ops.aten.copy.default)
_ASSERTIONS = operators("_assert_async _assert_scalar")


def _without_line(error: Error) -> str:
    return re.sub(r"^(.*:\d+:\d+: )*", "", str(error))


def _attribute(node: Node) -> object:
    return operator.attrgetter(node.target)(node.graph.owning_module)


def type_of(like: torch.Tensor, sizes: Sizes, kind: type[TensorType] = TensorType) -> TensorType:
    """For an input. A size that cannot be written in the known symbols becomes one itself."""
    shape = [sizes.declare(size, sizes.new_symbol) for size in like.shape]
    return kind(DTYPES[like.dtype], shape, device_of(like.device))
