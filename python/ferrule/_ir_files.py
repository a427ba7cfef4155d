"""Writing a graph as IR, with its weights in a file beside it."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ferrule._graph import Graph
from ferrule.errors import FileError

_MARK = {"written_by": "ferrule-import"}


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` never holds half of a file."""
    target = path.resolve()
    partial = target.with_name(f".ferrule-{os.getpid()}.tmp")
    try:
        yield partial
        partial.replace(target)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _is_ours(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return bool(file.metadata() == _MARK)
    except (OSError, SafetensorError):
        return False


def write_ir(graph: Graph, path: Path) -> None:
    weights = graph._trace.captures.weights.items()
    arrays = {
        name: weight.snapshot.to_numpy() for name, weight in weights if weight.snapshot is not None
    }
    # A published model's folder often has a checkpoint of that name.
    beside = path.with_suffix(".safetensors")
    is_taken = beside.exists() and not _is_ours(beside)
    if is_taken and arrays:
        raise FileError(
            f"the weights would replace {beside}, which ferrule-import did not write; give the "
            "output another name"
        )
    with _replacing(path) as partial:
        partial.write_text(graph.to_text(locations=True), encoding="utf-8")
    if is_taken:
        return
    try:
        with _replacing(beside) as partial:
            save_file(arrays, partial, _MARK)
            shutil.copymode(path, partial)  # safetensors ignores the umask
    except SafetensorError as error:
        raise FileError(f"cannot write {beside}: {error}") from None
