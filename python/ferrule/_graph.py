"""The Graph: a function from typed inputs to outputs, built by running Python."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from contextvars import Token
from typing import Any

from ferrule._buffer import FilePath, encode_path
from ferrule._cache.builder import Builder
from ferrule._capture import Weight
from ferrule._context import current_trace
from ferrule._dim import checked_name
from ferrule._source import located
from ferrule._tensor import Tensor
from ferrule._trace import Trace
from ferrule._tree import flatten
from ferrule._types import TensorType, encode_type
from ferrule.errors import ArgumentError, DTypeError


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """The names of the positional parameters, for messages about a model's arguments."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def new_trace(name: str) -> Trace:
    return Trace(Builder.create(checked_name(name, "a graph")))


def checked_types(input_types: Iterable[TensorType]) -> list[TensorType]:
    types = list(input_types) if isinstance(input_types, Iterable) else None
    if types is None or not all(isinstance(each, TensorType) for each in types):
        raise located(DTypeError, f"input types must be a list of TensorType, not {input_types!r}")
    return types


class Graph:
    """A computation to compile.

    Give it a function of the inputs, or build it in a `with` block:

    >>> vector = TensorType("float32", ("n",))
    >>> double = Graph("double", lambda x: x * 2, input_types=[vector])
    >>> with Graph("add", input_types=[vector, vector]) as graph:
    ...     x, y = graph.inputs
    ...     graph.output(x + y)
    """

    # Of an imported model that has a graph for each kind of call: makes what loading it gives.
    _specializer: Callable[[dict[str, Any]], Any] | None = None

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any] | None = None,
        input_types: Iterable[TensorType] = (),
    ) -> None:
        if forward is not None and not callable(forward):
            raise located(DTypeError, f"a graph's forward must be callable, not {forward!r}")
        trace = new_trace(name)
        trace.add_inputs(checked_types(input_types), parameter_names(forward) if forward else [])
        self._adopt(trace)
        if forward is not None:
            with self:
                result = forward(*self.inputs)
                # The function may have called `output` itself.
                if not trace.finished:
                    self.output(result)

    def _adopt(self, trace: Trace) -> None:
        self._trace = trace
        self._tokens: list[Token[Trace | None]] = []
        self.inputs = tuple(trace.inputs)

    @classmethod
    def parse(cls, text: str | bytes, file: FilePath = "<text>") -> Graph:
        """A finished graph from MLIR text or bytecode. `file` is for messages."""
        data = text.encode(errors="replace") if isinstance(text, str) else text
        trace = Trace(Builder.parse(data, encode_path(file)))
        while value := trace.builder.input_at(len(trace.inputs)):
            trace.inputs.append(trace.tensor(value))
        trace.finished = True
        graph = cls.__new__(cls)
        graph._adopt(trace)
        return graph

    @property
    def name(self) -> str:
        return self._trace.name

    def __enter__(self) -> Graph:
        self._tokens.append(current_trace.set(self._trace))
        return self

    def __exit__(self, *exception: object) -> None:
        current_trace.reset(self._tokens.pop())

    def output(self, *outputs: object) -> None:
        """Finish the graph. Tuples, lists and dicts are flattened, and None is left out."""
        leaves: list[Any] = []
        flatten(outputs, leaves)
        self._trace.finish(leaf for leaf in leaves if leaf is not None)

    def add_weight(self, name: str, type: TensorType) -> Tensor:
        """A value with static sizes, supplied by `InferenceSession.load(graph, weights=...)`."""
        trace = self._trace
        if checked_name(name, "a weight") in trace.captures.weights:
            raise located(ArgumentError, f"graph {self.name!r} already has a weight {name!r}")
        checked_types([type])
        trace.locate()
        value = trace.builder.weight(name, encode_type(type.dtype, type.shape, type.device))
        trace.captures.weights[name] = Weight()
        return trace.tensor(value)

    def to_text(self, *, locations: bool = False) -> str:
        """IR that `ferrule-opt` and `ferrule-compile` read."""
        return self._trace.builder.print(bool(locations))

    def explain_loops(self) -> str:
        """A line for each repeated run of ops: that it becomes a loop, or why it does not."""
        return self._trace.builder.explain_loops().decode(errors="replace")

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, input_types={[each.type for each in self.inputs]})"
