"""The systems under comparison. Each is a module, imported only when it is wanted."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Hashable
from typing import Protocol, cast

from models import Published
from workloads import Checkpoint, Feed, Operator, Recurrence, Run

NAMES = {
    "ferrule": "Ferrule",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "torch": "PyTorch",
    "inductor": "Inductor",
    "iree": "IREE",
    "max": "MAX",
}


class Peer(Hashable, Protocol):
    """Each function loads its data and gives a function that compiles, which is timed alone.

    Either may raise NotImplementedError with the reason why the peer cannot do the work.
    """

    VERSION: str

    def operator(self, work: Operator) -> Callable[[], Run]: ...

    def gpt2(self, checkpoint: Checkpoint) -> Callable[[], Feed]: ...

    def published(self, work: Published) -> Callable[[], Run]: ...

    def rnn(self, work: Recurrence) -> Callable[[], Run]: ...


def title(label: str) -> str:
    return NAMES.get(label, label)


def load(name: str) -> Peer:
    return cast(Peer, importlib.import_module(f"peers.with_{name}"))
