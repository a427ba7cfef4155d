"""What the annotations of a kernel or an op declare."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ferrule._dim import Dim, Size
from ferrule.dtype import DType
from ferrule.lang._source import Refusal, Source, captured


@dataclass(frozen=True)
class TensorAnnotation:
    """`In`, `Out` or `InOut`. None stands for any dtype, or for any rank and sizes."""

    access: str
    dtype: DType | None = None
    shape: tuple[Size, ...] | None = None

    def __getitem__(self, key: Any) -> TensorAnnotation:
        dtype, *sizes = key if isinstance(key, tuple) and key else [key]
        shape = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes or None
        if not isinstance(dtype, DType | None) or not all(map(_is_size, shape or ())):
            raise Refusal(
                f"write fl.{self.access}[dtype, size, ...], where the dtype is None or one such as "
                "fl.f32, and each size is a natural number or an fl.Dim"
            ).at_caller()
        return replace(self, dtype=dtype, shape=None if shape is None else tuple(shape))


def _is_size(size: object) -> bool:
    return isinstance(size, Dim) or (type(size) is int and size >= 0)


@dataclass(frozen=True)
class ConstAnnotation:
    """`Const`: a value that is part of the code."""

    kind: type = object

    def __getitem__(self, kind: type) -> ConstAnnotation:
        if not isinstance(kind, type):
            raise Refusal("write fl.Const[type], as in fl.Const[int]").at_caller()
        return ConstAnnotation(kind)

    def accept(self, name: str, value: Any) -> object:
        value = captured(name, value)
        if self.kind is float and type(value) is int:
            return float(value)
        if self.kind is int and isinstance(value, bool):
            return operator.index(value)
        if not isinstance(value, self.kind):
            raise Refusal(f"the constant {name!r} must be {self.kind.__name__}, not {value!r}")
        return value


# A run-time scalar is annotated with int, float, bool or a dtype.
Annotation = TensorAnnotation | ConstAnnotation | DType | type


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Annotation
    default: object = inspect.Parameter.empty

    @property
    def tensor(self) -> TensorAnnotation | None:
        return self.annotation if isinstance(self.annotation, TensorAnnotation) else None

    @property
    def is_const(self) -> bool:
        return isinstance(self.annotation, ConstAnnotation)

    @property
    def is_written(self) -> bool:
        return self.tensor is not None and self.tensor.access != "In"

    @property
    def is_output(self) -> bool:
        return self.tensor is not None and self.tensor.access == "Out"


class Declared:
    """A Python function whose parameters are all annotated."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.source = Source(function)
        self.name = self.__name__ = function.__name__
        self.__doc__ = function.__doc__
        self.signature = inspect.signature(function)
        self.parameters = [self._read(each) for each in self.signature.parameters.values()]

    def _read(self, parameter: inspect.Parameter) -> Parameter:
        annotation = parameter.annotation
        if isinstance(annotation, str):
            annotation = eval(annotation, self.source.function.__globals__, self.source.closure())
        is_valid = isinstance(annotation, TensorAnnotation | ConstAnnotation | DType) or any(
            annotation is kind for kind in (int, float, bool)
        )
        if not is_valid or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise Refusal(
                f"annotate the parameter {parameter.name!r} of {self.name} with fl.In, fl.Out, "
                "fl.InOut, fl.Const, int, float, bool or a dtype; *args and **kwargs are not "
                "supported"
            ).at(self.source.location(self.source.tree))
        return Parameter(parameter.name, annotation, parameter.default)

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[Any, ...]:
        """A value for each parameter."""
        if not kwargs and len(args) == len(self.parameters):
            return args
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise Refusal(
                f"{self.name}({names}) is given {len(args) + len(kwargs)} arguments: {error}"
            ) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())


class Kernel(Declared):
    """Code that each thread of a grid runs. An op starts it with `launch`."""

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise Refusal(
            f"{self.name} is a kernel: start it from an fl.op, with "
            f"fl.launch({self.name}, grid=..., block=...)(...)"
        ).at_caller()

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"
