"""What is measured, described once for all peers."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    from peers import Peer

Array = npt.NDArray[Any]
Shape = tuple[int, ...]
# Does the work once, waits for it, and gives something that numpy.asarray accepts.
Run = Callable[[], Any]
# Puts tokens into the KV cache from a position on, and gives the logits after the last.
Feed = Callable[[Array, int], Any]
# Given a peer's module, loads the data and gives a function that compiles.
Load = Callable[["Peer"], Callable[[], Run]]

EPSILON = 1e-5


class Cost(NamedTuple):
    """The least that a call must do. Only the multiply-adds of products count, as two each."""

    operations: int
    read: int  # bytes
    written: int
    dtype: str = "float32"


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
    dtype: str = "float32"
    # The inputs' shapes with the sizes named that would vary in use.
    symbols: tuple[tuple[int | str, ...], ...] = ()
    symbolic: bool = False  # whether Ferrule is given those

    @property
    def rounding(self) -> float:
        """How far two right results may differ for their dtype alone, as a share."""
        return 2**-7 if self.dtype == "bfloat16" else 0

    def arrays(self) -> tuple[list[Array], list[Array]]:
        """The run-time inputs, and the weights, which every peer gets as constants."""
        rng, dtype = np.random.default_rng(0), self._numpy_dtype()
        inputs = [rng.standard_normal(s, np.float32) + self.mean for s in self.input_shapes]
        weights = [rng.standard_normal(s, np.float32) / 4 for s in self.weight_shapes]
        return [_aligned(x, dtype) for x in inputs], [_aligned(x, dtype) for x in weights]

    def _numpy_dtype(self) -> np.dtype[Any]:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, self.dtype, self.dtype))

    def load(self, peer: Peer) -> Callable[[], Run]:
        return peer.operator(self)

    def cost(self) -> Cost:
        shapes = self.input_shapes + self.weight_shapes
        first, products = shapes[0], 0
        results = 1 if self.function == "sum" else math.prod(first)
        if self.function in ("matmul", "mlp"):
            matrices = [shape for shape in shapes[1:] if len(shape) == 2]
            products = first[0] * sum(map(math.prod, matrices))
            results = first[0] * matrices[-1][1]
        elif self.function == "attention":  # two products, over the half that is not masked
            products = math.prod(first) * (first[-2] + 1)
        size = self._numpy_dtype().itemsize
        return Cost(2 * products, size * sum(map(math.prod, shapes)), size * results, self.dtype)


def _aligned(values: Array, dtype: np.dtype[Any]) -> Array:
    """A copy that starts on a cache line, as the peers' own tensors do."""
    size = values.size * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(values.shape)
    copy[...] = values
    return copy


def _matmul(m: int, k: int, n: int, *, weights: bool = False, **options: Any) -> Operator:
    shapes = ((m, k), (k, n))
    inputs = 1 if weights else 2
    return Operator(f"matmul {m}x{k}x{n}", "matmul", shapes[:inputs], shapes[inputs:], **options)


def _by_rows(name: str, function: str, width: int, weights: int, target: float) -> Operator:
    """With weights the width is fixed; without them it may vary too."""
    shapes = ((4096, width),), ((width,),) * weights
    symbols = (("rows", width if weights else "width"),)
    return Operator(f"{name} 4096x{width}", function, *shapes, target, symbols=symbols)


def attention(length: int) -> Operator:
    shapes, symbols = ((1, 12, length, 64),) * 3, ((1, 12, "length", 64),) * 3
    name = f"causal attention 12x{length}x64"
    return Operator(name, "attention", shapes, target=1.5, symbols=symbols)


MLP = Operator("mlp call", "mlp", ((5, 10),), ((10, 20), (20,), (20, 10), (10,)), target=2)
OPERATORS = [
    MLP,
    Operator("sum 1024", "sum", ((1024,),), mean=0.1),
    Operator("add 4", "add", ((4,), (4,))),
    Operator("sum 16M", "sum", ((1 << 24,),), mean=0.1),
    Operator("add 16M", "add", ((1 << 24,),) * 2, symbols=(("n",),) * 2),
    _matmul(256, 256, 256),
    _matmul(1024, 1024, 1024, symbols=(("m", "k"), ("k", "n"))),
    _matmul(2048, 2048, 2048),
    _matmul(1000, 777, 333),
    _matmul(128, 768, 3072, weights=True, symbols=(("rows", 768),)),
    _matmul(1, 768, 3072, weights=True),
    replace(_matmul(1024, 1024, 1024), name="bf16 matmul 1024", dtype="bfloat16"),
    _by_rows("softmax", "softmax", 1024, weights=0, target=1.1),
    _by_rows("layer norm", "layer_norm", 1024, weights=2, target=1.1),
    _by_rows("bias+gelu", "bias_gelu", 3072, weights=1, target=1.3),
    attention(1024),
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

    def load(self, peer: Peer) -> Callable[[], Run]:
        return peer.rnn(self)

    def cost(self) -> Cost:
        # The embedding and the cell's input matrix can be folded into one column.
        rows = self.steps * self.batch
        return Cost(2 * rows * self.hidden * (1 + self.hidden + 2), 4 * rows, 8 * rows)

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
        self.vocabulary: int = config["vocab_size"]
        self.head_width = self.width // self.heads
        self.tokens: Array = np.random.default_rng(0).integers(self.vocabulary, size=CACHE_TOKENS)

    @property
    def identity(self) -> object:
        """Changes when the weights do."""
        file = (self.folder / "model.safetensors").resolve()
        return file, file.stat().st_mtime_ns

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


@cache
def _gpt2_builder(peer: Peer, folder: Path, storage: str) -> Callable[[], Feed]:
    """Rows share one compilation. Only Ferrule is asked for other weights than float32."""
    options = {} if storage == "float32" else {"storage": storage}
    return cache(peer.gpt2(Checkpoint(folder), **options))


@dataclass(frozen=True)
class Generation:
    """GPT-2's prefill, or the decoding steps after it."""

    folder: Path
    decoding: bool = False
    storage: str = "float32"

    @property
    def calls(self) -> int:
        return DECODED_TOKENS if self.decoding else 1

    def load(self, peer: Peer) -> Callable[[], Run]:
        checkpoint = Checkpoint(self.folder)
        build_feed = _gpt2_builder(peer, self.folder, self.storage)

        def build() -> Run:
            feed = build_feed()
            if not self.decoding:
                return partial(checkpoint.prefill, feed)
            checkpoint.prefill(feed)
            return partial(checkpoint.decode, feed)

        return build

    def cost(self) -> Cost:
        """Of one call, in float32."""
        model = Checkpoint(self.folder)
        blocks, head = model.layers * 12 * model.width**2, model.vocabulary * model.width
        tokens, past = (1, PROMPT_TOKENS) if self.decoding else (PROMPT_TOKENS, 0)
        cached = model.layers * 2 * model.width  # for each token
        products = tokens * (blocks + cached * (past + (tokens + 1) // 2)) + head
        read, written = blocks + head + past * cached, tokens * cached + model.vocabulary
        return Cost(2 * products, 4 * read, 4 * written)
