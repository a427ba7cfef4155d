"""Time Ferrule beside its peers, on the same inputs and CPUs, and check that the outputs agree.

Each cell is the best round, and how far the median round is above it. The ratio is the best
peer's figure over Ferrule's, so above 1 Ferrule is ahead. The exit status is 1 if a row fails or
outputs disagree; a missed target is only shown.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import sys
from pathlib import Path

import compiler_tools
import narrow_weights
import peers
import report
import rows as model_rows
from rows import Bench, Row

ROWS = [*model_rows.ROWS, *narrow_weights.ROWS, *compiler_tools.ROWS]
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", action="extend", metavar="TEXT", help="rows with this in their name")
    add("--peers", nargs="+", choices=peers.NAMES, default=peers.NAMES)
    add("--threads", type=int, default=cpus, help="CPUs for every peer (default: %(default)s)")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--seconds", type=float, default=0.3, help="for each peer in a round (default: 0.3)")
    add("--model", help="GPT-2's folder or Hugging Face name")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    arguments = parser.parse_args()
    if not 1 <= arguments.threads <= cpus:
        parser.error(f"--threads must be from 1 to {cpus}, the CPUs that this process may use")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    wanted = [text.lower() for text in arguments.only or [""]]
    for text in wanted:
        if not any(text in row.name.lower() for row in ROWS):
            parser.error(f"no row has {text!r} in its name; --help lists them")
    return arguments, [row for row in ROWS if any(text in row.name.lower() for text in wanted)]


def level_the_field(threads: int) -> None:
    # XLA has no setting for its thread count, but follows the affinity mask.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ["FERRULE_NUM_THREADS"] = str(threads)
    os.environ.update(FERRULE_SIM="", CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="")
    # Unless freed memory is kept, rows with large outputs mostly measure page faults.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_ARENA_MAX, 1)


def load_peers(names: list[str]) -> dict[str, peers.Peer]:
    loaded = {}
    for name in names:
        try:
            loaded[name] = peers.load(name)
        except ImportError as error:
            if name == "ferrule":
                sys.exit(f"{error}; run this as tools/dev bench")
            print(f"{name} is left out: {error}")
    return loaded


def main() -> int:
    arguments, rows = parse_arguments()
    sys.path.append(str(EXAMPLES))
    level_the_field(arguments.threads)
    bench = Bench(load_peers(arguments.peers), arguments.rounds, arguments.seconds, arguments.model)
    versions = {name: peer.VERSION for name, peer in bench.peers.items()}
    print(f"{report.processor()}, {arguments.threads} threads")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    print(report.heading([*versions]), flush=True)

    records = []
    for row in rows:
        try:
            result = row.measure(bench)
        except Exception as error:  # the peers' errors have no common base
            records.append({"name": row.name, "error": f"{type(error).__name__}: {error}"})
            print(f"{row.name}: FAILED: {records[-1]['error']}", flush=True)
        else:
            records.append(report.as_json(result))
            print(report.line(result, [*versions]), flush=True)
    if arguments.json:
        setting = {"processor": report.processor(), "threads": arguments.threads}
        text = json.dumps({**setting, "versions": versions, "rows": records}, indent=1)
        arguments.json.write_text(text + "\n", encoding="utf-8")
    return int(any("error" in record for record in records))


if __name__ == "__main__":
    sys.exit(main())
