"""The table of goals, and compiling each with every tiling that changes its code."""

from __future__ import annotations

import importlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ferrule
import ferrule.functional as F
from ferrule.driver import Accelerator
from ferrule.graph import BufferType, Dim, Graph, TensorType
from ferrule.tensor import default_device, default_dtype
from recorder import Archive, Record

PROGRAMS = Path(ferrule.__file__).parents[2] / "bin"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matmul": F.matmul,
    "flipped_matmul": lambda x, y: x.mT @ y.mT,
    "attention": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
    "cached_attention": lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
    "add": F.add,
    "bias_gelu": lambda x, bias: F.gelu(x + bias, approximate="tanh"),
    "softmax": lambda x: F.softmax(x),
    "layer_norm": lambda x, scale, shift: F.layer_norm(x, scale, shift),
}


def _goal(
    function: str,
    shapes: Any,
    rivals: str,
    ratio: float = 0,
    dtype: str = "bfloat16",
    *,
    result: Any = None,
) -> Record:
    """With a `ratio`, the first rival's time over Ferrule's should be at least that."""
    sizes = [*shapes[0], shapes[1][1]] if function == "matmul" else max(shapes[:2], key=sum)
    name = f"{function} {'x'.join(map(str, sizes))} {dtype}"
    return {
        "name": name,
        "function": function,
        "shapes": shapes,
        "result": result or shapes[0],
        "dtype": dtype,
        "rivals": rivals.split(),
        "ratio": ratio,
    }


def _matmul(m: int, k: int, n: int, *rest: Any) -> Record:
    return _goal("matmul", [(m, k), (k, n)], *rest, result=(m, n))


def _flipped_matmul(batches: int, m: int, k: int, n: int) -> Record:
    """Both factors lie the other way round, which takes other descriptors and loads."""
    shapes = [(batches, k, m), (batches, n, k)]
    return _goal("flipped_matmul", shapes, "cuBLAS", result=(batches, m, n))


def _operators() -> list[Record]:
    """Ragged sizes come first, so that a wrong kernel is met on a short run."""
    rows, row = (16384, 4096), (4096,)  # larger than any GPU's second cache
    streams = {
        "add": [rows] * 2,
        "bias_gelu": [rows, row],
        "softmax": [rows],
        "layer_norm": [rows, row, row],
    }
    return [
        _matmul(1000, 776, 328, "cuBLAS", 0, "float16"),
        _matmul(1001, 777, 329, "cuBLAS"),
        _flipped_matmul(6, 520, 392, 648),
        _matmul(16, 4096, 4096, "cuBLAS"),
        _matmul(1024, 1024, 1024, "cuBLAS Triton"),
        *(_matmul(size, size, size, "cuBLAS Triton", 0.9) for size in (4096, 8192)),
        _goal("attention", [(1, 3, 777, 80)] * 3, "PyTorch", 0, "float16"),
        _goal("attention", [(1, 16, 4096, 64)] * 3, "Triton PyTorch"),
        _goal("attention", [(1, 16, 4096, 128)] * 3, "Triton PyTorch", 1),
        _goal("cached_attention", [(1, 32, 1, 128), *[(1, 32, 8192, 128)] * 2], "PyTorch"),
        *(
            _goal(function, shapes, "copy PyTorch", 0.85, dtype)
            for function, shapes in streams.items()
            for dtype in ("float32", "bfloat16")
        ),
    ]


def _rehearsals() -> list[Record]:
    return [
        _matmul(72, 64, 136, "cuBLAS"),
        _flipped_matmul(2, 40, 24, 48),
        _goal("attention", [(1, 1, 40, 16)] * 3, "PyTorch", 0, "float16"),
        _goal("softmax", [(8, 64)], "copy PyTorch"),
    ]


def _graph_of(goal: Record) -> str:
    types = [TensorType(goal["dtype"], shape) for shape in goal["shapes"]]
    return str(Graph("main", FUNCTIONS[goal["function"]], types))


def _gpt2(is_rehearsal: bool) -> tuple[Record, str]:
    """The tests have left a simulated GPU to place it on. Its position stays on the host."""
    gpt2, gpu, dtype = importlib.import_module("gpt2"), Accelerator(), "bfloat16"
    small = {"vocab_size": 50, "n_positions": 80, "n_embd": 32, "n_head": 2, "n_layer": 1}
    config = gpt2.Config(**small) if is_rehearsal else gpt2.Config()
    with default_device(gpu), default_dtype(dtype):
        model = gpt2.GPT2(config)
    cache = (config.n_head, config.n_positions, config.n_embd // config.n_head)
    types = [
        TensorType("int64", [Dim("seq", max=config.n_positions)], gpu),
        TensorType("int64", []),
    ]
    weights = {name: list(each.shape) for name, each in model.named_parameters()}
    caches = [BufferType(dtype, cache, gpu)] * (2 * config.n_layer)
    with Graph("main", input_types=types + caches) as graph:
        for name, shape in weights.items():
            *path, last = name.split(".")
            owner = model
            for step in path:
                owner = owner[int(step)] if step.isdigit() else getattr(owner, step)
            setattr(owner, last, graph.add_weight(name, TensorType(dtype, shape, gpu)))
        graph.output(model(*graph.inputs))
    goal = {"name": f"gpt2 decoding {dtype}", "function": "gpt2", "dtype": dtype}
    sizes = {"weights": weights, "cache": cache, "layers": config.n_layer}
    return {**goal, **sizes, "rivals": ["torch.compile"], "ratio": int(not is_rehearsal)}, str(
        graph
    )


def _run(program: str, *arguments: str, text: str = "", **settings: str) -> str:
    plain = {name: value for name, value in os.environ.items() if not name.startswith("FERRULE_")}
    command = [str(PROGRAMS / program), "-", *arguments]
    return subprocess.check_output(command, input=text, text=True, env=plain | settings)


def _variants(function: str, target: str) -> dict[str, dict[str, str]]:
    """The compiler's settings for each. Those named wgmma... may hang a GPU."""
    variants: dict[str, dict[str, str]] = {"default": {}}
    function = function.removeprefix("flipped_")
    if function not in ("matmul", "attention"):
        return variants
    wgmma = {"FERRULE_WGMMA": "1"}
    listed = _run("ferrule-opt", f"--gpu-print-tilings=target={target}", "-o", os.devnull, **wgmma)
    for tiling in listed.split():
        if tiling.startswith("attention-") == (function == "attention") and "gather" not in tiling:
            name = tiling.removeprefix("attention-")
            variants[name] = {f"FERRULE_{function.upper()}_TILING": tiling}
            if name.startswith("wgmma"):
                variants.setdefault("wgmma", wgmma)
                variants[name] |= wgmma
    return variants


def compile_goals(
    archive: Archive, host: str, targets: list[str], only: str | None, is_rehearsal: bool
) -> list[Record]:
    def is_wanted(function: str) -> bool:
        return not only or function in only.split()

    operators = _rehearsals() if is_rehearsal else _operators()
    sources = [(goal, _graph_of(goal)) for goal in operators if is_wanted(goal["function"])]
    sources += [_gpt2(is_rehearsal)] if is_wanted("gpt2") else []
    jobs = [
        (goal, text, target, *variant)
        for goal, text in sources
        for target in targets
        for variant in _variants(goal["function"], target).items()
    ]

    def compile_job(job: Any) -> bytes:
        _, text, target, _, settings = job
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "goal.fer"
            _run(
                "ferrule-compile",
                "--target",
                f"{host},{target}",
                "-o",
                str(path),
                text=text,
                **settings,
            )
            return path.read_bytes()

    print(f"compiling {len(sources)} goals in {len(jobs)} ways", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for (goal, _, target, name, _), code in zip(jobs, pool.map(compile_job, jobs), strict=True):
            known = goal.setdefault("artifacts", {}).setdefault(target, {})
            # A tiling that is the default, or does not apply, changes nothing.
            if (file := archive.add(code, ".fer")) not in known.values():
                known[name] = file
    return [goal for goal, _ in sources]
