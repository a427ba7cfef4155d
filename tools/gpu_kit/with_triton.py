"""Triton's kernels as functions of PyTorch's tensors. The first call of each tries its tiles."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

# The sizes of a tile, the warps and the stages.
MATMUL_TILES = (
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (128, 128, 64, 4, 4),
    (128, 128, 32, 4, 4),
)
ATTENTION_TILES = (
    (128, 128, 8, 3),
    (128, 128, 8, 2),
    (128, 64, 8, 3),
    (128, 32, 4, 3),
    (64, 64, 4, 3),
)


def _tuned(name: str, parameters: list[str], tiles: Any, key: list[str]) -> Any:
    triton, kernels = map(importlib.import_module, ("triton", "triton_kernels"))
    configs = [
        triton.Config(
            {x: tile[i] for i, x in enumerate(parameters)}, num_warps=tile[-2], num_stages=tile[-1]
        )
        for tile in tiles
    ]
    return triton.autotune(configs, key)(getattr(kernels, name))


def matmul() -> Callable[..., Any]:
    kernel = _tuned("tiled_matmul", ["M", "N", "K"], MATMUL_TILES, ["m", "n", "k"])

    def run(a: Any, b: Any) -> Any:
        (m, k), n = a.shape, b.shape[1]
        c = a.new_empty(m, n)
        launch = kernel[lambda tile: (m // tile["M"] * (n // tile["N"]),)]
        launch(a, b, c, m, n, k, FLIPPED=False, RAGGED=False)
        return c

    return run


def attention() -> Callable[..., Any]:
    kernel = _tuned("tiled_attention", ["ROWS", "KEYS"], ATTENTION_TILES, ["length"])

    def run(q: Any, k: Any, v: Any) -> Any:
        length, width = q.shape[-2:]
        out, heads = q.new_empty(q.shape), q.numel() // (length * width)
        launch = kernel[lambda tile: (length // tile["ROWS"], heads)]
        launch(q, k, v, out, length, math.log2(math.e) / math.sqrt(width), WIDTH=width)
        return out

    return run
