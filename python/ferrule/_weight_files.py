"""Reading weights from files."""

from __future__ import annotations

import os
from collections.abc import Collection

import numpy as np

from ferrule import _runtime
from ferrule._buffer import FilePath, encode_path
from ferrule.errors import ArgumentError, FileError, FormatError


def _read_npz(name: str, wanted: Collection[str] | None) -> dict[str, object]:
    import zipfile
    import zlib

    try:
        with open(name, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {k: archive[k] if wanted is None or k in wanted else None for k in archive}
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise FormatError(f"{name} cannot be read as an .npz file: {error}") from None


def read_weights(path: FilePath, wanted: Collection[str] | None = None) -> dict[str, object]:
    """Tensors that are not `wanted` are left unread, so their dtypes do not matter."""
    name = os.fsdecode(encode_path(path))
    if name.lower().endswith(".npz"):
        found = _read_npz(name, wanted)
    else:
        found = dict(_runtime.read_safetensors(os.fsencode(name), wanted))
    chosen = {key: value for key, value in found.items() if value is not None}
    if wanted and not chosen:
        theirs = f"its names are like {next(iter(found))!r}" if found else "it is empty"
        raise ArgumentError(f"{name} has none of the weights, such as {min(wanted)!r}: {theirs}")
    return chosen
