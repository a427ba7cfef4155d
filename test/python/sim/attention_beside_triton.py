"""The rows of docs/gpu-attention.md's table, for beside_triton.py."""

import dataclasses
import math
import os
import re
from unittest import mock

import numpy as np
import triton
import triton_kernels
from simulated import fresh_device

import ferrule.functional as F
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from ferrule.simulator import count
from harness import assert_near
from matmul_counts import Counted, emitted
from test_attention import causal, operands, reference

# A tiling and the width of the head.
CASES = [
    ("mma-128x64-w8", 128),
    ("mma-64x64-w4", 128),
    ("mma-128x64-w4", 64),
    ("wgmma-128x128-w8", 128),
    ("wgmma-64x64-w4", 128),
]
LENGTHS = 256, 512, 768


def target_of(tiling):
    return "sm_90a" if tiling.startswith("wgmma") else "sm_80"


def _counted(run, width):
    """Only the loop over unmasked keys grows with the square of the length."""
    runs = []
    for length in LENGTHS:
        arrays = [x[0] for x in operands(length, length, width, width, "bfloat16")]
        result, counters, ptx = run(*arrays)
        expected = reference(*arrays, lambda dots: causal(dots / math.sqrt(width)))
        assert_near(result, expected, "bfloat16")
        runs.append(counters)
    instructions, products = (
        np.diff([each[name] for each in runs], 2).item()
        for name in ("warp_instructions", "tensor_instructions")
    )
    return Counted(runs[-1], instructions / products, ptx)


def count_ours(gpu, tiling, width):
    def run(*arrays):
        types = [TensorType(x.dtype, x.shape, gpu) for x in arrays]
        graph = Graph(
            "attend", lambda *x: F.scaled_dot_product_attention(*x, is_causal=True), types
        )
        model = InferenceSession(devices=[gpu]).load(graph, target=target_of(tiling))
        with count() as kernels:
            (result,) = model.execute(*(Buffer(x, gpu) for x in arrays))
        return result.to_numpy(), dataclasses.asdict(*kernels), emitted(graph, target_of(tiling))

    settings = {"FERRULE_WGMMA": str(int(tiling.startswith("wgmma")))}
    with mock.patch.dict(os.environ, settings, FERRULE_ATTENTION_TILING=f"attention-{tiling}"):
        return _counted(run, width)


def count_triton(tiling, width):
    """Also gives its shared bytes. It has the stages that it needs to copy ahead as ours does."""
    rows, keys, warps = map(int, re.findall(r"\d+", tiling))
    function, constants = (
        triton_kernels.tiled_attention,
        {"ROWS": rows, "KEYS": keys, "WIDTH": width},
    )
    kinds = ["*bf16"] * 4 + ["i32", "fp32"] + ["constexpr"] * 3
    hints = {(i,): [["tt.divisibility", 16]] for i in range(5)}
    is_hopper = target_of(tiling) == "sm_90a"
    kernel = triton.compile(
        triton.compiler.ASTSource(
            function, dict(zip(function.arg_names, kinds, strict=True)), constants, hints
        ),
        target=triton.backends.compiler.GPUTarget("cuda", 90 if is_hopper else 80, 32),
        options={"num_warps": warps, "num_stages": 2 if is_hopper else 3, "ptx_version": 87},
    )
    ptx, name, shared = kernel.asm["ptx"], kernel.metadata.name, kernel.metadata.shared

    def run(*arrays):
        gpu, out = fresh_device(), np.zeros_like(arrays[0])
        loaded = gpu.function(gpu.load(ptx), name)
        gpu.cuFuncSetAttribute(loaded, 8, shared)
        scalars = np.int32(len(out)), np.float32(math.log2(math.e) / math.sqrt(width))
        gpu.run(
            loaded,
            *arrays,
            out,
            *scalars,
            0,
            0,
            grid=len(out) // rows,
            block=32 * warps,
            shared=shared,
        )
        return out, gpu.counters()[name], ptx

    return _counted(run, width), shared
