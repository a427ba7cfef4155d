"""What is measured, described once for all peers."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from ml_dtypes import bfloat16

Array = npt.NDArray[Any]
Shape = tuple[int, ...]
# Does the work once, waits for it, and gives something that numpy.asarray accepts.
Run = Callable[[], Any]
# Puts tokens into the KV cache from a position on, and gives the logits after the last.
Feed = Callable[[Array, int], Any]

EPSILON = 1e-5


@dataclass(frozen=True)
class Operator:
    """`function` names an entry in each peer's FUNCTIONS. It takes the inputs, then the weights."""

    name: str
    function: str
    input_shapes: tuple[Shape, ...]
    weight_shapes: tuple[Shape, ...] = ()
    target: float = 1
    # Keeps a long sum from cancelling, which would leave nothing to compare.
    mean: float = 0
    dtype: Any = np.float32
    unable: tuple[str, ...] = ()  # peers that lack it

    @property
    def rounding(self) -> float:
        """How far two right results may differ for their dtype alone, as a share."""
        return 2**-7 if self.dtype is bfloat16 else 0

    def arrays(self) -> tuple[list[Array], list[Array]]:
        """The run-time inputs, and the weights, which every peer gets as constants."""
        rng = np.random.default_rng(0)
        inputs = [rng.standard_normal(s, np.float32) + self.mean for s in self.input_shapes]
        weights = [rng.standard_normal(s, np.float32) / 4 for s in self.weight_shapes]
        return [x.astype(self.dtype) for x in inputs], [x.astype(self.dtype) for x in weights]


def _matmul(m: int, k: int, n: int, *, weights: bool = False) -> Operator:
    shapes = ((m, k), (k, n))
    inputs = 1 if weights else 2
    return Operator(f"matmul {m}x{k}x{n}", "matmul", shapes[:inputs], shapes[inputs:])


MLP = Operator("mlp call", "mlp", ((5, 10),), ((10, 20), (20,), (20, 10), (10,)), target=2)
OPERATORS = [
    MLP,
    Operator("sum 1024", "sum", ((1024,),), mean=0.1),
    Operator("add 4", "add", ((4,), (4,))),
    Operator("sum 16M", "sum", ((1 << 24,),), mean=0.1),
    Operator("add 16M", "add", ((1 << 24,), (1 << 24,))),
    *(_matmul(size, size, size) for size in (256, 1024, 2048)),
    _matmul(1000, 777, 333),
    _matmul(128, 768, 3072, weights=True),
    _matmul(1, 768, 3072, weights=True),
    replace(
        _matmul(1024, 1024, 1024), name="bf16 matmul 1024", dtype=bfloat16, unable=("onnxruntime",)
    ),
    Operator("softmax 4096x1024", "softmax", ((4096, 1024),), target=1.1),
    Operator("layer norm 4096x1024", "layer_norm", ((4096, 1024),), ((1024,),) * 2, target=1.1),
    Operator("bias+gelu 4096x3072", "bias_gelu", ((4096, 3072),), ((3072,),), target=1.3),
    Operator("causal attention 12x1024x64", "attention", ((1, 12, 1024, 64),) * 3, target=1.5),
]


@dataclass(frozen=True)
class Recurrence:
    """The network of examples/rnn.py."""

    steps: int = 1000
    batch: int = 1000
    hidden: int = 32
    # Written as a Python loop with a growing concat, for the peers that trace.
    unrolled: bool = False

    def input(self) -> Array:
        return np.random.default_rng(0).standard_normal((self.steps, self.batch, 1), np.float32)

    def weights(self) -> dict[str, Array]:
        rng, square = np.random.default_rng(1), (self.hidden, self.hidden)
        matrices = {"embed.weight": (self.hidden, 1), "head.weight": (2, self.hidden)}
        matrices |= {"cell.weight_ih": square, "cell.weight_hh": square}
        biases = {name.replace("weight", "bias"): shape[:1] for name, shape in matrices.items()}
        bound = self.hidden**-0.5
        return {
            name: rng.uniform(-bound, bound, shape).astype(np.float32)
            for name, shape in [*matrices.items(), *biases.items()]
        }


PROMPT_TOKENS = 128
DECODED_TOKENS = 16
CACHE_TOKENS = PROMPT_TOKENS + DECODED_TOKENS


class Checkpoint:
    """A folder with GPT-2's config.json and model.safetensors."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self.layers: int = config["n_layer"]
        self.heads: int = config["n_head"]
        self.width: int = config["n_embd"]
        self.head_width = self.width // self.heads
        self.tokens: Array = np.random.default_rng(0).integers(
            config["vocab_size"], size=CACHE_TOKENS
        )

    def weights(self) -> dict[str, Array]:
        """The parameters, without the masks and the tied copy that checkpoints may hold."""
        from safetensors.numpy import load_file

        return {
            name.removeprefix("transformer."): value
            for name, value in load_file(self.folder / "model.safetensors").items()
            if not name.endswith((".attn.bias", ".attn.masked_bias", "lm_head.weight"))
        }

    def prefill(self, feed: Feed) -> Any:
        return feed(self.tokens[:PROMPT_TOKENS], 0)

    def decode(self, feed: Feed) -> Any:
        """Follows a prefill. The tokens are fixed, so that every peer does the same work."""
        for position in range(PROMPT_TOKENS, CACHE_TOKENS):
            logits = feed(self.tokens[position : position + 1], position)
        return logits
