"""Lists are values here, but references in Python. Refuses the stores that tell them apart."""

from __future__ import annotations

import ast

from ferrule.lang._source import Refusal, Source

_INSTEAD = "copy it with list(...) first, or use fl.local for memory that they share"


def _owner(node: ast.expr) -> str | None:
    """The variable that `node` is, or is an item of."""
    while isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


class SharedLists:
    """The variables of one call that Python would let share a list."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._lenders: dict[str, str | None] = {}  # None for the caller

    def receive(self, parameter: str) -> None:
        self._lenders[parameter] = None

    def lend(self, target: ast.expr, given: ast.expr) -> None:
        """`target` was just assigned what `given` holds, or an item of it."""
        lender = _owner(given)
        if isinstance(target, ast.Name) and lender not in (None, target.id):
            self._lenders[target.id] = lender

    def forget(self, name: str) -> None:
        self._lenders.pop(name, None)

    def check_store(self, target: ast.Subscript) -> None:
        name = _owner(target)
        if name in self._lenders:
            lender = self._lenders[name]
            raise _unseen(name, repr(lender) if lender else "the caller")
        for other, lender in self._lenders.items():
            if name and lender == name and self._source.last_reads.get(other, 0) > target.lineno:
                raise _unseen(name, repr(other))


def _unseen(name: str, other: str) -> Refusal:
    return Refusal(f"{name!r} shares its list with {other}, which would miss this: {_INSTEAD}")
