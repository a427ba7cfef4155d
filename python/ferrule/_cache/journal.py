"""The calls that have built one graph, with their answers.

A step is a method's name, its arguments and its answer, encoded. As bytes, the steps of a long
trace give the garbage collector nothing to do.

On disk, journals form a tree, since graphs often start alike. An entry is a branch: its key is all
the calls up to the one that no other entry had, and its value is the steps from that one on.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterator
from typing import Any

from ferrule._cache.store import KEY_VERSION, Store, current_store, encode

Step = tuple[str, tuple[Any, ...], Any]

# These leave the graph as it is.
_QUERIES = frozenset(["axis", "input_at", "is_weak", "name", "type_of"])


class _Walk:
    """A way down the tree."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calls = bytearray()
        self._ahead: Iterator[bytes] = iter(())

    def _key(self) -> object:
        return "journal", bytes(self._calls)

    def take(self, name: str, arguments: tuple[Any, ...]) -> bytes | None:
        """None where the tree ends."""
        # What any step of this call starts with, since None takes one byte.
        call = encode((name, arguments, None))[:-1]
        self._calls += call
        step = next(self._ahead, None)
        if step is None or not step.startswith(call):
            self._ahead = iter(self._store.get(self._key()) or ())
            step = next(self._ahead, None)
        return step

    def add_branch(self, steps: object) -> None:
        """`steps` start with the call at which the tree ended."""
        self._store.put(self._key(), steps)


class Journal:
    def __init__(self) -> None:
        self.store = current_store()
        # The steps that the compiler has not seen.
        self.recalled: list[Step] = []
        # None for one that cannot be encoded, or that failed: its message names a line.
        self._steps: list[bytes | None] = []
        # The same without queries. Here, a failure is a step whose answer is Ellipsis.
        self._changes: list[Any] = []
        self._walk = _Walk(self.store) if self.store else None
        self._saved = 0

    def recall(self, name: str, arguments: tuple[Any, ...]) -> Step | None:
        """Take the step that has followed these before, if there is one."""
        # Unless this goes through, the walk is over.
        walk, self._walk = self._walk, None
        try:
            encoded = walk.take(name, arguments) if walk else None
        except ValueError:
            return None
        if encoded is None:
            return None
        step = name, arguments, marshal.loads(encoded)[2]
        self.recalled.append(step)
        self.add(name, encoded)
        self._walk, self._saved = walk, len(self._steps)
        return step

    def add(self, name: str, step: bytes) -> None:
        if name not in _QUERIES:
            self._changes.append(step)
        self._steps.append(step)

    def recording(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        """`method`, made to add a step for each call."""
        from ferrule import _compiler

        changes = None if name in _QUERIES else self._changes
        return _compiler.recording(method, name, self._steps, changes, marshal.dumps, KEY_VERSION)

    def graph(self) -> bytes | None:
        """What decides the graph. None if an argument was of a type that cannot be encoded."""
        try:
            return b"".join(self._changes)
        except TypeError:
            return None

    def save(self) -> None:
        if self.store is None or self._saved == len(self._steps):
            return
        steps = [*self._steps, None]
        self._saved = len(steps) - 1
        # From the top, since the tree may have grown while this graph was being built.
        walk = _Walk(self.store)
        for index, step in enumerate(steps):
            if step is None:
                break
            if not walk.take(*marshal.loads(step)[:2]):
                walk.add_branch(steps[index : steps.index(None, index)])
                break
