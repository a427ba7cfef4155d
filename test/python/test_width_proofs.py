"""z3 proves every narrowing in the examples, from the IR and without the range analysis."""

import collections
import shutil
import subprocess
import sys

import pytest

import ferrule.functional as F
import random_graphs
from ferrule.graph import BufferType, Dim, Graph, TensorType
from ferrule.tensor import default_dtype
from harness import ROOT, f32

sys.path.insert(0, str(ROOT / "examples"))
import gpt2
import mlp

TOOLS = ROOT / "build" / "bin"
STAGES = {"gpu": "--lower-to-gpu=target=sm_90a", "cpu": "--lower-to-cpu=policy=32"}
# z3's own choice for these queries, bit-blasting, runs out of memory.
Z3 = ["z3", "-t:120000", "-T:600", "-memory:2000", "tactic.default_tactic=(then simplify smt)"]

needs_z3 = pytest.mark.skipif(not shutil.which("z3"), reason="z3 is not installed")


def mlp_graph(dtype="float32", rows=5):
    with default_dtype(dtype):
        return Graph("mlp", mlp.MLP(), [TensorType(dtype, [rows, 10])])


def gpt2_graph():
    cache = [BufferType("float32", [12, 1024, 64])] * 24
    inputs = [TensorType("int64", [Dim("seq", max=1024)]), TensorType("int64", []), *cache]
    return Graph("gpt2", gpt2.GPT2(gpt2.Config()), inputs)


EXAMPLES = {
    "add": lambda: Graph("add", F.add, [f32(4), f32(4)]),
    "sum": lambda: Graph("sum", F.sum, [f32(1024)]),
    "mlp": mlp_graph,
    "mlp in bfloat16": lambda: mlp_graph("bfloat16"),
    "mlp for any batch": lambda: mlp_graph(rows="batch"),
    "gpt2": gpt2_graph,
}


def opt(text, *flags):
    command = [TOOLS / "ferrule-opt", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def with_widths(graph, pipeline):
    """The IR as it leaves the width passes, in the middle of the pipeline."""
    flags = ["--lower-to-kernel", pipeline, "--mlir-print-ir-after=verify-index-widths"]
    return opt(str(graph), *flags).stderr.split("\n", 1)[1]


def verdicts(graph, pipeline, folder):
    """How often z3 gave each answer, and the claims that it did not prove."""
    queries = folder / "claims.smt2"
    opt(with_widths(graph, pipeline), f"--export-width-obligations=output={queries}")
    done = subprocess.run([*Z3, queries], capture_output=True, text=True, check=False)
    lines = done.stdout.splitlines()
    assert len(lines) == 2 * queries.read_text().count("(check-sat)"), lines[-3:]
    answers = list(zip(lines[::2], lines[1::2], strict=True))
    return collections.Counter(lines[1::2]), [pair for pair in answers if pair[1] != "unsat"]


@needs_z3
@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("example", EXAMPLES)
def test_every_narrowing_of_an_example_is_proven(example, stage, tmp_path):
    counts, unproven = verdicts(EXAMPLES[example](), STAGES[stage], tmp_path)
    assert not unproven
    assert counts["unsat"] > 0


@needs_z3
def test_narrowings_of_swizzled_tiles_are_proven(tmp_path, monkeypatch):
    """With wgmma, since the loop for mma.sync carries offsets, which a query leaves open."""
    monkeypatch.setenv("FERRULE_WGMMA", "1")
    types = [TensorType("float16", shape) for shape in ((1000, 200), (200, 1048))]
    counts, unproven = verdicts(Graph("product", F.matmul, types), STAGES["gpu"], tmp_path)
    assert not unproven
    assert counts["unsat"] > 0


@needs_z3
def test_narrowings_of_random_graphs_are_proven(tmp_path):
    proven = 0
    for seed in range(1, 12, 2):
        program = random_graphs.Program(seed)
        graph = Graph("random", program.trace, program.input_types())
        counts, unproven = verdicts(graph, "--lower-to-cpu=narrow-bits=16", tmp_path)
        assert not unproven, f"seed {seed}"
        proven += counts["unsat"]
    assert proven > 100


@pytest.mark.parametrize("example", ["mlp", "mlp in bfloat16", "gpt2"])
def test_bounded_models_are_32_bit_on_a_gpu_without_guards(example):
    text = with_widths(EXAMPLES[example](), STAGES["gpu"])
    report = text[: text.index("\n")].split("\\0A")[:-1]
    assert len(report) == text.count("kernel.func") > 1
    assert all("32 bits, proven; " in line for line in report)
    assert "kernel.fits" not in text
    kernels = text[text.index("kernel.func") : text.index("func.func")]
    assert "si64" not in kernels
    assert "overflow<nsw> : i64" not in kernels
