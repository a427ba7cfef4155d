"""How fast the simulator runs Ferrule's kernels, with every check on, on one core.

Run it as `.venv/bin/python tools/bench/simulation.py`.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import ferrule
import ferrule.functional as F
from ferrule import simulator
from ferrule.driver import Accelerator, Buffer

ROUNDS = 3
WORKLOADS: dict[str, tuple[Callable[..., Any], int]] = {
    "add": (lambda x: x + x, 2048),
    "gelu": (lambda x: F.gelu(x), 2048),
    "row sums": (lambda x: F.sum(x, axis=1), 2048),
    "softmax": (lambda x: F.softmax(x), 1024),
    "transpose": (lambda x: F.permute_dims(x, (1, 0)), 2048),
    "matmul": (lambda x: x @ x, 384),
}


def main() -> None:
    os.environ.setdefault("FERRULE_SIM", "sm_86")
    print(f"{'':24}{'thread-instructions':>20}{'millions a second':>20}")
    for name, (function, size) in WORKLOADS.items():
        compiled = ferrule.jit(function)
        x = Buffer(np.random.default_rng(0).random((size, size), np.float32), Accelerator())
        compiled(x)
        Accelerator().synchronize()
        seconds = []
        for _ in range(ROUNDS):
            start = time.process_time()
            with simulator.count() as kernels:
                compiled(x)
            seconds.append(time.process_time() - start)
        instructions = sum(kernel.thread_instructions for kernel in kernels)
        label = f"{name}, {size} x {size}"
        print(f"{label:24}{instructions:20,}{instructions / min(seconds) / 1e6:20.0f}")


if __name__ == "__main__":
    main()
