"""Checks a range of random graphs against NumPy, in one process.

A seed alone decides the graph and how it is compiled, so a run can be repeated or continued from
any seed. FERRULE_TEST_DEVICE chooses the device, as for the tests.
"""

import argparse
import faulthandler
import os
import platform
import random
import sys
import time
import traceback

import pytest

import devices
import random_graphs
from random_loops import LoopProgram


def settings_of(seed):
    rng = random.Random(f"settings {seed}")
    kind = LoopProgram if rng.random() < 0.15 else random_graphs.Program
    options = {"fusion": rng.random() < 0.9, "reroll": rng.random() < 0.9}
    options["index_width"] = rng.choice(["auto"] * 9 + [64])
    # Narrower vectors give other schedules.
    if rng.random() < 0.25 and platform.machine() == "x86_64":
        options["target"] = "x86-64-v3"
    return kind, options


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    arguments = parser.parse_args()
    faulthandler.enable()
    os.environ["FERRULE_CACHE_SIZE"] = "0"
    devices.find_gpus()
    if devices.DEVICE != "cpu":
        devices.redirect_to_gpu(pytest.MonkeyPatch())

    seeds, failed = range(arguments.first, arguments.first + arguments.count), []
    for done, seed in enumerate(seeds, 1):
        kind, options = settings_of(seed)
        try:
            random_graphs.check(seed, kind, **options)
        except AssertionError:
            failed.append(seed)
            traceback.print_exc()
        if done % 100 == 0 or seed == seeds[-1]:
            print(
                f"seeds {seeds[0]} to {seed} on {devices.DEVICE}: {time.process_time():.0f} CPU "
                f"seconds, failed: {failed or 'none'}",
                flush=True,
            )
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
