"""Run Ferrule in one process with PyTorch, Triton and JAX, which have LLVMs of their own.

Each choice of those that load before Ferrule gets a process. All four compile in it, twice.
"""

import itertools
import os
import subprocess
import sys

import numpy as np


def use_ferrule(factor):
    import ferrule
    from ferrule.engine import InferenceSession
    from ferrule.graph import Graph, TensorType

    assert ferrule.jit(lambda x: x * factor)(np.ones(1)).item() == factor
    graph = Graph("g", lambda x: x * factor, [TensorType("float32", [9])])
    InferenceSession().load(graph, target="sm_80,gfx942")


def use_torch(factor):
    import torch

    assert (torch.ones(2, 2) @ torch.full((2,), factor / 2)).tolist() == [factor] * 2


def use_jax(factor):
    import jax

    assert jax.jit(lambda x: x * factor)(np.ones(1)).item() == factor


def use_triton(factor):
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    globals()["tl"] = tl  # where Triton looks for it

    @triton.jit
    def fill(out, value: tl.constexpr):
        tl.store(out + tl.arange(0, 32), value)

    source = triton.compiler.ASTSource(
        fill, {"out": "*fp32", "value": "constexpr"}, {"value": factor}
    )
    assert "st.global" in triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"]


def main():
    if order := sys.argv[1:]:
        for factor, name in itertools.product((2, 3), order):
            globals()[f"use_{name}"](factor)
        return
    others = ["torch", "triton", "jax"]
    settings = {**os.environ, "FERRULE_CACHE_SIZE": "0", "TRITON_ALWAYS_COMPILE": "1"}
    for count in range(len(others) + 1):
        for before in itertools.combinations(others, count):
            order = [*before, "ferrule", *(name for name in others if name not in before)]
            subprocess.run([sys.executable, __file__, *order], env=settings, check=True)
            print("passed:", *order, flush=True)


if __name__ == "__main__":
    main()
