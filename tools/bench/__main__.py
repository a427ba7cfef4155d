"""Time Ferrule beside its peers, on the same inputs and CPUs, and check that the outputs agree.

Each cell is the best round, and how far the median round is above it. The ratio is the best
peer's figure over Ferrule's, so above 1 Ferrule is ahead. The limit is the machine's FMA peak or
its bandwidth, whichever the work needs longer. The exit status is 1 if Ferrule fails a row or its
output is outvoted; a missed target is only shown.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from dataclasses import replace
from pathlib import Path

import peers
import report
from catalog import AGAINST_PEERS, GROUPS
from machine import MAIN_MEMORY_BYTES, Machine, processor
from race import Bench, Row
from rows import MATMUL_SHARE_ON_NAMED_CPU
from toolchain import ROOT


def make_parser() -> argparse.ArgumentParser:
    listing = [
        f"{group}:\n" + "\n".join(f"  {row.name}" for row in rows) for group, rows in GROUPS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description=__doc__,
        epilog="\n".join(listing),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", action="extend", metavar="TEXT", help="rows with this in their name")
    add("--skip", nargs="+", action="extend", metavar="TEXT", help="but not those with this")
    add("--groups", nargs="+", choices=GROUPS, metavar="GROUP", help="of those listed below")
    add("--peers", nargs="+", choices=peers.NAMES, default=peers.NAMES)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.3, help="for each peer in a round (default: 0.3)")
    add("--patience", type=float, default=600, metavar="SECONDS", help="for a peer to compile")
    add("--target", metavar="CPU", help="compile Ferrule and find the peak for, say, haswell")
    add("--model", help="GPT-2's folder or Hugging Face name")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    add("--verbose", action="store_true", help="show the peers' own output and tracebacks")
    return parser


def check(arguments: argparse.Namespace) -> None:
    cpus = len(os.sched_getaffinity(0))
    if not 1 <= arguments.threads <= cpus:
        raise ValueError(f"--threads must be from 1 to {cpus}, the CPUs that this process may use")
    if arguments.rounds < 1:
        raise ValueError("--rounds must be at least 1")
    if arguments.json and not arguments.json.parent.is_dir():
        raise ValueError(f"--json: there is no folder {arguments.json.parent}")
    if arguments.target and not set(arguments.groups or ()) <= set(AGAINST_PEERS):
        raise ValueError(f"--target is for the groups {' and '.join(AGAINST_PEERS)}")


def choose_rows(arguments: argparse.Namespace) -> list[tuple[str, Row]]:
    groups = arguments.groups or (AGAINST_PEERS if arguments.target else GROUPS)
    rows = [(group, row) for group in GROUPS if group in groups for row in GROUPS[group]]

    def named(texts: list[str]) -> list[tuple[str, Row]]:
        for text in texts:
            if not any(text.lower() in row.name.lower() for _, row in rows):
                raise ValueError(f"no row has {text!r} in its name; --help lists them")
        return [each for each in rows if any(x.lower() in each[1].name.lower() for x in texts)]

    skipped = named(arguments.skip or [])
    chosen = [each for each in named(arguments.only or [""]) if each not in skipped]
    if not arguments.target:
        return chosen
    # The peers still use every instruction that the machine has, so only the shares have targets.
    share = MATMUL_SHARE_ON_NAMED_CPU
    return [
        (group, replace(row, target=None, share_target=row.share_target and share))
        for group, row in chosen
    ]


def level_the_field(threads: int, target: str | None) -> None:
    """The peers' processes inherit all this."""
    # XLA has no setting for its thread count, but follows the affinity mask.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ.update(FERRULE_NUM_THREADS=str(threads), FERRULE_BENCH_TARGET=target or "")
    os.environ.update(FERRULE_CACHE_SIZE="0")  # leaves the user's cache alone
    os.environ.update(FERRULE_SIM="", CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    os.environ.update(ORT_DISABLE_TELEMETRY="1", MODULAR_TELEMETRY_ENABLED="0")
    os.environ.update(MODULAR_CRASH_REPORTING_ENABLED="0")
    sys.path.append(str(ROOT / "examples"))


def run(bench: Bench, rows: list[tuple[str, Row]], arguments: argparse.Namespace) -> int:
    for name in peers.NAMES:
        if name in arguments.peers:
            bench.enlist(name)
    if reason := bench.absent.get("ferrule"):
        sys.exit(f"{reason}; run this as tools/dev bench")
    machine = bench.machine
    machine.peak("bfloat16")
    findings = report.Report(
        processor(),
        arguments.threads,
        arguments.target,
        machine.peaks,
        machine.bandwidth(MAIN_MEMORY_BYTES),
        bench.versions,
        bench.absent,
    )
    print(f"{findings.setting}: {findings.limits}")
    print(", ".join(f"{name} {version}" for name, version in bench.versions.items()))
    for name, reason in bench.absent.items():
        print(f"{name} is left out: {reason}")
    print(report.heading([*bench.versions]), flush=True)
    for group, row in rows:
        findings.rows.append(row.measure(bench, group))
        print(report.line(findings.rows[-1], [*bench.versions]), flush=True)
        if arguments.json:  # after every row, so that an interrupted run keeps what it has
            findings.write(arguments.json)
    return int(any(row.error for row in findings.rows))


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    try:
        check(arguments)
        rows = choose_rows(arguments)
        level_the_field(arguments.threads, arguments.target)
        machine = Machine(arguments.target)
    except ValueError as error:
        parser.error(str(error))
    options = {name: getattr(arguments, name) for name in ("patience", "verbose", "model")}
    with contextlib.closing(
        Bench(machine, arguments.rounds, arguments.seconds, **options)
    ) as bench:
        return run(bench, rows, arguments)


if __name__ == "__main__":
    sys.exit(main())
