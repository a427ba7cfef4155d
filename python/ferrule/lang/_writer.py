"""Writing the text of kernel-dialect functions, line by line, with source locations."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ferrule._devices import DeviceRef
from ferrule.dtype import DType
from ferrule.lang._source import Location, Refusal


def quote(text: str) -> str:
    """A string literal of MLIR."""
    if "\0" in text:
        raise Refusal(f"{text!r} has a NUL character")
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % byte[0][0], os.fsencode(text))
    return f'"{escaped.decode()}"'


def dtype_text(dtype: DType) -> str:
    name = dtype.name.replace("int", "i").replace("float", "f")
    return "i1" if dtype is DType.bool else name


class Operand:
    """A value of the IR: a number or an array that is known only at run time."""

    def __init__(self) -> None:
        self.function = current()
        self.name = self.function.module.fresh_name()

    @property
    def type_text(self) -> str:
        raise NotImplementedError

    def attributes(self) -> list[str]:
        """What a function declares about it as a parameter."""
        return []


@dataclass
class Module:
    device: DeviceRef
    check_bounds: bool
    functions: list[str] = field(default_factory=list)
    location: Location = Location("", 0, 0)  # noqa: RUF009 (it is immutable)
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def fresh_name(self) -> str:
        return f"%{next(self._numbers)}"

    def fresh_symbol(self, name: str) -> str:
        return f"@{quote(f'{name}_{next(self._numbers)}')}"

    def placement(self) -> list[str]:
        """The attribute of a buffer on the op's device."""
        return [] if self.device == DeviceRef.CPU() else [f"kernel.device = {self.device.id}"]

    def text(self) -> str:
        return "\n".join(self.functions) + "\n"


@dataclass
class Region:
    lines: list[str] = field(default_factory=list)
    # Whether its ops may run even where the region would not.
    is_pure: bool = True


class Function:
    """A host function or a kernel. A kernel gains a parameter for each host value that it uses."""

    def __init__(self, module: Module, place: str, host: Function | None = None) -> None:
        self.module = module
        self.place = place  # "op", "kernel" or "foreach"
        self.region = Region()
        self.kernels: dict[str, str] = {}  # those that it launches, by symbol
        self.captures: dict[str, Operand] = {}
        # For each Dim that a parameter declares, that array and the axis.
        self.dims: dict[str, tuple[Any, int]] = dict(host.dims) if host else {}
        # In a kernel: thread_idx and its kin.
        self.geometry: dict[str, tuple[Any, ...]] = {}
        # In a foreach over an array: its position, and the arrays that must have its shape.
        self.position: object = None
        self.aligned: list[Any] = []

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextlib.contextmanager
    def writing(self, region: Region | None = None) -> Iterator[Region]:
        outer, self.region = self.region, region or Region()
        try:
            yield self.region
        finally:
            self.region = outer

    def use(self, *operands: Operand) -> str:
        for operand in operands:
            if operand.function is not self:
                self.captures[operand.name] = operand
        return ", ".join(operand.name for operand in operands)

    def location_text(self) -> str:
        file, line, column = self.module.location
        return f"loc({quote(file)}:{line}:{column})"

    def emit(self, text: str, *results: Operand, is_pure: bool = False) -> None:
        names = f"{', '.join(result.name for result in results)} = " if results else ""
        self.region.lines.append(f"{names}{text} {self.location_text()}")
        self.region.is_pure &= is_pure

    def emit_op(
        self,
        name: str,
        operands: Iterable[Operand],
        attributes: str,
        *results: Operand,
        is_pure: bool = False,
    ) -> None:
        """An op with the default syntax."""
        given = list(operands)
        types = " -> ".join(types_of(side) for side in (given, results) if side)
        text = f"{name} {self.use(*given)} {attributes}{' : ' * bool(types)}{types}"
        self.emit(text, *results, is_pure=is_pure)

    def finish(
        self, name: str, parameters: Sequence[Operand], declarations: Sequence[list[str]]
    ) -> tuple[str, str]:
        """The symbol and the text of this kernel."""
        symbol = self.module.fresh_symbol(name)
        listed = ", ".join(f"{each.name}: {each.type_text}" for each in parameters)
        attributes = [f"arg_attrs = [{', '.join(map(_dictionary, declarations))}]"]
        attributes += [f"kernel.name = {quote(name)}"]
        attributes += ["kernel.check_bounds"] * self.module.check_bounds
        head = f"kernel.func {symbol}({listed}) attributes {_dictionary(attributes)}"
        return symbol, f"{head} {block(self.region)} {self.location_text()}"

    def launch(self, kernel: tuple[str, str], arguments: Sequence[Operand]) -> None:
        symbol, self.kernels[kernel[0]] = kernel
        types = f" : {types_of(arguments)}" if arguments else ""
        self.emit(f"kernel.launch {symbol}({self.use(*arguments)}){types}")

    def finish_entry(
        self,
        symbol: str,
        name: str,
        parameters: Sequence[Operand],
        declarations: Sequence[list[str]],
    ) -> None:
        self.emit("return")
        body, pairs = block(self.region), zip(parameters, declarations, strict=True)
        listed = ", ".join(f"{x.name}: {x.type_text} {_dictionary(y)}" for x, y in pairs)
        # The body of a loop may have been written more than once.
        self.module.functions += [text for used, text in self.kernels.items() if used in body]
        self.module.functions.append(
            f"func.func @{quote(symbol)}({listed}) attributes {{kernel.name = {quote(name)}}} "
            f"{body} {self.location_text()}"
        )


def _dictionary(attributes: list[str]) -> str:
    return f"{{{', '.join(attributes)}}}"


def types_of(operands: Iterable[Operand]) -> str:
    return ", ".join(operand.type_text for operand in operands)


def block(region: Region) -> str:
    lines = "\n".join(region.lines).replace("\n", "\n  ")
    return f"{{\n  {lines}\n}}"


_current: ContextVar[Function | None] = ContextVar("ferrule_lang_function", default=None)


def current() -> Function:
    function = _current.get()
    if function is None:
        raise Refusal("this works only inside an fl.kernel or an fl.op").at_caller()
    return function


def inside(what: str, *places: str) -> Function:
    """The current function, which must be one of `places`."""
    function = current()
    if function.place not in places:
        names = {"op": "the body of an op", "kernel": "a kernel", "foreach": "an fl.foreach loop"}
        wanted = " or ".join(names[place] for place in places)
        raise Refusal(f"{what} belongs in {wanted}, not in {names[function.place]}")
    return function
