"""The rows that time steady calls: operators, models, and the same with symbolic sizes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from models import MODELS, MiniLM, Published, ResNet18
from race import Bench, Row
from result import Result
from workloads import OPERATORS, PROMPT_TOKENS, Generation, Operator, Recurrence

# The share of the FMA peak that a compute-bound float32 product should reach.
MATMUL_SHARE, MATMUL_SHARE_ON_NAMED_CPU = 0.85, 0.8
SYMBOLIC_SLOWDOWN = 1.1


def _operator(work: Operator, bench: Bench) -> Result:
    return bench.race(bench.everyone(work.load), work.cost(), work.rounding)


def _operator_row(work: Operator) -> Row:
    is_held_to_peak = work.function == "matmul" and work.dtype == "float32"
    share = MATMUL_SHARE if is_held_to_peak else None
    return Row(work.name, partial(_operator, work), work.target, share_target=share)


def _published(work: MiniLM | ResNet18, bench: Bench) -> Result:
    return bench.race(bench.everyone(work.load), work.cost())


def _gpt2(bench: Bench, *, decoding: bool) -> Result:
    work = Generation(bench.gpt2_folder, decoding)
    return bench.race(bench.everyone(work.load), work.cost()).per(work.calls)


def _recurrence(bench: Bench, *, unrolled: bool) -> Result:
    """Ferrule in the given form, against each peer's fastest."""
    ours = {"ferrule": ("ferrule", Recurrence(unrolled=unrolled).load)}
    return bench.race({**bench.everyone(Recurrence().load), **ours}, Recurrence().cost())


def _symbolic(work: Operator | Published, bench: Bench) -> Result:
    forms = {"ferrule": replace(work, symbolic=True), "static": work}
    return bench.race({label: ("ferrule", form.load) for label, form in forms.items()})


OPERATOR_ROWS = [_operator_row(work) for work in OPERATORS]
MODEL_ROWS = [
    Row(f"gpt2 prefill {PROMPT_TOKENS}", partial(_gpt2, decoding=False), target=1.1),
    Row("gpt2 decoding step", partial(_gpt2, decoding=True), target=1.4),
    *(Row(work.name, partial(_published, work), target=1.1) for work in MODELS),
    Row("rnn run, plain loop", partial(_recurrence, unrolled=True), target=2.5),
    Row("rnn run, scan", partial(_recurrence, unrolled=False), target=2.5),
]
_WITH_SYMBOLS: list[Operator | MiniLM | ResNet18] = [
    *(work for work in OPERATORS if work.symbols),
    *MODELS,
]
SYMBOLIC_ROWS = [
    Row(f"symbolic {work.name}", partial(_symbolic, work), target=1 / SYMBOLIC_SLOWDOWN)
    for work in _WITH_SYMBOLS
]
