"""Merge runs of the benchmark, and print their tables or write them into the docs.

A row comes whole from the last file that has it, so every ratio is from one run.
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import chart
import tables
from catalog import GROUPS
from report import Report

START, END = "<!-- tools/bench/publish.py writes from here -->\n", "<!-- to here -->\n"


def merge(first: Report, second: Report) -> Report:
    if first.setting != second.setting:
        raise ValueError(f"cannot merge a run on {first.setting} with one on {second.setting}")
    rows = {row.name: row for row in first.rows + second.rows}
    order = {row.name: at for at, row in enumerate(x for each in GROUPS.values() for x in each)}
    versions = first.versions | second.versions
    if {row.name for row in first.rows} - {row.name for row in second.rows}:
        for peer, version in first.versions.items():
            both = f"{version} and {versions[peer]}".split(" and ")
            versions[peer] = " and ".join(dict.fromkeys(both))
    absent = first.absent | second.absent
    return replace(
        second,
        peaks={dtype: max(rate, first.peaks.get(dtype, 0)) for dtype, rate in second.peaks.items()},
        bandwidth=max(first.bandwidth, second.bandwidth),
        versions=versions,
        absent={peer: reason for peer, reason in absent.items() if peer not in versions},
        rows=sorted(rows.values(), key=lambda row: order.get(row.name, len(order))),
    )


def write_docs(report: Report, folder: Path) -> None:
    page = folder / "benchmark.md"
    before, _, rest = page.read_text(encoding="utf-8").partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} lacks the lines {START.strip()} and {END.strip()}")
    picture, text = chart.draw(report), tables.markdown(report)
    report.write(folder / "benchmark.json")
    (folder / "benchmark.svg").write_text(picture, encoding="utf-8")
    page.write_text(f"{before}{START}\n{text}\n{END}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON", help="as --json wrote them")
    parser.add_argument(
        "--into",
        type=Path,
        metavar="FOLDER",
        help="write benchmark.json, benchmark.svg and the tables of benchmark.md there",
    )
    arguments = parser.parse_args()
    try:
        report = Report.read(arguments.runs[0])
        for path in arguments.runs[1:]:
            report = merge(report, Report.read(path))
        if arguments.into:
            write_docs(report, arguments.into)
        else:
            print(tables.markdown(report), end="")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
