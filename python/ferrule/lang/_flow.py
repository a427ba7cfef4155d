"""Branches and loops on run-time values. Variables that they change become their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ferrule.lang._arrays import Array, Flat
from ferrule.lang._numbers import (
    BOOL,
    INDEX,
    Number,
    Vector,
    common_kind,
    convert,
    is_number,
    truth,
    where,
)
from ferrule.lang._source import Refusal
from ferrule.lang._writer import Region, block, current, types_of

Variables = dict[str, Any]

# Arms with more ops than this are worth a branch.
_MOST_SPECULATED = 12


@dataclass(frozen=True)
class Unbound:
    """Stands for a variable that has no usable value. It is an error only to read it."""

    reason: str


class _Mismatch(Exception):
    pass


def _pairwise(combine: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    """Combines the numbers of two values that have one structure."""
    if is_number(x) and is_number(y):
        return combine(x, y)
    if isinstance(x, Unbound) or isinstance(y, Unbound):
        raise _Mismatch
    for sequence in (Vector, tuple):
        if isinstance(x, sequence) and isinstance(y, sequence) and len(x) == len(y):
            return _like(x, [_pairwise(combine, *pair) for pair in zip(x, y, strict=True)])
    if x is y or (isinstance(x, str) and x == y):
        return x
    raise _Mismatch


def _like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, Vector):
        return Vector.unchecked(items)
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def _numbers(value: Any) -> list[Any]:
    if isinstance(value, Vector | tuple):
        return [number for item in value for number in _numbers(item)]
    return [value] if is_number(value) else []


def placeholder(value: Any) -> Any:
    """A constant of the same structure, for a path on which the value is never read."""
    if isinstance(value, Number):
        return False
    if isinstance(value, Vector | tuple):
        return _like(value, [placeholder(item) for item in value])
    is_array = isinstance(value, Array | Flat)
    return Unbound("is an array that only one branch makes") if is_array else value


def negation(value: object) -> Any:
    holds = truth(value)
    return ~holds if isinstance(holds, Number) else not holds


def _yield(values: Iterable[Any], targets: list[Number], op: str = "scf.yield") -> None:
    function = current()
    numbers = [convert(value, target.kind) for value, target in zip(values, targets, strict=True)]
    function.emit(f"{op} {function.use(*numbers)}{' : ' * bool(numbers)}{types_of(numbers)}")


def _is_same(x: Any, y: Any) -> bool:
    return x is y or (not isinstance(x, Number) and type(x) is type(y) and repr(x) == repr(y))


def branch(condition: Number, *arms: Callable[[], Variables]) -> Variables:
    """Each of the two arms gives the variables that it leaves."""
    function, location = current(), current().module.location
    regions, outcomes = [], []
    for arm in arms:
        with function.writing() as region:
            outcomes.append(arm())
        regions.append(region)
    function.module.location = location
    lines = [line for region in regions for line in region.lines]
    is_speculated = all(region.is_pure for region in regions) and len(lines) <= _MOST_SPECULATED
    if is_speculated:
        function.region.lines += lines
    joined: list[tuple[Number, Any, Any]] = []

    def join(x: Any, y: Any) -> Any:
        if _is_same(x, y):
            return x
        if x is True and y is False:
            return condition
        if is_speculated:
            return where(condition, x, y)
        joined.append((Number(common_kind(x, y)), x, y))
        return joined[-1][0]

    merged: Variables = {}
    missing = Unbound("is assigned in only one branch: give it a value before the if")
    for name in {**outcomes[0], **outcomes[1]}:
        x, y = (outcome.get(name, missing) for outcome in outcomes)
        try:
            merged[name] = x if x is y else _pairwise(join, x, y)
        except _Mismatch:
            differs = Unbound("differs between the branches, and only numbers can")
            merged[name] = next((each for each in (x, y) if isinstance(each, Unbound)), differs)
    if not is_speculated:
        results = [result for result, *_ in joined]
        for side, region in enumerate(regions):
            with function.writing(region):
                _yield([each[1 + side] for each in joined], results)
        has_else = results or len(regions[1].lines) > 1
        function.emit(
            f"scf.if {function.use(condition)} -> ({types_of(results)}) {block(regions[0])}"
            + (f" else {block(regions[1])}" if has_else else ""),
            *results,
        )
    return merged


def choose(condition: object, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`"""
    holds = truth(condition)
    if not isinstance(holds, Number):
        return then() if holds else otherwise()
    value = branch(holds, lambda: {"": then()}, lambda: {"": otherwise()})[""]
    if isinstance(value, Unbound):
        raise Refusal(f"the value {value.reason}")
    return value


def _fresh(model: Variables) -> Variables:
    return {
        name: _pairwise(lambda x, _: Number(common_kind(x)), value, value)
        for name, value in model.items()
    }


def _all_numbers(variables: Variables, order: Iterable[str]) -> list[Any]:
    return [number for name in order for number in _numbers(variables[name])]


class _Body(NamedTuple):
    region: Region
    arguments: Variables
    lost: Variables  # the variables that the loop cannot carry


def _settle(initial: Variables, body: Callable[[Variables], Variables]) -> _Body:
    """Writes the body again until each variable's type holds all its values.

    A name that the body gives and `initial` lacks is added there, with a placeholder.
    """
    function, location = current(), current().module.location
    lost: Variables = {}
    model = dict(initial)
    while True:
        arguments = _fresh(model)
        with function.writing() as region:
            after = body({**arguments, **lost})
        function.module.location = location
        model = {}
        for name in after.keys() - arguments.keys() - lost.keys():
            initial[name] = placeholder(after[name])
        for name in initial.keys() - lost.keys():
            try:
                old = arguments.get(name, initial[name])
                model[name] = _pairwise(lambda x, y: Number(common_kind(x, y)), old, after[name])
            except _Mismatch:
                lost[name] = Unbound("changes in a loop, and only numbers can")
        model = dict(sorted(model.items()))
        kinds = [[x.kind for x in _all_numbers(each, sorted(each))] for each in (arguments, model)]
        if list(arguments) == list(model) and kinds[0] == kinds[1]:
            with function.writing(region):
                _yield(_all_numbers(after, arguments), _all_numbers(arguments, arguments))
            return _Body(region, arguments, lost)


def _starts(initial: Variables, arguments: Variables) -> tuple[list[Number], str]:
    """The loop's arguments, and the text that gives them their first values."""
    targets = _all_numbers(arguments, arguments)
    pairs = zip(targets, _all_numbers(initial, arguments), strict=True)
    return targets, ", ".join(f"{x.name} = {current().use(convert(y, x.kind))}" for x, y in pairs)


def counted_loop(
    start: Number,
    stop: Number,
    step: int,
    initial: Variables,
    body: Callable[[Number, Variables], Variables],
) -> Variables:
    function, counter = current(), Number(INDEX)
    initial = dict(sorted(initial.items()))
    region, arguments, lost = _settle(initial, lambda carried: body(counter, carried))
    targets, starts = _starts(initial, arguments)
    results = _fresh(arguments)
    bounds = [function.use(bound) for bound in (start, stop, convert(step, INDEX))]
    function.emit(
        "scf.for {} = {} to {} step {} ".format(counter.name, *bounds)
        + (f"iter_args({starts}) -> ({types_of(targets)}) " if targets else "")
        + block(region),
        *_all_numbers(results, results),
    )
    return {**results, **lost}


def open_loop(
    initial: Variables,
    test: Callable[[Variables], object],
    body: Callable[[Variables], Variables],
) -> Variables:
    function, location = current(), current().module.location
    initial = dict(sorted(initial.items()))
    region, arguments, lost = _settle(initial, body)
    tested = _fresh(arguments)
    targets, starts = _starts(initial, tested)
    with function.writing() as before:
        holds = convert(truth(test({**tested, **lost})), BOOL)
        function.module.location = location
        _yield(targets, targets, f"scf.condition({function.use(holds)})")
    if targets:
        listed = (f"{x.name}: {x.type_text}" for x in _all_numbers(arguments, arguments))
        region.lines.insert(0, f"^body({', '.join(listed)}):")
    results, types = _fresh(arguments), f"({types_of(targets)})"
    function.emit(
        f"scf.while ({starts}) : {types} -> {types} {block(before)} do {block(region)}",
        *_all_numbers(results, results),
    )
    return {**results, **lost}
