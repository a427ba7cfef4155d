"""What a run of the kit has found. The file is rewritten at each step, so a hang loses nothing."""

from __future__ import annotations

import json
from pathlib import Path

from goals import Record


def _microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:10.1f} us"


class Report:
    def __init__(self, path: Path | None, machine: Record) -> None:
        self.path = path
        self.failed: dict[str, str] = {}
        self.record = {**machine, "passed": 0, "failed": self.failed, "times": {}, "goals": {}}
        self.record.update(wgmma="not run", finished=False)

    def _save(self) -> None:
        if self.path:
            unfinished = self.path.with_name(self.path.name + ".part")
            unfinished.write_text(json.dumps(self.record, indent=1) + "\n", encoding="utf-8")
            unfinished.replace(self.path)

    def add_pass(self) -> None:
        self.record["passed"] += 1
        self._save()

    def add_failure(self, name: str, failure: Exception) -> None:
        self.failed[name] = str(failure)
        print(f"FAILED {name}: {failure}", flush=True)
        self._save()

    def add_benchmark(self, name: str, times: Record) -> None:
        self.record["times"][name] = times
        text = f"{name:44}{_microseconds(times['ferrule'])}"
        if "torch" in times:
            ratio = times["torch"] / times["ferrule"]
            text += f"   PyTorch {_microseconds(times['torch'])}   ratio {ratio:.2f}"
        print(text, flush=True)
        self._save()

    def _add_time(self, goal: Record, side: str, name: str, outcome: float | str) -> None:
        empty = {"target": {goal["rivals"][0]: goal["ratio"]} if goal["ratio"] else {}}
        entry = self.record["goals"].setdefault(
            goal["name"], {**empty, "ferrule": {}, "rivals": {}}
        )
        entry[side][name] = outcome
        ours = entry["ferrule"]
        entry["best"] = min(ours, key=ours.get)
        entry["ratios"] = {
            rival: {variant: time / ours[variant] for variant in ("default", entry["best"])}
            for rival, time in entry["rivals"].items()
            if not isinstance(time, str)
        }
        shown = f"not timed: {outcome}" if isinstance(outcome, str) else _microseconds(outcome)
        print(f"{goal['name']:44}{name:28}{shown}", flush=True)
        self._save()

    def add_variant(self, goal: Record, variant: str, seconds: float) -> None:
        self._add_time(goal, "ferrule", variant, seconds)

    def add_rival(self, goal: Record, rival: str, outcome: float | str) -> None:
        """After the goal's default variant. A string says why there is no time."""
        self._add_time(goal, "rivals", rival, outcome)

    def set_wgmma(self, outcome: str) -> None:
        self.record["wgmma"] = outcome
        print(f"wgmma: {outcome}", flush=True)
        self._save()

    def finish(self) -> int:
        """Prints a summary, and gives the exit status."""
        for name, entry in self.record["goals"].items():
            print(f"{name}: the best is {entry['best']}")
            for rival, ratios in entry["ratios"].items():
                text = ", ".join(f"{ratio:.2f} for {variant}" for variant, ratio in ratios.items())
                if target := entry["target"].get(rival):
                    verdict = "met" if ratios["default"] >= target else "missed"
                    text += f"; the target of {target} is {verdict}"
                print(f"    {rival}'s time over Ferrule's: {text}")
        print(f"{self.record['passed']} passed, {len(self.failed)} failed")
        self.record["finished"] = True
        self._save()
        return int(bool(self.failed) or not self.record["passed"])
