"""Where a call's time goes."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from ferrule import _runtime
from ferrule._buffer import FilePath, encode_path


@dataclass(frozen=True)
class KernelTotals:
    """One kernel's launches from one source line. Amounts that depend on data are NaN."""

    kernel: str
    file: str
    line: int
    launches: int
    seconds: float
    operations: float
    bytes: float


class Profile:
    """What `Model.profile` gives. Printed, it is a table with the slowest kernel first."""

    def __init__(self) -> None:
        self._handle = _runtime.profile_create()

    @property
    def kernels(self) -> list[KernelTotals]:
        """In the order of their first launches."""
        numbers = itertools.count()
        rows = iter(lambda: _runtime.profile_kernel(self._handle, next(numbers)), None)
        return [KernelTotals(*row) for row in rows]

    def save_trace(self, path: FilePath) -> None:
        """Write each launch to a JSON file that Perfetto opens."""
        _runtime.profile_save_trace(self._handle, encode_path(path))

    def __repr__(self) -> str:
        return _runtime.profile_table(self._handle).rstrip()
