"""check_double.py LIBRARY STEM: launches the kernels of STEM.CHIP and STEM.faults.CHIP."""

import ctypes
import os
import struct
import sys
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np

# A fault ruins its device, so there are spare ones.
os.environ["HIP_DOUBLE_CHIPS"] = "gfx1100" + ",gfx942" * 6
hip = ctypes.CDLL(sys.argv[1])
hip.hipGetErrorString.restype = ctypes.c_char_p


class HipError(Exception):
    pass


def call(name, *arguments):
    if error := getattr(hip, name)(*arguments):
        raise HipError(hip.hipGetErrorString(error).decode())


def launch(image, name, threads, layout, *arguments, skew=0):
    """Runs one block. Arrays are copied to the device, and returned as the kernel left them."""
    module, kernel, arrays = c_void_p(), c_void_p(), []
    call("hipModuleLoadData", byref(module), Path(f"{sys.argv[2]}.{image}").read_bytes())
    call("hipModuleGetFunction", byref(kernel), module, name.encode())

    def upload(array):
        memory, size = c_void_p(), c_size_t(array.nbytes)
        call("hipMalloc", byref(memory), size)
        call("hipMemcpyHtoDAsync", memory, c_void_p(array.ctypes.data), size, None)
        arrays.append((np.empty_like(array), memory, size))
        return memory.value + skew

    values = [upload(x) if isinstance(x, np.ndarray) else x for x in arguments]
    packed = struct.pack(layout, *values)
    buffer, size = ctypes.create_string_buffer(packed), c_size_t(len(packed))
    extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 3)
    call("hipModuleLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, None, None, extra)
    call("hipDeviceSynchronize")
    for array, memory, size in arrays:
        call("hipMemcpyDtoHAsync", c_void_p(array.ctypes.data), memory, size, None)
    call("hipModuleUnload", module)
    return [array for array, _, _ in arrays]


def refused(message, *arguments, **options):
    with np.testing.assert_raises_regex(HipError, message):
        launch(*arguments, **options)


equal = np.testing.assert_array_equal
x, ids = np.arange(256, dtype=np.float32), np.arange(128, dtype=np.int32)
halves = np.array([1.0078125, -3, 1e-40, np.inf, np.nan, 3e38, 0.1, 77], ml_dtypes.bfloat16)

for device, (chip, wave) in enumerate([("gfx1100", 32), ("gfx942", 64)]):
    call("hipSetDevice", device)
    equal(launch(chip, "axpy", 128, "PiPf", x, 64, x, 2)[1], 3 * x)
    equal(launch(chip, "exchange", 256, "P", x)[0], (x + x[np.arange(256) ^ 1])[::-1])
    equal(launch(chip, "scratch", 1, "P", x[:8])[0], x[7::-1])
    equal(launch(f"faults.{chip}", "broadcast", 128, "Pi", ids, wave)[0], ids | wave - 1)
    at = np.array([3, 2, 1, 0, 9, 8, 256, 7, -1, 0, 0, 0], np.int32)
    _, found, failure = launch(chip, "lookup", 3, "PiPP", x, 256, at, np.zeros(1, np.int64))
    equal(found.view(np.float32)[[0, 1, 4, 7]], [3, 2, 9, 7])
    equal([found[6], failure[0]], [256, 2])
    wide = halves.astype(np.float32)
    with np.errstate(over="ignore"):
        expected = (wide * wide + wide).astype(halves.dtype).astype(np.float32)
    equal(launch(chip, "narrow", 1, "PP", halves, halves)[1].astype(np.float32), expected)

equal(launch("faults.gfx942", "race", 64, "Pi", ids[:64], 63)[0][:32], -1)
refused("code is for gfx1100, but the device is a gfx942", "gfx1100", "scratch", 1, "P", x)
refused("axpy takes 28 bytes of arguments, not 24", "gfx942", "axpy", 128, "=QiQf", x, 1, x, 2)
refused("axpy cannot run 1 blocks of 64 threads", "gfx942", "axpy", 64, "PiPf", x, 1, x, 2)
refused(r"out of bounds in axpy.*thread \(64,", "gfx942", "axpy", 128, "PiPf", x, 65, x, 2)
refused("out of bounds in axpy", "gfx942", "scratch", 1, "P", x)
call("hipSetDevice", 2)
refused("misaligned access in axpy", "gfx942", "axpy", 128, "PiPf", x, 1, x, 2, skew=4)
call("hipSetDevice", 3)
refused("out of bounds in race", "faults.gfx942", "race", 65, "Pi", ids, 63)
call("hipSetDevice", 4)
refused(r"divergent barrier in diverge.*thread \(5,", "faults.gfx942", "diverge", 64, "i", 5)
call("hipSetDevice", 5)
refused("out of bounds in scratch", "gfx942", "scratch", 1, "P", x.ctypes.data)
call("hipSetDevice", 6)
equal(launch("gfx942", "axpy", 128, "PiPf", x, 64, x, 2)[1], 3 * x)
