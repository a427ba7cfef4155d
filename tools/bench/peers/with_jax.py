"""JAX, with its inputs already on the device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from models import Published
from peers import layers
from workloads import CACHE_TOKENS, EPSILON, Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = jax.__version__

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_compilation_cache", False)
# Every call is waited for, so handing it to another thread first would only add latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def layer_norm(x: Any, scale: Any, shift: Any, epsilon: float = EPSILON) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + epsilon) * scale + shift


def causal_attention(query: Any, key: Any, value: Any) -> Any:
    by_position = (x.swapaxes(1, 2) for x in (query, key, value))
    return jax.nn.dot_product_attention(*by_position, is_causal=True).swapaxes(1, 2)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": jnp.matmul,
    "softmax": jax.nn.softmax,
    "layer_norm": layer_norm,
    "bias_gelu": lambda x, bias: jax.nn.gelu(x + bias),
    "attention": causal_attention,
    "sum": jnp.sum,
    "add": jnp.add,
    "mlp": lambda x, w1, b1, w2, b2: jax.nn.gelu(x @ w1 + b1) @ w2 + b2,
}


def convolve(x: Any, filters: Any, stride: int, padding: int) -> Any:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(
        x, filters, (stride,) * 2, [(padding,) * 2] * 2, dimension_numbers=layout
    )


def max_pool(x: Any, size: int, stride: int, padding: int) -> Any:
    paddings = [(0, 0), *[(padding,) * 2] * 2, (0, 0)]
    window, strides = (1, size, size, 1), (1, stride, stride, 1)
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, paddings)


OPS = layers.Ops(
    constant=np.ascontiguousarray,
    to_float=lambda x: x.astype(np.float32),
    take=partial(jnp.take, axis=0, mode="clip"),
    permute=jnp.transpose,
    mean=jnp.mean,
    softmax=jax.nn.softmax,
    layer_norm=layer_norm,
    gelu=partial(jax.nn.gelu, approximate=False),
    relu=jax.nn.relu,
    convolve=convolve,
    max_pool=max_pool,
)

# A function with its weights as constants, and its inputs.
Program = tuple[Callable[..., Any], list[Array]]


def _compiler(program: Program) -> Callable[[], Run]:
    resident = jax.block_until_ready(jax.device_put(program[1]))

    def build() -> Run:
        function = jax.jit(program[0])
        function.lower(*resident).compile()
        return lambda: function(*resident).block_until_ready()

    return build


def operator_program(work: Operator) -> Program:
    inputs, weights = work.arrays()
    return lambda *xs: FUNCTIONS[work.function](*xs, *weights), inputs


def operator(work: Operator) -> Callable[[], Run]:
    return _compiler(operator_program(work))


def published_program(work: Published) -> Program:
    return partial(layers.forward_of(work), OPS), work.inputs()


def published(work: Published) -> Callable[[], Run]:
    return _compiler(published_program(work))


def forward(config: Checkpoint, weights: Any, cache: Any, tokens: Any, position: Any) -> Any:
    def pair(name: str) -> tuple[Any, Any]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def project(x: Any, name: str) -> Any:
        matrix, bias = pair(name)
        return x @ matrix + bias

    count = len(tokens)
    positions = position + jnp.arange(count)
    visible = jnp.arange(CACHE_TOKENS) <= positions[:, None]
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    updated = []
    for layer, (keys, values) in enumerate(cache):
        packed = project(layer_norm(x, *pair(f"h.{layer}.ln_1")), f"h.{layer}.attn.c_attn")
        q, k, v = packed.reshape(count, 3, config.heads, -1).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice(keys, k, (0, position, 0))
        values = jax.lax.dynamic_update_slice(values, v, (0, position, 0))
        updated.append((keys, values))
        scores = jnp.einsum("hqd,hkd->hqk", q, keys) * config.head_width**-0.5
        mixed = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)) @ values
        x += project(mixed.transpose(1, 0, 2).reshape(count, -1), f"h.{layer}.attn.c_proj")
        hidden = project(layer_norm(x, *pair(f"h.{layer}.ln_2")), f"h.{layer}.mlp.c_fc")
        x += project(jax.nn.gelu(hidden), f"h.{layer}.mlp.c_proj")
    return weights["wte.weight"] @ layer_norm(x[-1], *pair("ln_f")), updated


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    # Arguments, as is usual in JAX: as constants they would be compiled into the program.
    weights = jax.device_put(checkpoint.weights())
    # Static sizes make attention read the whole cache, so it is no longer than the text.
    empty = np.zeros((checkpoint.heads, CACHE_TOKENS, checkpoint.head_width), np.float32)
    cache = [(jnp.array(empty), jnp.array(empty)) for _ in range(checkpoint.layers)]
    jax.block_until_ready((weights, cache))

    def build() -> Feed:
        step = jax.jit(partial(forward, checkpoint), donate_argnums=1)
        # Only the decoding step counts as compile time; each prompt length compiles again.
        step.lower(weights, cache, checkpoint.tokens[:1], 0).compile()

        def feed(tokens: Array, position: int) -> Any:
            nonlocal cache
            logits, cache = step(weights, cache, tokens, position)
            return logits.block_until_ready()

        return feed

    return build


def rnn_program(work: Recurrence) -> Program:
    w = work.weights()

    def linear(x: Any, layer: str, suffix: str = "") -> Any:
        return x @ w[f"{layer}.weight{suffix}"].T + w[f"{layer}.bias{suffix}"]

    def cell(row: Any, h: Any) -> Any:
        return jnp.tanh(linear(row, "cell", "_ih") + linear(h, "cell", "_hh"))

    def unrolled(x: Any, h: Any) -> Any:
        rows = iter(linear(x, "embed"))
        h = cell(next(rows), h)
        states = h[None]
        for row in rows:
            h = cell(row, h)
            states = jnp.concatenate([states, h[None]])
        return linear(states.transpose(1, 0, 2), "head")

    # Both outer layers are inside the scan, which keeps each step's data in cache.
    def scanned(x: Any, h: Any) -> Any:
        def step(h: Any, row: Any) -> Any:
            h = cell(linear(row, "embed"), h)
            return h, linear(h, "head")

        return jax.lax.scan(step, h, x)[1].transpose(1, 0, 2)

    def network(x: Any) -> Any:
        y = (unrolled if work.unrolled else scanned)(x, jnp.zeros((work.batch, work.hidden)))
        return jnp.concatenate([y[..., :1], y[..., 1:].cumsum(1)], -1)

    return network, [work.input()]


def rnn(work: Recurrence) -> Callable[[], Run]:
    return _compiler(rnn_program(work))
