"""The dtypes and shapes of an op's outputs, where the caller gives none."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ferrule._dim import Dim
from ferrule._source import located
from ferrule.errors import ShapeError
from ferrule.lang._signature import Parameter

_ARITHMETIC: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.USub: operator.neg,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": lambda x, y: (x + y - abs(x - y)) // 2,
    "max": lambda x, y: (x + y + abs(x - y)) // 2,
}
_ON_DIMS = {"min": "minimum", "max": "maximum"}
_SYMBOL = re.compile(r'"(?:[^"\\]|\\.)*"|\b[A-Za-z_][\w$.]*(?![\w$.(])')


def _name_of(symbol: str) -> str:
    """A name that is no plain word is quoted, with MLIR's escapes."""
    quoted = symbol.strip('"').replace("\\\\", "\\5C").encode()
    return re.sub(rb"\\(..)", lambda byte: bytes.fromhex(byte[1].decode()), quoted).decode()


def _evaluate(node: Any, sizes: Mapping[str, Any]) -> Any:
    """The sizes may be numbers, Dims or PyTorch's symbols."""
    if isinstance(node, ast.Constant):
        return sizes[node.value] if isinstance(node.value, str) else node.value
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        x, y = (_evaluate(argument, sizes) for argument in node.args)
        if name in _ON_DIMS and (isinstance(x, Dim) or isinstance(y, Dim)):
            x, y = (x, y) if isinstance(x, Dim) else (y, x)
            return getattr(x, _ON_DIMS[name])(y)
        return _ARITHMETIC[name](x, y)
    operands = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
    return _ARITHMETIC[type(node.op)](*(_evaluate(operand, sizes) for operand in operands))


def result_layouts(
    name: str, parameters: Sequence[Parameter], arrays: Mapping[str, Any]
) -> list[tuple[Any, tuple[Any, ...]]]:
    """The dtype and the shape of each `Out`, given the other arrays by name.

    What its annotation leaves open is as in the first of those.
    """
    sizes: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.tensor and parameter.name in arrays:
            shape = arrays[parameter.name].shape
            for dim, size in zip(parameter.tensor.shape or (), shape, strict=False):
                if isinstance(dim, Dim) and dim.name is not None:
                    sizes.setdefault(dim.name, size)

    def size_of(size: Any) -> Any:
        if not isinstance(size, Dim):
            return size
        if size.name is not None:
            return sizes[size.name]
        # With its symbols as strings, the text of a size is Python's too.
        text = _SYMBOL.sub(lambda symbol: repr(_name_of(symbol[0])), size._text)
        return _evaluate(ast.parse(text, mode="eval").body, sizes)

    layouts = []
    for parameter in parameters:
        declared = parameter.tensor
        if declared is None or not parameter.is_output:
            continue
        try:
            first: Any = next(iter(arrays.values()), None)
            shape = first.shape if declared.shape is None else map(size_of, declared.shape)
            layouts.append((declared.dtype or first.dtype, tuple(shape)))
        except (AttributeError, KeyError):
            raise located(
                ShapeError,
                f"{name}: the inputs do not say what type {parameter.name!r} has: give it",
            ) from None
    return layouts
