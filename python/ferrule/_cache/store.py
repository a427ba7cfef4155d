"""Values by key, in the cache's folder. Both are made of numbers, text, bytes and tuples."""

from __future__ import annotations

import marshal
import os
import re
import warnings
from typing import Any, NamedTuple

from ferrule import _runtime
from ferrule._cache import origin
from ferrule._source import user_location
from ferrule.errors import ArgumentError, FileError

# Changes with what any entry holds.
_FORMAT = 1
# Of marshal. Later ones also record which objects are the same one.
KEY_VERSION = 2
_DEFAULT_SIZE = "1G"
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}

_warned: set[str] = set()


def encode(value: Any) -> bytes:
    """Tells 1 from 1.0 and from True, and 0.0 from -0.0. Raises ValueError for a subclass.

    Of a NumPy scalar it keeps only the bytes, so callers must convert those first.
    """
    return marshal.dumps(value, KEY_VERSION)


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        advice = "FERRULE_CACHE_DIR names another folder, and FERRULE_CACHE_SIZE=0 turns it off"
        warnings.warn_explicit(f"{message}. {advice}.", RuntimeWarning, *user_location()[:2])


def _whole_key(key: object) -> bytes:
    return encode((_FORMAT, origin.compiler(), key))


class Store(NamedTuple):
    folder: bytes
    limit: int

    def get(self, key: object) -> Any:
        """None if there is no such entry."""
        try:
            found = _runtime.cache_get(self.folder, _whole_key(key))
        except FileError as error:
            _warn_once(str(error))
            return None
        return None if found is None else marshal.loads(found)

    def put(self, key: object, value: object) -> None:
        try:
            _runtime.cache_put(self.folder, self.limit, _whole_key(key), encode(value))
        except FileError as error:
            _warn_once(str(error))


def _limit() -> int:
    setting = os.environ.get("FERRULE_CACHE_SIZE") or _DEFAULT_SIZE
    size = re.fullmatch(r"([0-9]{1,18})([KMG]?)", setting.upper())
    if not size:
        raise ArgumentError(f"FERRULE_CACHE_SIZE is a size such as 500M, 2G or 0, not {setting!r}")
    return min(int(size[1]) * _UNITS[size[2]], 2**63)


def _folder() -> str | None:
    if chosen := os.environ.get("FERRULE_CACHE_DIR"):
        return os.path.expanduser(chosen)
    for base in os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache"):
        if os.path.isabs(base):
            return os.path.join(base, "ferrule")
    _warn_once("there is no home folder for the cache")
    return None


def current_store() -> Store | None:
    """None if the cache is off."""
    limit = _limit()
    folder = _folder() if limit else None
    return Store(os.fsencode(folder), limit) if folder else None
