"""PyTorch's code under torch.compile, with its weights frozen into constants."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

import store
from models import Published
from peers import with_torch
from peers.with_torch import tensor
from workloads import Array, Checkpoint, Feed, Operator, Recurrence, Run

VERSION = with_torch.VERSION

os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(store.folder() / "inductor"))

# conda-forge's PyTorch keeps SLEEF in a library of its own. Inductor's trial of vector code, in
# another process, cannot find it there, and Inductor then settles for scalar code without a word.
if (_sleef := Path(torch.__file__).parent / "lib" / "libsleef.so").exists():
    ctypes.CDLL(str(_sleef), ctypes.RTLD_GLOBAL)
    os.environ["LD_PRELOAD"] = f"{_sleef} {os.environ.get('LD_PRELOAD', '')}".strip()


def require_vector_code() -> None:
    """Ask after a compilation, which has then paid for finding out."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise NotImplementedError("it cannot build vector code here")


class _Weighted(torch.nn.Module):  # type: ignore[misc]
    """`function(weights, *inputs)`. Only a module's parameters are frozen."""

    def __init__(self, function: Callable[..., Any], weights: Mapping[str, Array]) -> None:
        super().__init__()
        self.function, self.names = function, list(weights)
        self.weights = torch.nn.ParameterList(map(tensor, weights.values()))

    def forward(self, *inputs: Any) -> Any:
        return self.function(dict(zip(self.names, self.weights, strict=True)), *inputs)


def _frozen(module: Any, exercise: Callable[[Any], object]) -> Any:
    """`exercise` makes a call of each kind, and so compiles."""
    # Each row is another use of the same `forward`, and Dynamo gives up after eight.
    torch._dynamo.config.recompile_limit = 64
    compiled = torch.compile(module.eval(), fullgraph=True, dynamic=False)
    with torch._inductor.config.patch(freezing=True):
        exercise(compiled)
    require_vector_code()
    return compiled


def operator(work: Operator) -> Callable[[], Run]:
    arrays, weights = work.arrays()
    inputs, function = [*map(tensor, arrays)], with_torch.FUNCTIONS[work.function]
    named = {str(number): x for number, x in enumerate(weights)}
    module = _Weighted(lambda w, *xs: function(*xs, *w.values()), named)
    return lambda: partial(_frozen(module, lambda compiled: compiled(*inputs)), *inputs)


def published(work: Published) -> Callable[[], Run]:
    module, inputs = with_torch.published_program(work)

    def build() -> Run:
        compiled = _frozen(module, lambda compiled: compiled(*inputs))
        return partial(with_torch.first_output, compiled, *inputs)

    return build


def gpt2(checkpoint: Checkpoint) -> Callable[[], Feed]:
    module = _Weighted(partial(with_torch.forward, checkpoint), checkpoint.weights())

    def build() -> Feed:
        # As in JAX, only the decoding step counts as compile time; each length compiles again.
        feeds: dict[int, Any] = {}

        def step(cache: Any, tokens: Any, positions: Any) -> Any:
            if len(tokens) not in feeds:
                feeds[len(tokens)] = _frozen(module, lambda f: f(cache, tokens, positions))
            return feeds[len(tokens)](cache, tokens, positions)

        feed = with_torch.feeder(checkpoint, step)
        feed(checkpoint.tokens[:1], 0)
        return feed

    return build


def _rnn_step(w: Mapping[str, Any], row: Any, h: Any) -> tuple[Any, Any]:
    def linear(x: Any, layer: str, suffix: str = "") -> Any:
        return F.linear(x, w[f"{layer}.weight{suffix}"], w[f"{layer}.bias{suffix}"])

    h = torch.tanh(linear(linear(row, "embed"), "cell", "_ih") + linear(h, "cell", "_hh"))
    return h, linear(h, "head")


def rnn(work: Recurrence) -> Callable[[], Run]:
    """A compiled step in a Python loop, since Dynamo unrolls loops and refuses torch.nn.RNN."""
    x, first = tensor(work.input()), torch.zeros(work.batch, work.hidden)
    module = _Weighted(_rnn_step, work.weights())

    def build() -> Run:
        step = _frozen(module, lambda compiled: compiled(x[0], first))

        def run() -> Any:
            h, outputs = first, []
            for row in x:
                h, y = step(row, h)
                outputs.append(y)
            return with_torch.rnn_result(torch.stack(outputs))

        return run

    return build
