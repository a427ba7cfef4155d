"""A model with what is fixed about its inputs, and the Graph for that."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule._devices import Device, DeviceRef
from ferrule._dim import Dim, Size, integer
from ferrule._graph import Graph
from ferrule._tensor import Tensor
from ferrule._types import TensorType
from ferrule.errors import ArgumentError, FormatError, ShapeError, UnsupportedError
from ferrule.onnx._files import Array, Source, dtype_of, opsets_of
from ferrule.onnx._importer import Importer, Scope
from ferrule.onnx._values import RUN_TIME, NeedsShapes, NeedsValues, Refused, Value, is_small

_MAX_LISTED_NODES = 5


def _is_typed(info: Any) -> bool:
    kind = info.type.WhichOneof("value")
    return bool(info.type.tensor_type.elem_type if kind == "tensor_type" else kind)


def _size_name(info: Any, axis: int) -> str | None:
    """None for a size that the model fixes."""
    dim = info.type.tensor_type.shape.dim[axis]
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return None
    return str(dim.dim_param if dim.dim_param.strip("?") else f"{info.name}_{axis}")


def declared_dtype(info: Any) -> Any:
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
        dtype, declared = declared_dtype(info), info.type.tensor_type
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
                        declared_dtype(info)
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
            name: np.array(x, declared_dtype(inputs[name]).to_numpy())
            for name, x in (values or {}).items()
        },
    )
