"""ONNX's standard back-end interface: `prepare(model).run(inputs)`, `run_model` and `run_node`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ferrule._buffer import Buffer
from ferrule._devices import DeviceRef, accelerator_count
from ferrule.errors import ArgumentError, DeviceError, UnsupportedError
from ferrule.onnx._files import Source
from ferrule.onnx._load import build
from ferrule.onnx._request import make_request
from ferrule.onnx._specializing import SpecializingModel

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _device(name: str) -> DeviceRef | None:
    kind, _, index = name.partition(":")
    if kind == "CUDA" and (index or "0").isdigit() and int(index or 0) < accelerator_count():
        return DeviceRef.GPU(int(index or 0))
    return DeviceRef.CPU() if kind == "CPU" else None


class _Prepared(BackendRep):  # type: ignore[misc]
    def __init__(self, model: onnx.ModelProto, device: DeviceRef, options: dict[str, Any]) -> None:
        request = make_request(Source.read(model), device=device)
        self._model = SpecializingModel(request, options, build(request))
        self._device = device
        self._inputs = [info.name for info in request.inputs]
        self._outputs = namedtupledict("Outputs", [info.name for info in model.graph.output])

    def run(self, inputs: Any, **_: Any) -> Any:
        """`inputs` is a list of arrays, a dict of them by name, or the only one."""
        if isinstance(inputs, Mapping):
            if missing := [name for name in self._inputs if name not in inputs]:
                raise ArgumentError(f"no value is given for the inputs {missing}")
            inputs = [inputs[name] for name in self._inputs]
        arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
        buffers = [Buffer.from_numpy(np.asarray(x)).to(self._device) for x in arrays]
        return self._outputs(*(result.to_numpy() for result in self._model.execute(*buffers)))


class _Backend(Backend):  # type: ignore[misc]
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _device(device) is not None

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> _Prepared:
        """`options` are the compile options of `InferenceSession.load`."""
        if (place := _device(device)) is None:
            raise DeviceError(f"there is no device {device!r}")
        # ONNX's test runner passes its tolerances along.
        own = {name: value for name, value in options.items() if name not in ("atol", "rtol")}
        return _Prepared(model, place, own)

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **_: Any) -> bool:
        try:
            cls.prepare(model, device)
        except (DeviceError, UnsupportedError):
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: object = None,
        opset_version: int | None = None,
        **options: Any,
    ) -> Any:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        types = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
        graph = helper.make_graph([node], node.op_type, types, results)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **options).run(arrays)


is_compatible = _Backend.is_compatible
prepare = _Backend.prepare
run_model = _Backend.run_model
run_node = _Backend.run_node
supports_device = _Backend.supports_device
