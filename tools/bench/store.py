"""Files that are slow to make, kept from run to run: exported models, and peers' compiled code."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

VARIABLE = "FERRULE_BENCH_CACHE"


def folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get(VARIABLE) or caches / "ferrule-bench")


def kept(name: str, key: object, write: Callable[[Path], object]) -> Path:
    """The file `name`, written if `key` is new. `write` may put other files beside it."""
    entry = folder() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    if not entry.exists():
        folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder()) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            write(draft / name)
            if not entry.exists():  # unless another run was quicker
                shutil.move(draft, entry)
    return entry / name
