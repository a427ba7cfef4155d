"""The systems under comparison. Each is a module, imported only when it is wanted."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Protocol, cast

from workloads import Checkpoint, Feed, Operator, Recurrence, Run

NAMES = ("ferrule", "jax", "onnxruntime", "torch")


class Peer(Protocol):
    """Each function loads its data and gives a function that compiles, which is timed alone."""

    VERSION: str

    def operator(self, work: Operator) -> Callable[[], Run]: ...

    def gpt2(self, checkpoint: Checkpoint) -> Callable[[], Feed]: ...

    def rnn(self, work: Recurrence) -> Callable[[], Run]: ...


def load(name: str) -> Peer:
    return cast(Peer, importlib.import_module(f"peers.with_{name}"))
