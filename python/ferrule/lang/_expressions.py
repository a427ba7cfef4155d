"""Evaluating expressions. What is known while compiling stays a Python value."""

from __future__ import annotations

import ast
import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

from ferrule._dim import Dim
from ferrule.errors import CompileError
from ferrule.lang import _builtins
from ferrule.lang._arrays import Array, Flat, Span, Transposed
from ferrule.lang._flow import Unbound, Variables, choose, negation
from ferrule.lang._lists import SharedLists
from ferrule.lang._numbers import BOOL, Number, Vector
from ferrule.lang._signature import Declared
from ferrule.lang._source import Refusal, Source, captured
from ferrule.lang._text import Text
from ferrule.lang._tiles import dot
from ferrule.lang._writer import current

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: negation,
    ast.Eq: _builtins.equal,
    ast.NotEq: _builtins.not_equal,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: _builtins.contains,
    ast.NotIn: lambda item, items: negation(_builtins.contains(item, items)),
}

_INSTEAD = {
    "Lambda": "lambda is not supported: define a helper function with def, outside the kernel",
    "FunctionDef": "a nested def is not supported: define it outside, and pass it what it needs",
    "ClassDef": "a class cannot be defined here: use tuples or fl.vector",
    "Dict": "a dict is not supported: use a tuple, or fl.local for an array",
    "Set": "a set is not supported: use a tuple",
    "NamedExpr": ":= is not supported: assign in a statement of its own",
    "Try": "try is not supported, since nothing raises here: test with if",
    "Raise": 'raise is not supported: write assert condition, "message"',
    "With": "with is not supported: write its statements without it",
    "Match": "match is not supported: use if and elif",
    "Import": "import is not supported here: import at the top of the file",
    "Global": "outer variables cannot be assigned: write to an fl.Out argument",
    "Delete": "del is not supported: leave the variable unused",
    "Yield": "yield is not supported: write to an fl.Out argument, or return a tuple",
}
_INSTEAD |= {"DictComp": _INSTEAD["Dict"], "SetComp": _INSTEAD["Set"]}
_INSTEAD |= {"ImportFrom": _INSTEAD["Import"], "Nonlocal": _INSTEAD["Global"]}
_INSTEAD |= {"YieldFrom": _INSTEAD["Yield"], "TryStar": _INSTEAD["Try"]}

_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    Array: ("shape", "ndim", "size", "dtype", "flat"),
    Flat: ("shape", "ndim", "size", "dtype"),
    Vector: ("dtype", "sum", "max", "min"),
    Number: ("dtype",),
}
_LAYOUTS = ("T", "mT", "t", "transpose", "permute", "reshape", "view", "stride", "strides")


class Expressions:
    """One call of a Python function, while it is translated."""

    def __init__(self, source: Source, variables: Variables) -> None:
        self.source = source
        self.variables = variables
        self.lists = SharedLists(source)

    def locate(self, node: ast.AST) -> None:
        """Give this node's line to the ops that follow. The library's go to its caller's."""
        if not self.source.is_library:
            current().module.location = self.source.location(node)

    def visit(self, node: ast.AST) -> Any:
        module, name = current().module, type(node).__name__
        outer = module.location
        self.locate(node)
        location = module.location
        try:
            method = getattr(self, f"visit_{name}", None)
            if method is None:
                raise Refusal(_INSTEAD.get(name, f"{name} is not supported in a kernel or an op"))
            return method(node)
        except CompileError:
            raise
        except (Refusal, ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as e:
            raise Refusal(e).at(location) from None
        finally:
            module.location = outer

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            if isinstance(value, Array) and value.label in ("empty", "local", "shared"):
                value.rename(target.id)
            self.variables[target.id] = value
            if isinstance(target.ctx, ast.Store):
                self.lists.forget(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            items = _builtins.items_of(value)
            if len(items) != len(target.elts):
                raise Refusal(f"{len(items)} values cannot be given to {len(target.elts)} names")
            for inner, item in zip(target.elts, items, strict=True):
                self.assign(inner, item)
        elif isinstance(target, ast.Subscript):
            self.assign_item(target, self.visit(target.value), self.visit(target.slice), value)
        else:
            raise Refusal("only names and elements can be assigned: use a variable")

    def assign_item(self, target: ast.Subscript, whole: Any, key: Any, value: Any) -> None:
        if isinstance(whole, Array | Flat | Transposed):
            whole[key] = value
            return
        if isinstance(whole, tuple) and isinstance(target.ctx, ast.Store):
            self.lists.check_store(target)
        self.assign(target.value, _builtins.with_item(whole, key, value))

    def visit_Constant(self, node: ast.Constant) -> Any:
        return captured(repr(node.value), node.value)

    def visit_Name(self, node: ast.Name) -> Any:
        name = node.id
        value = self.variables[name] if name in self.variables else self.source.outer_value(name)
        if isinstance(value, Unbound):
            raise Refusal(f"{name!r} {value.reason}")
        return _size_named(value) if isinstance(value, Dim) else value

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        whole, name = self.visit(node.value), node.attr
        known = _ATTRIBUTES.get(type(whole))
        if isinstance(whole, Array) and whole.is_shared and name == "T":
            return Transposed(whole)
        if isinstance(whole, Array) and name in _LAYOUTS:
            raise Refusal(
                f"arrays keep their dense row-major layout here, so {whole.label}.{name} is not "
                "supported: reorder the indices instead, or use .flat"
            )
        if known is not None and name not in known:
            raise Refusal(f"{whole!r} has no attribute {name!r}; it has {', '.join(known)}")
        value = captured(ast.unparse(node), getattr(whole, name))
        return _size_named(value) if isinstance(value, Dim) else value

    def _each(self, nodes: list[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                yield from _builtins.items_of(self.visit(node.value))
            else:
                yield self.visit(node)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> Any:
        return tuple(self._each(node.elts))

    visit_List = visit_Tuple

    def _generate(self, item: ast.expr, loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            yield self.visit(item)
            return
        for value in _builtins.items_of(self.visit(loops[0].iter)):
            self.assign(loops[0].target, value)
            if all(self.visit(condition) for condition in loops[0].ifs):
                yield from self._generate(item, loops[1:])

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        outer, self.variables = self.variables, dict(self.variables)
        items = tuple(self._generate(node.elt, node.generators))
        self.variables = outer
        return items

    visit_GeneratorExp = visit_ListComp

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self.operate(node.op, self.visit(node.operand))

    def operate(self, op: ast.AST, *operands: Any) -> Any:
        if isinstance(op, ast.MatMult):
            return dot(*operands)
        for operand in operands:
            if isinstance(operand, Array | Flat) and not isinstance(op, ast.Is | ast.IsNot):
                raise Refusal(
                    f"operators take numbers, not {operand!r}: index it, in a kernel or in a loop "
                    "over fl.foreach"
                )
        return OPERATORS[type(op)](*operands)

    def visit_Compare(self, node: ast.Compare) -> Any:
        def from_link(number: int, left: Any) -> Any:
            right = self.visit(node.comparators[number])
            holds = self.operate(node.ops[number], left, right)
            if number + 1 == len(node.ops):
                return holds
            return choose(holds, lambda: from_link(number + 1, right), lambda: False)

        return from_link(0, self.visit(node.left))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_or = isinstance(node.op, ast.Or)

        def from_operand(number: int) -> Any:
            value = self.visit(node.values[number])
            if number + 1 == len(node.values):
                return value
            decided = is_or if isinstance(value, Number) and value.kind == BOOL else value
            arms: list[Any] = [functools.partial(from_operand, number + 1), lambda: decided]
            return choose(value, *(arms[::-1] if is_or else arms))

        return from_operand(0)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        then, otherwise = (functools.partial(self.visit, x) for x in (node.body, node.orelse))
        return choose(self.visit(node.test), then, otherwise)

    def visit_Slice(self, node: ast.Slice) -> Any:
        parts = (node.lower, node.upper, node.step)
        start, stop, step = (None if part is None else self.visit(part) for part in parts)
        if not any(isinstance(part, Number) for part in (start, stop, step)):
            return slice(start, stop, step)
        upper = node.upper
        if (
            node.lower is not None
            and step is None
            and isinstance(upper, ast.BinOp)
            and isinstance(upper.op, ast.Add)
            and ast.dump(upper.left) == ast.dump(node.lower)
            and type(length := self.visit(upper.right)) is int
        ):
            return Span(start, length)
        raise Refusal("a slice is a vector of a constant length: write start:start + 4")

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return _builtins.item(self.visit(node.value), self.visit(node.slice))

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return Text.join([self.visit(part) for part in node.values])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        style = "" if node.format_spec is None else self.visit(node.format_spec)
        return Text.of(self.visit(node.value), style)

    def visit_Call(self, node: ast.Call) -> Any:
        callee, args = self.visit(node.func), tuple(self._each(node.args))
        if any(keyword.arg is None for keyword in node.keywords):
            raise Refusal("** is not supported: name each argument")
        kwargs = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        if isinstance(callee, Declared):
            raise Refusal(
                f"{callee.name} cannot be called here: start a kernel with "
                "fl.launch(kernel, grid=..., block=...)(...), and share code in a plain function"
            )
        builtin = _builtins.find(callee)
        if builtin is not None:
            return builtin(*args, **kwargs)
        if not isinstance(callee, types.FunctionType) or _builtins.is_foreign(callee):
            raise Refusal(
                f"{ast.unparse(node.func)} runs only on the host, in Python: use the functions of "
                "ferrule.lang or math, or a helper that is written with them"
            )
        return self.call_helper(callee, args, kwargs)

    def call_helper(self, helper: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


def _size_named(dim: Dim) -> Any:
    known = current().dims.get(dim._text)
    if known is None:
        raise Refusal(
            f"the size {dim} has no value here, since no parameter has it as the size of an axis: "
            "declare it in an annotation, or pass it as an int"
        )
    array, axis = known
    return array.size_along(axis)
