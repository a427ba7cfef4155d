"""A Builder that takes its answers from a journal for as long as it can."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ferrule._cache import artifacts
from ferrule._cache.artifacts import Place, Source
from ferrule._cache.journal import Journal
from ferrule._cache.store import encode
from ferrule._locks import new_lock
from ferrule.errors import InternalError

if TYPE_CHECKING:
    from ferrule._compiler import Builder as _Methods
else:
    _Methods = object

# These take text that has source lines of its own.
_WITH_TEXT = ("custom", "parse")
_NOWHERE = (b"", 0, 0)
# The name of a step that sets the location.
_AT = "at"


class Builder(_Methods):
    """Has the methods of the compiler's Builder. In the journal, a location is only a number."""

    def __init__(self, how: str, *arguments: object) -> None:
        self._journal = Journal()
        # Each one's number, and the step that sets it.
        self._places: dict[Place, tuple[int, bytes]] = {}
        self._has_text = how in _WITH_TEXT
        self._lock = new_lock()
        self._real: Any = None
        if not self._journal.recall(how, arguments):
            self._journal.recalled.append((how, arguments, None))
            self._journal.add(how, encode((how, arguments, None)))
            self._catch_up()
        # A graph that is never compiled, like a first attempt of `jit`, is built again next time.
        weakref.finalize(self, self._journal.save)

    @classmethod
    def create(cls, name: str, /) -> Builder:
        return cls("create", str.__str__(name))  # not a subclass, which cannot be encoded

    @classmethod
    def parse(cls, text: bytes, file: bytes, /) -> Builder:
        return cls("parse", bytes(memoryview(text)), file)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            setattr(Builder, name, _journaled(name))
            return getattr(self, name)

    def set_location(self, file: bytes, line: int, column: int, /) -> None:
        place = (file, line, column) if file else _NOWHERE
        known = self._places.get(place)
        if known is None or self._real is None:
            with self._lock:
                new = len(self._places), encode((_AT, (len(self._places),), None))
                known = self._places.setdefault(place, new)
                if self._real is None and self._journal.recall(_AT, known[:1]):
                    return
                self._catch_up()
        self._real.set_location(file, line, column)
        self._journal.add(_AT, known[1])

    def _catch_up(self) -> Any:
        """The compiler's own Builder, after all the steps so far."""
        with self._lock:
            if self._real is None:
                from ferrule import _compiler

                (how, arguments, _), *steps = self._journal.recalled
                real, places = getattr(_compiler.Builder, how)(*arguments), list(self._places)
                for name, arguments, answer in steps:
                    if name == _AT:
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
        graph = self._journal.graph()
        return Source(graph, tuple(self._places), can_move=not self._has_text) if graph else None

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
            self._has_text |= name in _WITH_TEXT
            if self._real is None and (step := self._journal.recall(name, arguments)):
                return step[2]
            recorded = self._journal.recording(name, getattr(self._catch_up(), name))
            setattr(self, name, recorded)  # later calls go straight there
            return recorded(*arguments)

    return method
