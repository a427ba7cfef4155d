"""MLIR modules, for those who write passes: parse, walk, print, verify, and run a pipeline.

A module never changes: `run` gives a new one. So its ops stay valid, and threads may share it.

>>> module = Module.parse('''func.func @f(%x: i32) -> i32 {
...   %zero = arith.constant 0 : i32
...   %sum = arith.addi %x, %zero : i32
...   return %sum : i32
... }''')
>>> [op.name for op in module.run("canonicalize").walk()]
['builtin.module', 'func.func', 'func.return']
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ferrule import _ir
from ferrule._buffer import FilePath, encode_path, read_file
from ferrule._graph import Graph
from ferrule.errors import ArgumentError, DTypeError, Error

__all__ = ["Block", "Location", "Module", "Operation", "PassError", "Value"]


class PassError(Error, RuntimeError):
    """A pass reported an error, or left IR that does not verify."""

    def __init__(self, message: str, pass_name: str) -> None:
        super().__init__(message, pass_name)
        self.pass_name = pass_name

    def __str__(self) -> str:
        return f"{self.args[0]} (in the pass --{self.pass_name})"


class Location(NamedTuple):
    file: str
    line: int
    column: int


class _Part:
    """Something in a module, which it keeps alive."""

    __slots__ = ("_handle", "_owner")

    def __init__(self, owner: object, handle: int) -> None:
        if type(owner).__name__ != "PyCapsule":
            raise DTypeError(f"a {type(self).__name__} comes from Module.parse or Module.load")
        self._owner, self._handle = owner, handle

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Part) and self._handle == other._handle

    def __hash__(self) -> int:
        return self._handle


class Value(_Part):
    """An op's result or a block's argument."""

    __slots__ = ()

    @property
    def type(self) -> str:
        return _ir.describe_value(self._handle)[0]

    @property
    def producer(self) -> Operation | None:
        """None for an argument."""
        handle = _ir.describe_value(self._handle)[1]
        return Operation(self._owner, handle) if handle else None

    @property
    def users(self) -> list[Operation]:
        """The op of each use, in no particular order."""
        return [Operation(self._owner, op) for op in _ir.describe_value(self._handle)[2]]

    def __str__(self) -> str:
        return _ir.name_value(self._handle).decode(errors="backslashreplace")

    def __repr__(self) -> str:
        return f"<Value {self}: {self.type}>"


class Block(_Part):
    __slots__ = ()

    @property
    def arguments(self) -> list[Value]:
        return [Value(self._owner, value) for value in _ir.describe_block(self._handle)[0]]

    @property
    def operations(self) -> list[Operation]:
        return [Operation(self._owner, op) for op in _ir.describe_block(self._handle)[1]]


class Operation(_Part):
    __slots__ = ()

    @property
    def name(self) -> str:
        return _ir.describe_op(self._handle)[0]

    @property
    def parent(self) -> Operation | None:
        handle = _ir.describe_op(self._handle)[1]
        return Operation(self._owner, handle) if handle else None

    @property
    def operands(self) -> list[Value]:
        return [Value(self._owner, value) for value in _ir.describe_op(self._handle)[2]]

    @property
    def results(self) -> list[Value]:
        return [Value(self._owner, value) for value in _ir.describe_op(self._handle)[3]]

    @property
    def regions(self) -> list[list[Block]]:
        """The blocks of each region."""
        regions = _ir.describe_op(self._handle)[4]
        return [[Block(self._owner, block) for block in region] for region in regions]

    @property
    def location(self) -> Location | None:
        """The source line that it came from, if it has one."""
        file, line, column = _ir.describe_op(self._handle)[5:]
        return None if file is None else Location(os.fsdecode(file), line, column)

    @property
    def attributes(self) -> dict[str, Any]:
        """Numbers, strings, lists and dicts as Python's, a flag as True, and others as text."""
        return _ir.describe_attributes(self._handle)

    def walk(self, name: str | None = None) -> Iterator[Operation]:
        """This op and all inside it, in the order of the text, or only those named `name`."""
        pending: list[Operation] = [self]
        while pending:
            op = pending.pop()
            if name is None or op.name == name:
                yield op
            inside = [
                each for region in op.regions for block in region for each in block.operations
            ]
            pending += reversed(inside)

    def verify(self) -> None:
        """Raise FormatError if this op, or one inside it, is not valid."""
        _ir.verify(self._handle)

    def to_text(self, *, locations: bool = False, generic: bool = False) -> str:
        return _ir.print_op(self._handle, locations, generic).decode(errors="backslashreplace")

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class Module(Operation):
    """The outermost op, with Ferrule's dialects, upstream's, and those of loaded plugins."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str | bytes, file: FilePath = "<text>", *, verify: bool = True) -> Module:
        """From MLIR text or bytecode. `file` is for locations. Raises FormatError."""
        if not isinstance(text, str | bytes):
            raise DTypeError(f"a module is parsed from str or bytes, not {type(text).__name__}")
        data = text.encode(errors="replace") if isinstance(text, str) else text
        return cls(*_ir.parse(data, encode_path(file), verify))

    @classmethod
    def load(cls, path: FilePath, *, verify: bool = True) -> Module:
        return cls.parse(read_file(path), path, verify=verify)

    @classmethod
    def from_graph(cls, graph: Graph) -> Module:
        """Its ops keep their Python lines. Weights stay behind, known by name."""
        return cls.parse(graph.to_text(locations=True))

    def to_graph(self) -> Graph:
        """For `InferenceSession.load`."""
        return Graph.parse(self.to_bytecode())

    def to_bytecode(self) -> bytes:
        return _ir.to_bytecode(self._handle)

    def run(self, pipeline: str, *, verify_each: bool = True) -> Module:
        """The module after these passes, such as "graph-simplify,graph-fuse{fuse=false}".

        Raises PassError if one fails, and ArgumentError if the text names no pipeline.
        """
        if not isinstance(pipeline, str) or "\0" in pipeline:
            raise ArgumentError(f"{pipeline!r} is not a pipeline")
        # As --pass-pipeline has it, which here would run on nested modules alone.
        if whole := re.fullmatch(r"\s*builtin\.module\((.*)\)\s*", pipeline, re.DOTALL):
            pipeline = whole[1]
        return Module(*_ir.run(self.to_bytecode(), pipeline, verify_each))
