"""RNN, GRU and LSTM, as a scan for each direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.onnx._rules.table import Node, require, rule, with_size

_Function = Callable[[Tensor], Tensor]

# Each with the defaults of the parameters that it takes, alpha and then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "affine": (lambda x, a, b: a * x + b, (1, 0)),
    "elu": (lambda x, a: F.where(x < 0, a * F.expm1(x), x), (1,)),
    "hardsigmoid": (lambda x, a, b: F.clip(a * x + b, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda x, a: F.where(x < 0, a * x, x), (0.01,)),
    "relu": (F.relu, ()),
    "scaledtanh": (lambda x, a, b: a * F.tanh(b * x), (1, 1)),
    "sigmoid": (F.sigmoid, ()),
    "softplus": (lambda x: F.logaddexp(x, 0), ()),
    "softsign": (lambda x: x / (1 + abs(x)), ()),
    "tanh": (lambda x: F.tanh(x), ()),
    "thresholdedrelu": (lambda x, a: F.where(x > a, x, 0), (1,)),
}
_DEFAULTS = {"RNN": ["tanh"], "GRU": ["sigmoid", "tanh"], "LSTM": ["sigmoid", "tanh", "tanh"]}


def _activations(node: Node) -> Iterator[_Function]:
    given = node.attributes
    pools = iter(given.get("activation_alpha", ())), iter(given.get("activation_beta", ()))
    for name in given.get("activations") or _DEFAULTS[node.op] * 2:
        require(name.lower() in _ACTIVATIONS, f"the activation {name}")
        function, defaults = _ACTIVATIONS[name.lower()]
        parameters = [next(pool, default) for pool, default in zip(pools, defaults, strict=False)]
        yield lambda x, f=function, p=parameters: f(x, *p)  # type: ignore[misc]


@dataclass
class _Cell:
    """One direction's step. `x` has been multiplied by its weights already."""

    attributes: dict[str, Any]
    functions: list[_Function]
    weight: Tensor
    bias: Tensor
    peepholes: Tensor | None

    def gate(self, which: int, x: Tensor) -> Tensor:
        limit = self.attributes.get("clip")
        return self.functions[which](x if limit is None else F.clip(x, -limit, limit))

    def rnn(self, x: Tensor, h: Tensor) -> list[Tensor]:
        return [self.gate(0, x + h @ self.weight.T + self.bias)]

    def gru(self, x: Tensor, h: Tensor) -> list[Tensor]:
        split = 2 * h.shape[-1]
        gates = self.gate(0, x[:, :split] + h @ self.weight[:split].T + self.bias[:split])
        keep, reset = F.split(gates, 2, -1)
        weight, bias = self.weight[split:].T, self.bias[split:]
        is_linear_first = self.attributes["linear_before_reset"]
        recalled = reset * (h @ weight + bias) if is_linear_first else (reset * h) @ weight + bias
        return [(1 - keep) * self.gate(1, x[:, split:] + recalled) + keep * h]

    def lstm(self, x: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        admit, emit, keep, new = F.split(x + h @ self.weight.T + self.bias, 4, -1)
        peepholes = None if self.peepholes is None else F.split(self.peepholes, 3)
        if peepholes:
            admit, keep = admit + peepholes[0] * c, keep + peepholes[2] * c
        admit = self.gate(0, admit)
        keep = 1 - admit if self.attributes["input_forget"] else self.gate(0, keep)
        c = keep * c + admit * self.gate(1, new)
        emit = self.gate(0, emit + peepholes[1] * c if peepholes else emit)
        return [emit * self.functions[2](c), c]


def _run(
    step: Callable[..., list[Tensor]],
    x: Tensor,
    states: list[Tensor],
    lengths: Tensor | None,
    reverse: bool,
) -> tuple[list[Tensor], Tensor]:
    def advance(before: list[Tensor], entry: tuple[Tensor, Any]) -> tuple[list[Tensor], Tensor]:
        row, is_live = entry
        after = step(row, *before)
        if is_live is None:
            return after, after[0]
        kept = [F.where(is_live, new, old) for new, old in zip(after, before, strict=True)]
        return kept, F.where(is_live, after[0], 0)

    times = F.arange(x.shape[0], device=x.device)[:, None, None]
    live = None if lengths is None else times < with_size(lengths, 0, x.shape[1])[:, None]
    return F.scan(advance, states, (x, live), reverse=reverse)


@rule(
    "RNN GRU LSTM",
    reads="activation_alpha activation_beta activations clip hidden_size input_forget "
    "linear_before_reset",
)
def _recurrence(
    node: Node,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    first_h: Tensor | None = None,
    first_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str,
    layout: int = 0,
) -> tuple[Tensor, ...]:
    def swapped(value: Tensor) -> Tensor:
        return F.swapaxes(value, 0, 1) if layout else value

    x, functions = swapped(x), _activations(node)
    count, gates, width = recurrent.shape
    if biases is None:
        biases = F.zeros((count, 2 * gates), x.dtype, x.device)
    zeros = F.zeros((count, x.shape[1], width), x.dtype, x.device)
    firsts = [
        zeros
        if each is None
        else F.broadcast_to(with_size(swapped(each), 1, x.shape[1]), zeros.shape)
        for each in (first_h, first_c)[: 1 + (node.op == "LSTM")]
    ]
    lasts, outputs = [], []
    for index in range(count):
        own = [next(functions, None) for _ in _DEFAULTS[node.op]]
        require(all(own), "too few activations")
        holes = None if peepholes is None else peepholes[index]
        cell = _Cell(
            node.attributes, [f for f in own if f], recurrent[index], biases[index, gates:], holes
        )
        last, output = _run(
            getattr(cell, node.op.lower()),
            x @ weights[index].T + biases[index, :gates],
            [each[index] for each in firsts],
            lengths,
            reverse=direction == "reverse" or index == 1,
        )
        lasts.append(last)
        outputs.append(output)
    y = F.stack(outputs, 1)
    states = [swapped(F.stack(each)) for each in zip(*lasts, strict=True)]
    return F.moveaxis(y, 2, 0) if layout else y, *states
