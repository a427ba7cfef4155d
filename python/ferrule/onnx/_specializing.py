"""Models that need a Graph for each value of the inputs that decide their shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from ferrule._buffer import Buffer, FilePath
from ferrule._graph import Graph
from ferrule._locks import new_lock
from ferrule._model import Model
from ferrule._session import compile_trace
from ferrule._stats import counters
from ferrule._tensor import to_buffer
from ferrule.errors import ArgumentError, ShapeError, UnsupportedError
from ferrule.onnx._request import Request, declared_dtype
from ferrule.onnx._values import NeedsShapes, NeedsValues

_MAX_VARIANTS = 64


class SpecializingModel:
    """Compiles a model for each value of the inputs that give it a shape or an axis, and caches."""

    def __init__(self, request: Request, options: Mapping[str, Any], first: Graph) -> None:
        """`first` is what `build` gives for the request."""
        self._request, self._options = request, options
        self._inputs = request.inputs
        self._fixed_inputs: frozenset[str] = frozenset()
        self._fixes_shapes = False
        self._variants: dict[object, Model] = {}
        self._lock = new_lock()
        if not isinstance(first, UnspecializedGraph):
            self._variants[()] = compile_trace(first._trace, **options)

    def _arrays(self, inputs: Sequence[Any]) -> dict[str, Buffer]:
        if len(inputs) != len(self._inputs):
            names = ", ".join(info.name for info in self._inputs)
            raise ArgumentError(
                f"expected {len(self._inputs)} arguments ({names}), got {len(inputs)}"
            )
        return {
            info.name: to_buffer(x, declared_dtype(info) if isinstance(x, int | float) else None)
            for info, x in zip(self._inputs, inputs, strict=True)
        }

    def _variant(self, arrays: Mapping[str, Buffer]) -> Model:
        values = {name: np.array(arrays[name].to_numpy()) for name in sorted(self._fixed_inputs)}
        shapes = {name: x.shape for name, x in arrays.items() if self._fixes_shapes}
        key = *((name, x.shape, x.tobytes()) for name, x in values.items()), *shapes.values()
        if key in self._variants:
            counters["cache_hits"] += 1
            return self._variants[key]
        declared = {info.name: declared_dtype(info).to_numpy() for info in self._inputs}
        values = {name: x.astype(declared[name]) for name, x in values.items()}
        request = replace(self._request, values={**self._request.values, **values}, shapes=shapes)
        if len(self._variants) >= _MAX_VARIANTS:
            del self._variants[next(iter(self._variants))]
        model = self._variants[key] = compile_trace(request.build()._trace, **self._options)
        return model

    def specialize(self, *inputs: object) -> Model:
        """The Model that serves these inputs, which can be saved."""
        arrays = self._arrays(inputs)
        with self._lock:
            while True:
                try:
                    return self._variant(arrays)
                except NeedsValues as need:
                    self._fixed_inputs |= need.inputs
                except NeedsShapes:
                    if self._fixes_shapes:
                        raise UnsupportedError(
                            f"{self._request.source.name} has an unsupported use of a size that "
                            "depends on data"
                        ) from None
                    self._fixes_shapes = True

    def execute(self, *inputs: object, **options: Any) -> Sequence[Buffer]:
        try:
            return self.specialize(*inputs).execute(*inputs, **options)
        except ShapeError:
            if self._fixes_shapes:
                raise
        # In ONNX a symbolic size that turns out to be 1 broadcasts.
        self._fixes_shapes = True
        try:
            return self.specialize(*inputs).execute(*inputs, **options)
        except ShapeError:
            # The inputs were at fault, so later calls need not compile for each size.
            self._fixes_shapes = False
            raise

    __call__ = execute

    def save(self, path: FilePath) -> NoReturn:
        self.__reduce__()

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            f"{self._request.source.name} is compiled anew for some inputs; save the result of "
            "specialize(*inputs)"
        )


class UnspecializedGraph(Graph):
    """Stands for the graphs of a model whose shapes or axes depend on its inputs."""

    def __init__(self, request: Request, need: NeedsValues | NeedsShapes) -> None:
        self._request, self._need = request, need
        self.inputs = ()
        self._specializer = lambda options: SpecializingModel(request, options, self)

    @property
    def name(self) -> str:
        return self._request.name

    @property
    def problem(self) -> str:
        if isinstance(self._need, NeedsValues):
            return f"takes a shape or an axis from the input {min(self._need.inputs)!r}"
        return "needs the sizes of its inputs as numbers"

    @property
    def _trace(self) -> NoReturn:  # type: ignore[override]
        raise ArgumentError(
            f"{self._request.source.name} {self.problem}, so it has no single graph; fix that with "
            "`values` or `dims`, or let InferenceSession.load specialise it for each call"
        )

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, which {self.problem})"
