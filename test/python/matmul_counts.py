"""What products on tensor cores cost, by the simulator and ptxas."""

import dataclasses
import os
import re
import subprocess
from typing import NamedTuple
from unittest import mock

import numpy as np

from devices import BUILD
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType
from ferrule.simulator import count
from harness import ROOT, bfloat16

PAGE = ROOT / "docs" / "tensor-cores.md"
SIZE = 512


class Tiling(NamedTuple):
    tile: tuple[int, ...]
    warps: int
    stages: int


def tiling_of(name):
    *tile, down, across, stages = map(int, re.findall(r"\d+", name))
    return Tiling(tuple(tile), down * across, stages)


class Case(NamedTuple):
    tiling: str
    is_flipped: bool = False
    is_symbolic: bool = False

    @property
    def target(self):
        return "sm_90a" if "wgmma" in self.tiling or "128x256x64" in self.tiling else "sm_80"

    @property
    def label(self):
        product = "`a @ b.T`" if self.is_flipped else "`a @ b`"
        return f"`{self.tiling}` | {product}{', symbolic' * self.is_symbolic}"


CASES = [
    Case("mma-128x128x32-w2x2-s4"),
    Case("mma-128x128x32-w2x2-s4", is_flipped=True),
    Case("mma-128x128x32-w2x2-s4", is_symbolic=True),
    Case("mma-128x256x64-w2x4-s3"),
    Case("mma-64x64x64-w2x2-s3"),
    Case("mma-64x64x64-w2x2-s3", is_flipped=True, is_symbolic=True),
    Case("wgmma-128x256x64-w8x1-s4"),
    Case("wgmma-128x256x64-w8x1-s4", is_flipped=True),
    Case("wgmma-128x128x64-w8x1-s3", is_symbolic=True),
]


class Counted(NamedTuple):
    counters: dict
    loop_cost: float
    ptx: str


def small_integers(seed, *shape, dtype=bfloat16):
    """Their products and sums are exact in float32, in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def operands(case, depth):
    a, b = small_integers(1, SIZE, depth), small_integers(2, depth, SIZE)
    expected = (a.astype("f4") @ b.astype("f4")).astype(bfloat16)
    return a, b.T.copy() if case.is_flipped else b, expected


def run_tool(*command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def emitted(graph, target, stage="asm"):
    command = [BUILD / "bin/ferrule-compile", "-", "--target", target, "--emit", stage]
    return run_tool(*command, text=str(graph))


def assembled(ptx, target):
    """Each kernel's registers. ptxas must not spill any, nor run a wgmma after the other."""
    report = run_tool("ptxas", "-v", "-arch", target, "-o", os.devnull, "-", text=ptx)
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}, report
    assert "serialized" not in report, report
    found = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers", report, re.DOTALL)
    return {name: int(registers) for name, registers in found}


def loop_cost(whole, half):
    """All but the main loop is the same at both depths."""
    added = {
        name: whole[name] - half[name] for name in ("warp_instructions", "tensor_instructions")
    }
    return added["warp_instructions"] / added["tensor_instructions"]


def graph_of(gpu, case, depth):
    m, n, k = "mnk" if case.is_symbolic else (SIZE, SIZE, depth)
    shapes = (m, k), (n, k) if case.is_flipped else (k, n)
    types = [TensorType("bfloat16", shape, DeviceRef.from_device(gpu)) for shape in shapes]
    return Graph("product", lambda a, b: a @ (b.T if case.is_flipped else b), types)


def count_ours(gpu, case):
    """`gpu` is a simulated sm_90a."""
    settings = {"FERRULE_WGMMA": str(int("wgmma" in case.tiling))}
    counters, model = [], None
    with mock.patch.dict(os.environ, settings, FERRULE_MATMUL_TILING=case.tiling):
        for depth in SIZE // 2, SIZE:
            graph = graph_of(gpu, case, depth)
            if not (model and case.is_symbolic):
                model = InferenceSession(devices=[gpu]).load(graph, target=case.target)
            a, b, expected = operands(case, depth)
            with count() as kernels:
                (result,) = model.execute(Buffer(a, gpu), Buffer(b, gpu))
            np.testing.assert_array_equal(result.to_numpy(), expected)
            counters += map(dataclasses.asdict, kernels)
        ptx = emitted(graph, case.target)
    half, whole = counters
    return Counted(whole, loop_cost(whole, half), ptx)
