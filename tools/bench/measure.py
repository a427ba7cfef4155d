"""Comparing peers fairly on a noisy machine."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from workloads import Array, Run

# Outlasts the spinning of a peer's idle threads, which would slow the next peer.
PAUSE_SECONDS = 0.25
# Calls are timed in batches at least this long, so that reading the clock does not count.
BATCH_SECONDS = 0.001
# As a share of the largest value.
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Result:
    name: str
    unit: str  # "s", "B", "lines" or none; less is better
    samples: dict[str, list[float]]  # for each peer, one for each round
    target: float | None = None  # the least acceptable ratio

    def best(self, peer: str) -> float:
        return min(self.samples[peer])

    def spread(self, peer: str) -> float:
        """How far the median round is above the best."""
        return statistics.median(self.samples[peer]) / self.best(peer) - 1

    @property
    def ratio(self) -> float | None:
        """Above 1 where Ferrule beats the best of the others."""
        others = [self.best(peer) for peer in self.samples if peer != "ferrule"]
        return min(others) / self.best("ferrule") if others and "ferrule" in self.samples else None


def _as_array(output: object) -> Array:
    parts = output if isinstance(output, list | tuple) else [output]
    # NumPy cannot read PyTorch's bfloat16.
    parts = [part.double() if hasattr(part, "double") else part for part in parts]
    return np.array([np.asarray(part) for part in parts], np.float64).squeeze()


def check_agreement(runs: Mapping[str, Run], rounding: float = 0) -> None:
    outputs = {peer: _as_array(run()) for peer, run in runs.items()}
    for (peer, output), (other, expected) in combinations(outputs.items(), 2):
        if output.shape != expected.shape:
            raise ValueError(f"{peer} gives shape {output.shape}, but {other} {expected.shape}")
        error, scale = np.abs(output - expected).max(), np.abs(expected).max()
        if not error <= max(TOLERANCE, rounding) * scale < np.inf:
            raise ValueError(f"{peer} and {other} differ by {error:.3g} in values to {scale:.3g}")


def _time_batch(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return time.perf_counter() - start


def time_calls(run: Run, seconds: float) -> float:
    """The best time for one call, from about `seconds` of calling."""
    calls = 1
    while _time_batch(run, calls) < BATCH_SECONDS:  # also wakes threads and warms caches
        calls *= 2
    batches = [_time_batch(run, calls)]
    while sum(batches) < seconds:
        batches.append(_time_batch(run, calls))
    return min(batches) / calls


def interleave(probes: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Take a sample from every peer in each round, starting each round with another peer."""
    order = list(probes)
    samples: dict[str, list[float]] = {peer: [] for peer in order}
    for _ in range(rounds):
        for peer in order:
            time.sleep(PAUSE_SECONDS)
            samples[peer].append(probes[peer]())
        order = order[1:] + order[:1]
    return samples
