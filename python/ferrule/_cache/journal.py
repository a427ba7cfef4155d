"""The calls that have built one graph, with their answers.

On disk, journals form a tree, since graphs often start alike. An entry is a branch: its key is all
the calls up to the one that no other entry had, and its value is the steps from that one on.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from ferrule._cache.store import Store, current_store, encode

# A method's name, its arguments and its answer.
Step = tuple[str, tuple[Any, ...], Any]

# The answer of a call that raised an error. It is not kept, as its message names a line.
FAILED = ...


class _Walk:
    """A way down the tree."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calls = bytearray()
        self._ahead: Iterator[Step] = iter(())

    def _key(self) -> object:
        return "journal", bytes(self._calls)

    def take(self, name: str, arguments: tuple[Any, ...]) -> Step | None:
        """None where the tree ends."""
        call = encode((name, arguments))
        self._calls += call
        step = next(self._ahead, None)
        if step is None or encode(step[:2]) != call:
            self._ahead = iter(self._store.get(self._key()) or ())
            step = next(self._ahead, None)
        return step

    def add_branch(self, steps: list[Step]) -> None:
        """`steps` start with the call at which the tree ended."""
        self._store.put(self._key(), steps)


class Journal:
    def __init__(self) -> None:
        self.store = current_store()
        self.steps: list[Step] = []
        # Whether the steps account for all that is in the graph.
        self.is_whole = True
        self._walk = _Walk(self.store) if self.store else None
        self._saved = 0

    def recall(self, name: str, arguments: tuple[Any, ...]) -> Step | None:
        """Take the step that has followed these before, if there is one."""
        # Unless this goes through, the walk is over.
        walk, self._walk = self._walk, None
        try:
            step = walk.take(name, arguments) if walk else None
        except ValueError:
            return None
        if step:
            self.steps.append((name, arguments, step[2]))
            self._walk, self._saved = walk, len(self.steps)
        return step

    def save(self) -> None:
        if self.store is None or not self.is_whole or self._saved == len(self.steps):
            return
        self._saved = len(self.steps)
        steps = list(itertools.takewhile(lambda step: step[2] is not FAILED, self.steps))
        # From the top, since the tree may have grown while this graph was being built.
        walk = _Walk(self.store)
        with contextlib.suppress(ValueError):
            for index, (name, arguments, _) in enumerate(steps):
                if not walk.take(name, arguments):
                    walk.add_branch(steps[index:])
                    break
