"""Modular MAX, through its graph API, with its weights as external constants."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from max.driver import CPU, Buffer
from max.dtype import DType
from max.engine import InferenceSession
from max.graph import BufferType, DeviceRef, Graph, TensorType, ops

import store
from models import Published
from peers import layers
from workloads import CACHE_TOKENS, EPSILON, Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = version("max")
HOST = DeviceRef.CPU()

os.environ.setdefault("MODULAR_CACHE_DIR", str(store.folder() / "max"))
SESSION = InferenceSession([CPU()])  # with a thread for each CPU of the affinity mask


def _buffer(x: Array) -> Any:
    # DLPack cannot carry NumPy's bfloat16.
    return Buffer.from_numpy(x.view(f"u{x.itemsize}")).view(DType[x.dtype.name])


def _type(x: Array) -> Any:
    return TensorType(DType[x.dtype.name], x.shape, HOST)


def _compile(function: Callable[..., Any], types: Sequence[Any]) -> Callable[..., Any]:
    """`function` takes a function that makes an array a constant, and then the inputs."""
    registry: dict[str, Array] = {}

    def constant(x: Array) -> Any:
        registry[name := f"weight{len(registry)}"] = np.ascontiguousarray(x)
        return ops.constant_external(name, _type(x))

    graph = Graph("bench", partial(function, constant), input_types=types)
    model = SESSION.load(graph, weights_registry=registry)
    model_and_weights = model, registry  # the model does not keep them alive
    return lambda *inputs: model_and_weights[0].execute(*inputs)


def _compiler(function: Callable[..., Any], inputs: Sequence[Array]) -> Callable[[], Run]:
    buffers = [*map(_buffer, inputs)]
    return lambda: partial(_compile(function, [*map(_type, inputs)]), *buffers)


def gelu(x: Any) -> Any:
    return ops.gelu(x, approximate="tanh")


def attend(query: Any, key: Any, value: Any, mask: Any) -> Any:
    scale = int(query.shape[-1]) ** -0.5
    return ops.softmax(query @ ops.transpose(key, -1, -2) * scale + mask) @ value


def _causal_mask(length: int) -> Array:
    return np.triu(np.full((length, length), -1e30, np.float32), 1)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": ops.matmul,
    "softmax": ops.softmax,
    "layer_norm": partial(ops.layer_norm, epsilon=EPSILON),
    "bias_gelu": lambda x, bias: gelu(x + bias),
    "attention": attend,
    "sum": ops.sum,
    "add": ops.add,
    "mlp": lambda x, w1, b1, w2, b2: gelu(x @ w1 + b1) @ w2 + b2,
}


def operator(work: Operator) -> Callable[[], Run]:
    inputs, weights = work.arrays()
    if work.function == "attention":
        weights = [_causal_mask(inputs[0].shape[-2])]
    function = FUNCTIONS[work.function]
    build = _compiler(lambda constant, *xs: function(*xs, *map(constant, weights)), inputs)
    if work.dtype != "bfloat16":
        return build

    def build_for_numpy() -> Run:
        run = build()
        return lambda: run()[0].view(DType.uint16).to_numpy().view(inputs[0].dtype)

    return build_for_numpy


def _ops(constant: Callable[[Array], Any]) -> layers.Ops:
    return layers.Ops(
        constant=constant,
        to_float=lambda x: ops.cast(x, DType.float32),
        take=partial(ops.gather, axis=0),
        permute=ops.permute,
        mean=ops.mean,
        softmax=ops.softmax,
        layer_norm=ops.layer_norm,
        gelu=ops.gelu,
        relu=ops.relu,
        convolve=lambda x, w, stride, pad: ops.conv2d(x, w, (stride,) * 2, padding=(pad,) * 4),
        max_pool=lambda x, size, stride, pad: ops.max_pool2d(x, (size,) * 2, stride, padding=pad),
    )


def published(work: Published) -> Callable[[], Run]:
    forward = layers.forward_of(work)
    return _compiler(lambda constant, *xs: forward(_ops(constant), *xs), work.inputs())


def forward(
    config: Checkpoint, weights: dict[str, Array], constant: Any, *inputs: Sequence[Any]
) -> Any:
    def pair(name: str) -> tuple[Any, Any]:
        return constant(weights[f"{name}.weight"]), constant(weights[f"{name}.bias"])

    def project(x: Any, name: str) -> Any:
        matrix, bias = pair(name)
        return x @ matrix + bias

    def norm(x: Any, name: str) -> Any:
        return ops.layer_norm(x, *pair(name), EPSILON)

    tokens, positions, start, end, *caches = inputs
    embedding, new = constant(weights["wte.weight"]), (slice(start, end), "count")
    mask = ops.gather(constant(_causal_mask(CACHE_TOKENS)), positions, 0)
    x = ops.gather(embedding, tokens, 0) + ops.gather(constant(weights["wpe.weight"]), positions, 0)
    for layer in range(config.layers):
        name, own = f"h.{layer}", caches[2 * layer : 2 * layer + 2]
        packed = project(norm(x, f"{name}.ln_1"), f"{name}.attn.c_attn")
        query, *pieces = (
            ops.transpose(part.reshape(("count", config.heads, config.head_width)), 0, 1)
            for part in ops.chunk(packed, 3, axis=1)
        )
        for cache, piece in zip(own, pieces, strict=True):
            ops.buffer_store_slice(cache, piece, [slice(None), new, slice(None)])
        keys, values = map(ops.buffer_load, own)
        mixed = ops.transpose(attend(query, keys, values, mask), 0, 1)
        x += project(mixed.reshape(("count", config.width)), f"{name}.attn.c_proj")
        hidden = gelu(project(norm(x, f"{name}.ln_2"), f"{name}.mlp.c_fc"))
        x += project(hidden, f"{name}.mlp.c_proj")
    return norm(ops.unsqueeze(x[-1], 0), "ln_f") @ embedding.T


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    function = partial(forward, checkpoint, checkpoint.weights())
    shape = checkpoint.heads, CACHE_TOKENS, checkpoint.head_width
    caches = [_buffer(np.zeros(shape, np.float32)) for _ in range(2 * checkpoint.layers)]
    types = [TensorType(DType.int64, sizes, HOST) for sizes in (["count"], ["count"], [], [])]
    types += [BufferType(DType.float32, shape, HOST)] * len(caches)

    def build() -> Feed:
        step = _compile(function, types)

        def feed(tokens: Array, position: int) -> Any:
            end = position + len(tokens)
            return step(
                tokens, np.arange(position, end), np.array(position), np.array(end), *caches
            )

        return feed

    return build


def rnn(work: Recurrence) -> Callable[[], Run]:
    """A compiled step in a Python loop, since MAX's own loop cannot write to a buffer."""
    x, w = work.input(), work.weights()
    rows, first = [*map(_buffer, x)], np.zeros((work.batch, work.hidden), np.float32)

    def cell(constant: Any, row: Any, h: Any) -> Any:
        def linear(x: Any, layer: str, suffix: str = "") -> Any:
            return x @ constant(w[f"{layer}.weight{suffix}"].T) + constant(
                w[f"{layer}.bias{suffix}"]
            )

        h = ops.tanh(linear(linear(row, "embed"), "cell", "_ih") + linear(h, "cell", "_hh"))
        return h, linear(h, "head")

    def build() -> Run:
        step = _compile(cell, [_type(x[0]), _type(first)])

        def run() -> Any:
            h, y = first, np.empty((work.steps, work.batch, 2), np.float32)
            for row, place in zip(rows, y, strict=True):
                h, output = step(row, h)
                place[...] = output.to_numpy()
            y[..., 1] = y[..., 1].cumsum(0)
            return y.transpose(1, 0, 2)

        return run

    return build
