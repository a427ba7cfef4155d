"""Comparing peers fairly on a noisy machine."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

import numpy as np

from result import Result, Samples
from worker import PeerError
from workloads import Array, Run

# Calls are timed in batches at least this long, so that reading the clock does not count.
BATCH_SECONDS = 0.001
# As a share of the largest value.
TOLERANCE = 1e-3


def as_array(output: object) -> Array:
    parts = output if isinstance(output, list | tuple) else [output]
    # NumPy cannot read PyTorch's bfloat16, nor MAX's buffers.
    parts = [part.float() if hasattr(part, "float") else part for part in parts]
    parts = [part.to_numpy() if hasattr(part, "to_numpy") else part for part in parts]
    return np.array([np.asarray(part) for part in parts], np.float32).squeeze()


def _difference(output: Array, expected: Array, rounding: float) -> str | None:
    if output.shape != expected.shape:
        return f"has shape {output.shape}, not {expected.shape}"
    error, scale = np.abs(output - expected).max(), np.abs(expected).max()
    if error <= max(TOLERANCE, rounding) * scale < np.inf:
        return None
    return f"differs by {error:.3g} in values to {scale:.3g}"


def dissenters(outputs: Mapping[str, Array], rounding: float = 0) -> dict[str, str]:
    """The peers whose output is not the first's, and how. It is an error unless they are fewer."""
    first, *others = outputs
    found = {
        peer: f"its output, against {first}'s, {difference}"
        for peer in others
        if (difference := _difference(outputs[peer], outputs[first], rounding))
    }
    if 2 * len(found) >= len(outputs):
        raise ValueError("; ".join(f"{peer}: {how}" for peer, how in found.items()))
    return found


def _time_batch(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return time.perf_counter() - start


def time_calls(run: Run, seconds: float) -> float:
    """The best time for one call, from about `seconds` of calling."""
    run()  # wakes threads and warms caches
    calls = 1
    while (first := _time_batch(run, calls)) < BATCH_SECONDS:
        calls *= 2
    batches = [first]
    while sum(batches) < seconds:
        batches.append(_time_batch(run, calls))
    return min(batches) / calls


def interleave(
    probes: Mapping[str, Callable[[], float]], rounds: int, hopeless: float = np.inf
) -> Result:
    """Take a sample from every peer in each round, starting each round with another peer.

    A peer drops out when it fails, or is `hopeless` times as slow as another of Ferrule's rivals.
    """
    order = list(probes)
    samples: Samples = {peer: [] for peer in order}
    absent = {}
    for _ in range(rounds):
        for peer in order:
            try:
                samples[peer].append(probes[peer]())
            except PeerError as error:
                absent[peer] = str(error)
                del samples[peer]
        rivals = {peer: min(times) for peer, times in samples.items() if peer != "ferrule"}
        slow = [peer for peer, best in rivals.items() if best > hopeless * min(rivals.values())]
        order = [peer for peer in order[1:] + order[:1] if peer in samples and peer not in slow]
    return Result(samples, absent)
