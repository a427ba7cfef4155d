"""PyTorch in eager mode, with its fused operators."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from models import Published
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


def published_program(work: Published) -> tuple[Any, list[Any]]:
    """A module and its inputs. Convolutions are quicker with the channels last."""
    layout = torch.channels_last
    inputs = [x.to(memory_format=layout) if x.ndim == 4 else x for x in map(tensor, work.inputs())]
    return work.torch_module().to(memory_format=layout), inputs


def first_output(module: Any, *inputs: Any) -> Any:
    output = module(*inputs)
    return output if isinstance(output, torch.Tensor) else output[0]


def published(work: Published) -> Callable[[], Run]:
    module, inputs = published_program(work)
    return lambda: partial(first_output, module, *inputs)


def forward(config: Checkpoint, weights: Any, cache: Any, tokens: Any, positions: Any) -> Any:
    def pair(name: str) -> tuple[Any, Any]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    count = len(tokens)
    visible = torch.arange(CACHE_TOKENS) <= positions[:, None]
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    for layer, (keys, values) in enumerate(cache):
        name = f"h.{layer}"
        packed = project(layer_norm(x, *pair(f"{name}.ln_1")), *pair(f"{name}.attn.c_attn"))
        q, k, v = packed.view(count, 3, 1, config.heads, -1).permute(1, 2, 3, 0, 4)
        keys[:, :, positions], values[:, :, positions] = k, v
        mixed = F.scaled_dot_product_attention(q, keys, values, visible)
        x += project(mixed.transpose(1, 2).reshape(count, -1), *pair(f"{name}.attn.c_proj"))
        hidden = project(layer_norm(x, *pair(f"{name}.ln_2")), *pair(f"{name}.mlp.c_fc"))
        x += project(gelu(hidden), *pair(f"{name}.mlp.c_proj"))
    return F.linear(layer_norm(x[-1:], *pair("ln_f")), weights["wte.weight"])


def feeder(config: Checkpoint, step: Callable[..., Any]) -> Feed:
    """`step` is `forward` with the weights given."""
    shape = 1, config.heads, CACHE_TOKENS, config.head_width
    cache = [(torch.zeros(shape), torch.zeros(shape)) for _ in range(config.layers)]

    def feed(tokens: Array, position: int) -> Any:
        return step(cache, torch.tensor(tokens), torch.arange(position, position + len(tokens)))

    return feed


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    weights = {name: tensor(x) for name, x in checkpoint.weights().items()}
    return lambda: feeder(checkpoint, partial(forward, checkpoint, weights))


def rnn_result(outputs: Any) -> Any:
    y = outputs.transpose(0, 1)
    return torch.cat([y[..., :1], y[..., 1:].cumsum(1)], -1)


def rnn(work: Recurrence) -> Callable[[], Run]:
    x = torch.from_numpy(work.input())
    w = {name: torch.from_numpy(value) for name, value in work.weights().items()}
    layer = torch.nn.RNN(work.hidden, work.hidden)
    layer.load_state_dict({name: w[f"cell.{name[:-3]}"] for name in layer.state_dict()})

    def run() -> Any:
        states, _ = layer(F.linear(x, w["embed.weight"], w["embed.bias"]))
        return rnn_result(F.linear(states, w["head.weight"], w["head.bias"]))

    return lambda: run
