"""Devices and the memory on them."""

from ferrule._buffer import Buffer, load_safetensors
from ferrule._devices import CPU, Accelerator, Device, DeviceSpec, accelerator_count, load_devices

Tensor = Buffer

__all__ = [
    "CPU",
    "Accelerator",
    "Buffer",
    "Device",
    "DeviceSpec",
    "Tensor",
    "accelerator_count",
    "load_devices",
    "load_safetensors",
]
