"""The machine's FMA peak and bandwidth, by the loops of machine.c and not by Ferrule."""

from __future__ import annotations

import ctypes
import mmap
import os
import platform
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from result import Limit
from toolchain import llvm_tool
from workloads import Cost

READS = ("read_1_stream", "read_4_streams", "read_8_streams")
COPIES = ("copy", "copy_past_caches")
ADDS = ("add", "add_past_caches")
# Beyond any cache.
MAIN_MEMORY_BYTES = 1 << 30
LONG_SAMPLE_SECONDS = 0.015
SAMPLES = 3
HUGE_PAGE = 2 << 20


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def _compile(cpu: str | None) -> ctypes.CDLL:
    flag = "-march" if platform.machine() == "x86_64" else "-mcpu"
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "machine.so")
        options = ["-O2", f"{flag}={cpu or 'native'}", "-shared", "-fPIC", "-o", str(library)]
        command = [str(llvm_tool("clang")), *options, str(Path(__file__).with_suffix(".c"))]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stderr.partition("\n")[0].removeprefix("error: "))
        return ctypes.CDLL(str(library))


class Machine:
    """The CPUs that this process may use. Each figure is the best that has been seen so far."""

    def __init__(self, cpu: str | None = None) -> None:
        """`cpu` is an LLVM name, whose instructions alone are used."""
        self._library = _compile(cpu)
        self._cpus = sorted(os.sched_getaffinity(0))
        self._threads = ThreadPoolExecutor(len(self._cpus))
        self.peaks = {
            dtype: 0.0
            for dtype in ("float32", "bfloat16")
            if hasattr(self._library, f"peak_{dtype}")
        }
        self._bandwidths: dict[tuple[int, tuple[str, ...]], float] = {}

    def _on_every_cpu(self, work: Callable[[int], float]) -> tuple[float, float]:
        """The sum of what `work` gives for each thread's number, and the seconds that all took."""
        barrier = threading.Barrier(len(self._cpus))

        def timed(thread: int) -> tuple[float, float, float]:
            os.sched_setaffinity(0, [self._cpus[thread]])
            barrier.wait()
            return time.perf_counter(), work(thread), time.perf_counter()

        starts, amounts, ends = zip(*self._threads.map(timed, range(len(self._cpus))), strict=True)
        return sum(amounts), max(ends) - min(starts)

    def _rate(self, name: str, address: int = 0, part: int = 0) -> float:
        """Each thread has `part` bytes, from `address` on."""
        loop = self._library[name]
        loop.restype, loop.argtypes = ctypes.c_double, [ctypes.c_size_t] * 3

        def work(passes: int, thread: int) -> float:
            return float(loop(passes, address + thread * part, part))

        # Long samples hide the threads' start, and short ones slip between other processes' turns.
        passes, best = 1, 0.0
        while True:
            samples = [self._on_every_cpu(partial(work, passes)) for _ in range(SAMPLES)]
            amount, seconds = min(samples)
            best = max(best, amount / seconds)
            if seconds >= LONG_SAMPLE_SECONDS:
                return best
            passes *= 2 if seconds > LONG_SAMPLE_SECONDS / 30 else 16

    def peak(self, dtype: str) -> float:
        """Operations a second. Without an instruction for `dtype`, that is float32's peak."""
        usable = self.peaks.keys() & {"float32", dtype}
        for each in usable:
            self.peaks[each] = max(self.peaks[each], self._rate(f"peak_{each}"))
        return max(self.peaks[each] for each in usable)

    def bandwidth(self, size: int, loops: tuple[str, ...] = READS) -> float:
        """Bytes a second, for the best of the loops over a working set of `size` bytes."""
        part = -(-size // len(self._cpus) // mmap.PAGESIZE) * mmap.PAGESIZE
        # NumPy asks for huge pages. Ones keep the kernel from sharing a page of zeros.
        memory = np.ones((part * len(self._cpus) + HUGE_PAGE) // 4, np.float32)
        address = -(-memory.ctypes.data // HUGE_PAGE) * HUGE_PAGE
        rate = max(self._rate(name, address, part) for name in loops)
        self._bandwidths[size, loops] = max(self._bandwidths.get((size, loops), 0), rate)
        return self._bandwidths[size, loops]

    def limit(self, cost: Cost) -> Limit:
        size, reads_per_write = cost.read + cost.written, cost.read / cost.written
        loops = COPIES if reads_per_write < 1.5 else ADDS if reads_per_write < 4 else READS
        return Limit(cost.operations, self.peak(cost.dtype), size, self.bandwidth(size, loops))
