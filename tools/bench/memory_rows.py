"""The rows that measure memory."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from models import MODELS
from probes import memory_of_a_call, peak_memory
from race import Bench, Row
from result import Result
from workloads import Checkpoint, Generation, Load, Recurrence, attention

GPT2_ALLOWANCE = 300e6
LOOP_MEMORY = 500e6
SHORT, LONG = 1024, 8192


def _peak(load: Load, bench: Bench) -> Result:
    return bench.weigh(peak_memory, bench.everyone(load, ["ferrule", "onnxruntime"]))


def _gpt2(bench: Bench) -> Result:
    weights = sum(array.nbytes for array in Checkpoint(bench.gpt2_folder).weights().values())
    result = _peak(Generation(bench.gpt2_folder, decoding=True).load, bench)
    return result.against("limit", 2 * weights + GPT2_ALLOWANCE)


def _loop(bench: Bench) -> Result:
    entrants = bench.everyone(Recurrence(unrolled=True).load, ["ferrule"])
    return bench.weigh(peak_memory, entrants).against("limit", LOOP_MEMORY)


def _attention(bench: Bench) -> Result:
    """Against what linear growth from a short length would give."""
    lengths = {"ferrule": LONG, "linear": SHORT}
    entrants = {label: ("ferrule", attention(length).load) for label, length in lengths.items()}
    result = bench.weigh(memory_of_a_call, entrants)
    scaled = {
        label: [size * LONG / lengths[label] for size in sizes]
        for label, sizes in result.samples.items()
    }
    return replace(result, samples=scaled)


ROWS = [
    Row("gpt2 peak memory", _gpt2, target=1, unit="B"),
    *(Row(f"{x.name} peak memory", partial(_peak, x.load), target=1, unit="B") for x in MODELS),
    Row("rnn loop, peak memory", _loop, target=1, unit="B"),
    Row(f"attention memory at {LONG}", _attention, target=0.9, unit="B"),
]
