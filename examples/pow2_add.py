"""Has Inductor put a hand-written op in place of `a**2 + b`, wherever a model computes that."""

from typing import Any

import torch
from torch._inductor.pattern_matcher import PatternMatcherPass, fwd_only, register_replacement

import ferrule
import ferrule.lang as fl
from ferrule.torch import CustomOpLibrary


@fl.op
def pow2_add(out: fl.Out, x: fl.In, y: fl.In) -> None:
    for i in fl.foreach(out):
        out[i] = x[i] ** 2 + y[i]


def model(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a**2 + b) ** 2 + a


def have_one_type(match: Any) -> bool:
    """The op neither broadcasts nor promotes."""
    a, b = (match.kwargs[name].meta["val"] for name in "ab")
    return bool(a.shape == b.shape and a.dtype == b.dtype and a.device == b.device)


def main() -> None:
    library = CustomOpLibrary(__file__)

    def pattern(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a**2 + b

    def replacement(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return library.pow2_add.functional(a, b)

    a, b = torch.randn(4, 1000), torch.randn(4, 1000)
    patterns = PatternMatcherPass()
    register_replacement(pattern, replacement, [a, b], fwd_only, patterns, have_one_type)
    compiled = torch.compile(model, options={"post_grad_custom_post_pass": patterns.apply})

    torch.testing.assert_close(compiled(a, b), model(a, b))
    print(f"matches eager PyTorch, after {ferrule.stats()['launches']} launches of pow2_add")


if __name__ == "__main__":
    main()
