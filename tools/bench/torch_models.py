"""Published PyTorch models, for comparing back ends of torch.compile."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from models import MiniLM, ResNet18
from workloads import PROMPT_TOKENS, Run


class Work(NamedTuple):
    model: Any
    input: Any
    result: Callable[[Any], Any]


def _tokens(*shape: int) -> Any:
    return torch.randint(1000, 30000, shape, generator=torch.Generator().manual_seed(0))


def gpt2() -> Work:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    return Work(model, _tokens(1, PROMPT_TOKENS), lambda output: output.logits)


def minilm() -> Work:
    model = MiniLM(batch=8).torch_module()
    return Work(model, _tokens(8, 64), lambda output: output.last_hidden_state)


def resnet18() -> Work:
    work = ResNet18(batch=1)
    return Work(work.torch_module(), torch.from_numpy(*work.inputs()), lambda y: y)


MODELS = {load.__name__: load for load in (gpt2, minilm, resnet18)}


def compiled(work: Work, backend: str) -> Run:
    """The first call compiles."""
    options = {"strict": True} if backend == "ferrule" else None
    model = torch.compile(work.model.eval(), backend=backend, options=options)
    return lambda: work.result(model(work.input)).numpy()
