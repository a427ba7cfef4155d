"""The rows of the benchmark."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from fresh import (
    cold_torch_compile,
    compile_gpt2,
    compile_mlp,
    compile_scan,
    first_result_of_loop,
    in_fresh_process,
    peak_memory,
    peak_memory_of_loop,
)
from measure import Result, check_agreement, interleave, time_calls
from peers import Peer
from workloads import (
    DECODED_TOKENS,
    OPERATORS,
    PROMPT_TOKENS,
    Checkpoint,
    Feed,
    Operator,
    Recurrence,
    Run,
)

Samples = dict[str, list[float]]

COMPILERS = ("ferrule", "jax")
MEMORY_ALLOWANCE = 300e6
LOOP_MEMORY = 500e6
# How much longer the first result may take for ten times the steps.
LOOP_GROWTH = 12


@dataclass
class Bench:
    """What the rows share. GPT-2 is fetched and compiled only if a row asks for it."""

    peers: Mapping[str, Peer]
    rounds: int
    seconds: float
    model: str | None

    @cached_property
    def checkpoint(self) -> Checkpoint:
        from gpt2 import REPOSITORY, find_model

        return Checkpoint(find_model(self.model or REPOSITORY))

    @cached_property
    def feeds(self) -> dict[str, Feed]:
        return {name: peer.gpt2(self.checkpoint)() for name, peer in self.peers.items()}

    def race(self, runs: Mapping[str, Run], rounding: float = 0) -> Samples:
        check_agreement(runs, rounding)
        probes = {peer: partial(time_calls, run, self.seconds) for peer, run in runs.items()}
        return interleave(probes, self.rounds)

    def race_gpt2(self, phase: Callable[[Feed], object]) -> Samples:
        return self.race({peer: partial(phase, feed) for peer, feed in self.feeds.items()})

    def race_compilers(
        self, what: Callable[..., float], *arguments: object, rounds: int = 0
    ) -> Samples:
        names = [name for name in COMPILERS if name in self.peers]
        probes = {name: partial(in_fresh_process, what, name, *arguments) for name in names}
        return interleave(probes, rounds or self.rounds)


@dataclass(frozen=True)
class Row:
    name: str
    sample: Callable[[Bench], Samples]
    target: float | None = None
    unit: str = "s"

    def measure(self, bench: Bench) -> Result:
        return Result(self.name, self.unit, self.sample(bench), self.target)


def _operator(work: Operator, bench: Bench) -> Samples:
    able = {name: peer for name, peer in bench.peers.items() if name not in work.unable}
    return bench.race({name: peer.operator(work)() for name, peer in able.items()}, work.rounding)


def _decoding_step(bench: Bench) -> Samples:
    for feed in bench.feeds.values():
        bench.checkpoint.prefill(feed)
    samples = bench.race_gpt2(bench.checkpoint.decode)
    return {peer: [each / DECODED_TOKENS for each in times] for peer, times in samples.items()}


def _memory(bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}
    weights = sum(array.nbytes for array in bench.checkpoint.weights().values())
    peak = in_fresh_process(peak_memory, "ferrule", bench.checkpoint.folder)
    return {"ferrule": [peak], "limit": [2 * weights + MEMORY_ALLOWANCE]}


def _recurrence(bench: Bench, *, unrolled: bool) -> Samples:
    """Ferrule in the given form, against each peer's fastest."""
    return bench.race(
        {
            name: peer.rnn(Recurrence(unrolled=unrolled and name == "ferrule"))()
            for name, peer in bench.peers.items()
        }
    )


def _first_result_of_loop(bench: Bench) -> Samples:
    # JAX takes most of a minute for this.
    return bench.race_compilers(first_result_of_loop, 1000, rounds=1)


def _loop_memory(bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}
    return {"ferrule": [in_fresh_process(peak_memory_of_loop, "ferrule")], "limit": [LOOP_MEMORY]}


def _loop_growth(bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}
    first_result = partial(in_fresh_process, first_result_of_loop, "ferrule")
    probes = {
        "ferrule": lambda: first_result(10_000),
        "limit": lambda: LOOP_GROWTH * first_result(1000),
    }
    return interleave(probes, bench.rounds)


def _loop_code(bench: Bench) -> Samples:
    if "ferrule" not in bench.peers:
        return {}
    from peers.with_ferrule import lowered_lines

    return {
        "ferrule": [lowered_lines(Recurrence(10_000))],
        "limit": [lowered_lines(Recurrence(100))],
    }


def _backends(bench: Bench) -> list[str]:
    return ["ferrule", "inductor"] if {"ferrule", "torch"} <= bench.peers.keys() else []


def _cold_torch_compile(name: str, bench: Bench) -> Samples:
    probe = partial(in_fresh_process, cold_torch_compile, "torch")
    # Inductor takes up to a minute.
    return interleave({each: partial(probe, each, name) for each in _backends(bench)}, rounds=3)


def _torch_compiled(name: str, bench: Bench) -> Samples:
    if not _backends(bench):
        return {}
    from torch_models import MODELS, compiled

    work = MODELS[name]()
    return bench.race({each: compiled(work, each) for each in _backends(bench)})


def _custom_op(bench: Bench, *, decorated: bool) -> Samples:
    if not {"ferrule", "torch"} <= bench.peers.keys():
        return {}
    import custom_op

    return bench.race({"ferrule": custom_op.ferrule_op(), "torch": custom_op.torch_op(decorated)})


ROWS = [
    *(Row(work.name, partial(_operator, work), work.target) for work in OPERATORS),
    Row(f"gpt2 prefill {PROMPT_TOKENS}", lambda b: b.race_gpt2(b.checkpoint.prefill), target=1.1),
    Row("gpt2 decoding step", _decoding_step, target=1.4),
    Row("gpt2 peak memory", _memory, target=1, unit="B"),
    Row("compile mlp", lambda b: b.race_compilers(compile_mlp), target=1.5),
    Row("compile gpt2", lambda b: b.race_compilers(compile_gpt2, b.checkpoint.folder), target=1),
    Row("custom op, Library.impl", partial(_custom_op, decorated=False), target=1 / 1.5),
    Row("custom op, custom_op", partial(_custom_op, decorated=True), target=1 / 1.5),
    Row("rnn run, plain loop", partial(_recurrence, unrolled=True), target=2.5),
    Row("rnn run, scan", partial(_recurrence, unrolled=False), target=2.5),
    Row("rnn compile scan", lambda b: b.race_compilers(compile_scan), target=1),
    Row("rnn loop, first result", _first_result_of_loop, target=30),
    Row("rnn loop, 10,000 steps", _loop_growth, target=1),
    Row("rnn loop, peak memory", _loop_memory, target=1, unit="B"),
    Row("rnn loop, code size", _loop_code, target=1, unit="lines"),
    Row("torch.compile gpt2, cold", partial(_cold_torch_compile, "gpt2"), target=3),
    Row("torch.compile gpt2", partial(_torch_compiled, "gpt2"), target=1),
    Row("torch.compile minilm", partial(_torch_compiled, "minilm")),
    Row("torch.compile resnet18", partial(_torch_compiled, "resnet18")),
]
