"""Ops: compiled once for each set of dtypes, ranks, devices and constants, and then called."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ferrule import _runtime
from ferrule._cache.artifacts import compile_texts
from ferrule._context import checks_bounds
from ferrule._devices import Accelerator, DeviceRef
from ferrule._model import Model
from ferrule._source import located, put_user_line
from ferrule._stats import counters
from ferrule._tensor import Tensor
from ferrule.errors import ArgumentError, Error, FormatError, ShapeError, UnsupportedError
from ferrule.lang._launches import write_op
from ferrule.lang._signature import ConstAnnotation, Declared, Kernel
from ferrule.lang._source import Refusal, with_quoted_line
from ferrule.lang._writer import Module


@contextlib.contextmanager
def check_bounds(enabled: bool = True) -> Iterator[None]:
    """Within the block, ops check each index and raise BoundsError at the kernel's line."""
    token = checks_bounds.set(bool(enabled))
    try:
        yield
    finally:
        checks_bounds.reset(token)


def compile_modules(sources: Sequence[tuple[bytes, str]], target: str | None) -> bytes:
    """One artifact for these texts, each with its file's name. Public functions are its entries."""
    try:
        return compile_texts(tuple((x, os.fsencode(y)) for x, y in sources), target)
    except (FormatError, ShapeError, UnsupportedError) as error:
        raise with_quoted_line(error) from None


def target_for(device: DeviceRef) -> str | None:
    return None if device == DeviceRef.CPU() else Accelerator(device.id).architecture


def is_overlap(error: ArgumentError) -> bool:
    """Whether the runtime refused a call, before any of it ran, for memory that is shared."""
    return "must not overlap" in str(error)


def _key_of(constant: object) -> object:
    """Tells 1 from 1.0 and from True, and 0.0 from -0.0. It keeps functions alive, since their
    addresses may be used again."""
    if isinstance(constant, tuple):
        return type(constant), *map(_key_of, constant)
    return constant if callable(constant) else repr(constant)


class Op(Declared):
    """Host code that launches kernels. Call it on arrays, or use it in a graph by `ops.custom`.

    `op[{"name": value}]` is the op with those constants set.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        super().__init__(function)
        self._preset: dict[str, object] = {}
        self._models: dict[object, Model] = {}
        if not any(parameter.is_written for parameter in self.parameters):
            raise Refusal(f"{self.name} needs an fl.Out or fl.InOut parameter").at(
                self.source.location(self.source.tree)
            )

    def __getitem__(self, constants: Mapping[str, object]) -> Op:
        names = [parameter.name for parameter in self.parameters if parameter.is_const]
        if not isinstance(constants, Mapping) or not constants.keys() <= set(names):
            raise located(
                ArgumentError, f"{self.name} has the constants {names}, but is given {constants!r}"
            )
        op = copy.copy(self)
        op._preset = {**self._preset, **constants}
        return op

    def _arguments(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Any]:
        """A value for each parameter. `args` leaves out the constants that are set."""
        free = [
            parameter.name for parameter in self.parameters if parameter.name not in self._preset
        ]
        try:
            if not self._preset:
                values = self._bind(tuple(args), dict(kwargs))
            elif len(args) > len(free):
                raise Refusal(f"{self.name}({', '.join(free)}) is given {len(args)} arguments")
            else:
                values = self._bind(
                    (), dict(zip(free, args, strict=False), **self._preset, **kwargs)
                )
        except Refusal as refusal:
            raise refusal.at_caller() from None
        return self._arguments_as_given(values)

    def _arguments_as_given(self, values: Sequence[object]) -> list[Any]:
        """Checks the constants among a value for each parameter."""
        try:
            return [
                each.annotation.accept(each.name, value)
                if isinstance(each.annotation, ConstAnnotation)
                else value
                for each, value in zip(self.parameters, values, strict=True)
            ]
        except Refusal as refusal:
            raise refusal.at_caller() from None

    def _write(self, module: Module, name: str, arguments: Sequence[Any]) -> None:
        """Adds a function for these arguments. Of an array it reads the dtype and the rank."""
        try:
            write_op(module, self, name, arguments)
        except Refusal as refusal:
            raise refusal.at(module.location) from None

    def _text(self, arguments: Sequence[Any], device: DeviceRef) -> str:
        module = Module(device, checks_bounds.get())
        self._write(module, self.name, arguments)
        return module.text()

    def _with_buffers(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Any]:
        values = self._arguments(args, kwargs)
        for number, parameter in enumerate(self.parameters):
            value = values[number]
            if isinstance(value, Tensor) and value._trace is not None:
                raise located(ArgumentError, f"in a graph, write ops.custom({self.name}, [...])")
            if parameter.tensor:
                values[number] = _runtime.view(value, f"{self.name}: {parameter.name!r}")
            elif isinstance(value, np.generic) and not parameter.is_const:
                values[number] = value.item()
        return values

    def _device_of(self, arguments: Sequence[Any]) -> DeviceRef:
        """That of the first array that it writes."""
        pairs = zip(self.parameters, arguments, strict=True)
        return next(DeviceRef.from_device(x.device) for each, x in pairs if each.is_written)

    def to_text(self, *args: object, **kwargs: object) -> str:
        """The IR for these arguments, which `ferrule-opt` and `ferrule-compile` read."""
        arguments = self._with_buffers(args, kwargs)
        return self._text(arguments, self._device_of(arguments))

    def _model_for(self, arguments: Sequence[Any], device: DeviceRef) -> Model:
        key: list[object] = [device, checks_bounds.get()]
        for parameter, value in zip(self.parameters, arguments, strict=True):
            if parameter.is_const:
                key.append(_key_of(value))
            elif parameter.tensor:
                key += (value.dtype, value.rank)
        model = self._models.get(tuple(key))
        if model is None:
            source = (self._text(arguments, device).encode(), self.source.file)
            artifact = compile_modules([source], target_for(device))
            model = self._models[tuple(key)] = Model._open(artifact, is_path=False)
        else:
            counters["cache_hits"] += 1
        return model

    def __call__(self, *args: object, **kwargs: object) -> None:
        self._run(self._with_buffers(args, kwargs))

    def _run(self, arguments: Sequence[Any]) -> None:
        """Inputs that share memory with an output are read as they were before the call."""
        model = self._model_for(arguments, self._device_of(arguments))
        pairs = [x for x in zip(self.parameters, arguments, strict=True) if not x[0].is_const]
        try:
            try:
                model.execute(*[value for _, value in pairs])
            except ArgumentError as error:
                if not is_overlap(error):
                    raise
                model.execute(*[x.copy() if y.tensor and not y.is_written else x for y, x in pairs])
        except Error as error:
            put_user_line(error)
            raise

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def kernel(function: Callable[..., None]) -> Kernel:
    """Decorates the code that each thread of a grid runs."""
    return Kernel(function)


def op(function: Callable[..., None]) -> Op:
    """Decorates the host code that launches kernels, or loops over `foreach`."""
    return Op(function)
