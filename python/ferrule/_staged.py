"""A Python function, traced and compiled, that gives results in the function's own structure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ferrule._buffer import Buffer, FilePath
from ferrule._context import current_trace
from ferrule._dim import Dim
from ferrule._model import Model
from ferrule._session import check_options, compile_trace
from ferrule._tensor import concrete, is_array
from ferrule._trace import Trace
from ferrule._tree import flatten, unflatten


def run_traced(trace: Trace, function: Callable[..., Any]) -> Any:
    """Call `function` on the trace's inputs, with the trace as the current graph."""
    token = current_trace.set(trace)
    try:
        return function(*trace.inputs)
    finally:
        current_trace.reset(token)


def _restorer(leaf: object) -> Callable[[Buffer], Any] | None:
    if isinstance(leaf, Dim):
        return Buffer.item
    return concrete if is_array(leaf) else None


class CompiledFunction:
    """Takes what a Model takes. Gives what the function gave, with Tensors for its arrays."""

    model: Model

    def __init__(self, trace: Trace, result: object, **options: Any) -> None:
        check_options(options)
        leaves: list[Any] = []
        self._structure = flatten(result, leaves)
        # Each leaf is a result of the model, or a Python object that is the same in every call.
        restorers = [_restorer(leaf) for leaf in leaves]
        pairs = list(zip(restorers, leaves, strict=True))
        self._leaves = [(restore, None if restore else leaf) for restore, leaf in pairs]
        self._is_one_tensor = self._structure is None and restorers[0] is concrete
        trace.finish(leaf for restore, leaf in pairs if restore)
        self.model = compile_trace(trace, **options)

    def __call__(self, *inputs: object) -> Any:
        results = self.model.execute(*inputs)
        return concrete(results[0]) if self._is_one_tensor else self._restore(results)

    def _restore(self, results: Sequence[Buffer]) -> Any:
        buffers = iter(results)
        leaves = [restore(next(buffers)) if restore else leaf for restore, leaf in self._leaves]
        return unflatten(self._structure, iter(leaves))

    def save(self, path: FilePath) -> None:
        """Write a .fer file with the code and the weights."""
        self.model.save(path)

    def __repr__(self) -> str:
        return f"CompiledFunction({self.model!r})"
