"""Running a loop or a branch outside a graph.

Its functions may have changed, or the variables that they close over, so each call is traced.
Code is kept by its graph, in which a sequence's length is a symbol.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ferrule._graph import new_trace
from ferrule._model import Model
from ferrule._session import _supply_weights, compile_trace
from ferrule._staged import run_traced
from ferrule._stats import counters
from ferrule._tensor import Tensor, concrete, has_device, is_array, to_buffer
from ferrule._trace import ScalarType, scalar_dtype
from ferrule._tree import flatten, unflatten
from ferrule._types import TensorType

# Few, since each holds on to its last weights.
_MAX_CACHED = 32

# A model is taken out while it runs, as its weights are those of one call.
_idle: dict[object, Model] = {}


def _input_types(arrays: list[Any], sequences: list[Any], axis: int) -> list[TensorType]:
    types: list[TensorType] = []
    for x in (*arrays, *sequences):
        if dtype := scalar_dtype(x):
            types.append(ScalarType(dtype, ()))
            continue
        shape: list[int | str] = list(x.shape)
        if len(types) >= len(arrays) and -len(shape) <= axis < len(shape):
            shape[axis] = f"_length{len(types)}"
        types.append(TensorType(x.dtype, shape, x.device))
    return types


def run_once(
    name: str, op: Callable[[Any, Any], Any], first: Any, rest: Any = None, axis: int | None = None
) -> Any:
    """`op(first, rest)` as a graph. With an `axis`, `rest` has sequences along it."""
    leaves: list[Any] = []
    first_structure = flatten(first, leaves)
    count = len(leaves)
    rest_structure = flatten(rest, leaves)
    # Numbers among a branch's operands stay Python's.
    inputs = {
        i: x if scalar_dtype(x) else x._to_buffer() if isinstance(x, Tensor) else to_buffer(x)
        for i, x in enumerate(leaves)
        if is_array(x) or (i < count and scalar_dtype(x))
    }
    gpu = max([getattr(x, "_gpu", -1) for x in inputs.values()], default=-1)
    for i, x in inputs.items():
        if gpu >= 0 and is_array(x) and not has_device(leaves[i]):
            inputs[i] = x._copy_to(gpu)
    values = list(inputs.values())
    plain = len(values) if axis is None else sum(i < count for i in inputs)

    def body(*tensors: Tensor) -> Any:
        traced = dict(zip(inputs, tensors, strict=True))
        items = iter([traced.get(i, leaf) for i, leaf in enumerate(leaves)])
        return op(unflatten(first_structure, items), unflatten(rest_structure, items))

    trace = new_trace(name)
    trace.add_inputs(_input_types(values[:plain], values[plain:], axis or 0), [])
    results: list[Any] = []
    structure = flatten(run_traced(trace, body), results)
    trace.finish(result for result in results if result is not None)

    key = trace.builder.source() or trace.builder.print(True)
    model = _idle.pop(key, None)
    if model is None:
        model = compile_trace(trace)
    else:
        counters["cache_hits"] += 1
        _supply_weights(model, trace.captures.weights, None, prepare=True)
    try:
        buffers = iter(model.execute(*values))
    finally:
        if len(_idle) >= _MAX_CACHED:
            _idle.pop(list(_idle)[0], None)  # noqa: RUF015 (other threads may add to it)
        _idle[key] = model
    return unflatten(structure, (None if x is None else concrete(next(buffers)) for x in results))
