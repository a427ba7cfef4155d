"""Text with run-time numbers in it, for `print` and `assert`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ferrule.lang._arrays import Array, Flat
from ferrule.lang._numbers import Number, Vector
from ferrule.lang._source import Refusal
from ferrule.lang._writer import current, quote


class _Field(NamedTuple):
    number: Number
    style: str


@dataclass(frozen=True)
class Text:
    parts: tuple[str | _Field, ...]

    @staticmethod
    def join(texts: Iterable[str | Text], separator: str = "") -> str | Text:
        parts: list[str | _Field] = []
        for number, text in enumerate(texts):
            parts += [separator] * (number > 0)
            parts += text.parts if isinstance(text, Text) else [text]
        words = [part for part in parts if isinstance(part, str)]
        return "".join(words) if len(words) == len(parts) else Text(tuple(parts))

    @staticmethod
    def of(value: object, style: str = "") -> str | Text:
        if isinstance(value, Text):
            return value
        if isinstance(value, Array | Flat):
            raise Refusal(f"{value!r} cannot be shown whole: show its elements or its shape")
        if isinstance(value, Vector | tuple):
            ends = "[]" if isinstance(value, Vector) else ("(", ",)" if len(value) == 1 else ")")
            return Text.join(
                [ends[0], Text.join([Text.of(x, style) for x in value], ", "), ends[1]]
            )
        if not isinstance(value, Number):
            return format(value, style)
        if style and not (value.dtype.is_float() and re.fullmatch(r"\.\d\d?[efg]", style)):
            raise Refusal(f"the format {style!r} is not supported: floats take .3f, .3e or .3g")
        return Text((_Field(value, style),))


def _split(text: str | Text) -> tuple[list[str | _Field], list[Number]]:
    parts = text.parts if isinstance(text, Text) else [text]
    escaped = [part.replace("{", "{{") if isinstance(part, str) else part for part in parts]
    return escaped, [part.number for part in parts if isinstance(part, _Field)]


def _sign_of(field: _Field) -> str:
    return "u" * field.number.dtype.name.startswith("uint")


def check_message(value: object) -> tuple[str, list[Number]]:
    """The message of a kernel.check, and its values."""
    parts, numbers = _split(Text.of(value))
    if len(numbers) > 4 or not all(number.dtype.is_integral() for number in numbers):
        raise Refusal("the message of an assert can show up to four integers: print the rest")
    places = iter(range(4))
    message = (x if isinstance(x, str) else f"{{{next(places)}{_sign_of(x)}}}" for x in parts)
    return "".join(message), numbers


def print_values(*values: object, sep: str = " ", end: str = "\n", flush: bool = True) -> None:
    parts, numbers = _split(Text.join([Text.join(map(Text.of, values), sep), end]))
    text = "".join(x if isinstance(x, str) else f"{{{x.style or _sign_of(x)}}}" for x in parts)
    current().emit_op("kernel.print", numbers, f"format = {quote(text)} {{}}")
