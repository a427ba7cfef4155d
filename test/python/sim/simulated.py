"""Drives libferrule-sim through the CUDA Driver API, with none of Ferrule's runtime between."""

import ctypes
import functools
import importlib.util
import json
import os
import re
import shutil
import subprocess
import tempfile
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from unittest import mock

import numpy as np

PACKAGE = Path(importlib.util.find_spec("ferrule").origin).parent
LIBRARY = next(
    path
    for folder in (PACKAGE, PACKAGE.parent.parent / "lib")
    if (path := folder / "libferrule-sim.so").exists()
)
INPUTS = Path(__file__).parent / "Inputs"


class DriverError(Exception):
    """Reads "NAME: what the simulator says"."""


def run_tool(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Driver:
    """A driver of its own, as a new process would have, that has read `settings`."""

    def __init__(self, devices, **settings):
        with tempfile.TemporaryDirectory() as folder:
            self.library = ctypes.CDLL(shutil.copy(LIBRARY, folder))
        self.library.fr_sim_finding.restype = ctypes.c_char_p
        self.library.fr_sim_counters.restype = c_size_t
        others = {k: v for k, v in os.environ.items() if not k.startswith(("FERRULE_", "CUDA_"))}
        with mock.patch.dict(os.environ, others | {"FERRULE_SIM": devices} | settings, clear=True):
            self.cuInit(0)

    def __getattr__(self, name):
        function = getattr(self.library, name)

        def call(*arguments):
            if code := function(*[c_uint64(a) if isinstance(a, int) else a for a in arguments]):
                error = ctypes.c_char_p()
                self.library.cuGetErrorName(code, byref(error))
                finding = self.library.fr_sim_finding().decode(errors="replace")
                raise DriverError(f"{error.value.decode().removeprefix('CUDA_ERROR_')}: {finding}")

        return call

    def get(self, name, *arguments):
        """Calls a function whose first parameter is its result."""
        result = c_uint64()
        getattr(self, name)(byref(result), *arguments)
        return result.value

    def enter(self, device=0):
        context = self.get("cuDevicePrimaryCtxRetain", device)
        self.cuCtxSetCurrent(context)
        return context

    def reset(self):
        self.cuDevicePrimaryCtxRelease_v2(0)
        self.library.fr_sim_reset_counters()
        self.enter()

    def upload(self, array):
        array = np.ascontiguousarray(array)
        pointer = self.get("cuMemAlloc_v2", array.nbytes)
        self.cuMemcpyHtoD_v2(pointer, array.ctypes.data, array.nbytes)
        return pointer

    def download(self, pointer, array):
        self.cuMemcpyDtoH_v2(array.ctypes.data, pointer, array.nbytes)
        return array

    def load(self, ptx):
        return self.get("cuModuleLoadData", ptx if isinstance(ptx, bytes) else ptx.encode())

    def function(self, module, name="k"):
        return self.get("cuModuleGetFunction", module, name.encode())

    def launch(self, function, *values, grid=1, block=32, shared=0, stream=0):
        """Python integers are pointers. Other values are NumPy scalars, or bytes."""
        raw = [bytes(memoryview(np.uint64(v) if isinstance(v, int) else v)) for v in values]
        pointers = (ctypes.c_char_p * len(raw))(*raw)
        extents = [int(n) for size in (grid, block) for n in (*np.atleast_1d(size), 1, 1)[:3]]
        self.cuLaunchKernel(function, *extents, shared, stream, pointers, c_void_p())

    def launch_packed(self, function, packed, block):
        size = c_size_t(len(packed))
        extra = (c_void_p * 5)(1, ctypes.cast(packed, c_void_p), 2, ctypes.addressof(size), 0)
        self.cuLaunchKernel(function, 1, 1, 1, block, 1, 1, 0, 0, 0, extra)

    def run(self, function, *arguments, **geometry):
        """Copies the arrays among `arguments` to the device, launches, and copies them back."""
        if isinstance(function, str):
            function = self.function(self.load(function))
        values = [self.upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.launch(function, *values, **geometry)
        self.cuCtxSynchronize()
        for argument, value in zip(arguments, values, strict=True):
            if isinstance(argument, np.ndarray):
                self.download(value, argument)
                self.cuMemFree_v2(value)

    def counters(self):
        text = ctypes.create_string_buffer(self.library.fr_sim_counters(None, c_size_t(0)))
        self.library.fr_sim_counters(text, c_size_t(len(text)))
        return {row["kernel"]: row for row in json.loads(text.value)}


def kernel(body, declarations="", target="sm_90a", version="8.7"):
    """A module with the kernel `k`, whose pointer parameters are in %a, %b, %c and %d, as far as
    `body` names them. %t is the thread's index, and %i its index in the grid.
    """
    names = [name for name in "abcd" if re.search(rf"%{name}\b", body)]
    return f""".version {version}
.target {target}
.address_size 64
{declarations}
.visible .entry k({", ".join(f".param .u64 {name}" for name in names)}) {{
.reg .b64 %a, %b, %c, %d, %x<16>;
.reg .b32 %t, %i, %r<16>;
.reg .b16 %h<16>;
.reg .pred %p<8>;
{" ".join(f"ld.param.u64 %{name}, [{name}];" for name in names)}
mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %i, %r0, %t;
{body}
}}
"""


@functools.cache
def shared_driver(devices, version):
    driver = Driver(devices, FERRULE_SIM_TIMEOUT="100M", FERRULE_SIM_DRIVER=version)
    driver.enter()
    return driver


def fresh_device(devices="sm_90a", driver=""):
    """A driver whose first device is current, and holds nothing from other tests."""
    gpu = shared_driver(devices, driver)
    gpu.reset()
    return gpu


def encode_tensor_map(gpu, pointer, array, box, swizzle=0):
    """The bytes of a map of the dense `array` at `pointer`. `box` is in NumPy's order of axes."""
    room = ctypes.create_string_buffer(192)
    aligned = -(-ctypes.addressof(room) // 64) * 64
    lists = [np.uint64(array.shape[::-1]), np.uint64(array.strides[-2::-1]), np.uint32(box[::-1])]
    lists = [values.tobytes() for values in (*lists, np.ones(array.ndim, "u4"))]
    data_type = {1: 0, 2: 1, 4: 2, 8: 4}[array.itemsize]
    gpu.cuTensorMapEncodeTiled(aligned, data_type, array.ndim, pointer, *lists, 0, swizzle, 0, 0)
    return ctypes.string_at(aligned, 128)
