"""The compiler's functions that need no graph. One entry holds all their answers."""

from __future__ import annotations

import atexit
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ferrule._cache.store import current_store

_KEY = "answers"
_MOST = 4096

_Answers = dict[tuple[object, ...], Any]

_known: _Answers = {}
_unsaved: _Answers = {}
_is_read = False


def _stored() -> _Answers:
    store = current_store()
    return (store and store.get(_KEY)) or {}


def _find(name: str, arguments: tuple[object, ...]) -> Any:
    global _is_read
    question = name, *arguments
    if not _is_read:
        _known.update(_stored())
        _is_read = True
    answer = _known.get(question)
    if answer is None:
        from ferrule import _compiler

        answer = getattr(_compiler, name)(*arguments)
        if len(_known) >= 2 * _MOST:
            _known.clear()
        _known[question] = answer
        if len(_unsaved) < _MOST:
            _unsaved[question] = answer
    return answer


@atexit.register
def save() -> None:
    fresh = _unsaved.copy()
    _unsaved.clear()
    if fresh and (store := current_store()):
        store.put(_KEY, dict([*(_stored() | fresh).items()][-_MOST:]))


def _remembered(name: str) -> Callable[..., Any]:
    return lambda *arguments: _find(name, arguments)


if TYPE_CHECKING:
    from ferrule._compiler import canonicalize_dim, elementwise_table, promote, quote_dim
else:
    canonicalize_dim = _remembered("canonicalize_dim")
    elementwise_table = _remembered("elementwise_table")
    promote = _remembered("promote")
    quote_dim = _remembered("quote_dim")

__all__ = ["canonicalize_dim", "elementwise_table", "promote", "quote_dim", "save"]
