"""The conditions on its inputs' sizes under which a program was exported.

PyTorch keeps them as Python text, such as `L['x'].size()[0] % 2 == 0`, which is read and never run.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_unflatten

from ferrule._tensor import Tensor
from ferrule.errors import UnsupportedError
from ferrule.torch._numbers import compute

_NAMES = {"mult": "mul", "div": "truediv", "usub": "neg", "noteq": "ne", "lte": "le", "gte": "ge"}


def _name_of(operator: ast.AST) -> str:
    name = type(operator).__name__.lower().removeprefix("bit")
    return _NAMES.get(name, name)


class Guards:
    def __init__(
        self, program: ExportedProgram, examples: list[Any], size_of: Callable[[Any], Any]
    ) -> None:
        """`examples` are the user's inputs, flattened, as they were traced."""
        self.texts: list[str] = getattr(program, "_guards_code", [])
        self._size_of = size_of
        if not self.texts:
            return
        args, self._keywords = tree_unflatten(examples, program.call_spec.in_spec)
        names = program.module_call_graph[0].signature.forward_arg_names or []
        self._arguments = {"flat_args": examples, **dict(zip(names, args, strict=False))}
        self._arguments |= self._keywords

    def _argument(self, name: str) -> Any:
        if name in self._arguments:
            return self._arguments[name]
        # What is left is *args, whose items are numbered, or **kwargs.
        numbered = (f"{name}_{i}" for i in itertools.count())
        items = itertools.takewhile(self._arguments.__contains__, numbered)
        return [self._arguments[each] for each in items] or self._keywords

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Subscript(ast.Name("L"), ast.Constant(str(name))):
                return self._argument(name)
            case ast.Subscript(whole, ast.Constant(key)):
                return self._value(whole)[key]
            case ast.Call(ast.Attribute(tensor, "size" | "stride" | "storage_offset" as what), []):
                return getattr(self._value(tensor), what)()
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands):
                return self._compute(name, *operands)
            case ast.Attribute(whole, name):
                return getattr(self._value(whole), name)
            case ast.BinOp(x, operator, y):
                return self._compute(_name_of(operator), x, y)
            case ast.UnaryOp(operator, x):
                return self._compute(_name_of(operator), x)
            case ast.BoolOp(operator, operands):
                return self._compute(_name_of(operator), *operands)
            case ast.IfExp(condition, x, y):
                return self._compute("ite", condition, x, y)
            case ast.Compare(first, operators, rest):
                steps = zip(operators, [first, *rest], rest, strict=False)
                return compute("and", *(self._compute(_name_of(op), x, y) for op, x, y in steps))
        raise UnsupportedError(ast.unparse(node))

    def _compute(self, name: str, *operands: ast.expr) -> Tensor:
        values = map(self._value, operands)
        return compute(
            name, *(self._size_of(x) if isinstance(x, torch.SymInt) else x for x in values)
        )

    def condition(self, text: str) -> Any:
        """None if it is about something that cannot be followed."""
        try:
            return self._value(ast.parse(text, mode="eval").body)
        except (UnsupportedError, AttributeError, LookupError, SyntaxError, TypeError):
            return None
