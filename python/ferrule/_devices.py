"""Devices, and the names for them that graphs use."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from ferrule import _runtime
from ferrule._source import located
from ferrule.errors import DeviceError

# In the order of fr_device_kind.
KINDS = ("cpu", "gpu")


@dataclass(frozen=True)
class DeviceRef:
    """Names a device without opening it."""

    device_type: str
    id: int = 0

    def __post_init__(self) -> None:
        bits = 31 if self.device_type == "gpu" else 0
        if self.device_type not in KINDS or not isinstance(self.id, int) or self.id >> bits:
            raise located(DeviceError, f"{self.device_type}:{self.id} does not name a device")

    @classmethod
    def CPU(cls) -> DeviceRef:
        return cls("cpu")

    @classmethod
    def GPU(cls, id: int = 0) -> DeviceRef:
        return cls("gpu", id)

    @classmethod
    def from_device(cls, device: Device | DeviceRef) -> DeviceRef:
        if type(device) is DeviceRef:
            return device
        if isinstance(device, Device | DeviceRef):
            return ref_at(device._gpu)
        raise located(DeviceError, f"expected a Device or a DeviceRef, not {device!r}")

    @property
    def _gpu(self) -> int:
        return self.id if self.device_type == "gpu" else -1

    def __str__(self) -> str:
        return f"{self.device_type}:{self.id}"


class DeviceSpec(DeviceRef):
    """A request for a device, to give to `load_devices`."""

    @classmethod
    def cpu(cls) -> DeviceSpec:
        return cls("cpu")

    @classmethod
    def accelerator(cls, id: int = 0) -> DeviceSpec:
        return cls("gpu", id)


class Device:
    """An open device. Two objects for the same device are equal."""

    label: str
    id: int

    @property
    def is_host(self) -> bool:
        return self.label == "cpu"

    @property
    def _gpu(self) -> int:
        return -1 if self.is_host else self.id

    def synchronize(self) -> None:
        """Wait for the device's work. On the CPU a call has finished when it returns."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.label, self.id) == (other.label, other.id)

    def __hash__(self) -> int:
        return hash((self.label, self.id))


class CPU(Device):
    """The host's processors."""

    label = "cpu"
    id = 0

    def __repr__(self) -> str:
        return "CPU()"


class Accelerator(Device):
    """A GPU. If there is none with that number, DeviceError says why."""

    label = "gpu"

    name: str
    # The compiler's target for it, such as "sm_86" or "gfx942".
    architecture: str
    uuid: str
    total_memory: int
    # "cuda" or "hip".
    api: str
    is_simulated: bool

    def __init__(self, id: int = 0) -> None:
        self.id = DeviceRef.GPU(id).id
        try:
            facts = _runtime.describe_gpu(id)
        except DeviceError as error:
            raise located(DeviceError, str(error)) from None
        self.name, self.architecture, self.uuid, self.total_memory, api, self.is_simulated = facts
        self.api = api.lower()

    def synchronize(self) -> None:
        """Wait for the work that has been queued on this GPU."""
        _runtime.synchronize(self.id)

    def __reduce__(self) -> tuple[object, ...]:
        return Accelerator, (self.id,)

    def __repr__(self) -> str:
        return f"Accelerator(id={self.id})"


def accelerator_count() -> int:
    """The number of GPUs that Ferrule can use. The first call loads their drivers."""
    return _runtime.gpu_count()


@functools.cache
def ref_at(gpu: int) -> DeviceRef:
    """Names the GPU with that index, or for -1 the CPU."""
    return DeviceRef.CPU() if gpu < 0 else DeviceRef.GPU(gpu)


@functools.cache
def device_at(gpu: int) -> Device:
    """The GPU with that index, or for -1 the CPU."""
    return CPU() if gpu < 0 else Accelerator(gpu)


def open_device(device: Device | DeviceRef) -> Device:
    return device if isinstance(device, Device) else device_at(DeviceRef.from_device(device)._gpu)


def load_devices(specs: Iterable[DeviceSpec]) -> list[Device]:
    """Open each device."""
    return [open_device(spec) for spec in specs]
