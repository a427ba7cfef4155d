"""A recurrent network over a long sequence, as a plain Python loop and with `scan`.

The plain loop is unrolled by tracing and rolled up again by the compiler, for one length at a time.
The scan compiles once for all lengths.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

import ferrule
import ferrule.functional as F
from ferrule.dtype import DType
from ferrule.nn import Linear, Module, RNNCell
from ferrule.tensor import Tensor, TensorType, default_dtype, defaults

HIDDEN = 32
TOLERANCE = 1e-4


class RNN(Module):
    """From [steps, batch, 1] to [batch, steps, 2]."""

    def __init__(self) -> None:
        self.embed = Linear(1, HIDDEN)
        self.cell = RNNCell(HIDDEN, HIDDEN)
        self.head = Linear(HIDDEN, 2)

    def forward(self, x: Tensor) -> Tensor:
        states = self.recur(self.embed(x))
        y = self.head(states.transpose(1, 0, 2))
        return F.concat([y[..., :1], F.cumulative_sum(y[..., 1:], axis=1)], axis=-1)

    def recur(self, inputs: Tensor) -> Tensor:
        rows = iter(inputs)
        h = self.cell(next(rows))
        states: Tensor = h[None]
        for row in rows:
            h = self.cell(row, h)
            states = F.concat([states, h[None]])
        return states


class ScanRNN(RNN):
    def recur(self, inputs: Tensor) -> Tensor:
        def step(h: Tensor, row: Tensor) -> tuple[Tensor, Tensor]:
            h = self.cell(row, h)
            return h, h

        first = self.cell(inputs[0])
        _, rest = F.scan(step, first, inputs[1:])
        return F.concat([first[None], rest])


def with_numpy(model: RNN, x: npt.NDArray[np.float32]) -> npt.NDArray[np.float64]:
    w = {name: np.asarray(value, np.float64) for name, value in model.state_dict().items()}
    h, outputs = np.zeros((x.shape[1], HIDDEN)), []
    for row in x:
        embedded = row @ w["embed.weight"].T + w["embed.bias"]
        from_input = embedded @ w["cell.weight_ih"].T + w["cell.bias_ih"]
        h = np.tanh(from_input + h @ w["cell.weight_hh"].T + w["cell.bias_hh"])
        outputs.append(h @ w["head.weight"].T + w["head.bias"])
    y = np.stack(outputs, axis=1)
    return np.stack([y[..., 0], y[..., 1].cumsum(axis=1)], axis=-1)


def check(name: str, model: RNN, compiled: Callable[[Tensor], Tensor], *sizes: int) -> None:
    x = np.random.default_rng(0).standard_normal((*sizes, 1), np.float32)
    compiles, start = ferrule.stats()["compiles"], time.perf_counter()
    actual = np.asarray(compiled(Tensor(x)))
    seconds, compiles = time.perf_counter() - start, ferrule.stats()["compiles"] - compiles

    expected = with_numpy(model, x)
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    if not error < TOLERANCE:
        raise SystemExit(f"{name}, {len(x)} steps: differs from NumPy by {error:.1e}")
    work = "compiled and ran" if compiles else "ran"
    print(f"{name}, {len(x)} steps: {work} in {seconds:.3f} s, matches NumPy to {error:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--batch", type=int, default=1000, help="default: %(default)s")
    arguments = parser.parse_args()
    if min(arguments.steps, arguments.batch) < 1:
        parser.error("--steps and --batch must be at least 1")
    short = max(arguments.steps // 10, 1)
    with default_dtype(DType.float32):
        plain, scanned = RNN(), ScanRNN()

    jitted = ferrule.jit(plain)
    for steps in (short, arguments.steps, short):
        check("plain loop", plain, jitted, steps, arguments.batch)

    compiled = scanned.compile(TensorType(DType.float32, ("steps", "batch", 1), defaults()[1]))
    for steps in (short, arguments.steps):
        check("scan", scanned, compiled, steps, arguments.batch)


if __name__ == "__main__":
    main()
