"""GPT-2 decoding with generated weights. A step sends a token and waits for its logits."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from goals import Record, best_time, gelu, layer_norm, softmax
from runtime import HOST, Failure, Runtime
from values import Array, generated, to_storage

CHECKED_STEPS = 6
TOLERANCE = 0.15  # of the logits' spread, after every layer has rounded to bfloat16


def _weight(name: str, shape: list[int], seed: int) -> Any:
    is_scale = "ln_" in name and name.endswith("weight")
    return generated(shape, seed, 0) / np.float32(math.sqrt(shape[-1])) + np.float32(is_scale)


class Decoding:
    def __init__(self, runtime: Runtime, goal: Record) -> None:
        self.runtime, self.goal = runtime, goal
        self.weights = {
            name: to_storage(_weight(name, shape, seed % 64), goal["dtype"])
            for seed, (name, shape) in enumerate(goal["weights"].items())
        }
        self.heads, self.positions, _ = goal["cache"]
        self.vocabulary = goal["weights"]["wte.weight"][0]
        self.tokens = np.random.default_rng(0).integers(self.vocabulary, size=self.positions)
        self.prompt, self.end = self.positions // 8, self.positions // 4
        self.expected = self._logits(self.tokens[: self.prompt + CHECKED_STEPS])[self.prompt :]

    def _logits(self, tokens: Any) -> Any:
        w = {name: each.values() for name, each in self.weights.items()}

        def linear(x: Any, name: str) -> Any:
            return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

        def norm(x: Any, name: str) -> Any:
            return layer_norm(x, w[f"{name}.weight"], w[f"{name}.bias"])

        count = len(tokens)
        x = w["wte.weight"][tokens] + w["wpe.weight"][:count]
        for block in (f"h.{i}" for i in range(self.goal["layers"])):
            mixed = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn")
            q, k, v = mixed.reshape(count, 3, self.heads, -1).transpose(1, 2, 0, 3)
            scores = q @ k.transpose(0, 2, 1) / math.sqrt(q.shape[-1])
            mixed = softmax(np.where(np.tri(count, dtype=bool), scores, -np.inf)) @ v
            x = x + linear(mixed.transpose(1, 0, 2).reshape(x.shape), f"{block}.attn.c_proj")
            hidden = gelu(linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"))
            x = x + linear(hidden, f"{block}.mlp.c_proj")
        return norm(x, "ln_f") @ w["wte.weight"].T

    def check_and_time(
        self, step: Callable[[int], Any], logits: Callable[[Any], Any], seconds: float
    ) -> float:
        """`step` takes a position, and the cache holds the prompt. Timed ones repeat."""
        for position, expected in enumerate(self.expected, self.prompt):
            error = np.abs(logits(step(position)).reshape(-1) - expected).max() / expected.std()
            if not error <= TOLERANCE:
                raise Failure(f"the logits at {position} are off by {error:.2f} of their spread")
        positions = itertools.cycle(range(self.prompt, self.end))
        return best_time(lambda: step(next(positions)), lambda: None, seconds)

    def time(self, artifact: bytes, seconds: float) -> float:
        runtime, dtype = self.runtime, self.goal["dtype"]
        empty = to_storage(np.zeros(self.goal["cache"], np.float32), dtype)
        cache = [runtime.upload(empty) for _ in range(2 * self.goal["layers"])]
        token, position = np.zeros(1, np.int64), np.zeros((), np.int64)
        logits = to_storage(np.zeros((1, self.vocabulary), np.float32), dtype)
        arrays = Array(token, "int64"), Array(position, "int64"), logits
        sent, past, received = (
            runtime.view(x.data.ctypes.data, x.dtype, x.data.shape, HOST) for x in arrays
        )
        placed, result = runtime.upload(arrays[0]), runtime.upload(logits)
        with runtime.load(artifact, None, self.weights) as model:
            model.call([runtime.upload(Array(self.tokens[: self.prompt], "int64")), past, *cache])
            run = model.bound([placed, past, *cache], [result])

            def step(at: int) -> Array:
                token[0], position[()] = self.tokens[at], at
                placed.assign(sent)
                run()
                received.assign(result)
                return logits

            return self.check_and_time(step, Array.values, seconds)
