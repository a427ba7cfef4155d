"""PyTorch in eager mode, with its fused operators."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from workloads import CACHE_TOKENS, EPSILON, Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = str(torch.__version__)

torch.set_num_threads(len(os.sched_getaffinity(0)))
torch.set_grad_enabled(False)


def layer_norm(x: Any, scale: Any, shift: Any) -> Any:
    return F.layer_norm(x, scale.shape, scale, shift, EPSILON)


def project(x: Any, matrix: Any, bias: Any) -> Any:
    return torch.addmm(bias, x, matrix)


def gelu(x: Any) -> Any:
    return F.gelu(x, approximate="tanh")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": torch.matmul,
    "softmax": lambda x: torch.softmax(x, -1),
    "layer_norm": layer_norm,
    "bias_gelu": lambda x, bias: gelu(x + bias),
    "attention": partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True),
    "sum": torch.sum,
    "add": torch.add,
    "mlp": lambda x, w1, b1, w2, b2: project(gelu(project(x, w1, b1)), w2, b2),
}


def tensor(x: Array) -> Any:
    return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))


def operator(work: Operator) -> Callable[[], Run]:
    inputs, weights = work.arrays()
    return lambda: partial(FUNCTIONS[work.function], *map(tensor, inputs + weights))


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    weights = {name: torch.from_numpy(x) for name, x in checkpoint.weights().items()}
    cache = torch.zeros(
        checkpoint.layers, 2, 1, checkpoint.heads, CACHE_TOKENS, checkpoint.head_width
    )

    def pair(name: str) -> tuple[Any, Any]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def feed(tokens: Array, position: int) -> Any:
        count, end = len(tokens), position + len(tokens)
        visible = torch.arange(end) <= torch.arange(position, end)[:, None] if count > 1 else None
        x = weights["wte.weight"][torch.from_numpy(tokens)] + weights["wpe.weight"][position:end]
        for layer, own in enumerate(cache):
            name = f"h.{layer}"
            packed = project(layer_norm(x, *pair(f"{name}.ln_1")), *pair(f"{name}.attn.c_attn"))
            qkv = packed.view(count, 3, 1, checkpoint.heads, -1).permute(1, 2, 3, 0, 4)
            own[..., position:end, :] = qkv[1:]
            keys, values = own[..., :end, :]
            mixed = F.scaled_dot_product_attention(qkv[0], keys, values, visible)
            x += project(mixed.transpose(1, 2).reshape(count, -1), *pair(f"{name}.attn.c_proj"))
            hidden = project(layer_norm(x, *pair(f"{name}.ln_2")), *pair(f"{name}.mlp.c_fc"))
            x += project(gelu(hidden), *pair(f"{name}.mlp.c_proj"))
        return weights["wte.weight"] @ layer_norm(x[-1], *pair("ln_f"))

    return lambda: feed


def rnn(work: Recurrence) -> Callable[[], Run]:
    x = torch.from_numpy(work.input())
    w = {name: torch.from_numpy(value) for name, value in work.weights().items()}
    layer = torch.nn.RNN(work.hidden, work.hidden)
    layer.load_state_dict({name: w[f"cell.{name[:-3]}"] for name in layer.state_dict()})

    def run() -> Any:
        states, _ = layer(F.linear(x, w["embed.weight"], w["embed.bias"]))
        y = F.linear(states, w["head.weight"], w["head.bias"]).transpose(0, 1)
        return torch.cat([y[..., :1], y[..., 1:].cumsum(1)], -1)

    return lambda: run
