"""Reading weights from files."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

import numpy as np

from ferrule import _runtime
from ferrule._buffer import FilePath, allocating, encode_path
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, FileError, FormatError

LFS_POINTER = b"version https://git-lfs"
LFS_ADVICE = "a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"


def _with_dtype(array: Any) -> object:
    """NumPy saves bfloat16 as two bytes of no type."""
    is_bfloat16 = isinstance(array, np.ndarray) and array.dtype == np.dtype("V2")
    return array.view(DType.bfloat16.to_numpy()) if is_bfloat16 else array


def _read_npz(name: str, wanted: Collection[str] | None) -> dict[str, object]:
    import zipfile
    import zlib

    try:
        with allocating(name), open(name, "rb") as file:
            if file.peek().startswith(LFS_POINTER):
                raise ValueError(f"it is {LFS_ADVICE}")
            with np.lib.npyio.NpzFile(file) as archive:
                return {
                    key: _with_dtype(archive[key]) if wanted is None or key in wanted else None
                    for key in archive
                }
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(f"{name} cannot be read as an .npz file: {error}") from None


def read_weights(
    path: FilePath, wanted: Collection[str] | None = None, *, may_have_none: bool = False
) -> dict[str, object]:
    """Tensors that are not `wanted` are left unread, so their dtypes do not matter."""
    name = os.fsdecode(encode_path(path))
    if name.lower().endswith(".npz"):
        found = _read_npz(name, wanted)
    else:
        found = dict(_runtime.read_safetensors(os.fsencode(name), wanted))
    chosen = {key: value for key, value in found.items() if value is not None}
    if wanted and not chosen and not may_have_none:
        theirs = f"its names are like {next(iter(found))!r}" if found else "it is empty"
        raise ArgumentError(f"{name} has none of the weights, such as {min(wanted)!r}: {theirs}")
    return chosen
