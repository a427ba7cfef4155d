"""Trying other compilations of the goals, in a process of their own.

A kernel that hangs or faults there takes nothing with it: that process is replaced.
"""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import zipfile
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from decoding import Decoding
from goals import Operator, Record
from runtime import Failure, Runtime

KIT = Path(__file__).resolve().parent


class Trial(NamedTuple):
    goal: str
    variant: str
    artifact: str


class Hang(Failure):
    pass


def open_kit() -> tuple[Runtime, zipfile.ZipFile, Record]:
    files = zipfile.ZipFile(KIT / "cases.zip")
    return Runtime(KIT / "lib" / "libferrule-rt.so"), files, json.loads(files.read("index.json"))


def prepare(runtime: Runtime, goal: Record) -> Operator | Decoding:
    return (Decoding if goal["function"] == "gpt2" else Operator)(runtime, goal)


def _next_outcome(child: Any, patience: float) -> float | Failure:
    if not select.select([child.stdout], [], [], patience)[0]:
        return Hang(f"it hung: there was no result in {patience:g} s")
    outcome = json.loads(child.stdout.readline() or '"the process ended"')
    return Failure(outcome) if isinstance(outcome, str) else float(outcome)


def run_apart(
    trials: list[Trial], seconds: float, patience: float, **settings: str
) -> Generator[tuple[Trial, float | Failure], None, None]:
    """Gives each one's time, or what went wrong."""
    while trials:
        command = [sys.executable, __file__, str(seconds), json.dumps(trials)]
        child = subprocess.Popen(
            command, bufsize=0, stdout=subprocess.PIPE, env={**os.environ, **settings}
        )
        try:
            outcome: float | Failure = 0
            while trials and not isinstance(outcome, Failure):
                outcome = _next_outcome(child, patience)
                yield trials[0], outcome
                trials = trials[1:]
        finally:
            child.kill()
            # The driver may never let go of it.
            with suppress(subprocess.TimeoutExpired):
                child.wait(10)


def main() -> None:
    runtime, files, index = open_kit()
    goals, work = {goal["name"]: goal for goal in index["goals"]}, None
    for name, _, artifact in json.loads(sys.argv[2]):
        try:
            if work is None or work.goal is not goals[name]:
                work = prepare(runtime, goals[name])
            print(work.time(files.read(artifact), float(sys.argv[1])), flush=True)
        except Failure as failure:
            print(json.dumps(str(failure)), flush=True)
            return


if __name__ == "__main__":
    main()
