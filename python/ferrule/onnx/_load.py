"""From an ONNX model to a Graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy.typing as npt
import onnx

from ferrule._buffer import FilePath
from ferrule._devices import Device, DeviceRef
from ferrule._graph import Graph
from ferrule.onnx._files import Source
from ferrule.onnx._request import Request, make_request
from ferrule.onnx._specializing import UnspecializedGraph
from ferrule.onnx._values import NeedsShapes, NeedsValues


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
