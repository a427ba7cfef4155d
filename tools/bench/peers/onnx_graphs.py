"""The workloads as ONNX models, written with ONNX Runtime's fused operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from workloads import EPSILON, Array, Checkpoint, Operator, Recurrence

CONTRIBUTED = "com.microsoft"


class Builder:
    """Values are names. An array given as an operand becomes an initializer."""

    def __init__(self, name: str = "bench") -> None:
        self.name = name
        self.nodes: list[Any] = []
        self.inputs: list[ValueInfoProto] = []
        self.constants: dict[int, tuple[str, Array]] = {}

    def input(self, name: str, shape: Sequence[int | str], kind: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def name_of(self, value: str | Array) -> str:
        if isinstance(value, str):
            return value
        name = f"{self.name}_constant{len(self.constants)}"
        return self.constants.setdefault(id(value), (name, value))[0]

    def __call__(self, op: str, *operands: Any, also: Sequence[str] = (), **attributes: Any) -> str:
        result = f"{self.name}_value{len(self.nodes)}"
        names = [self.name_of(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, names, [result, *also], **attributes))
        return result

    def linear(self, x: str, matrix: Array, bias: Array) -> str:
        return self("Add", self("MatMul", x, matrix), bias)

    def layer_norm(self, x: str, scale: Array, shift: Array) -> str:
        return self("LayerNormalization", x, scale, shift, epsilon=EPSILON)

    def bias_gelu(self, x: str, bias: Array) -> str:
        return self("FastGelu", x, bias, domain=CONTRIBUTED)

    def graph(self, *outputs: str) -> Any:
        results = [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in outputs]
        constants = [numpy_helper.from_array(x, name) for name, x in self.constants.values()]
        return helper.make_graph(self.nodes, self.name, self.inputs, results, constants)

    def model(self, *outputs: str) -> Any:
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIBUTED, 1)]
        return helper.make_model(self.graph(*outputs), opset_imports=opsets, ir_version=11)


FUNCTIONS: dict[str, Callable[..., str]] = {
    "matmul": lambda b, x, y: b("MatMul", x, y),
    "softmax": lambda b, x: b("Softmax", x),
    "layer_norm": Builder.layer_norm,
    "bias_gelu": Builder.bias_gelu,
    "attention": lambda b, *heads: b("Attention", *heads, is_causal=1),
    "sum": lambda b, x: b("ReduceSum", x, keepdims=0),
    "add": lambda b, x, y: b("Add", x, y),
    "mlp": lambda b, x, w1, b1, w2, b2: b.linear(b.bias_gelu(b("MatMul", x, w1), b1), w2, b2),
}


def forward(b: Builder, config: Checkpoint, weights: dict[str, Array], caches: list[str]) -> str:
    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    tokens = b.input("tokens", [1, "count"], TensorProto.INT64)
    positions = b.input("positions", [1, "count"], TensorProto.INT64)
    last = b.input("last", [1], TensorProto.INT32)
    total = b.input("total", [], TensorProto.INT32)
    embedded = b("Gather", weights["wte.weight"], tokens)
    x = b("Add", embedded, b("Gather", weights["wpe.weight"], positions))
    for layer in range(config.layers):
        packed = b.linear(
            b.layer_norm(x, *pair(f"h.{layer}.ln_1")), *pair(f"h.{layer}.attn.c_attn")
        )
        own = caches[2 * layer : 2 * layer + 2]
        # This operator appends to the cache in place when past and present are one buffer.
        mixed = b(
            "GroupQueryAttention",
            *(packed, "", "", *own, last, total),
            also=[f"new_{name}" for name in own],
            domain=CONTRIBUTED,
            num_heads=config.heads,
            kv_num_heads=config.heads,
        )
        x = b("Add", x, b.linear(mixed, *pair(f"h.{layer}.attn.c_proj")))
        matrix, bias = pair(f"h.{layer}.mlp.c_fc")
        hidden = b.bias_gelu(b("MatMul", b.layer_norm(x, *pair(f"h.{layer}.ln_2")), matrix), bias)
        x = b("Add", x, b.linear(hidden, *pair(f"h.{layer}.mlp.c_proj")))
    final = b.layer_norm(b("Gather", x, np.array(-1), axis=1), *pair("ln_f"))
    return b("Gemm", final, weights["wte.weight"], transB=1)


def gpt2(checkpoint: Checkpoint, caches: list[str], shape: Sequence[int]) -> Any:
    b = Builder()
    logits = forward(b, checkpoint, checkpoint.weights(), [b.input(x, shape) for x in caches])
    return b.model(logits, *(f"new_{name}" for name in caches))


def operator(work: Operator, weights: list[Array]) -> Any:
    b = Builder()
    inputs = [b.input(f"x{i}", shape) for i, shape in enumerate(work.input_shapes)]
    return b.model(FUNCTIONS[work.function](b, *inputs, *weights))


def rnn(work: Recurrence) -> Any:
    """A Scan with all the layers in its body, which beats the RNN operator on this model."""
    w = work.weights()

    def step() -> Any:
        b = Builder("step")

        def linear(x: str, layer: str, suffix: str = "") -> str:
            return b("Gemm", x, w[f"{layer}.weight{suffix}"], w[f"{layer}.bias{suffix}"], transB=1)

        h, row = b.input("h", (work.batch, work.hidden)), b.input("row", (work.batch, 1))
        h = b(
            "Tanh", b("Add", linear(linear(row, "embed"), "cell", "_ih"), linear(h, "cell", "_hh"))
        )
        return b.graph(h, linear(h, "head"))

    b = Builder()
    zeros, x = np.zeros((work.batch, work.hidden), np.float32), (work.steps, work.batch, 1)
    b("Scan", zeros, b.input("x", x), also=["ys"], body=step(), num_scan_inputs=1)
    first = b("Split", "ys", also=["second"], axis=2, num_outputs=2)
    y = b("Concat", first, b("CumSum", "second", np.array(0)), axis=2)
    return b.model(b("Transpose", y, perm=[1, 0, 2]))
