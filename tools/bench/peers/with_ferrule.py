"""Ferrule, through its public API. GPT-2 is the model in examples/."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType, ops
from gpt2 import GPT2, Decoder
from workloads import EPSILON, Array, Checkpoint, Feed, Operator, Run


def _revision() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    try:
        described = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True
        )
    except FileNotFoundError:
        return "unknown"
    return described.stdout.strip() or "unknown"


VERSION = _revision()

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": ops.matmul,
    "softmax": ops.softmax,
    "layer_norm": lambda x, scale, shift: ops.layer_norm(x, scale, shift, EPSILON),
    "bias_gelu": lambda x, bias: ops.gelu(x + bias, approximate="tanh"),
    "sum": ops.sum,
    "add": ops.add,
    "mlp": lambda x, w1, b1, w2, b2: ops.gelu(x @ w1 + b1, approximate="tanh") @ w2 + b2,
}


def operator(work: Operator) -> Callable[[], Run]:
    inputs, weights = work.arrays()
    types = [TensorType(DType.float32, shape) for shape in work.input_shapes]

    def build() -> Run:
        function = FUNCTIONS[work.function]
        graph = Graph(work.function, lambda *xs: function(*xs, *weights), input_types=types)
        return partial(InferenceSession().load(graph).execute, *inputs)

    return build


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    model = GPT2.from_folder(checkpoint.folder)

    def build() -> Feed:
        decoder = Decoder(model)

        def feed(tokens: Array, position: int) -> Any:
            decoder.length = position
            return decoder.feed(tokens.tolist())

        return feed

    return build
