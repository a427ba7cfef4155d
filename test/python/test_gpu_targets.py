"""The examples' kernels, at their real sizes, pass the vendors' own tools on every target."""

import os
import re
import runpy
import shutil
import subprocess
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule.functional as F
from ferrule import _session, _staged
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from ferrule.tensor import default_dtype
from harness import ROOT, f32

COMPILER = ROOT / "build" / "bin" / "ferrule-compile"
NVIDIA = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"]
AMD = ["gfx90a", "gfx942", "gfx1100"]


def example(name):
    return types.SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


def mlp(dtype):
    with default_dtype(dtype):
        example("mlp").MLP().compile(TensorType(dtype, (5, 10)))


def gpt2(dtype):
    # Further layers repeat the kernels of the first.
    module = example("gpt2")
    with default_dtype(dtype):
        module.Decoder(module.GPT2(module.Config(n_layer=1)))


def op(file, name, *shapes, dtype=np.float32, **constants):
    arrays = [np.zeros(shape, dtype) for shape in shapes]
    return lambda: getattr(example(file), name).to_text(*arrays, **constants)


IMAGE, GAUSSIANS = (1, 1, 3), (1, 8)
EXAMPLES = {
    "add": lambda: example("add").main(),
    "sum": lambda: example("sum").main(),
    "mlp-float32": lambda: mlp(DType.float32),
    "mlp-bfloat16": lambda: mlp(DType.bfloat16),
    "rnn": lambda: example("rnn").ScanRNN().compile(f32("steps", "batch", 1)),
    "gpt2": lambda: gpt2(DType.float32),
}
# These give their IR.
OPS = {
    "add_const": op("add_const", "add_const_2d", (1, 1), (1, 1), const=10),
    "matmul": op("tiled_matmul", "matmul", (1, 1), (1, 1), (1, 1)),
    "dot": op("tensor_core_matmul", "matmul", (1, 1), (1, 1), (1, 1), dtype=np.float16),
    "draw": op("splat_kernels", "draw", IMAGE, GAUSSIANS, IMAGE),
    "draw_backward": op("splat_kernels", "draw_backward", GAUSSIANS, GAUSSIANS, IMAGE),
}


class Traced(Exception):
    pass


@pytest.fixture(scope="module", params=[*EXAMPLES, *OPS])
def source(request, tmp_path_factory):
    """A file with the first graph that the example would compile."""
    path = tmp_path_factory.mktemp("example") / "graph.mlir"
    if request.param in OPS:
        path.write_text(OPS[request.param]())
        return path

    def record(trace, **options):
        path.write_text(trace.builder.print(True))
        raise Traced

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Traced):
        patch.setattr(_session, "compile_trace", record)
        patch.setattr(_staged, "compile_trace", record)
        EXAMPLES[request.param]()
    return path


def execute(*command, text=None):
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def assembly(source, target):
    return execute(COMPILER, source, "--target", target, "--emit", "asm")


@pytest.mark.parametrize("target", NVIDIA)
def test_ptxas_assembles_without_spills(source, target):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")
    if target not in execute("ptxas", "--help"):
        pytest.skip(f"this ptxas does not know {target}")
    ptx = assembly(source, target)
    report = execute("ptxas", "-v", "-arch", target, "-o", os.devnull, "-", text=ptx)
    usage = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill", report)
    assert len(usage) == ptx.count(".entry ") > 0
    assert [name for name, stack, spilled in usage if int(stack) or int(spilled)] == []


@pytest.mark.parametrize("target", AMD)
def test_amd_links_without_spills(source, target, tmp_path):
    execute(COMPILER, source, "--target", target, "-o", tmp_path / "model.fer")
    artifact = (tmp_path / "model.fer").read_bytes()
    assert f"amdgcn-amd-amdhsa--{target}".encode() in artifact
    # In the code object's MessagePack, a number below 128 is one byte, after its key.
    assert set(re.findall(rb"\.private_segment_fixed_size(.)", artifact, re.DOTALL)) == {b"\0"}


def test_threads_compile_the_same_code(tmp_path):
    def compile_for(number, target):
        graph = Graph("main", lambda x: F.softmax(x, axis=1), [f32(3, 100)])
        path = tmp_path / f"{number}.fer"
        InferenceSession().load(graph, target=target).save(path)
        return path.read_bytes()

    targets = ["sm_86", "gfx90a", "gfx1100"] * 3
    with ThreadPoolExecutor(len(targets)) as pool:
        artifacts = list(pool.map(compile_for, range(len(targets)), targets))
    assert artifacts == artifacts[:3] * 3
    assert len(set(artifacts)) == 3
