"""A run of nodes that becomes one Ferrule graph, and the function that PyTorch calls for it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.fx import Node

import ferrule.functional as F
from ferrule._model import Model
from ferrule._ops.elementwise import convert
from ferrule._types import BufferType, TensorType
from ferrule.dtype import DType
from ferrule.torch._lowering import Lowering, type_of
from ferrule.torch._nodes import WRITE, tensors_of, traced_value
from ferrule.torch._sizes import Sizes, inverse, may_be_negative, memory_order, sizes_in
from ferrule.torch._tensors import call_model

Order = list[int] | None


def _unusual_order(tensor: torch.Tensor) -> Order:
    """The axes as they lie in memory, if the tensor is dense and that is not row-major."""
    order = memory_order(tensor)
    return None if order is None or order == sorted(order) else order


class Segment:
    """`nodes` are lowered in order. Views among their operands are lowered when they are needed.

    `inputs` are what they read from PyTorch, and `symbols` are further integers from there, which
    their sizes may be written in. Tensors pass in the order of their memory, so that a transposed
    or channels-last one is not copied, and results have the strides that PyTorch expects.
    """

    def __init__(
        self, nodes: list[Node], inputs: list[Node], symbols: list[Node], outputs: list[Node]
    ) -> None:
        self.nodes, self.outputs = nodes, outputs
        self._sizes = Sizes()
        self.tensors = [node for node in inputs if list(tensors_of(node))]
        self.numbers = [
            n for n in inputs if isinstance(traced_value(n), torch.SymFloat | torch.SymBool)
        ]
        self.integers: list[tuple[Node, int]] = []
        self.input_orders = [_unusual_order(traced_value(node)) for node in self.tensors]
        self.output_orders = [_unusual_order(traced_value(node)) for node in outputs]
        # A mistake in the arguments, such as an overlap, is reported where one is written.
        first = next((node for node in nodes if node.target is WRITE), nodes[0])
        types = self._declare([*symbols, *inputs])
        self.refused = self._build(Lowering("torch.compile", first, types, [], self._sizes))

    @property
    def arguments(self) -> list[Node]:
        return [*self.tensors, *self.numbers, *(node for node, _ in self.integers)]

    def _declare(self, candidates: list[Node]) -> list[TensorType]:
        sizes = self._sizes
        for node in self.tensors:
            for _, size in sizes_in(traced_value(node)):
                if size.node.expr.is_Symbol:
                    sizes.declare(size, sizes.new_symbol)
        carriers = []
        for node in candidates:
            size = traced_value(node)
            if not isinstance(size, torch.SymInt) or sizes.can_express(size.node.expr):
                continue
            # An integer arrives as a size of an empty tensor, which the host can always read.
            # One that may be negative is the difference of two.
            signs = (1, -1) if may_be_negative(size) else (1,)
            parts = [sizes.new_symbol() for _ in signs]
            sizes.known[size.node.expr] = parts[0] - parts[1] if len(parts) > 1 else parts[0]
            self.integers += [(node, sign) for sign in signs]
            carriers += [TensorType(DType.bool, (part, 0)) for part in parts]

        written = {node.args[0] for node in self.nodes if node.target is WRITE}
        types = []
        for node, order in zip(self.tensors, self.input_orders, strict=True):
            kind = BufferType if node in written else TensorType
            own = type_of(traced_value(node), sizes, kind)
            types.append(
                kind(own.dtype, [own.shape[a] for a in order], own.device) if order else own
            )
        for node in self.numbers:
            is_bool = isinstance(traced_value(node), torch.SymBool)
            types.append(TensorType(DType.bool if is_bool else DType.float64, ()))
        return types + carriers

    def _build(self, lowering: Lowering) -> dict[Node, str]:
        self.graph = lowering.graph
        given = dict(zip([*self.tensors, *self.numbers], self.graph.inputs, strict=False))
        orders = dict(zip(self.tensors, self.input_orders, strict=True))
        with self.graph:
            for node, x in given.items():
                order = orders.get(node)
                lowering.values[node] = F.permute_dims(x, inverse(order)) if order else x.copy()
            for node in self.nodes:
                if node.target is not WRITE:
                    lowering.value(node)
                    continue
                target, order = given[node.args[0]], orders[node.args[0]]
                new = convert(lowering.value(node.args[1]), target.dtype).to(target.device)
                new = self._sizes.conform(new, traced_value(node.args[0]))
                lowering.locate(node)
                target[...] = F.permute_dims(new, order) if order else new
            results = zip(map(lowering.value, self.outputs), self.output_orders, strict=True)
            self.graph.output([F.permute_dims(x, order) if order else x for x, order in results])
        return lowering.refused


class CompiledSegment(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, segment: Segment, model: Model) -> None:
        super().__init__()
        self.model = model
        self.tensor_count = len(segment.tensors)
        self.signs = [0] * len(segment.numbers) + [sign for _, sign in segment.integers]
        self.permuted_inputs = [(i, order) for i, order in enumerate(segment.input_orders) if order]
        self.permuted_outputs = [
            (i, inverse(order)) for i, order in enumerate(segment.output_orders) if order
        ]
        examples = [traced_value(node) for node in (*segment.tensors, *segment.outputs)]
        self.gpu = next((x.device for x in examples if x.device.type == "cuda"), None)

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        tensors = list(arguments[: self.tensor_count])
        for i, order in self.permuted_inputs:
            tensors[i] = tensors[i].permute(order)
        numbers = [
            np.empty((max(sign * number, 0), 0), bool) if sign else number
            for sign, number in zip(self.signs, arguments[self.tensor_count :], strict=True)
        ]
        results = call_model(self.model, tensors, numbers, self.gpu)
        for i, order in self.permuted_outputs:
            # Autograd would take a view for an alias of something.
            results[i] = results[i].permute(order).detach()
        return results
