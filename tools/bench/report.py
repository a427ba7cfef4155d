"""A run's findings, as a file of JSON and as lines for the terminal."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from result import Result

NAME_WIDTH, CELL_WIDTH = 37, 15
SCALES = {
    "s": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1e6, "MB")],
    "lines": [(1.0, "lines")],
    "": [(1.0, "")],
}


@dataclass
class Report:
    processor: str
    threads: int
    target: str | None  # the CPU that Ferrule compiled for, if not this one
    peaks: dict[str, float]  # operations a second, by dtype
    bandwidth: float  # bytes a second, reading main memory
    versions: dict[str, str]
    absent: dict[str, str]  # why a peer took no part
    rows: list[Result] = field(default_factory=list)

    @property
    def setting(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.processor}, {threads}" + (f", code for {self.target}" if self.target else "")

    @property
    def limits(self) -> str:
        peaks = [f"{rate / 1e9:.0f} GFLOP/s in {dtype}" for dtype, rate in self.peaks.items()]
        return ", ".join([*peaks, f"{self.bandwidth / 1e9:.0f} GB/s from memory"])

    def write(self, path: Path) -> None:
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        record["rows"] = [row.as_json() for row in self.rows]
        path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> Report:
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            return cls(**{**record, "rows": [*map(Result.from_json, record["rows"])]})
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a run of the benchmark: {error!r}") from None


def amount(value: float, unit: str) -> str:
    scale, suffix = next((each for each in SCALES[unit] if value >= each[0]), SCALES[unit][-1])
    if not suffix:
        return f"{value:.4g}"
    value /= scale
    return f"{value:.{(value < 10) + (value < 100)}f} {suffix}"


def cell(result: Result, peer: str) -> str:
    """The best round, and the spread if there were several."""
    if peer not in result.samples:
        return "-"
    spread = result.spread(peer)
    return amount(result.best(peer), result.unit) + ("" if spread is None else f" {spread:+.0%}")


def _line(name: str, cells: Sequence[str], ratio: str, share: str, verdict: str) -> str:
    columns = "".join(f"{cell:>{CELL_WIDTH}}" for cell in cells)
    return f"{name:<{NAME_WIDTH}}{columns}{ratio:>8}{share:>12}  {verdict}".rstrip()


def heading(peers: Sequence[str]) -> str:
    return _line("", peers, "ratio", "of limit", "target")


def line(result: Result, peers: Sequence[str]) -> str:
    if result.error:
        return f"{result.name}: FAILED: {result.error}"
    verdicts = []
    if result.ratio is not None and result.target is not None:
        verdicts.append(f"{result.target:.3g} {'MISSED' if result.misses_target else 'met'}")
    if result.share is not None and result.share_target is not None:
        verdicts.append(f"{result.share_target:.0%} {'MISSED' if result.misses_share else 'met'}")
    verdicts += [f"({x} {cell(result, x)})" for x in result.samples if x not in peers]
    ratio = "-" if result.ratio is None else f"{result.ratio:.2f}"
    share = f"{result.share:.0%} {result.limit.bound}" if result.limit and result.share else "-"
    cells = [cell(result, peer) for peer in peers]
    notes = [f"    without {peer}: {reason}" for peer, reason in result.absent.items()]
    return "\n".join([_line(result.name, cells, ratio, share, " ".join(verdicts)), *notes])
