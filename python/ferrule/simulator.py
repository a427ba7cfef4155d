"""What kernels cost on the simulated GPU that FERRULE_SIM selects. See docs/simulator.md."""

import ctypes
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ferrule.driver import Accelerator, accelerator_count
from ferrule.errors import DeviceError

__all__ = ["Counters", "count", "driver_calls"]


@dataclass(frozen=True)
class Counters:
    """The totals of one kernel's launches. They are counts, and say nothing of time."""

    kernel: str
    launches: int
    warp_instructions: int
    thread_instructions: int
    global_loads: int
    global_stores: int
    sectors: int
    ideal_sectors: int
    minimum_sectors: int
    shared_accesses: int
    bank_conflicts: int
    tensor_instructions: int


def _read(function: str) -> Any:
    import json  # not for every import of ferrule

    accelerator_count()  # loads the driver
    try:
        read = ctypes.CDLL("libferrule-sim.so", mode=os.RTLD_NOLOAD)[function]
    except OSError:
        raise DeviceError("only a simulated GPU has counters: set FERRULE_SIM=sm_86") from None
    read.argtypes, read.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_size_t
    text = ctypes.create_string_buffer(1)
    while (needed := read(text, len(text))) > len(text):
        text = ctypes.create_string_buffer(needed)
    return json.loads(text.value)


def _totals() -> dict[str, dict[str, int]]:
    for index in range(accelerator_count()):
        Accelerator(index).synchronize()
    return {row.pop("kernel"): row for row in _read("fr_sim_counters")}


@contextmanager
def count() -> Iterator[list[Counters]]:
    """Give a list that, once the block ends, has an entry for each kernel that ran in it.

    Waits for every GPU on entry and on exit. Raises DeviceError without the simulator.
    """
    kernels: list[Counters] = []
    before = _totals()
    yield kernels
    for kernel, totals in _totals().items():
        added = {name: n - before.get(kernel, {}).get(name, 0) for name, n in totals.items()}
        if added["launches"]:
            kernels.append(Counters(kernel, **added))


@contextmanager
def driver_calls() -> Iterator[Counter[str]]:
    """Give a Counter that, once the block ends, has the calls to the CUDA driver in it, by name.

    Those of all threads are counted. Raises DeviceError without the simulator.
    """
    calls: Counter[str] = Counter()
    before = Counter(_read("fr_sim_calls"))
    yield calls
    calls.update(Counter(_read("fr_sim_calls")) - before)
