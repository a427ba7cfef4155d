"""What a worker is asked to measure. Each function takes the peer's module first."""

from __future__ import annotations

import ctypes
import gc
import re
import time
from collections.abc import Callable
from pathlib import Path

from measure import as_array, time_calls
from peers import Peer
from workloads import Array, Load, Run

_held: dict[str, Run] = {}


def version(peer: Peer) -> str:
    return peer.VERSION


def prepare(peer: Peer, load: Load) -> None:
    """Fetch and export what `load` needs, so that a later process only reads it."""
    load(peer)


def hold(peer: Peer, label: str, load: Load) -> Array:
    """Compile, keep the result for `time_held`, and give its output."""
    _held[label] = load(peer)()
    return as_array(_held[label]())


def time_held(_: Peer, label: str, seconds: float) -> float:
    return time_calls(_held[label], seconds)


def release(_: Peer) -> None:
    _held.clear()
    gc.collect()


def _duration(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    del result  # only now, so that freeing it is not timed
    return seconds


def compile_time(peer: Peer, load: Load) -> float:
    return _duration(load(peer))


def time_to_first_result(peer: Peer, load: Load) -> float:
    build = load(peer)

    def first_call() -> object:
        run = build()
        return run, run()

    return _duration(first_call)


def _peak_bytes() -> int:
    # Not getrusage, whose peak includes that of the parent before the exec.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def peak_memory(peer: Peer, load: Load) -> float:
    run = load(peer)()
    # ONNX Runtime lays out its memory anew for the second call.
    run()
    run()
    return _peak_bytes()


def memory_of_a_call(peer: Peer, load: Load) -> float:
    """What the first call adds to the process at its peak, with its outputs."""
    run = load(peer)()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse the compiler's pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # lowers the peak to the present size
    before = _peak_bytes()
    run()
    return _peak_bytes() - before
