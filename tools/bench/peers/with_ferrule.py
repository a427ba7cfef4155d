"""Ferrule, through its public API. GPT-2 is the model in examples/; others come from ONNX."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ferrule
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType, ops
from gpt2 import GPT2, Decoder
from models import Published
from rnn import RNN, ScanRNN
from toolchain import BUILD
from workloads import EPSILON, Array, Checkpoint, Feed, Operator, Recurrence, Run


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
COMPILER = BUILD / "bin" / "ferrule-compile"
TARGET = os.environ.get("FERRULE_BENCH_TARGET") or None

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": ops.matmul,
    "softmax": ops.softmax,
    "layer_norm": lambda x, scale, shift: ops.layer_norm(x, scale, shift, EPSILON),
    "bias_gelu": lambda x, bias: ops.gelu(x + bias, approximate="tanh"),
    "attention": partial(ops.scaled_dot_product_attention, is_causal=True),
    "sum": ops.sum,
    "add": ops.add,
    "mlp": lambda x, w1, b1, w2, b2: ops.gelu(x @ w1 + b1, approximate="tanh") @ w2 + b2,
}


def operator(work: Operator) -> Callable[[], Run]:
    inputs, weights = work.arrays()
    shapes = work.symbols if work.symbolic else work.input_shapes
    types = [TensorType(DType[work.dtype], shape) for shape in shapes]

    def build() -> Run:
        function = FUNCTIONS[work.function]
        graph = Graph(work.function, lambda *xs: function(*xs, *weights), input_types=types)
        return partial(InferenceSession().load(graph, target=TARGET).execute, *inputs)

    return build


def published(work: Published) -> Callable[[], Run]:
    from ferrule import onnx

    path, inputs = work.onnx_file(), work.inputs()

    def build() -> Run:
        graph = onnx.load(path, dims=None if work.symbolic else work.sizes())
        return partial(InferenceSession().load(graph, target=TARGET).execute, *inputs)

    return build


def gpt2(checkpoint: Checkpoint, storage: str = "float32") -> Callable[[], Feed]:
    model = GPT2.from_folder(checkpoint.folder).store_weights_as(storage)

    def build() -> Feed:
        decoder = Decoder(model, target=TARGET)

        def feed(tokens: Array, position: int) -> Any:
            decoder.length = position
            return decoder.feed(tokens.tolist())

        return feed

    return build


def rnn(work: Recurrence) -> Callable[[], Run]:
    x, model = work.input(), RNN() if work.unrolled else ScanRNN()
    model.load_state_dict(work.weights())

    def build() -> Run:
        if work.unrolled:
            return partial(ferrule.jit(model, target=TARGET), x)
        x_type = TensorType(DType.float32, ("steps", work.batch, 1))
        return partial(model.compile(x_type, target=TARGET), x)

    return build


def lowered_lines(work: Recurrence) -> int:
    """The length of the plain loop's LLVM IR."""
    graph = Graph("rnn", RNN(), [TensorType(DType.float32, (work.steps, work.batch, 1))])
    command = [str(COMPILER), "-", "--emit", "llvm"]
    return subprocess.check_output(command, input=str(graph), text=True).count("\n")
