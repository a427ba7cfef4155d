"""Loops and branches that stay in the compiled code."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ferrule._context import current_trace
from ferrule._dim import SizeLike, integer
from ferrule._once import run_once
from ferrule._ops.creation import full
from ferrule._source import located
from ferrule._tensor import is_array
from ferrule._trace import Trace, building
from ferrule._tree import Structure, flatten, unflatten
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DTypeError


def _in_order_of(structure: Structure, tree: Any) -> list[Any] | None:
    """The leaves of `tree`, if it is nested alike. A dict's order is free; a list is a tuple."""
    leaves: list[Any] = []
    own = flatten(tree, leaves)
    if structure is None or own is None:
        return leaves if structure is own else None
    (kind, keys, children), (own_kind, own_keys, own_children) = structure, own
    if len(children) != len(own_children) or set(keys) != set(own_keys):
        return None
    if issubclass(kind, dict) != issubclass(own_kind, dict):
        return None
    items = [tree[key] if isinstance(tree, dict) else getattr(tree, key) for key in keys] or tree
    leaves.clear()
    for child, item in zip(children, items if children else (), strict=True):
        if (inner := _in_order_of(child, item)) is None:
            return None
        leaves += inner
    return leaves


class _Nest:
    """Nested values, as the graph's values and a way back. None stays None."""

    def __init__(self, trace: Trace, tree: Any) -> None:
        leaves: list[Any] = []
        self._trace = trace
        self._structure = flatten(tree, leaves)
        self._present = [leaf is not None for leaf in leaves]
        self.values = trace.values(leaf for leaf in leaves if leaf is not None)

    def holding(self, values: Sequence[int]) -> Any:
        tensors = map(self._trace.tensor, values)
        leaves = [next(tensors) if present else None for present in self._present]
        return unflatten(self._structure, iter(leaves))

    def values_of(self, tree: Any, problem: str) -> tuple[int, ...]:
        """Those of another `tree`, which must be nested alike. `problem` takes the two outlines."""
        leaves = _in_order_of(self._structure, tree)
        if leaves is None or [leaf is not None for leaf in leaves] != self._present:
            leaves = []
            other = _outline(flatten(tree, leaves), [leaf is not None for leaf in leaves])
            own = _outline(self._structure, self._present)
            raise located(ArgumentError, problem.format(own, other))
        return self._trace.values(leaf for leaf in leaves if leaf is not None)


class _Placeholder:
    def __repr__(self) -> str:
        return "tensor"


def _outline(structure: Structure, present: list[bool]) -> str:
    return repr(unflatten(structure, (_Placeholder() if each else None for each in present)))


@contextlib.contextmanager
def _in_region(trace: Trace) -> Iterator[None]:
    """For tracing into the region that has just begun. An error discards it."""
    trace.depth += 1
    try:
        yield
    except BaseException:
        trace.builder.cancel()
        raise
    finally:
        trace.depth -= 1


def _type_numbers(trace: Trace, carry: _Nest, try_step: Callable[[], Sequence[int]]) -> None:
    """Give each carry that starts as a Python number the type that a step makes of it.

    `try_step` leaves a region open, in which it has traced a step on the numbers themselves.
    """
    is_weak = trace.builder.is_weak
    while any(map(is_weak, carry.values)):
        pairs = enumerate(zip(carry.values, try_step(), strict=True))
        types = {i: trace.type_of(new) for i, (old, new) in pairs if is_weak(old) > is_weak(new)}
        trace.builder.cancel()
        trace.locate()
        if not types:
            return
        values = list(carry.values)
        for i, new in types.items():
            dtype = _holding_both(trace, values[i], new.dtype)
            values[i] = full(new.shape, trace.tensor(values[i]), dtype, new.device)._value
        carry.values = tuple(values)


def _holding_both(trace: Trace, number: int, dtype: DType) -> DType:
    """`dtype`, unless it would cut off a float or make a bool of a number."""
    own = trace.type_of(number).dtype
    is_lower = own.is_float() > dtype.is_float() or (dtype is DType.bool and own is not dtype)
    return own if is_lower else dtype


def _check_functions(op: str, *functions: object) -> None:
    for function in functions:
        if not callable(function):
            raise located(DTypeError, f"{op} takes a function, not {function!r:.60}")


_CARRY_CHANGED = "the carry is {} before a step, but {} after it"


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any,
    axis: int = 0,
    reverse: bool = False,
    *,
    length: SizeLike | None = None,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along `axis` of `xs`.

    Gives the last carry, and the `y`s stacked along `axis`, each at the position of its `x`. The
    values may be nested tuples, lists, dicts or dataclasses, and may hold None. The carry keeps
    its types from step to step. Without any tensor in `xs`, `length` is the number of steps.

    >>> last, ys = scan(lambda h, x: (h + x, h), 0, numpy.array([1, 2, 3]))
    >>> last.item(), ys.tolist()
    (6, [0, 1, 3])
    """
    _check_functions("scan", f)
    axis = integer(axis, "an axis")
    trace = current_trace.get()
    if trace is None:
        steps = None if length is None else integer(length, "a length")
        return run_once(  # type: ignore[no-any-return]
            "scan", lambda init, xs: scan(f, init, xs, axis, reverse, length=steps), init, xs, axis
        )
    trace.locate()
    carry, inputs = _Nest(trace, init), _Nest(trace, xs)
    sequences, count = inputs.values, len(carry.values)
    if length is not None:
        sequences += (_counter(trace, length, axis),)
    if not sequences:
        raise located(ArgumentError, "scan: xs holds no tensor, so it needs a length")

    def step(*, on_numbers: bool) -> tuple[tuple[int, ...], _Nest]:
        arguments = trace.builder.begin_scan(carry.values + sequences, count, axis, bool(reverse))
        with _in_region(trace):
            before = carry.values if on_numbers else arguments[:count]
            result = f(carry.holding(before), inputs.holding(arguments[count:]))
            trace.locate()
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise located(ArgumentError, f"scan: f must give (carry, y), not {result!r:.60}")
            return carry.values_of(result[0], f"scan: {_CARRY_CHANGED}"), _Nest(trace, result[1])

    _type_numbers(trace, carry, lambda: step(on_numbers=True)[0])
    after, outputs = step(on_numbers=False)
    with _in_region(trace):
        results = trace.builder.end_scan(after + outputs.values, axis)
    return carry.holding(results[:count]), outputs.holding(results[count:])


def _counter(trace: Trace, length: SizeLike, axis: int) -> int:
    """A sequence of `length` along `axis`, which takes no memory."""
    shape = (1,) * axis + (length,) if axis >= 0 else (length,) + (1,) * (-1 - axis)
    return full(shape, False)._value


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """Run `carry = body(carry)` while `cond(carry)`, a bool of rank 0, holds.

    The carry may be nested as in `scan`, and keeps its types from step to step.

    >>> while_loop(lambda n: n < 100, lambda n: n * 2, 3).item()
    192
    """
    _check_functions("while_loop", cond, body)
    trace = current_trace.get()
    if trace is None:
        return run_once("while_loop", lambda init, _: while_loop(cond, body, init), init)
    trace.locate()
    carry = _Nest(trace, init)

    def step(before: Sequence[int]) -> tuple[int, ...]:
        result = body(carry.holding(before))
        trace.locate()
        return carry.values_of(result, f"while_loop: {_CARRY_CHANGED}")

    def try_step() -> tuple[int, ...]:
        trace.builder.begin_while(())
        with _in_region(trace):
            return step(carry.values)

    _type_numbers(trace, carry, try_step)
    arguments = trace.builder.begin_while(carry.values)
    with _in_region(trace):
        holds = cond(carry.holding(arguments))
        trace.locate()
        after = step(trace.builder.begin_while_body(trace.value(holds)))
        return carry.holding(trace.builder.end_while(after))


def _own_copy(operands: Any) -> Any:
    """New Tensors for the same values, so that what one branch assigns stays in it."""
    trace = building()
    leaves: list[Any] = []
    structure = flatten(operands, leaves)
    return unflatten(
        structure, (trace.tensor(trace.value(x)) if is_array(x) else x for x in leaves)
    )


def cond(pred: Any, then: Callable[..., Any], otherwise: Callable[..., Any], *operands: Any) -> Any:
    """`then(*operands) if pred else otherwise(*operands)`, where `pred` is a bool of rank 0.

    Both functions are traced, and must give values of the same nesting and types. Only one runs.

    >>> cond(True, lambda x: x + 1, lambda x: x - 1, numpy.array(5)).item()
    6
    """
    _check_functions("cond", then, otherwise)
    trace = current_trace.get()
    if trace is None:
        return run_once(
            "cond", lambda pred, rest: cond(pred, then, otherwise, *rest), pred, operands
        )
    trace.locate()
    trace.builder.begin_cond(trace.value(pred))
    with _in_region(trace):
        result = then(*_own_copy(operands))
        trace.locate()
        first = _Nest(trace, result)
        trace.builder.begin_otherwise(first.values)
        result = otherwise(*_own_copy(operands))
        trace.locate()
        second = first.values_of(result, "cond: one branch gives {}, but the other {}")
        return first.holding(trace.builder.end_cond(second))
