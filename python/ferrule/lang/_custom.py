"""Ops as functions that give their results: in a graph, or on Tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ferrule import _runtime
from ferrule._buffer import Buffer
from ferrule._context import checks_bounds, current_trace
from ferrule._devices import DeviceRef
from ferrule._dim import Dim
from ferrule._source import located
from ferrule._tensor import Tensor, concrete
from ferrule._trace import Trace, as_tensor
from ferrule._types import TensorType, encode_type
from ferrule.errors import ArgumentError, DTypeError, FormatError
from ferrule.lang._op import Op
from ferrule.lang._results import result_layouts
from ferrule.lang._source import with_quoted_line
from ferrule.lang._writer import Module


def _result_types(op: Op, arrays: Mapping[str, Any], given: Any) -> list[TensorType]:
    count = sum(parameter.is_output for parameter in op.parameters)
    if given is None:
        device = next((DeviceRef.from_device(x.device) for x in arrays.values()), None)
        layouts = result_layouts(op.name, op.parameters, arrays)
        return [TensorType(dtype, shape, device) for dtype, shape in layouts]
    types = list(given) if isinstance(given, list | tuple) else [given]
    if len(types) != count or not all(isinstance(each, TensorType) for each in types):
        raise located(
            ArgumentError, f"{op.name} needs a list of {count} TensorType, one for each fl.Out"
        )
    return types


def _in_graph(trace: Trace, op: Op, arguments: list[Any]) -> list[Tensor]:
    pairs = list(zip(op.parameters, arguments, strict=True))
    module = Module(op._device_of(arguments), checks_bounds.get())
    op._write(module, op.name, arguments)
    operands = trace.values(x for each, x in pairs if not each.is_const and not each.is_output)
    types = tuple(encode_type(x.dtype, x.shape, x.device) for each, x in pairs if each.is_output)
    count = sum(parameter.is_written for parameter in op.parameters)
    trace.locate()
    try:
        results = trace.builder.custom(module.text().encode(), operands, types, count)
    except FormatError as error:
        raise with_quoted_line(error) from None
    return [trace.tensor(result) for result in results]


def _at_once(op: Op, arguments: list[Any]) -> list[Tensor]:
    for number, (parameter, value) in enumerate(zip(op.parameters, arguments, strict=True)):
        if parameter.is_output:
            if any(isinstance(size, Dim) for size in value.shape):
                raise located(ArgumentError, f"outside a graph, sizes are numbers, unlike {value}")
            arguments[number] = Buffer.zeros(value.shape, value.dtype, value.device)
        elif parameter.is_written:
            arguments[number] = value.copy()
    op._run(arguments)
    pairs = zip(op.parameters, arguments, strict=True)
    return [concrete(value) for parameter, value in pairs if parameter.is_written]


def custom(
    op: object,
    values: Sequence[object],
    out_types: Sequence[TensorType] | None,
    parameters: Mapping[str, object] | None,
) -> list[Tensor]:
    if not isinstance(op, Op):
        raise located(DTypeError, f"custom needs a function with @ferrule.lang.op, not {op!r}")
    op = op if parameters is None else op[parameters]
    names = [each.name for each in op.parameters if not each.is_const and not each.is_output]
    if not isinstance(values, list | tuple) or len(values) > len(names):
        raise located(ArgumentError, f"{op.name} needs a list with values for {names}")
    outputs = [parameter.name for parameter in op.parameters if parameter.is_output]
    listed = op._arguments((), dict(zip(names, values, strict=False)) | dict.fromkeys(outputs))
    named = {each.name: value for each, value in zip(op.parameters, listed, strict=True)}

    trace = current_trace.get()
    arrays = {
        name: as_tensor(named[name]) if trace else _runtime.view(named[name], repr(name))
        for name in (each.name for each in op.parameters if each.tensor and not each.is_output)
    }
    named |= arrays | dict(zip(outputs, _result_types(op, arrays, out_types), strict=True))
    arguments = list(named.values())
    return _in_graph(trace, op, arguments) if trace else _at_once(op, arguments)
