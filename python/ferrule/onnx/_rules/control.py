"""If, Scan and Loop.

ONNX lets sizes change from step to step and from branch to branch, which Ferrule's control flow
does not. A loop like that is unrolled, and such a branch is chosen while importing.
"""

from __future__ import annotations

import contextlib
import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import ferrule.functional as F
from ferrule._dim import Size, greater
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import FormatError, ShapeError, UnsupportedError
from ferrule.onnx._rules.table import Node, require, rule
from ferrule.onnx._values import (
    RUN_TIME,
    NeedsShapes,
    Refused,
    Value,
    known_if_constant,
    numbers,
    sizes,
)

_MAX_UNROLLED_STEPS = 10_000
_BRANCHES_DIFFER = "branches whose sizes differ"
# What says that a body cannot be traced once for all steps or for both outcomes.
_IRREGULAR = (NeedsShapes, Refused, ShapeError, UnsupportedError)


def _at_run_time(tensors: Sequence[Tensor]) -> tuple[Value, ...]:
    return tuple(Value(x, frozenset([RUN_TIME])) for x in tensors)


def _tensors(values: Sequence[Value]) -> list[Tensor]:
    require(all(isinstance(x.tensor, Tensor) for x in values), "a sequence in a loop or branch")
    return [x.tensor for x in values]


def _run(node: Node, graph: Any, inputs: Sequence[Value] = ()) -> list[Value]:
    if len(graph.input) != len(inputs):
        raise FormatError(f"its graph takes {len(graph.input)} inputs, not {len(inputs)}")
    names = {info.name: value for info, value in zip(graph.input, inputs, strict=True)}
    return node.importer.run_graph(graph, node.scope, names)


@rule("If", on_values=True)
def _if(node: Node, condition: Value, *, then_branch: Any, else_branch: Any) -> tuple[Value, ...]:
    depends_on_data = RUN_TIME in condition.sources
    shapes: list[list[Sequence[Size]]] = []

    def branch(graph: Any) -> list[Tensor]:
        results = _tensors(_run(node, graph))
        shapes.append([x.shape for x in results])
        # Comparing symbolic sizes when the model runs is the last resort.
        require(depends_on_data or shapes[0] == shapes[-1], _BRANCHES_DIFFER)
        return results

    if known_if_constant(condition) is None:
        refusals = copy.deepcopy(node.importer.refusals)
        try:
            holds = condition.tensor.reshape(())
            return _at_run_time(
                F.cond(holds, lambda: branch(then_branch), lambda: branch(else_branch))
            )
        except _IRREGULAR:
            if depends_on_data:
                require(len(shapes) < 2, _BRANCHES_DIFFER)
                raise
            node.importer.refusals = refusals
    return tuple(_run(node, then_branch if numbers(condition).item() else else_branch))


@rule("Scan", on_values=True)
def _scan(
    node: Node,
    *inputs: Value,
    body: Any,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Value, ...]:
    def padded(given: Sequence[int]) -> Any:
        return itertools.chain(given, itertools.repeat(0))

    def step(states: list[Tensor], entries: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = _tensors(_run(node, body, _at_run_time([*states, *entries])))
        return results[:count], results[count:]

    count, tensors = len(inputs) - num_scan_inputs, _tensors(inputs)
    ways = zip(
        tensors[count:], padded(scan_input_axes), padded(scan_input_directions), strict=False
    )
    sequences = [F.moveaxis(x, axis, 0)[:: -1 if back else 1] for x, axis, back in ways]
    states, stacks = F.scan(step, tensors[:count], sequences)
    ways = zip(stacks, padded(scan_output_axes), padded(scan_output_directions), strict=False)
    outputs = [F.moveaxis(x[:: -1 if back else 1], 0, axis) for x, axis, back in ways]
    return _at_run_time([*states, *outputs])


class _MayStopEarly(Exception):
    pass


def _require_no_growth(before: Sequence[Tensor], after: Sequence[Tensor]) -> None:
    """Other symbolic sizes may be one size under two names, and are compared at run time."""
    for x, y in zip(before, after, strict=False):
        for old, new in zip(x.shape, y.shape, strict=False):
            require(old == new or greater(old, new) != new, "a state that grows")


class _Loop:
    def __init__(
        self,
        node: Node,
        body: Any,
        limit: Value | None,
        condition: Value | None,
        first: Sequence[Value],
    ) -> None:
        self.node, self.body, self.limit, self.first = node, body, limit, first
        self.heeds_condition = condition is not None
        self.true = node.importer.constant(np.array(True))
        self.condition = condition or self.true

    def step(
        self, number: Value, states: Sequence[Value]
    ) -> tuple[Value, list[Value], list[Value]]:
        """Whether to go on, the next states, and the outputs."""
        more, *results = _run(self.node, self.body, [number, self.true, *states])
        count = len(states)
        return more if self.heeds_condition else self.true, results[:count], results[count:]

    def scan(self, steps: Size, *, is_counted: bool) -> list[Tensor]:
        def advance(states: list[Tensor], number: Tensor) -> tuple[list[Tensor], list[Tensor]]:
            more, after, outputs = self.step(_at_run_time([number])[0], _at_run_time(states))
            if not is_counted and not known_if_constant(more):
                raise _MayStopEarly
            _require_no_growth(states, _tensors(after))
            return _tensors(after), _tensors(outputs)

        states, outputs = F.scan(advance, _tensors(self.first), F.arange(steps))
        return [*states, *outputs]

    def repeat(self) -> tuple[Tensor, list[Tensor]]:
        """The number of steps, and the last states."""

        def holds(carry: Any) -> Any:
            number, more, _ = carry
            return more & (number < self.limit.tensor.reshape(())) if self.limit else more

        def advance(carry: Any) -> Any:
            number, _, states = carry
            more, after, _ = self.step(_at_run_time([number])[0], _at_run_time(states))
            _require_no_growth(states, _tensors(after))
            return number + 1, more.tensor.reshape(()), _tensors(after)

        first = F.zeros((), DType.int64), self.condition.tensor.reshape(()), _tensors(self.first)
        steps, _, states = F.while_loop(holds, advance, first)
        return steps, states

    def traced_once(self) -> list[Tensor]:
        if self.limit and known_if_constant(self.condition):
            with contextlib.suppress(_MayStopEarly):
                return self.scan(self._limit_as_size(self.limit), is_counted=False)
        steps, states = self.repeat()
        if not self.node.wants(len(states)):
            return states
        # The outputs need room, so the loop runs again once its steps are counted.
        return self.scan(F.bind_size(steps), is_counted=True)

    @staticmethod
    def _limit_as_size(limit: Value) -> Size:
        if limit.sources:
            return F.bind_size(F.maximum(limit.tensor.reshape(()), 0))
        size: Size = sizes(limit).item()
        # Exporters write "no limit" as the largest integer.
        if isinstance(size, int) and size > 2**56:
            raise _MayStopEarly
        return size

    def unrolled(self) -> tuple[Value, ...]:
        limit = numbers(self.limit).item() if self.limit else math.inf
        states, more = list(self.first), self.condition
        outputs: list[list[Tensor]] = []
        while len(outputs) < limit and numbers(more).item():
            require(len(outputs) < _MAX_UNROLLED_STEPS, "so many steps whose sizes differ")
            number = self.node.importer.constant(np.array(len(outputs), np.int64))
            more, states, produced = self.step(number, states)
            outputs.append(_tensors(produced))
        require(outputs or not self.node.wants(len(states)), "no steps, and sizes that may differ")
        return *states, *_at_run_time([F.stack(each) for each in zip(*outputs, strict=True)])


@rule("Loop", on_values=True)
def _loop(
    node: Node, limit: Value | None = None, condition: Value | None = None, *first: Value, body: Any
) -> tuple[Value, ...]:
    require(limit or condition, "neither a trip count nor a condition")
    loop, refusals = (
        _Loop(node, body, limit, condition, first),
        copy.deepcopy(node.importer.refusals),
    )
    try:
        return _at_run_time(loop.traced_once())
    except _IRREGULAR as error:
        depends_on_data = any(x and RUN_TIME in x.sources for x in (limit, condition))
        if depends_on_data and isinstance(error, Refused | NeedsShapes):
            raise
        require(not depends_on_data, "sizes that change, and a trip count that depends on data")
        node.importer.refusals = refusals
    return loop.unrolled()
