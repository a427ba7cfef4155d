"""The rows that time compilation, each round in a fresh process with empty caches."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from probes import compile_time, time_to_first_result
from race import Bench, Row
from result import Result
from workloads import MLP, Generation, Load, Recurrence

COMPILERS = ("ferrule", "jax", "inductor", "iree", "max")
# The loops' targets are set against JAX.
LOOP_COMPILERS = ("ferrule", "jax")
# How much longer the first result may take for ten times the steps.
LOOP_GROWTH = 12


def _compile(bench: Bench, load: Load, among: tuple[str, ...] = COMPILERS) -> Result:
    return bench.race_cold(compile_time, bench.everyone(load, among))


def _first_result_of_loop(bench: Bench) -> Result:
    entrants = bench.everyone(Recurrence(unrolled=True).load, LOOP_COMPILERS)
    # JAX takes most of a minute for this.
    return bench.race_cold(time_to_first_result, entrants, rounds=1)


def _loop_growth(bench: Bench) -> Result:
    steps = {"ferrule": 10_000, "limit": 1000}
    entrants = {k: ("ferrule", Recurrence(count, unrolled=True).load) for k, count in steps.items()}
    result = bench.race_cold(time_to_first_result, entrants)
    samples = {
        label: [time * (LOOP_GROWTH if label == "limit" else 1) for time in times]
        for label, times in result.samples.items()
    }
    return replace(result, samples=samples)


def _lowered_lines(ferrule: Any, steps: int) -> float:
    return float(ferrule.lowered_lines(Recurrence(steps)))


def _loop_code(bench: Bench) -> Result:
    if not (worker := bench.workers.get("ferrule")):
        return Result()
    steps = {"ferrule": 10_000, "limit": 100}
    return Result({label: [worker.call(_lowered_lines, count)] for label, count in steps.items()})


ROWS = [
    Row("compile mlp", lambda b: _compile(b, MLP.load), target=1.5),
    Row("compile gpt2", lambda b: _compile(b, Generation(b.gpt2_folder).load), target=1),
    Row("rnn compile scan", lambda b: _compile(b, Recurrence().load, LOOP_COMPILERS), target=1),
    Row("rnn loop, first result", _first_result_of_loop, target=30),
    Row("rnn loop, 10,000 steps", _loop_growth, target=1),
    Row("rnn loop, code size", _loop_code, target=1, unit="lines"),
]
