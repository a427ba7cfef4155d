"""From a model to a Graph, or to one Graph for each value of the inputs that decide its shapes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt
import onnx

from ferrule._buffer import Buffer, FilePath
from ferrule._devices import Device, DeviceRef
from ferrule._dim import Dim, Size, integer
from ferrule._graph import Graph
from ferrule._locks import new_lock
from ferrule._model import Model
from ferrule._session import compile_trace
from ferrule._stats import counters
from ferrule._tensor import Tensor, to_buffer
from ferrule._types import TensorType
from ferrule.errors import ArgumentError, FormatError, ShapeError, UnsupportedError
from ferrule.onnx._files import Array, Source, dtype_of, opsets_of
from ferrule.onnx._importer import Importer, Scope
from ferrule.onnx._values import RUN_TIME, NeedsShapes, NeedsValues, Refused, Value, is_small

_MAX_LISTED_NODES = 5
_MAX_VARIANTS = 64


def _is_typed(info: Any) -> bool:
    kind = info.type.WhichOneof("value")
    return bool(info.type.tensor_type.elem_type if kind == "tensor_type" else kind)


def _size_name(info: Any, axis: int) -> str | None:
    """None for a size that the model fixes."""
    dim = info.type.tensor_type.shape.dim[axis]
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return None
    return str(dim.dim_param if dim.dim_param.strip("?") else f"{info.name}_{axis}")


def _declared_dtype(info: Any) -> Any:
    kind = info.type.WhichOneof("value") or "tensor_type"
    if kind != "tensor_type":
        raise UnsupportedError(f"type {kind.removesuffix('_type')}")
    return dtype_of(info.type.tensor_type.elem_type)


def _fits(shape: Sequence[int], declared: Sequence[Size]) -> bool:
    return len(shape) == len(declared) and all(
        isinstance(wanted, Dim) or size == wanted
        for size, wanted in zip(shape, declared, strict=True)
    )


@dataclass(frozen=True)
class Request:
    """A model, and what is fixed about its inputs."""

    source: Source
    device: DeviceRef
    dims: Mapping[str, int] = field(default_factory=dict)
    values: Mapping[str, Array] = field(default_factory=dict)
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def inputs(self) -> list[Any]:
        """An input that has an initializer is a weight."""
        graph = self.source.model.graph
        weights = {tensor.name for tensor in graph.initializer}
        return [each for each in graph.input if each.name not in weights]

    @property
    def name(self) -> str:
        return Path(self.source.name).stem.replace("\0", "") or "model"

    def _type_of(self, info: Any) -> TensorType:
        dtype, declared = _declared_dtype(info), info.type.tensor_type
        value = self.values.get(info.name)
        given = self.shapes.get(info.name) if value is None else value.shape
        if not declared.HasField("shape"):
            if given is None:
                raise NeedsShapes
            return TensorType(dtype, given, self.device)
        shape: list[Size] = []
        for axis, dim in enumerate(declared.shape.dim):
            name = _size_name(info, axis)
            shape.append(dim.dim_value if name is None else self.dims.get(name, Dim(name)))
        if given is not None and not _fits(given, shape):
            raise ShapeError(
                f"{self.source.name}: the input {info.name!r} must have the shape "
                f"[{', '.join(map(str, shape))}], not {list(given)}"
            )
        return TensorType(dtype, shape if given is None else given, self.device)

    def _add_inputs(self, importer: Importer) -> dict[str, Value | None]:
        graph, types = importer.graph, {}
        for role, infos in [("input", self.inputs), ("output", self.source.model.graph.output)]:
            for info in infos:
                try:
                    if role == "input":
                        types[info.name] = self._type_of(info)
                    elif _is_typed(info):
                        _declared_dtype(info)
                except UnsupportedError as error:
                    importer.refuse(str(error), f"{role} {info.name!r}")
        graph._trace.add_inputs(list(types.values()), list(types))
        graph.inputs = tuple(graph._trace.inputs)
        values: dict[str, Value | None] = {info.name: None for info in self.inputs}
        for name, x in zip(types, graph.inputs, strict=True):
            values[name] = Value(x, frozenset([name if is_small(x) else RUN_TIME]))
            if name in self.values:
                values[name] = importer.constant(self.values[name], name)
        return values

    def build(self, on_node: Callable[[], object] | None = None) -> Graph:
        """Raises NeedsValues or NeedsShapes if more has to be fixed."""
        graph, model = Graph(self.name), self.source.model
        graph._trace.records_lines = False
        importer = Importer(self.source, graph, self.device)
        importer.on_node = on_node or importer.on_node
        scope = Scope(opsets_of(model))
        outputs: list[Value] = []
        with graph:
            try:
                inputs = self._add_inputs(importer)
                outputs = importer.run_graph(model.graph, scope, inputs)
            except Refused:
                pass
            except (NeedsValues, NeedsShapes):
                importer.check_graphs([model.graph], scope)
                if not importer.refusals:
                    raise
            for info, value in zip(model.graph.output, outputs, strict=False):
                if not isinstance(value.tensor, Tensor):
                    importer.refuse("type sequence", f"output {info.name!r}")
            if importer.refusals:
                raise UnsupportedError(_list_refusals(self.source.name, importer.refusals))
            graph.output([value.tensor for value in outputs])
        return graph


def _list_refusals(name: str, refusals: Mapping[str, Collection[str]]) -> str:
    lines = [f"{name} has unsupported ops or types:"]
    for what, places in refusals.items():
        more = len(places) - _MAX_LISTED_NODES
        rest = f" and {more} more" if more > 0 else ""
        lines.append(f"  {what}: {', '.join([*places][:_MAX_LISTED_NODES])}{rest}")
    return "\n".join(lines)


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
            info.name: to_buffer(x, _declared_dtype(info) if isinstance(x, int | float) else None)
            for info, x in zip(self._inputs, inputs, strict=True)
        }

    def _variant(self, arrays: Mapping[str, Buffer]) -> Model:
        values = {name: np.array(arrays[name].to_numpy()) for name in sorted(self._fixed_inputs)}
        shapes = {name: x.shape for name, x in arrays.items() if self._fixes_shapes}
        key = *((name, x.shape, x.tobytes()) for name, x in values.items()), *shapes.values()
        if key in self._variants:
            counters["cache_hits"] += 1
            return self._variants[key]
        declared = {info.name: _declared_dtype(info).to_numpy() for info in self._inputs}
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


def make_request(
    source: Source,
    dims: Mapping[str, int] | None = None,
    values: Mapping[str, npt.ArrayLike] | None = None,
    device: Device | DeviceRef | None = None,
) -> Request:
    request = Request(source, DeviceRef.from_device(device or DeviceRef.CPU()))
    inputs = {info.name: info for info in request.inputs}
    if len(inputs) != len(request.inputs) or "" in inputs:
        raise FormatError(f"{source.name}: its inputs do not have distinct names")
    if any("\0" in name for name in inputs):
        raise FormatError(f"{source.name}: the name of an input has a null character")
    names = {
        name
        for info in inputs.values()
        for axis in range(len(info.type.tensor_type.shape.dim))
        if (name := _size_name(info, axis))
    }
    for kind, given, known in [("size", dims, names), ("input", values, inputs)]:
        if unknown := [name for name in given or () if name not in known]:
            raise ArgumentError(
                f"{source.name} has no {kind} {unknown[0]!r}; it has {sorted(known)}"
            )
    return replace(
        request,
        dims={name: integer(size, f"the size {name}") for name, size in (dims or {}).items()},
        values={
            name: np.array(x, _declared_dtype(inputs[name]).to_numpy())
            for name, x in (values or {}).items()
        },
    )


def build(request: Request, on_node: Callable[[], object] | None = None) -> Graph:
    try:
        return request.build(on_node)
    except (NeedsValues, NeedsShapes) as need:
        return UnspecializedGraph(request, need.with_traceback(None))


def load(
    model: onnx.ModelProto | FilePath,
    *,
    dims: Mapping[str, int] | None = None,
    values: Mapping[str, npt.ArrayLike] | None = None,
    device: Device | DeviceRef | None = None,
) -> Graph:
    """An ONNX model or file as a Graph, with its weights, for `InferenceSession.load`.

    dims: numbers for some of the inputs' named sizes. The others stay symbolic.
    values: the values of inputs that give a shape or an axis. They stay inputs, which are ignored.
        Without them, such a model is compiled for each value that it is called with.
    device: where the inputs, the weights and the results are; the CPU by default.
    """
    return build(make_request(Source.read(model), dims, values, device))
