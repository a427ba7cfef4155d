"""What the current thread or task has chosen: the graph being built, and the default dtype."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ferrule._devices import CPU, Accelerator, Device, DeviceRef, accelerator_count, open_device
from ferrule.dtype import DType, DTypeLike

if TYPE_CHECKING:
    from ferrule._trace import Trace

current_trace: ContextVar[Trace | None] = ContextVar("ferrule_trace", default=None)
_default_dtype: ContextVar[DType | None] = ContextVar("ferrule_dtype", default=None)


def defaults(
    dtype: DTypeLike | None = None, device: Device | DeviceRef | None = None
) -> tuple[DType, Device]:
    """Fill in what is not given: bfloat16 on an accelerator if there is one, else float32 on the
    CPU."""
    if device is None:
        device = Accelerator() if accelerator_count() else CPU()
    device = open_device(device)
    if dtype is None:
        dtype = _default_dtype.get() or (DType.float32 if device.is_host else DType.bfloat16)
    return DType.from_numpy(dtype), device


@contextlib.contextmanager
def default_dtype(dtype: DTypeLike) -> Iterator[None]:
    """Within the block, `defaults()` gives this dtype."""
    token = _default_dtype.set(DType.from_numpy(dtype))
    try:
        yield
    finally:
        _default_dtype.reset(token)
