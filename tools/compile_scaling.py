"""Prints how the time and memory to trace and compile a graph grow with its length.

Each graph is irregular, so that nothing is rolled into a loop, and gets a process of its own.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import time

import numpy as np

import ferrule.functional as F
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from ferrule.tensor import Tensor

rng = random.Random(0)


def elementwise(x: Tensor) -> Tensor:
    return abs(x + rng.random()) * rng.random()


def views(x: Tensor) -> Tensor:
    return F.flip(x.T if rng.random() < 0.5 else -x, rng.randrange(2)) + rng.random()


def reductions(x: Tensor) -> Tensor:
    reduce = rng.choice([F.sum, F.max, F.min])
    return abs(x - reduce(x, axis=rng.randrange(2), keepdims=True))


def layers(x: Tensor) -> Tensor:
    weights = np.array([[rng.random() for _ in range(8)] for _ in range(9)], np.float32)
    return F.relu(x @ weights[:8] + weights[8])


# Each step has three ops.
STEPS = {step.__name__: step for step in (elementwise, views, reductions, layers)}


def compile_chain(kind: str, ops: int) -> None:
    def chain(x: Tensor) -> Tensor:
        for _ in range(ops // 3):
            x = STEPS[kind](x)
        return x

    InferenceSession().load(Graph(kind, chain, [TensorType("float32", [8, 8])]))


def measure_here(kind: str, ops: int) -> None:
    compile_chain(kind, 3)
    start, memory = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    compile_chain(kind, ops)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
    print(time.process_time() - start, grown / 1024)


def measure(kind: str, ops: int) -> list[float]:
    """CPU seconds, and the megabytes that the peak grows by."""
    command = [sys.executable, __file__, "--ops", str(ops), "--only", kind]
    settings = os.environ | {"FERRULE_CACHE_SIZE": "0", "OPENBLAS_NUM_THREADS": "1"}
    return [float(word) for word in subprocess.check_output(command, env=settings).split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=100_000, help="of the longer graphs")
    parser.add_argument("--only", choices=STEPS, help="measure one graph, in this process")
    arguments = parser.parse_args()
    if arguments.only:
        measure_here(arguments.only, arguments.ops)
        return
    print(
        f"| Graph | {arguments.ops // 10} ops | {arguments.ops} ops | Growth |\n|---|---|---|---|"
    )
    for kind in STEPS:
        short, long = measure(kind, arguments.ops // 10), measure(kind, arguments.ops)
        cells = [f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in (short, long)]
        cells.append(", ".join(f"{y / x:.1f}x" for x, y in zip(short, long, strict=True)))
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
