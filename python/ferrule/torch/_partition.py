"""Dividing an FX graph between Ferrule and PyTorch.

The graph runs in stages: even ones in PyTorch, odd ones in Ferrule. Each op goes to the earliest
stage that it can, so there are as few as possible. A view belongs to none: whoever needs it takes
it from its base, so PyTorch sees the aliases and the strides that it traced.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import sympy
import torch
from torch.fx import GraphModule, Node

from ferrule._model import Model
from ferrule.torch._nodes import (
    WRITE,
    is_bookkeeping,
    is_op,
    is_view,
    maker,
    refusal,
    tensors_of,
    traced_value,
)
from ferrule.torch._rules.custom import adopt_custom_ops
from ferrule.torch._segment import CompiledSegment, Segment
from ferrule.torch._sizes import Sizes, is_expressible, memory_order, sizes_in


def _take_sizes_from_inputs(graph: torch.fx.Graph) -> dict[sympy.Expr, Node]:
    """Reading a size from an intermediate would make it a result. Gives a node for each size."""
    placeholders = graph.find_nodes(op="placeholder")
    sources: dict[sympy.Expr, Node] = {}
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for node in placeholders:
            for axis, size in sizes_in(traced_value(node)):
                if size.node.expr in sources:
                    continue
                source = node
                if axis is not None:
                    source = graph.call_function(torch.ops.aten.sym_size.int, (node, axis))
                    source.meta["val"] = size
                sources[size.node.expr] = source
    symbols = {expression for expression in sources if expression.is_Symbol}
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        size = traced_value(node)
        if not isinstance(size, torch.SymInt) or node.args[0].op == "placeholder":
            continue
        if is_expressible(size.node.expr) and size.node.expr.free_symbols <= symbols:
            own = list(size.node.expr.free_symbols)
            node.target, node.args = _evaluator(size.node.expr, own), tuple(map(sources.get, own))
        else:
            sources.setdefault(size.node.expr, node)
    return sources


def _evaluator(expression: sympy.Expr, symbols: list[sympy.Symbol]) -> Callable[..., object]:
    def evaluate_size(*values: int) -> object:
        sizes = Sizes()
        sizes.known.update(zip(symbols, values, strict=True))
        return sizes.convert(expression)

    return evaluate_size


def _stride_over_bases(graph: torch.fx.Graph) -> None:
    """as_strided sees the whole memory under a view."""
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.as_strided.default):
        base, sizes, strides, offset = (*node.args, None)[:4]
        offset = traced_value(base).storage_offset() if offset is None else offset
        if not is_view(base) or isinstance(offset, torch.SymInt):
            continue
        while is_view(base):
            base = maker(base).args[0]
        node.args = base, sizes, strides, offset


class Partition:
    def __init__(self, module: GraphModule) -> None:
        self.module, graph = module, module.graph
        adopt_custom_ops(graph)
        for node in graph.find_nodes(op="call_function", target=WRITE):
            node.replace_all_uses_with(node.args[0])
        for node in list(graph.nodes):
            # PyTorch checked this while tracing.
            if node.target is torch.ops.aten._assert_tensor_metadata.default:
                graph.erase_node(node)
        _stride_over_bases(graph)
        self.sources = _take_sizes_from_inputs(graph)
        self.reads_strides = any("as_strided" in str(node.target) for node in graph.nodes)
        ops = filter(is_op, graph.nodes)
        self.refused = {node: why for node in ops if (why := refusal(node)) is not None}
        self.stages: dict[Node, int] = {}
        self.segments: dict[int, Segment] = {}
        while self._try():
            pass

    def _is_free(self, node: Node) -> bool:
        return is_view(node) and maker(node) not in self.refused

    def _allocates_for_pytorch(self, node: Node) -> bool:
        is_allocation = node.target is torch.ops.aten.empty.memory_format
        return is_allocation and all(user in self.refused for user in node.users)

    def _assign_stages(self) -> None:
        self.stages = {}
        latest = latest_effect = after_writes = 0
        for node in self.module.graph.nodes:
            stage = max((self.stages[each] for each in node.all_input_nodes), default=0)
            if node.target is WRITE or node.op == "output":
                stage = latest
            if node.target is operator.getitem or self._is_free(node):
                pass
            elif node in self.refused:
                # Random numbers, and whatever else has an effect, keep their order.
                stage = max(stage, latest_effect, after_writes, latest if _changes(node) else 0)
                stage = latest_effect = stage + stage % 2
            elif is_bookkeeping(node) or self._allocates_for_pytorch(node):
                stage += stage % 2
            else:
                stage = max(stage, after_writes) | 1
            self.stages[node], latest = stage, max(latest, stage)
            after_writes = stage if _changes(node) else after_writes

    def _through_views(
        self, nodes: Iterable[Node], step: Callable[[Node], Iterable[Node]]
    ) -> Iterator[Node]:
        """What is reached by one `step` from `nodes`, or by more across views."""
        pending, seen = [each for node in nodes for each in step(node)], set()
        for node in pending:
            if node not in seen:
                seen.add(node)
                if self._is_free(node):
                    pending += step(node)
                else:
                    yield node

    def _segment(self, stage: int, nodes: list[Node]) -> Segment:
        operands = self._through_views(nodes, lambda node: node.all_input_nodes)
        inputs = [node for node in operands if self.stages[node] != stage]
        outputs = [
            node
            for node in nodes
            if isinstance(traced_value(node), torch.Tensor)
            and any(self.stages[user] != stage for user in self._through_views([node], _users))
        ]
        values = [x for node in (*inputs, *nodes) for x in (traced_value(node), *tensors_of(node))]
        needed = {s for x in values for _, size in sizes_in(x) for s in size.node.expr.free_symbols}
        symbols = [n for s, n in self.sources.items() if s in needed and self.stages[n] < stage]
        return Segment(nodes, inputs, symbols, outputs)

    def _try(self) -> bool:
        """Build the segments. Says whether that showed more ops which PyTorch has to run."""
        self._assign_stages()
        members = defaultdict(list)
        for node, stage in self.stages.items():
            if stage % 2 and not self._is_free(node):
                members[stage].append(node)
        self.segments = {stage: self._segment(stage, nodes) for stage, nodes in members.items()}
        before = len(self.refused)
        for segment in self.segments.values():
            own = segment.refused.items()
            self.refused |= {node: why for node, why in own if node in self.stages}
            for node in segment.outputs if self.reads_strides else ():
                if memory_order(traced_value(node)) is None:
                    self.refused[maker(node)] = "a result with gaps or overlaps in memory"
        return len(self.refused) > before

    def join(self, compile: Callable[[Segment], Model]) -> GraphModule:
        """A module that calls the compiled segments, and runs the rest in PyTorch."""
        graph = torch.fx.Graph()
        copies: dict[Node, Node] = {}

        def copy(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        for node in sorted(self.stages, key=self.stages.__getitem__):
            stage = self.stages[node]
            if segment := self.segments.pop(stage, None):
                name = f"ferrule_{stage // 2}"
                self.module.add_module(name, CompiledSegment(segment, compile(segment)))
                results = graph.call_module(name, tuple(map(copy, segment.arguments)))
                for position, output in enumerate(segment.outputs):
                    copies[output] = graph.call_function(operator.getitem, (results, position))
            elif not stage % 2 and not self._is_free(node) and not _is_derived_size(node):
                copy(node)
        return GraphModule(self.module, graph)


def _is_derived_size(node: Node) -> bool:
    """Like a view, it is computed only if PyTorch needs it."""
    is_size = node.op == "call_function" and isinstance(traced_value(node), torch.SymInt)
    reads_data = any(list(tensors_of(each)) for each in node.all_input_nodes)
    return is_size and (node.target is torch.ops.aten.sym_size.int or not reads_data)


def _users(node: Node) -> Iterable[Node]:
    return list(node.users)


def _changes(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))
