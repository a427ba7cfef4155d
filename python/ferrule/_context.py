"""What the current thread or task has chosen: the graph being built, and the settings."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ferrule._devices import Device, DeviceRef, accelerator_count, device_at, open_device
from ferrule.dtype import DType, DTypeLike

if TYPE_CHECKING:
    from ferrule._trace import Trace

current_trace: ContextVar[Trace | None] = ContextVar("ferrule_trace", default=None)
_default_dtype: ContextVar[DType | None] = ContextVar("ferrule_dtype", default=None)
_default_device: ContextVar[Device | None] = ContextVar("ferrule_device", default=None)
checks_bounds = ContextVar(
    "ferrule_check_bounds", default=os.environ.get("FERRULE_CHECK_BOUNDS", "0") not in ("", "0")
)


def choices() -> object:
    """All that may make one function trace differently."""
    return _default_dtype.get(), _default_device.get(), checks_bounds.get()


def dtype_on(device: Device | DeviceRef, dtype: DTypeLike | None = None) -> DType:
    """`dtype`, or else the default for that device, which need not exist."""
    if dtype is not None:
        return DType.from_numpy(dtype)
    return _default_dtype.get() or (DType.float32 if device._gpu < 0 else DType.bfloat16)


def placement(device: Device | DeviceRef | None) -> DeviceRef:
    """`device`, or else where a new tensor goes: with the current graph's, or by `defaults()`."""
    if device is not None:
        return DeviceRef.from_device(device)
    trace = current_trace.get()
    return trace.placement() if trace else DeviceRef.from_device(defaults()[1])


def defaults(
    dtype: DTypeLike | None = None, device: Device | DeviceRef | None = None
) -> tuple[DType, Device]:
    """Fill in what is not given: bfloat16 on an accelerator if there is one, else float32 on the
    CPU."""
    if device is None:
        device = _default_device.get() or device_at(0 if accelerator_count() else -1)
    device = open_device(device)
    return dtype_on(device, dtype), device


@contextlib.contextmanager
def default_dtype(dtype: DTypeLike) -> Iterator[None]:
    """Within the block, `defaults()` gives this dtype."""
    token = _default_dtype.set(DType.from_numpy(dtype))
    try:
        yield
    finally:
        _default_dtype.reset(token)


@contextlib.contextmanager
def default_device(device: Device | DeviceRef) -> Iterator[None]:
    """Within the block, `defaults()` gives this device."""
    token = _default_device.set(open_device(device))
    try:
        yield
    finally:
        _default_device.reset(token)
