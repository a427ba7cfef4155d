"""Code for other CPUs has other vector widths, and tails without mask registers."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import ferrule.functional as F
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from harness import FLOATS, ROOT, assert_near, bfloat16, call, exact, sample, type_of

pytestmark = pytest.mark.cpu_only

COMPILER = ROOT / "build" / "bin" / "ferrule-compile"
CROSS_COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = "qemu-aarch64"


def whole(dtype, *shape, seed=0):
    """Numbers whose sums of products are exact, so that any wrong term shows."""
    return np.round(sample("float32", *shape, seed=seed) * 3).astype(dtype)


def elementwise(xp, x, y):
    chosen = xp.where(x > y, x * y, xp.abs(x) + y)
    return chosen, xp.tanh(x), xp.exp(y), xp.floor(x), x.T + y.T, x[:, ::-2]


def integers(xp, x, y):
    return x + y, x * y, x // (y | 1), xp.maximum(x, y), x.max(axis=1), x.argmin(axis=1)


def booleans(xp, x, y):
    return x & ~y, x != y, xp.any(x & y, axis=0), xp.all(x | y, axis=1), xp.where(x, y, x)


def reductions(xp, x, y):
    sums = x.sum(), x.sum(axis=0), (x * y).sum(axis=1), xp.cumulative_sum(x, axis=0)
    return *sums, x.max(axis=1), y.min(axis=0), x.argmax(axis=1), y.argmin()


def softmax(xp, x):
    weights = xp.exp(x - x.max(axis=1, keepdims=True))
    return (weights / weights.sum(axis=1, keepdims=True),)


def gathers(xp, x, i):
    return x[i], x[:, i], x[i, i]


def casts(xp, x):
    return [x.astype(dtype) for dtype in ("float16", bfloat16, "float64", "int32", "bool")]


def products(xp, x, y, weight):
    return x @ y, x @ weight, x[0] @ y, x[:1] @ weight, y.T @ x.T


def dequantized(xp, x, values, scales):
    weight = (values.astype("float32") * scales).reshape(x.shape[1], -1)
    return x @ weight, x[:1] @ weight


def convolutions(xp, x, weight):
    if xp is F:
        return F.conv(x, weight), F.conv(x, weight, stride=2), F.conv(x[:, :3], weight[:, :3])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    each_channel = np.einsum("nchwij,ocij->cnohw", windows, weight)
    return each_channel.sum(0), each_channel.sum(0)[..., ::2, ::2], each_channel[:3].sum(0)


def pair(dtype, *shape, make=sample):
    return make(dtype, *shape), make(dtype, *shape, seed=1)


def case(function, *arrays, **weights):
    return pytest.param(function, arrays, weights, id=f"{function.__name__}-{arrays[0].dtype}")


def product_case(dtype):
    y, weight = pair(dtype, 70, 83, make=whole)
    return case(products, whole(dtype, 13, 70), y, weight=weight)


CASES = [
    *[case(elementwise, *pair(dtype, 5, 37)) for dtype in FLOATS],
    *[case(integers, *pair(dtype, 5, 37)) for dtype in ("int8", "uint16", "int32", "int64")],
    case(booleans, *pair("bool", 5, 37)),
    *[case(reductions, *pair(dtype, 301, 131, make=whole)) for dtype in ("float32", "float64")],
    case(softmax, sample("float32", 7, 83)),
    *[
        case(gathers, sample(dtype, 19, 23), np.arange(-19, 18, dtype="int32"))
        for dtype in ("float32", "int8", "float64")
    ],
    case(casts, sample("float32", 3, 37) * 100),
    *[product_case(dtype) for dtype in (*FLOATS, "int32")],
    case(convolutions, whole("float32", 2, 33, 7, 8), weight=whole("float32", 35, 33, 3, 3)),
    case(
        dequantized,
        whole("float32", 13, 72),
        values=sample("int8", 3, 24, 83),
        scales=whole("float32", 3, 1, 83),
    ),
]
each_case = pytest.mark.parametrize(("function", "arrays", "weights"), CASES)


def graph_of(function, arrays, weights):
    """The first argument's rows are symbolic and the rest static, as tails come in both kinds."""
    rows = len(arrays[0])
    shapes = [["rows", *x.shape[1:]] if len(x) == rows else x.shape for x in arrays]
    types = [TensorType(x.dtype, shape) for x, shape in zip(arrays, shapes, strict=True)]
    with Graph("main", input_types=types) as graph:
        named = {name: graph.add_weight(name, type_of(x)) for name, x in weights.items()}
        graph.output(function(F, *graph.inputs, **named))
    return graph


def check(function, arrays, weights, results):
    references = function(np, *map(exact, arrays), **{k: exact(x) for k, x in weights.items()})
    for number, (actual, expected) in enumerate(zip(results, references, strict=True)):
        assert_near(actual, exact(expected), actual.dtype, name=f"result {number}")


def runs_haswell():
    if platform.machine() != "x86_64":
        return False
    with open("/proc/cpuinfo", encoding="utf-8") as description:
        return {"avx2", "fma", "f16c", "bmi2", "movbe"} <= set(description.read().split())


@pytest.mark.skipif(not runs_haswell(), reason="this machine cannot run code for Haswell")
@each_case
def test_avx2(function, arrays, weights):
    graph = graph_of(function, arrays, weights)
    model = InferenceSession().load(graph, weights=weights, target="haswell")
    check(function, arrays, weights, call(model, *arrays))


def execute(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def emulated_runner(tmp_path_factory):
    """The command that starts an AArch64 ferrule-run."""
    for program in (COMPILER, CROSS_COMPILER, EMULATOR):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    runner = tmp_path_factory.mktemp("aarch64") / "ferrule-run"
    sources = [*ROOT.glob("lib/runtime/**/*.c"), *ROOT.glob("tools/ferrule-run/*.c")]
    flags = [f"-I{ROOT}", f"-I{ROOT}/include", "-D_GNU_SOURCE=", '-DFERRULE_VERSION="test"']
    execute(CROSS_COMPILER, "-std=gnu11", *flags, *sources, "-o", runner, "-pthread", "-lm")
    libc = Path(execute(CROSS_COMPILER, "-print-file-name=libc.so.6").strip()).resolve()
    return EMULATOR, "-cpu", "neoverse-n1", "-L", libc.parents[1], runner


@each_case
def test_neon(function, arrays, weights, emulated_runner, tmp_path):
    source, artifact = tmp_path / "model.mlir", tmp_path / "model.fer"
    source.write_text(graph_of(function, arrays, weights).to_text())
    execute(COMPILER, source, "--target", "neoverse-n1", "-o", artifact)

    save_file(weights, tmp_path / "weights.safetensors")
    inputs = [tmp_path / f"input{i}.npy" for i in range(len(arrays))]
    for path, array in zip(inputs, arrays, strict=True):
        np.save(path, array)
    outputs = [tmp_path / f"output{i}.npy" for i in range(len(function(np, *arrays, **weights)))]
    files = "--weights", tmp_path / "weights.safetensors", "--input", *inputs, "--output", *outputs
    execute(*emulated_runner, artifact, *files)
    # A .npy file knows bfloat16 only as two bytes.
    results = [x.view(bfloat16) if x.dtype.kind == "V" else x for x in map(np.load, outputs)]
    check(function, arrays, weights, results)
