#!/usr/bin/env python3
"""Check Ferrule on this machine's GPU, then time it, beside PyTorch if that is installed.

It needs Python 3.8 or later, NumPy and the GPU's driver. The exit status is 1 if a check fails.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from findings import Report
from goals import Operator, Record, best_time
from rivals import RIVALS, to_torch, torch_functions
from runtime import Failure, Tensor
from values import Array, differences, generated, sampled, to_storage
from variants import KIT, Hang, Trial, open_kit, prepare, run_apart


class Kit:
    def __init__(self) -> None:
        self.runtime, self.files, self.index = open_kit()

    def array(self, stored: Record) -> Array:
        return Array.from_bytes(self.files.read(stored["file"]), stored["dtype"], stored["shape"])

    def check_case(self, case: Record) -> None:
        weights = {name: self.array(stored) for name, stored in case["weights"].items()}
        with self.runtime.load(self.files.read(case["artifact"]), case["entry"], weights) as model:
            for call in case["calls"]:
                inputs = [self.array(stored) for stored in call["inputs"]]
                arguments = [self.runtime.upload(each) for each in inputs]
                try:
                    results = model.call(arguments)
                except Failure as failure:
                    if failure.code != call["error"]:
                        raise
                    continue
                if call["error"]:
                    raise Failure("an index out of range was not reported")
                results += [arguments[index] for index in call["updated"]]
                for number, stored in enumerate(call["expected"]):
                    if wrong := differences(results[number].download(), self.array(stored), inputs):
                        raise Failure(f"result {number}: {wrong}")

    def check_strided_copy(self) -> None:
        values = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
        placed = self.runtime.upload(Array(values, "int32"))
        if not np.array_equal(placed.transposed_copy().download().data, values.T):
            raise Failure("the copy differs")

    def benchmark(self, work: Record, torch: Any, seconds: float) -> Record:
        shapes, dtype = work["input_shapes"] + work["weight_shapes"], work["dtype"]
        arrays = [to_storage(generated(x, i, work["mean"]), dtype) for i, x in enumerate(shapes)]
        count = len(work["input_shapes"])
        weights = {f"w{i}": each for i, each in enumerate(arrays[count:])}
        arguments = [self.runtime.upload(each) for each in arrays[:count]]
        expected = self.array(work["expected"])
        with self.runtime.load(self.files.read(work["artifact"]), None, weights) as model:
            (result,) = model.call(arguments)
            if wrong := differences(sampled(result.download()), expected, []):
                raise Failure(wrong)
            run = model.bound(arguments, [result])
            times = {"ferrule": best_time(run, self.runtime.synchronize, seconds)}
            if torch:
                theirs = [to_torch(torch, each) for each in arrays]
                function = torch_functions(torch)[work["function"]]
                times["torch"] = best_time(
                    lambda: function(*theirs), torch.cuda.synchronize, seconds
                )
                self.check_on_torch_stream(torch, model, theirs[:count], result)
        return times

    def check_on_torch_stream(
        self, torch: Any, model: Any, inputs: list[Any], like: Tensor
    ) -> None:
        """With PyTorch's memory and one of its streams, the result has the same bits."""
        torch.cuda.synchronize()
        expected = like.download()
        with torch.cuda.stream(torch.cuda.Stream()):
            copies = [each.clone() for each in inputs]
            out = torch.empty(expected.data.shape, dtype=inputs[0].dtype, device="cuda")
            views = [
                self.runtime.view(x.data_ptr(), expected.dtype, x.shape) for x in (*copies, out)
            ]
            model.bound(views[:-1], views[-1:], torch.cuda.current_stream().cuda_stream)()
            if not np.array_equal(out.float().cpu().numpy(), expected.values()):
                raise Failure("the result differs on a stream of PyTorch's")


def find_torch() -> Any:
    """PyTorch, if it is installed and has a GPU."""
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def check_custom_ops(device: str) -> None:
    """On PyTorch's current stream, and on a side stream."""
    command = [sys.executable, str(KIT / "custom_ops.py"), str(KIT / f"ops-{device}.fer"), device]
    settings = {**os.environ, "PYTHONPATH": str(KIT / "python")}
    outcome = subprocess.run(command, env=settings, stderr=subprocess.PIPE, text=True)
    if outcome.returncode:
        raise Failure(outcome.stderr.strip().rpartition("\n")[2] or "the process was killed")


def choose_target(architecture: str, targets: list[str]) -> str | None:
    """The one itself, or else the latest whose plain PTX runs there."""
    if architecture in targets or not architecture.startswith("sm_"):
        return architecture if architecture in targets else None
    numbers = [int(x[3:]) for x in targets if x.startswith("sm_") and x[3:].isdigit()]
    usable = [number for number in numbers if number <= int(architecture[3:].rstrip("af"))]
    return f"sm_{max(usable)}" if usable else None


class Run:
    def __init__(self, options: argparse.Namespace, kit: Kit, machine: Record) -> None:
        self.options, self.kit, self.gpu = options, kit, machine["gpus"][0]
        self.report = Report(options.report, {"kit": kit.index["version"], **machine})
        self.torch = None if self.gpu["simulated"] or options.no_torch else find_torch()
        self.goals = [goal for goal in kit.index["goals"] if self.is_wanted(goal["name"])]

    def is_wanted(self, name: str) -> bool:
        return any(text in name for text in self.options.only)

    def attempt(self, name: str, action: Callable[..., Record], *arguments: object) -> Record:
        """What the action gives; None if it fails or is not wanted."""
        if not self.is_wanted(name):
            return None
        try:
            outcome = action(*arguments)
        except Failure as failure:
            self.report.add_failure(name, failure)
            return None
        self.report.add_pass()
        return outcome

    def cases(self) -> None:
        self.attempt("strided copy", self.kit.check_strided_copy)
        for case in self.kit.index["cases"]:
            self.attempt(case["name"], self.kit.check_case, case)
        if self.torch and sys.version_info >= (3, 10) and int(np.__version__.split(".")[0]) >= 2:
            for device in ("cpu", "cuda"):
                self.attempt(f"custom ops on {device}", check_custom_ops, device)
        else:
            print("custom ops are skipped: they need PyTorch with a GPU, Python 3.10 and NumPy 2")

    def benchmarks(self) -> None:
        for work in self.kit.index["benchmarks"]:
            arguments = work, self.torch, self.options.seconds
            if times := self.attempt(work["name"], self.kit.benchmark, *arguments):
                self.report.add_benchmark(work["name"], times)

    def artifacts(self, goal: Record) -> dict[str, str]:
        target = choose_target(self.gpu["architecture"], list(goal["artifacts"]))
        return goal["artifacts"][target] if target else {}

    def time_goal(self, goal: Record) -> None:
        if not self.artifacts(goal):
            raise Failure(f"the kit has no code for {self.gpu['architecture']}")
        work, seconds = prepare(self.kit.runtime, goal), self.options.seconds
        ours = work.time(self.kit.files.read(self.artifacts(goal)["default"]), seconds)
        self.report.add_variant(goal, "default", ours)
        for rival in goal["rivals"]:
            outcome: float | str = "PyTorch with a GPU is missing, or not wanted"
            try:
                if rival == "copy" and isinstance(work, Operator):
                    outcome = work.time_copy(seconds)
                elif self.torch:
                    outcome = RIVALS[rival](self.torch, work, seconds)
            except Exception as error:  # whatever a rival's trouble, it is not Ferrule's
                outcome = f"{type(error).__name__}: {error}"
            self.report.add_rival(goal, rival, outcome)

    def timed_goals(self) -> None:
        for goal in self.goals:
            self.attempt(goal["name"], self.time_goal, goal)

    def try_variants(self, trials: list[Trial], **settings: str) -> None:
        goals, options = {goal["name"]: goal for goal in self.goals}, self.options
        with closing(run_apart(trials, options.seconds, options.patience, **settings)) as outcomes:
            for trial, outcome in outcomes:
                if not isinstance(outcome, Failure):
                    self.report.add_pass()
                    self.report.add_variant(goals[trial.goal], trial.variant, outcome)
                    continue
                self.report.add_failure(f"{trial.goal} {trial.variant}", outcome)
                if isinstance(outcome, Hang):
                    print("the rest of this part is skipped")
                    return

    def trials(self, *, wgmma: bool) -> list[Trial]:
        return [
            Trial(goal["name"], variant, artifact)
            for goal in self.goals
            for variant, artifact in self.artifacts(goal).items()
            if variant != "default" and variant.startswith("wgmma") == wgmma
        ]

    def variants(self) -> None:
        self.try_variants(self.trials(wgmma=False))
        single = [
            Trial(goal["name"], "no graphs", self.artifacts(goal)["default"])
            for goal in self.goals
            if goal["function"] == "gpt2" and self.artifacts(goal)
        ]
        self.try_variants(single, FERRULE_CUDA_GRAPHS="0")

    def wgmma(self) -> None:
        trials, failures = self.trials(wgmma=True), len(self.report.failed)
        self.try_variants(trials)
        outcome = "passed" if len(self.report.failed) == failures else "failed"
        self.report.set_wgmma(outcome if trials else "not run: it needs sm_90a, and a product")


# In the order that they run. What may hang the GPU is last.
PARTS = {
    "cases": Run.cases,
    "benchmarks": Run.benchmarks,
    "goals": Run.timed_goals,
    "variants": Run.variants,
    "wgmma": Run.wgmma,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="cases with this in their name")
    add("--no-benchmarks", action="store_true", help="the same as --parts cases")
    add("--no-torch", action="store_true", help="time Ferrule alone")
    add("--seconds", type=float, default=0.5, help="for each timing (default: %(default)s)")
    add("--patience", type=float, default=60, help="seconds until a variant counts as hung")
    add("--report", type=Path, metavar="FILE", help="also write the outcome so far as JSON")
    return parser.parse_args()


def main() -> int:
    options, kit = parse_arguments(), Kit()
    query = str(KIT / "bin" / "ferrule-query")
    if subprocess.run([query]).returncode:
        return 1
    machine = json.loads(subprocess.run([query, "--json"], stdout=subprocess.PIPE).stdout)
    if not machine["gpus"]:
        return 1
    run = Run(options, kit, machine)
    if run.gpu["simulated"]:
        print("any times are the simulator's, and say nothing about a GPU's")
    for name, part in PARTS.items():
        if name in (["cases"] if options.no_benchmarks else options.parts):
            part(run)
    return run.report.finish()


if __name__ == "__main__":
    sys.exit(main())
