"""Loading plugins, and a function for each graph op that they add."""

from __future__ import annotations

import numbers
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from ferrule import functional
from ferrule._buffer import FilePath, encode_path
from ferrule._cache import origin
from ferrule._dim import integer, is_listed
from ferrule._ops.operation import VALUES, operation
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import building
from ferrule.errors import DTypeError

_seen: set[str] = set()


@operation(operands=VALUES)
def _apply(
    name: str, operands: Sequence[TensorLike], attributes: tuple[tuple[str, object], ...]
) -> Tensor:
    trace = building()
    return trace.tensor(trace.builder.apply(name, trace.values(operands), attributes))


def _encode(op: str, name: str, kind: str | None, value: Any) -> object:
    """The Python type that stands for the attribute's kind. None is a flag that is set."""
    if kind == "unit":
        return None
    if kind == "float" and isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, bool | float) or (isinstance(value, str) and "\0" not in value):
        return value
    if is_listed(value):
        return tuple([integer(each, f"an item of {op}'s {name}") for each in value])
    if isinstance(value, numbers.Integral):
        return int(value)
    raise located(DTypeError, f"{op}: {value!r} cannot be the attribute {name!r}")


def _function(op: str, summary: str, declared: str) -> Callable[..., Tensor]:
    kinds = dict(re.findall(r"(\w+)\??\s*:\s*(\w+)", declared))

    def function(*operands: TensorLike, **attributes: object) -> Tensor:
        encoded = [
            (name, _encode(op, name, kinds.get(name), value))
            for name, value in attributes.items()
            if value is not None and (kinds.get(name) != "unit" or value)
        ]
        return _apply(op, operands, tuple(encoded))

    function.__name__ = function.__qualname__ = op
    function.__module__, function.__doc__ = functional.__name__, summary
    return function


def load_plugin(path: FilePath) -> None:
    """Load a plugin, for the life of the process. Trust it as you would a program.

    Its dialects and passes take part in all that is parsed or compiled from now on. Each graph op
    that it adds becomes a function of `ops`, with the op's attributes as keyword arguments.
    """
    from ferrule import _compiler

    encoded = encode_path(path)
    with origin.adding_plugin(encoded):
        added = _compiler.load_plugin(encoded)
    for op, summary, attributes in added:
        if op in _seen:
            continue
        _seen.add(op)
        if hasattr(functional, op):
            warnings.warn(
                f"ops.{op} stays Ferrule's own, not the plugin's graph.{op}", stacklevel=2
            )
        else:
            setattr(functional, op, _function(op, summary, attributes))
