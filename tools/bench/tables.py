"""A run as Markdown: its setting, a table for each group of rows, and what is missing from them."""

from __future__ import annotations

import re
from itertools import groupby

from catalog import AGAINST_PEERS
from peers import title
from report import Report, amount, cell
from result import Result


def _plain(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _table(lines: list[list[str]]) -> str:
    """Without the columns that are empty below their heading."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    head, *body = (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    return "\n".join([head, "|" + "---|" * len(columns), *body])


def _marked(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text


def _summary(row: Result) -> list[str]:
    if row.error:
        return [_plain(row.name), f"failed: {_plain(row.error)}", "", "", "", ""]
    rival = f"{cell(row, row.rival)}, {_plain(title(row.rival))}" if row.rival else ""
    ratio = "" if row.ratio is None else _marked(f"{row.ratio:.2f}", row.misses_target)
    share = ""
    if row.limit and row.share is not None:
        share = f"{_marked(f'{row.share:.0%}', row.misses_share)} of {row.limit.bound}"
    targets = [f"{row.target:.2g}"] if row.target else []
    targets += [f"{row.share_target:.0%}"] if row.share_target else []
    return [_plain(row.name), cell(row, "ferrule"), rival, ratio, share, ", ".join(targets)]


def _every_peer(report: Report) -> str:
    def best(row: Result, peer: str) -> str:
        return amount(row.best(peer), row.unit) if peer in row.samples else "-"

    rows = [row for row in report.rows if row.group in AGAINST_PEERS]
    lines = [[_plain(row.name), *(best(row, peer) for peer in report.versions)] for row in rows]
    return _table([["Row", *(_plain(title(peer)) for peer in report.versions)], *lines])


def _absences(report: Report) -> list[str]:
    rows: dict[tuple[str, str], list[str]] = {each: [] for each in report.absent.items()}
    for row in report.rows:
        for peer_and_reason in row.absent.items():
            rows.setdefault(peer_and_reason, []).append(row.name)
    return [
        "- " + _plain(f"{title(peer)}, {'; '.join(names) or 'every row'}: {reason}")
        for (peer, reason), names in rows.items()
    ]


def markdown(report: Report) -> str:
    versions = ", ".join(f"{title(peer)} {version}" for peer, version in report.versions.items())
    parts = [f"{_plain(report.setting)}: {report.limits}.\n{_plain(versions)}."]
    for group, rows in groupby(report.rows, lambda row: row.group):
        head = ["Row", "Ferrule", "Against", "Ratio", "Share of limit", "Target"]
        parts += [
            f"### {_plain(group[:1].upper() + group[1:])}",
            _table([head, *map(_summary, rows)]),
        ]
    if any(row.group in AGAINST_PEERS for row in report.rows):
        parts += ["### Every peer", _every_peer(report)]
    if absences := _absences(report):
        parts += ["### Left out", "\n".join(absences)]
    return "\n\n".join(parts) + "\n"
