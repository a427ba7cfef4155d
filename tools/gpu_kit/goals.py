"""The problems that Ferrule's speed on a GPU is judged by: running them, and checking the results.

They are too large to store, so their inputs are generated and NumPy computes some rows of each.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from runtime import Failure, Runtime
from values import Array, differences, generated, to_storage

Record = Any  # an object of index.json
CHECKED_ROWS, EPSILON = 48, 1e-5


def best_time(run: Callable[[], object], wait: Callable[[], object], seconds: float) -> float:
    """The time for one call in the best batch. Batches grow until one takes a tenth of the time."""
    best, calls, spent = float("inf"), 1, 0.0
    run()
    wait()
    while best == float("inf") or spent < seconds:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        wait()
        elapsed = time.perf_counter() - start
        best, spent = min(best, elapsed / calls), spent + elapsed
        calls *= 2 if elapsed < seconds / 10 else 1
    return best


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(x: Any, scale: Any, shift: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(centred.var(-1, keepdims=True) + EPSILON) * scale + shift


def gelu(x: Any) -> Any:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _attend(row: int, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
    head, query = divmod(row, q.shape[-2])
    q, k, v = (x.reshape(-1, *x.shape[-2:])[head] for x in (q, k, v))
    end = query + 1 if is_causal else len(k)
    return softmax(k[:end] @ q[query] / math.sqrt(q.shape[-1])) @ v[:end]


def _flipped_row(row: int, x: Any, y: Any) -> Any:
    batch, line = divmod(row, x.shape[-1])
    return y[batch] @ x[batch, :, line]


# Each gives one row of the result.
ROWS: dict[str, Any] = {
    "matmul": lambda row, x, y: x[row] @ y,
    "flipped_matmul": _flipped_row,
    "attention": lambda row, *x: _attend(row, x[0], x[1], x[2], is_causal=True),
    "cached_attention": lambda row, *x: _attend(row, x[0], x[1], x[2], is_causal=False),
    "add": lambda row, x, y: x[row] + y[row],
    "bias_gelu": lambda row, x, bias: gelu(x[row] + bias),
    "softmax": lambda row, x: softmax(x[row]),
    "layer_norm": lambda row, x, scale, shift: layer_norm(x[row], scale, shift),
}


class Operator:
    """One goal's operands, for any number of compilations of it."""

    def __init__(self, runtime: Runtime, goal: Record) -> None:
        self.runtime, self.goal = runtime, goal
        dtype, shapes = goal["dtype"], goal["shapes"]
        self.arrays = [to_storage(generated(x, i, 0), dtype) for i, x in enumerate(shapes)]
        self.arguments = [runtime.upload(each) for each in self.arrays]
        self.shape = tuple(goal["result"])
        count = math.prod(self.shape[:-1])
        values = [each.values().astype(np.float32, copy=False) for each in self.arrays]
        # An odd step meets different places in the tiles.
        rows = {*range(0, count, count // CHECKED_ROWS | 1), count - 1}
        self.expected = {row: ROWS[goal["function"]](row, *values) for row in sorted(rows)}

    def check(self, result: Array) -> None:
        rows = result.data.reshape(-1, self.shape[-1])
        for row, values in self.expected.items():
            expected = to_storage(values.astype(np.float32), result.dtype)
            if wrong := differences(Array(rows[row], result.dtype), expected, []):
                raise Failure(f"row {row}: {wrong}")

    def time(self, artifact: bytes, seconds: float) -> float:
        """Checks it first."""
        # Memory that is used again could hold the right values already.
        nans = to_storage(np.full(self.shape, np.nan, np.float32), self.goal["dtype"])
        result = self.runtime.upload(nans)
        with self.runtime.load(artifact, None, {}) as model:
            run = model.bound(self.arguments, [result])
            run()
            self.check(result.download())
            return best_time(run, self.runtime.synchronize, seconds)

    def time_copy(self, seconds: float) -> float:
        """How long the driver's copy would take to move as many bytes."""
        first = self.arrays[0].data
        moved = (
            sum(each.data.nbytes for each in self.arrays) + math.prod(self.shape) * first.itemsize
        )
        copy = self.runtime.upload(self.arrays[0])
        each = best_time(lambda: copy.assign(self.arguments[0]), self.runtime.synchronize, seconds)
        return float(each * moved / (2 * first.nbytes))
