"""Finding the user's source line: that of the innermost frame outside this package."""

import os
import sys
from types import CodeType
from typing import TypeVar

from ferrule.errors import Error

_E = TypeVar("_E", bound=Error)

_PACKAGE = os.path.dirname(__file__) + os.sep
_MAX_CACHED_CODES = 1024

# By identity, since hashing a code object reads all of it. An entry keeps its code alive.
_positions: dict[int, tuple[CodeType, list[tuple[int | None, ...]]]] = {}


def _column(code: CodeType, offset: int) -> int:
    if sys.version_info < (3, 11):
        return 0
    entry = _positions.get(id(code))
    if entry is None:
        if len(_positions) >= _MAX_CACHED_CODES:
            _positions.clear()
        entry = _positions[id(code)] = (code, list(code.co_positions()))
    column = entry[1][offset // 2][2]
    return 0 if column is None else column + 1


def user_location() -> tuple[str, int, int]:
    """The file, line and column. The column is 0 where Python does not record it."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back is not None:
        frame = frame.f_back
    code = frame.f_code
    return code.co_filename, frame.f_lineno or 0, _column(code, frame.f_lasti)


def is_user_frame(depth: int) -> bool:
    """Whether the function so many calls above the one that asks is outside this package."""
    return not str(sys._getframe(depth + 1).f_globals.get("__file__")).startswith(_PACKAGE)


def located(kind: type[_E], message: str) -> _E:
    """An error that starts with the user's line, as those from C do."""
    file, line, column = user_location()
    return kind(f"{file}:{line}:{column}: {message}")


def put_user_line(error: Error) -> None:
    """Start the message with the user's line, unless it does already."""
    prefix = str(located(Error, ""))
    error.args = (prefix + str(error).removeprefix(prefix),)
