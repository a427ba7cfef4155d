"""One custom op, registered with PyTorch in two forms: one writes its outputs, one returns them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ferrule._context import checks_bounds
from ferrule._model import Model
from ferrule._source import located
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DeviceError, DTypeError, ShapeError
from ferrule.lang._launches import Layout
from ferrule.lang._op import is_overlap
from ferrule.lang._results import result_layouts
from ferrule.lang._signature import ConstAnnotation, Parameter
from ferrule.torch._definitions import Definition, scalar_kind
from ferrule.torch._tensors import DTYPES, device_of, obstacle

_SCALARS = {int: "SymInt", float: "float", bool: "bool"}
_CONSTANTS = {**_SCALARS, int: "int", str: "str", tuple: "int[]", DType: "ScalarType"}
_CONSTANTS[object] = "Scalar"

# By each of its overloads.
REGISTERED: dict[object, CustomOp] = {}

_Tensor = torch.Tensor
_to_dlpack = torch._C._to_dlpack
_increment_version = torch._C._increment_version


def _schema_name(name: str) -> str:
    """torch.compile passes an op's arguments by keyword, beside one of its own."""
    return "mode_" if name == "mode" else name


def _schema_type(parameter: Parameter, alias: str | None) -> str:
    annotation = parameter.annotation
    if parameter.tensor:
        return f"Tensor({alias}!)" if alias and parameter.is_written else "Tensor"
    if not isinstance(annotation, ConstAnnotation):
        return _SCALARS[scalar_kind(annotation)]
    if annotation.kind not in _CONSTANTS:
        raise DTypeError(
            f"PyTorch cannot pass the constant {parameter.name!r}: make it an int, a float, a "
            "bool, a str, a tuple of ints or a DType"
        )
    return _CONSTANTS[annotation.kind]


def _torch_value(value: Any) -> Any:
    return getattr(torch, value.name) if isinstance(value, DType) else value


def ferrule_value(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return DTYPES.get(value, value)
    return tuple(value) if isinstance(value, list) else value


class _Form:
    """The arguments of one schema."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.names = tuple(parameter.name for parameter in parameters)
        self.keywords = tuple(_schema_name(name) for name in self.names)
        self.defaults = tuple(
            (position, parameter.name, _torch_value(parameter.default))
            for position, parameter in enumerate(parameters)
            if parameter.default is not inspect.Parameter.empty
        )
        self.is_plain = not self.defaults and self.keywords == self.names

    def complete(self, given: int, kwargs: dict[str, Any]) -> dict[str, Any]:
        """The keywords for PyTorch, after `given` positional arguments."""
        named = {**{name: value for at, name, value in self.defaults if at >= given}, **kwargs}
        return {_schema_name(name): value for name, value in named.items()}


class CustomOp:
    """An op of a CustomOpLibrary. Its constants come after its other arguments.

    `op(out, x)` writes to `out`, `op.functional(x)` returns it, and `op[{"name": value}]` sets
    constants. `overload` and `functional_overload` are the two as PyTorch knows them.
    """

    def __init__(self, library: torch.library.Library, definition: Definition) -> None:
        self.name = definition.name
        self._library, self._definition = library, definition
        self._parameters = sorted(definition.parameters, key=lambda each: each.is_const)
        self._constants = tuple(each.name for each in self._parameters if each.is_const)
        self._run_time_count = len(self._parameters) - len(self._constants)
        self._written = tuple(i for i, each in enumerate(self._parameters) if each.is_written)
        self._arrays = tuple(i for i, each in enumerate(self._parameters) if each.tensor)
        self._inputs = tuple(i for i, each in enumerate(self._parameters) if not each.is_output)
        if not self._written:
            raise ArgumentError(f"{self.name} has no result and writes to no argument")
        inputs = [self._parameters[i] for i in self._inputs]
        self._form, self._functional_form = _Form(self._parameters), _Form(inputs)
        self._has_backward = False
        self._models: dict[object, Model] = {}

        listed = (
            f"{_schema_type(x, f'a{i}')} {_schema_name(x.name)}"
            for i, x in enumerate(self._parameters)
        )
        self.overload = self._define(self.name, listed, "()", self._run, lambda *args: None)
        results = ", ".join(["Tensor"] * len(self._written))
        self.functional_overload = self._define(
            f"{self.name}_functional",
            (f"{_schema_type(each, None)} {_schema_name(each.name)}" for each in inputs),
            results if len(self._written) == 1 else f"({results})",
            self._run_functional,
            lambda *args: self._results_in(self._with_outputs(args)),
        )
        # The form in which Ferrule's own back end takes a call that writes.
        self._updating_overload = self._define(
            f"_{self.name}_updating",
            (f"{_schema_type(x, None)} {_schema_name(x.name)}" for x in self._parameters),
            "Tensor[]",
            self._run_updating,
            lambda *args: [torch.empty_like(args[i]) for i in self._written],
        )

    def _define(self, name: str, parameters: Any, results: str, real: Any, fake: Any) -> Any:
        library = self._library
        tags = (torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout)
        library.define(f"{name}({', '.join(parameters)}) -> {results}", tags=tags)
        library.impl(name, real, "CompositeExplicitAutograd")
        torch.library.register_fake(f"{library.ns}::{name}", fake, lib=library)
        overload = getattr(getattr(torch.ops, library.ns), name).default
        REGISTERED[overload] = self
        return overload

    def __getitem__(self, constants: Mapping[str, object]) -> Callable[..., None]:
        for name in constants:
            if name not in self._constants:
                raise located(
                    ArgumentError, f"{self.name} has the constants {self._constants}, not {name!r}"
                )
        return functools.partial(self.__call__, **constants)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if not self._form.is_plain:
            kwargs = self._form.complete(len(args), kwargs)
        if self._has_backward and torch.is_grad_enabled():
            return self._call_with_gradients(args, kwargs)
        self.overload(*args, **kwargs)
        return None

    def _call_with_gradients(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        values = [
            *args,
            *[kwargs[name] for name in self._form.keywords[len(args) :] if name in kwargs],
        ]
        is_complete = len(values) == len(self._form.names) == len(args) + len(kwargs)
        if not is_complete or not any(isinstance(x, _Tensor) and x.requires_grad for x in values):
            self.overload(*args, **kwargs)
            return
        # What the backward function saves must outlast the write to an InOut.
        inputs = [values[i].clone() if i in self._written else values[i] for i in self._inputs]
        results = self.functional_overload(*inputs)
        listed = [results] if len(self._written) == 1 else results
        for i, result in zip(self._written, listed, strict=True):
            if (values[i].dtype, values[i].shape) != (result.dtype, result.shape):
                raise ShapeError(
                    f"{self.name}: for a gradient, {self._form.names[i]!r} must be as the "
                    f"functional form makes it: {result.dtype} {list(result.shape)}"
                )
            values[i].copy_(result)

    def functional(self, *args: Any, **kwargs: Any) -> Any:
        """Takes all but the `Out` arguments, changes none, and returns each `Out` and `InOut`.

        An `Out` has the dtype and shape that it declares, or else those of the first array.
        """
        return self.functional_overload(*args, **self._functional_form.complete(len(args), kwargs))

    def register_autograd(
        self, backward: Callable[..., Any], *, setup_context: Callable[..., None] | None = None
    ) -> None:
        """As `torch.library.register_autograd` for the functional form. Both forms then have it."""
        torch.library.register_autograd(
            self.functional_overload, backward, setup_context=setup_context, lib=self._library
        )
        self._has_backward = True

    def _with_outputs(self, inputs: Sequence[Any]) -> list[Any]:
        values = dict(zip(self._functional_form.names, inputs, strict=True))
        arrays = {name: value for name, value in values.items() if isinstance(value, _Tensor)}
        device = next((array.device for array in arrays.values()), None)
        layouts = iter(result_layouts(self.name, self._parameters, arrays))
        for each in self._parameters:
            if each.is_output:
                dtype, shape = next(layouts)
                values[each.name] = torch.empty(shape, dtype=_torch_value(dtype), device=device)
            elif each.is_written:
                values[each.name] = values[each.name].clone(memory_format=torch.contiguous_format)
        return [values[name] for name in self._form.names]

    def _results_in(self, values: Sequence[Any]) -> Any:
        results = tuple(values[i] for i in self._written)
        return results[0] if len(results) == 1 else results

    def _run_functional(self, *inputs: Any) -> Any:
        values = self._with_outputs(inputs)
        self._run(*values)
        return self._results_in(values)

    def _run_updating(self, *args: Any) -> list[Any]:
        values = [x.clone() if i in self._written else x for i, x in enumerate(args)]
        self._run(*values)
        return [values[i] for i in self._written]

    def _find_model(self, values: Sequence[Any]) -> Model:
        device = values[self._written[0]].device
        described = {}
        for parameter, value in zip(self._parameters, values, strict=True):
            if isinstance(value, _Tensor) and (problem := obstacle(value)):
                kind = DeviceError if "device" in problem else DTypeError
                raise kind(f"{self.name}: {parameter.name!r} has {problem}, which Ferrule lacks")
            is_array = isinstance(value, _Tensor)
            value = Layout(DTYPES[value.dtype], value.ndim) if is_array else ferrule_value(value)
            described[parameter.name] = value
        ordered = [described[parameter.name] for parameter in self._definition.parameters]
        return self._definition.model_for(ordered, device_of(device))

    def _run(self, *values: Any) -> None:
        gpu, count = values[self._written[0]].get_device(), self._run_time_count
        # The text tells 1 from 1.0 and from True.
        key: tuple[object, ...] = (checks_bounds.get(), gpu, *map(repr, values[count:]))
        for i in self._arrays:
            key += values[i].dtype, values[i].ndim
        model = self._models.get(key)
        if model is None:
            model = self._models[key] = self._find_model(values)
        try:
            self._execute(model, [*values[:count]], gpu)
        except ArgumentError as error:
            if not is_overlap(error):
                raise
            read = set(self._arrays) - set(self._written)
            copies = [x.clone() if i in read else x for i, x in enumerate(values[:count])]
            self._execute(model, copies, gpu)
        _increment_version([values[i] for i in self._written])

    def _execute(self, model: Model, arguments: list[Any], gpu: int) -> None:
        export = _to_dlpack if gpu < 0 else _Tensor.detach
        for i in self._arrays:
            arguments[i] = export(arguments[i])
        split = self._definition.result_count
        if gpu >= 0:
            stream = torch.cuda.current_stream(gpu).cuda_stream
            model._execute_on(stream, tuple(arguments[split:]), arguments[:split] or None)
        elif split:
            model.execute(*arguments[split:], out=arguments[:split])
        else:
            model.execute(*arguments)

    def __repr__(self) -> str:
        return f"CustomOp({self.overload._schema})"
