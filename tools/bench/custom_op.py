"""The cost of calling a custom op: ours, and a torch.library op that calls torch.add."""

from __future__ import annotations

import functools
from typing import Any

import torch

from ferrule.torch import CustomOpLibrary
from toolchain import ROOT
from workloads import Run

EXAMPLE = ROOT / "examples" / "add_const.py"


def _tensors() -> tuple[torch.Tensor, torch.Tensor]:
    return torch.zeros(10), torch.arange(10.0)


def ferrule_op() -> Run:
    library, (out, x) = CustomOpLibrary(EXAMPLE), _tensors()

    def run() -> torch.Tensor:
        library.add_const[{"const": 10}](out, x)
        return out

    return run


def _add_const(out: torch.Tensor, x: torch.Tensor, const: int) -> None:
    torch.add(x, const, out=out)


@functools.cache
def _plain_library() -> Any:
    library = torch.library.Library("ferrule_bench", "FRAGMENT")
    library.define("add_const(Tensor(a!) out, Tensor x, int const) -> ()")
    library.impl("add_const", _add_const, "CPU")
    return library


def torch_op(decorated: bool) -> Run:
    """Registered by the `custom_op` decorator, or else by the cheaper `Library.impl`."""
    if decorated:
        op = torch.library.custom_op("ferrule_bench::decorated", _add_const, mutates_args=["out"])
    else:
        op = getattr(torch.ops, _plain_library().ns).add_const.default
    out, x = _tensors()

    def run() -> torch.Tensor:
        op(out, x, 10)
        return out

    return run
