"""From a graph or a file to a Model."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any, cast

from ferrule._buffer import FilePath, encode_path, read_file
from ferrule._capture import Weight
from ferrule._devices import CPU, Device, open_device
from ferrule._dim import checked_name
from ferrule._graph import Graph
from ferrule._model import Model, WeightSource
from ferrule._source import located, put_user_line
from ferrule._trace import Trace
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DeviceError, UnsupportedError

# Below this, a model is not worth making the next compilation fetch its code again.
_LARGE_WEIGHTS_BYTES = 32 << 20


def compile_trace(
    trace: Trace,
    *,
    target: str | None = None,
    fusion: bool = True,
    reroll: bool = True,
    index_width: str | int = "auto",
    narrow_bits: int = 32,
    entry: str | None = None,
    weights: WeightSource | None = None,
) -> Model:
    if not trace.finished:
        raise located(ArgumentError, f"graph {trace.name!r} is unfinished: call its output()")
    if target is not None:
        checked_name(target, "a target")
    if not isinstance(narrow_bits, int) or narrow_bits >> 31:
        raise located(ArgumentError, f"narrow_bits must be 8, 16 or 32, not {narrow_bits!r}")
    width = checked_name(str(index_width), "an index width")
    artifact = trace.builder.compile(target, fusion, width, narrow_bits, reroll)

    model = Model._open(artifact, is_path=False, entry=entry or trace.name)
    # Code for a GPU that was named, and is not here, can still be saved.
    runs_here = _runs_here(model, required=target is None)
    _make_room_for_weights(model)
    _supply_weights(model, trace.captures.weights, weights, prepare=runs_here)
    return model


def check_options(options: Iterable[str]) -> None:
    known = [*(compile_trace.__kwdefaults__ or ())]
    if unknown := [name for name in options if name not in known]:
        raise located(ArgumentError, f"there are no compile options {unknown}; there are {known}")


def _make_room_for_weights(model: Model) -> None:
    specs = model._weight_specs()
    size = sum(DType(spec[1]).size_in_bytes * math.prod(cast(Any, spec[2])) for spec in specs)
    if size >= _LARGE_WEIGHTS_BYTES and (compiler := sys.modules.get("ferrule._compiler")):
        compiler.shrink()


def _runs_here(model: Model, *, required: bool) -> bool:
    try:
        model._check_devices()
    except (DeviceError, UnsupportedError) as error:
        if required:
            put_user_line(error)
            raise
        return False
    return True


def _supply_weights(
    model: Model, declared: dict[str, Weight], given: WeightSource | None, *, prepare: bool
) -> None:
    # The compiler drops weights that no result depends on.
    used = {name: declared.get(name, Weight()) for name in model.weight_types}
    for name, weight in used.items():
        model._attach(name, weight)
    if isinstance(given, Mapping):
        given = {name: given[name] for name in given if name in used or name not in declared}
    if given is not None:
        model.load_weights(given)
    complete = given is not None or not any(weight.is_external for weight in used.values())
    if prepare and complete and not model._pending:
        model._prepare()


class InferenceSession:
    """Compiles and loads models. A model runs where its graph's types say."""

    def __init__(self, devices: Iterable[Device] | Device | None = None) -> None:
        listed = devices if isinstance(devices, Iterable) else [devices or CPU()]
        self.devices = [open_device(device) for device in listed]

    def load(
        self,
        source: Graph | FilePath,
        *,
        weights: WeightSource | None = None,
        entry: str | None = None,
        target: str | None = None,
        fusion: bool = True,
        reroll: bool = True,
        index_width: str | int = "auto",
        narrow_bits: int = 32,
    ) -> Model:
        """Compile a Graph, an .mlir or an .onnx file, or load a .fer file.

        A .fer file holds native code: trust it as you would a program.

        weights: arrays by name, or a safetensors file.
        entry: the function to call, where a file has several.
        target: an LLVM CPU name such as "haswell", GPU names such as "sm_80,gfx942", or both; by
            default this machine's. Code for GPUs that are not here can be saved, but not called.
        fusion: False gives a kernel for each op.
        reroll: False leaves the steps of Python's loops unrolled.
        index_width: "auto", 64 or 32.
        narrow_bits: what an index width of 32 stands for: 8, 16 or 32.
        """
        if entry is not None:
            checked_name(entry, "an entry point")
        if not isinstance(source, Graph) and encode_path(source).endswith((b".mlir", b".mlirbc")):
            source = Graph.parse(read_file(source), source)
        elif not isinstance(source, Graph) and encode_path(source).lower().endswith(b".onnx"):
            # By name, since the importer is an extra that is built on this module.
            onnx = importlib.import_module("ferrule.onnx")
            source = onnx.load(source, device=self.devices[0] if self.devices else None)
        if isinstance(source, Graph):
            options: dict[str, Any] = {
                "target": target,
                "fusion": fusion,
                "reroll": reroll,
                "index_width": index_width,
                "narrow_bits": narrow_bits,
                "entry": entry,
                "weights": weights,
            }
            if source._specializer:
                return cast(Model, source._specializer(options))
            return compile_trace(source._trace, **options)
        if (target, fusion, reroll, index_width, narrow_bits) != (None, True, True, "auto", 32):
            raise ArgumentError(f"{source} is compiled already, so it takes no compile options")
        model = Model._open(encode_path(source), is_path=True, entry=entry)
        _runs_here(model, required=True)
        if weights is not None:
            model.load_weights(weights)
        return model
