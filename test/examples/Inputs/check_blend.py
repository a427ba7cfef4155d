"""Compile the example's blend with the given tools, and compare it with integer arithmetic."""

import subprocess
import sys

import numpy as np

tools, plugin, source, *options = sys.argv[1:]


def saturate(steps):
    return np.clip(steps, -(2**31), 2**31 - 1).astype(np.int64)


def multiply(x, y):
    return saturate((x * y + 128) >> 8)


random = np.random.default_rng(0)
x, y = (random.normal(size=(2, 1000)) * 10 ** random.uniform(-2, 8, 1000)).astype(np.float32)
np.save("x.npy", x)
np.save("y.npy", y)
for command in (
    [f"{tools}/ferrule-compile", f"--load-plugin={plugin}", source, "-o", "blend.fer", *options],
    [f"{tools}/ferrule-run", "blend.fer", "--input", "x.npy", "y.npy", "--output", "result.npy"],
):
    subprocess.run(command, check=True)

a, b = (saturate(np.round(each.astype(np.float64) * 256)) for each in (x, y))
total = saturate(multiply(a, 64) + multiply(b, 192))
np.testing.assert_array_equal(
    np.load("result.npy"), multiply(total, total).astype(np.float32) / 256
)
