"""A Builder that takes its answers from a journal for as long as it can."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ferrule._cache import artifacts
from ferrule._cache.artifacts import Place, Source
from ferrule._cache.journal import FAILED, Journal
from ferrule._cache.store import encode
from ferrule.errors import Error, InternalError, OutOfMemoryError

if TYPE_CHECKING:
    from ferrule._compiler import Builder as _Methods
else:
    _Methods = object

# These leave the graph as it is.
_QUERIES = frozenset(["axis", "input_at", "is_weak", "name", "type_of"])
# These take text that has source lines of its own.
_WITH_TEXT = frozenset(["custom", "parse"])
_NOWHERE = (b"", 0, 0)


class Builder(_Methods):
    """Has the methods of the compiler's Builder. In the journal, a location is only a number."""

    def __init__(self, how: str, *arguments: object) -> None:
        self._journal = Journal()
        self._places: dict[Place, int] = {}
        self._lock = threading.RLock()
        self._real: Any = None
        if not self._journal.recall(how, arguments):
            self._journal.steps.append((how, arguments, None))
            self._catch_up()
        # A graph that is never compiled, like a first attempt of `jit`, is built again next time.
        weakref.finalize(self, self._journal.save)

    @classmethod
    def create(cls, name: str, /) -> Builder:
        return cls("create", name)

    @classmethod
    def parse(cls, text: bytes, file: bytes, /) -> Builder:
        return cls("parse", text, file)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            setattr(Builder, name, _journaled(name))
            return getattr(self, name)

    def set_location(self, file: bytes, line: int, column: int, /) -> None:
        place = (file, line, column) if file else _NOWHERE
        with self._lock:
            number = (self._places.setdefault(place, len(self._places)),)
            if self._real is None:
                if self._journal.recall("set_location", number):
                    return
                self._catch_up()
            self._journal.steps.append(("set_location", number, None))
            self._real.set_location(file, line, column)

    def _catch_up(self) -> Any:
        """The compiler's own Builder, after all the steps so far."""
        with self._lock:
            if self._real is None:
                from ferrule import _compiler

                (how, arguments, _), *steps = self._journal.steps
                real, places = getattr(_compiler.Builder, how)(*arguments), list(self._places)
                for name, arguments, answer in steps:
                    if name == "set_location":
                        real.set_location(*places[arguments[0]])
                    elif getattr(real, name)(*arguments) != answer:
                        raise InternalError(
                            "the compiler was replaced while this graph was being built, or "
                            f"its {name}() does not repeat its answers; build the graph again"
                        )
                self._real = real
            return self._real

    def print(self, with_locations: bool, /) -> str:
        text: str = self._catch_up().print(with_locations)
        return text

    def explain_loops(self) -> bytes:
        text: bytes = self._catch_up().explain_loops()
        return text

    def source(self) -> Source | None:
        """What decides the graph. None if the journal cannot tell."""
        with self._lock, contextlib.suppress(ValueError):
            if self._journal.is_whole:
                steps = [step for step in self._journal.steps if step[0] not in _QUERIES]
                has_text = not _WITH_TEXT.isdisjoint([step[0] for step in steps])
                return Source(encode(steps), tuple(self._places), can_move=not has_text)
        return None

    def compile(
        self, target: str | None, fusion: bool, index_width: str, narrow_bits: int, reroll: bool, /
    ) -> bytes:
        options = target, bool(fusion), index_width, narrow_bits, bool(reroll)
        store = self._journal.store
        artifact = artifacts.find_or_compile(
            store, store and self.source(), options, lambda: self._catch_up().compile(*options)
        )
        self._journal.save()
        return artifact


def _journaled(name: str) -> Callable[..., Any]:
    def method(self: Builder, *arguments: object) -> Any:
        with self._lock:
            journal = self._journal
            try:
                if self._real is None:
                    if step := journal.recall(name, arguments):
                        return step[2]
                    self._catch_up()
                answer = getattr(self._real, name)(*arguments)
                journal.steps.append((name, arguments, answer))
                return answer
            except BaseException as error:
                if self._real is not None:
                    journal.steps.append((name, arguments, FAILED))
                # After an interrupt, say, the call may or may not have been made.
                if not isinstance(error, Error) or isinstance(error, OutOfMemoryError):
                    journal.is_whole = False
                raise

    return method
