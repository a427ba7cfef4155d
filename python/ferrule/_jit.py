"""ferrule.jit: tracing on the first call, and again when the arguments no longer fit."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload

import numpy as np

from ferrule import _runtime
from ferrule._context import choices, current_trace
from ferrule._devices import ref_at
from ferrule._graph import new_trace
from ferrule._locks import new_lock
from ferrule._session import check_options
from ferrule._source import located
from ferrule._staged import CompiledFunction, run_traced
from ferrule._stats import counters
from ferrule._tensor import Tensor, is_array
from ferrule._trace import ScalarType, Trace
from ferrule._tree import Structure, flatten, unflatten
from ferrule._types import BufferType, TensorType
from ferrule.dtype import DType
from ferrule.errors import DTypeError, ShapeError

_Shapes = tuple[tuple[int, ...], ...]
# The shapes of the arrays, with a symbol's name for each size that the code does not depend on.
_Pattern = tuple[tuple[int | str, ...], ...]
# Which array, and which of its axes.
_Axes = frozenset[tuple[int, int]]

_MAX_SIGNATURES = 256
_MAX_VARIANTS = 64


class _Call:
    """The arguments of one call, taken apart."""

    def __init__(self, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.leaves: list[Any] = []
        self.structure: Structure = flatten((args, options), self.leaves)
        self.arrays: list[_runtime.Memory] = []
        self.floats: list[float] = []
        kinds: list[object] = []
        for leaf in self.leaves:
            if type(leaf) is float:
                self.floats.append(leaf)
                kinds.append(float)
            elif is_array(leaf):
                buffer = _runtime.view(leaf, "an argument")
                self.arrays.append(buffer)
                kinds.append((buffer._dtype_code, len(buffer.shape), buffer._gpu))
            else:
                kinds.append((type(leaf), leaf))
        self.signature = self.structure, tuple(kinds), choices()
        self.shapes: _Shapes = tuple([array.shape for array in self.arrays])

    def float_key(self) -> tuple[str, ...]:
        """Tells 0.0 from -0.0, and finds NaN equal to itself."""
        return tuple(map(float.hex, self.floats))

    def traced_arguments(self, inputs: Iterator[Tensor], *, fixed_floats: bool) -> Any:
        arrays = iter([next(inputs) for _ in self.arrays])
        floats = iter(self.floats) if fixed_floats else inputs
        leaves = [
            next(floats) if type(leaf) is float else next(arrays) if is_array(leaf) else leaf
            for leaf in self.leaves
        ]
        return unflatten(self.structure, iter(leaves))


@dataclass(frozen=True)
class _Plan:
    """What calls with one signature have taught us."""

    varying: _Axes = frozenset()
    fixed: _Axes = frozenset()
    fixed_floats: bool = False
    # The arrays that the function assigns to.
    mutable: frozenset[int] = frozenset()

    def pattern(self, shapes: _Shapes) -> _Pattern:
        """Sizes that are equal now share a symbol, so that the trace may rely on that."""
        symbolic = self.varying - self.fixed
        symbols: dict[int, str] = {}
        return tuple(
            tuple(
                symbols.setdefault(size, f"_n{len(symbols)}")
                if (index, axis) in symbolic and not (size == 1 and self.mutable)
                else size
                for axis, size in enumerate(shape)
            )
            for index, shape in enumerate(shapes)
        )


class _Variant(NamedTuple):
    pattern: _Pattern
    floats: tuple[str, ...] | None
    is_mutating: bool
    compiled: CompiledFunction

    def accepts(self, call: _Call) -> bool:
        if self.floats is not None and self.floats != call.float_key():
            return False
        if self.pattern == call.shapes:
            return True
        sizes: dict[str, int] = {}
        for expected, shape in zip(self.pattern, call.shapes, strict=True):
            for want, size in zip(expected, shape, strict=True):
                if isinstance(want, str):
                    # A 1 may have to broadcast, and a call that writes cannot be tried twice.
                    if sizes.setdefault(want, size) != size or (size == 1 and self.is_mutating):
                        return False
                elif want != size:
                    return False
        return True

    def run(self, call: _Call) -> Any:
        return self.compiled(*call.arrays, *(call.floats if self.floats is None else ()))


@dataclass
class _History:
    first_shapes: _Shapes
    plan: _Plan = _Plan()
    # The newest first.
    variants: list[_Variant] = field(default_factory=list)

    def find(self, call: _Call) -> _Variant | None:
        for variant in self.variants:
            if variant.accepts(call):
                return variant
        return None


def _axes(shapes: _Pattern, wanted: Callable[[int, int, int | str], bool]) -> _Axes:
    return frozenset(
        (index, axis)
        for index, shape in enumerate(shapes)
        for axis, size in enumerate(shape)
        if wanted(index, axis, size)
    )


def _after_failure(plan: _Plan, pattern: _Pattern, trace: Trace, call: _Call) -> _Plan | None:
    """A plan that gives the function more as plain numbers, if there is one."""
    if trace.needs_floats:
        return replace(plan, fixed_floats=True)
    needed = set(re.findall(r"\w+", " ".join(trace.needed_sizes)))
    axes = _axes(pattern, lambda _, __, size: size in needed) or _axes(
        pattern, lambda _, __, size: isinstance(size, str)
    )
    if axes:
        return replace(plan, fixed=plan.fixed | axes)
    return replace(plan, fixed_floats=True) if call.floats and not plan.fixed_floats else None


def _plain_key(args: tuple[Any, ...]) -> object:
    """A key that is quick to make, for the common call with only NumPy arrays; else None."""
    key = [(x.dtype, x.shape) for x in args if type(x) is np.ndarray]
    return (*key, choices()) if len(key) == len(args) else None


class JitFunction:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._histories: dict[object, _History] = {}
        self._for_plain_arrays: dict[object, CompiledFunction] = {}
        self._lock = new_lock()

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if current_trace.get() is not None:
            return self._function(*args, **options)
        key = None if options else _plain_key(args)
        compiled = self._for_plain_arrays.get(key)
        if compiled is not None:
            counters["cache_hits"] += 1
            return compiled(*args)
        result, variant = self._run(_Call(args, options))
        if key is not None:
            if len(self._for_plain_arrays) >= _MAX_SIGNATURES:
                self._for_plain_arrays.clear()
            self._for_plain_arrays[key] = variant.compiled
        return result

    def _run(self, call: _Call) -> tuple[Any, _Variant]:
        try:
            history = self._histories.get(call.signature)
        except TypeError as error:
            message = f"jit: an argument must be an array, a float or hashable: {error}"
            raise located(DTypeError, message) from None
        variant = history.find(call) if history else None
        if variant is None:
            variant = self._add_variant(call, exact=False)
        else:
            counters["cache_hits"] += 1
        try:
            return variant.run(call), variant
        except ShapeError:
            if variant.is_mutating or variant.pattern == call.shapes:
                raise
        # Either a size of 1 has to broadcast, or the trace can say better what is wrong.
        variant = self._add_variant(call, exact=True)
        return variant.run(call), variant

    def _add_variant(self, call: _Call, *, exact: bool) -> _Variant:
        with self._lock:
            history = self._histories.get(call.signature) or _History(call.shapes)
            variant = None if exact else history.find(call)
            if variant is not None:
                return variant
            if exact:
                variant, _ = self._compile(call, replace(history.plan, varying=frozenset()))
            else:
                first = history.first_shapes
                changed = _axes(call.shapes, lambda index, axis, size: size != first[index][axis])
                plan = replace(history.plan, varying=history.plan.varying | changed)
                variant, history.plan = self._compile(call, plan)
            history.variants = [variant, *history.variants[: _MAX_VARIANTS - 1]]
            self._histories[call.signature] = history
            if len(self._histories) > _MAX_SIGNATURES:
                del self._histories[next(iter(self._histories))]
            return variant

    def _new_trace(self, call: _Call, plan: _Plan, pattern: _Pattern) -> Trace:
        inputs: list[TensorType] = [
            (BufferType if index in plan.mutable else TensorType)(
                DType(array._dtype_code), shape, ref_at(array._gpu)
            )
            for index, (array, shape) in enumerate(zip(call.arrays, pattern, strict=True))
        ]
        if not plan.fixed_floats:
            inputs += [ScalarType(DType.float64, ())] * len(call.floats)
        trace = new_trace(getattr(self, "__name__", type(self._function).__name__))
        trace.can_fix_sizes = True
        trace.add_inputs(inputs, [])
        trace.float_inputs = {x._value for x in trace.inputs[len(call.arrays) :]}
        return trace

    def _trace(self, call: _Call, plan: _Plan) -> tuple[Trace, Any, _Plan]:
        """The function's graph and result, and the plan under which it could be traced."""

        def body(*inputs: Tensor) -> Any:
            args, options = call.traced_arguments(iter(inputs), fixed_floats=plan.fixed_floats)
            return self._function(*args, **options)

        while True:
            pattern = plan.pattern(call.shapes)
            trace = self._new_trace(call, plan, pattern)
            before = [tensor._value for tensor in trace.inputs]
            try:
                result = run_traced(trace, body)
            except Exception:
                if (retry := _after_failure(plan, pattern, trace, call)) is None:
                    raise
                plan = retry
                continue
            assigned = {i for i in range(len(call.arrays)) if trace.inputs[i]._value != before[i]}
            # The function may have caught the error that says a size is needed.
            needs_more = trace.needs_numbers or (trace.needed_sizes and pattern != call.shapes)
            if needs_more and (retry := _after_failure(plan, pattern, trace, call)):
                plan = retry
            elif assigned - plan.mutable:
                plan = replace(plan, mutable=plan.mutable | assigned)
            else:
                return trace, result, plan

    def _compile(self, call: _Call, plan: _Plan) -> tuple[_Variant, _Plan]:
        trace, result, plan = self._trace(call, plan)
        compiled = CompiledFunction(trace, result, **self._options)
        floats = call.float_key() if plan.fixed_floats else None
        return _Variant(plan.pattern(call.shapes), floats, bool(plan.mutable), compiled), plan

    def explain_loops(self, /, *args: Any, **options: Any) -> str:
        """`Graph.explain_loops` for a call with these arguments. It runs nothing."""
        trace, result, _ = self._trace(_Call(args, options), _Plan())
        leaves: list[Any] = []
        flatten(result, leaves)
        trace.finish(filter(is_array, leaves))
        return trace.builder.explain_loops().decode(errors="replace")


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> JitFunction: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], JitFunction]: ...
def jit(function: Any = ..., /, **options: Any) -> Any:
    """Compile `function` on its first call. It gives Tensors in place of arrays.

    Arrays and Python floats, also inside tuples, lists, dicts and dataclasses, are run-time
    inputs; a new value of any other argument traces again. A size that changes between calls
    becomes symbolic, unless the function needs it as a number. Captured arrays are copied when
    traced. `options` are the compile options of `InferenceSession.load`; without a function,
    they give a decorator.

    >>> double = jit(lambda x: x * 2)
    >>> double(numpy.arange(3)).tolist()
    [0, 2, 4]
    """
    check_options(options)
    if function is ...:
        return functools.partial(jit, **options)
    if not callable(function):
        raise located(DTypeError, f"jit takes a function, not {function!r}")
    return JitFunction(function, options)
