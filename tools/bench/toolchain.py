"""Where the build and its tools are."""

from __future__ import annotations

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"


def llvm_tool(name: str) -> Path:
    """A program of the LLVM which Ferrule was built with."""
    found = re.search(r"^MLIR_DIR:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    if not found:
        raise RuntimeError("the build names no MLIR_DIR")
    return Path(found[1]).parents[2] / "bin" / name
