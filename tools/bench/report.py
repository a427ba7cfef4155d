"""Results as a table and as JSON."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from measure import Result

NAME_WIDTH, CELL_WIDTH = 28, 17
SCALES = {
    "s": [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")],
    "B": [(1e6, "MB")],
    "lines": [(1.0, "lines")],
    "": [(1.0, "")],
}


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def _amount(value: float, unit: str) -> str:
    scale, suffix = next((each for each in SCALES[unit] if value >= each[0]), SCALES[unit][-1])
    if not suffix:
        return f"{value:.4g}"
    value /= scale
    return f"{value:.{(value < 10) + (value < 100)}f} {suffix}"


def _line(name: str, cells: Sequence[str], ratio: str, verdict: str) -> str:
    columns = "".join(f"{cell:>{CELL_WIDTH}}" for cell in cells)
    return f"{name:<{NAME_WIDTH}}{columns}{ratio:>8}  {verdict}".rstrip()


def heading(peers: Sequence[str]) -> str:
    return _line("", peers, "ratio", "target")


def line(result: Result, peers: Sequence[str]) -> str:
    cells = [
        f"{_amount(result.best(peer), result.unit)} {result.spread(peer):>+5.0%}"
        if peer in result.samples
        else "-"
        for peer in peers
    ]
    ratio, verdict = result.ratio, ""
    if ratio is not None and result.target is not None:
        verdict = f"{result.target:g} {'met' if ratio >= result.target else 'MISSED'}"
    for other in result.samples.keys() - set(peers):
        verdict += f" ({other} {_amount(result.best(other), result.unit)})"
    return _line(result.name, cells, "-" if ratio is None else f"{ratio:.2f}", verdict)


def as_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.name,
        "unit": result.unit,
        "ratio": result.ratio,
        "target": result.target,
        "peers": {
            peer: {"best": result.best(peer), "spread": result.spread(peer), "rounds": samples}
            for peer, samples in result.samples.items()
        },
    }
