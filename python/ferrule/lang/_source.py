"""A function's syntax tree, the names that it captures, and errors that quote its lines."""

from __future__ import annotations

import ast
import builtins
import contextlib
import enum
import inspect
import linecache
import re
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ferrule._dim import Dim
from ferrule._source import user_location
from ferrule.errors import CompileError, Error


class Location(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Refusal(Exception):
    """A mistake whose line is not known yet."""

    def at(self, location: Location) -> CompileError:
        return CompileError(f"{location}: {self}{_quote(location)}")

    def at_caller(self) -> CompileError:
        return self.at(Location(*user_location()))


def _quote(location: Location) -> str:
    line = linecache.getline(location.file, location.line).rstrip()
    before = line.encode()[: max(location.column - 1, 0)].decode(errors="ignore").lstrip()
    return f"\n    {line.lstrip()}\n    {' ' * len(before)}^" if line else ""


def with_quoted_line(error: Error) -> Error:
    """The compiler's first complaint, if it has a location."""
    found = re.match(r"(.+?):(\d+):(\d+): (?:kernel\.\w+: )?(.*)", str(error))
    if found is None:
        return error
    return Refusal(found[4]).at(Location(found[1], int(found[2]), int(found[3])))


def captured(name: str, value: Any) -> Any:
    """`value`, if compiled code can hold it as a constant."""
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    if isinstance(value, tuple):
        items = [captured(name, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    immutable = int | float | str | range | enum.Enum | Dim | types.ModuleType | None
    is_ours = type(value).__module__.startswith("ferrule.lang.")
    is_function = inspect.isroutine(value) or isinstance(value, type | np.ufunc)
    if isinstance(value, immutable) or is_ours or is_function:
        return value
    is_array = hasattr(value, "__dlpack__")
    advice = "pass it as an fl.In argument" if is_array else "use numbers or a tuple of them"
    raise Refusal(
        f"{name!r} is a {type(value).__name__}, which exists only on the host, in Python: {advice}"
    )


class Source:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
            raise Refusal(f"{function!r} must be a function that is written with def").at_caller()
        self.function = function
        self.file = function.__code__.co_filename
        try:
            lines, first = inspect.getsourcelines(function.__code__)
        except OSError:
            raise Refusal(
                f"the source of {function.__name__} cannot be read: define it in a file or a "
                "notebook"
            ).at_caller() from None
        # Keeping the indentation keeps the columns.
        is_nested = lines[0][0].isspace()
        module = ast.parse("if 1:\n" * is_nested + "".join(lines))
        ast.increment_lineno(module, first - 1 - is_nested)
        tree = next(node for node in ast.walk(module) if hasattr(node, "decorator_list"))
        if not isinstance(tree, ast.FunctionDef):
            raise Refusal("async is not supported: write a plain def").at(self.location(tree))
        self.tree = tree
        self.is_library = function.__module__.startswith("ferrule.lang.")
        self.last_reads: dict[str, int] = {}
        for node in ast.walk(tree):
            name = node.target if isinstance(node, ast.AugAssign) else node
            if isinstance(name, ast.Name) and (name is not node or type(name.ctx) is ast.Load):
                self.last_reads[name.id] = max(name.lineno, self.last_reads.get(name.id, 0))

    def location(self, node: Any) -> Location:
        return Location(self.file, node.lineno, node.col_offset + 1)

    def closure(self) -> dict[str, Any]:
        values = {}
        cells = self.function.__closure__ or ()
        for name, cell in zip(self.function.__code__.co_freevars, cells, strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                values[name] = cell.cell_contents
        return values

    def outer_value(self, name: str) -> Any:
        if name in self.function.__code__.co_varnames:
            raise Refusal(f"{name!r} is used before it is assigned")
        for names in (self.closure(), self.function.__globals__, vars(builtins)):
            if name in names:
                return captured(name, names[name])
        raise Refusal(f"{name!r} is not defined")
