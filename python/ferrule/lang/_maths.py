"""Maths on numbers and, lane by lane, on vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ferrule.lang._numbers import apply


def _function(name: str, on_floats: bool = True) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        return apply(name, *operands, on_floats=on_floats)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As ferrule.functional.{name}, on numbers and vectors."
    return function


sqrt, rsqrt, hypot, erf = map(_function, ["sqrt", "rsqrt", "hypot", "erf"])
exp, expm1, copysign = map(_function, ["exp", "expm1", "copysign"])
log, log1p, log2, log10 = map(_function, ["log", "log1p", "log2", "log10"])
sin, cos, tan = map(_function, ["sin", "cos", "tan"])
asin, acos, atan, atan2 = map(_function, ["asin", "acos", "atan", "atan2"])
sinh, cosh, tanh = map(_function, ["sinh", "cosh", "tanh"])
asinh, acosh, atanh = map(_function, ["asinh", "acosh", "atanh"])
floor, ceil, trunc, round = (_function(x, False) for x in ["floor", "ceil", "trunc", "round"])
minimum, maximum, sign, fmod = (_function(x, False) for x in ["minimum", "maximum", "sign", "fmod"])
isnan, isinf, isfinite = (_function(x, False) for x in ["isnan", "isinf", "isfinite"])
