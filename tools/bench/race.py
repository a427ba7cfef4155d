"""Setting the peers against each other on one row."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import probes
import store
from machine import Machine
from measure import dissenters, interleave
from result import Result
from worker import PeerError, Worker
from workloads import Cost, Load

T = TypeVar("T")
# For each column of a row, the peer whose process does the work, and the work.
Entrants = Mapping[str, tuple[str, Load]]

PEERS_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "MODULAR_CACHE_DIR", store.VARIABLE)
# A compiler that takes this many times as long as another peer is not timed again.
HOPELESS = 4


@dataclass
class Bench:
    """What the rows share."""

    machine: Machine
    rounds: int
    seconds: float
    patience: float
    verbose: bool = False
    model: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    workers: dict[str, Worker] = field(default_factory=dict)

    def enlist(self, peer: str) -> None:
        self.workers[peer] = Worker(peer, self.patience, verbose=self.verbose)
        try:
            self.versions[peer] = self.workers[peer].call(probes.version)
        except PeerError as error:
            self.workers.pop(peer).close()
            self.absent[peer] = str(error)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()

    @cached_property
    def gpt2_folder(self) -> Path:
        from gpt2 import REPOSITORY, find_model

        return Path(find_model(self.model or REPOSITORY))

    def everyone(self, load: Load, among: Iterable[str] | None = None) -> Entrants:
        return {peer: (peer, load) for peer in among or self.workers}

    def _present(self, entrants: Entrants) -> Entrants:
        return {label: each for label, each in entrants.items() if each[0] in self.workers}

    def race(
        self, entrants: Entrants, cost: Cost | None = None, rounding: float | None = 0
    ) -> Result:
        """Time steady calls. The outputs must agree, unless `rounding` is None."""
        outputs, timers, absent, limit = {}, {}, {}, None
        try:
            for label, (peer, load) in self._present(entrants).items():
                call = self.workers[peer].call
                try:
                    outputs[label] = call(probes.hold, label, load)
                    timers[label] = partial(call, probes.time_held, label, self.seconds)
                except PeerError as error:
                    absent[label] = str(error)
            if outputs and rounding is not None:
                absent |= dissenters(outputs, rounding)
            if cost:
                self.machine.limit(cost)  # before and after, in case the machine's load changes
            timers = {label: timers[label] for label in timers if label not in absent}
            result = interleave(timers, self.rounds)
            limit = cost and self.machine.limit(cost)
        finally:
            for peer in {entrants[label][0] for label in outputs}:
                with contextlib.suppress(PeerError):
                    self.workers[peer].call(probes.release)
        return replace(result, absent=absent | result.absent, limit=limit)

    def _alone(
        self, environment: Mapping[str, str], peer: str, probe: Callable[..., T], load: Load
    ) -> T:
        """Ferrule's cache is on, as it is for users, and empty."""
        with tempfile.TemporaryDirectory() as empty:
            environment = {"FERRULE_CACHE_DIR": empty, "FERRULE_CACHE_SIZE": "1G", **environment}
            worker = Worker(peer, self.patience, environment, verbose=self.verbose)
            with contextlib.closing(worker):
                return worker.call(probe, load)

    def cold(self, probe: Callable[..., float], peer: str, load: Load) -> float:
        """In a fresh process, with every compiler's cache empty."""
        with tempfile.TemporaryDirectory() as folder:
            caches = {name: str(Path(folder, name)) for name in PEERS_CACHES}
            return self._alone(caches, peer, probe, load)

    def race_cold(self, probe: Callable[..., float], entrants: Entrants, rounds: int = 0) -> Result:
        timers = {
            label: partial(self.cold, probe, *each)
            for label, each in self._present(entrants).items()
        }
        return interleave(timers, min(rounds or self.rounds, self.rounds), HOPELESS)

    def weigh(self, probe: Callable[..., float], entrants: Entrants) -> Result:
        """Memory, in fresh processes with glibc's own settings. Ferrule's has to compile."""

        def measure(peer: str, load: Load) -> float:
            self.workers[peer].call(probes.prepare, load)
            return self._alone({"FERRULE_BENCH_PLAIN_MALLOC": "1"}, peer, probe, load)

        present = self._present(entrants)
        return interleave({label: partial(measure, *each) for label, each in present.items()}, 1)


@dataclass(frozen=True)
class Row:
    name: str
    sample: Callable[[Bench], Result]
    target: float | None = None
    unit: str = "s"
    share_target: float | None = None  # which holds where the FMA peak is the limit

    def measure(self, bench: Bench, group: str) -> Result:
        try:
            result = self.sample(bench)
        except Exception as error:  # also those of downloads and of tools
            result = Result(error=f"{type(error).__name__}: {error}")
        compute_bound = result.limit and result.limit.bound == "FMA"
        return replace(
            result,
            name=self.name,
            group=group,
            unit=self.unit,
            target=self.target,
            share_target=self.share_target if compute_bound else None,
            # Another peer's failure only empties its own cell.
            error=result.error or result.absent.get("ferrule"),
        )
