"""Counts Ferrule's kernels beside Triton's, for docs/tensor-cores.md and docs/gpu-attention.md.

    .venv/bin/python test/python/sim/beside_triton.py [--write]

It needs Triton and ptxas, and no GPU. With --write it replaces the tables, and prints nothing.
"""

import json
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import attention_beside_triton as attention
import numpy as np
import triton
import triton_kernels
from simulated import encode_tensor_map, fresh_device

from ferrule.driver import Accelerator
from matmul_counts import (
    CASES,
    PAGE,
    SIZE,
    Counted,
    assembled,
    count_ours,
    loop_cost,
    operands,
    tiling_of,
)


def compile_triton(case, depth):
    tiling = tiling_of(case.tiling)
    (m, n, k), is_mapped = tiling.tile, case.tiling.startswith("wgmma")
    boxes = [(m, k), (n, k) if case.is_flipped else (k, n), (m, n)]
    types = [f"tensordesc<bf16[{r},{c}]>" if is_mapped else "*bf16" for r, c in boxes]
    constants = {"M": m, "N": n, "K": k, "FLIPPED": case.is_flipped, "RAGGED": case.is_symbolic}
    if not case.is_symbolic:
        constants |= {"m": SIZE, "n": SIZE, "k": depth}
    function = triton_kernels.tiled_described_matmul if is_mapped else triton_kernels.tiled_matmul
    signature = dict(zip(function.arg_names, types + ["i32"] * 8, strict=True))
    signature |= dict.fromkeys(constants, "constexpr")
    hints = {
        (i,): [["tt.divisibility", 16]]
        for i, kind in enumerate(signature.values())
        if kind in ("*bf16", "i32")
    }
    return triton.compile(
        triton.compiler.ASTSource(function, signature, constants, hints),
        target=triton.backends.compiler.GPUTarget("cuda", 90 if is_mapped else 80, 32),
        options={"num_warps": tiling.warps, "num_stages": tiling.stages, "ptx_version": 87},
    )


def run_triton(case, depth):
    kernel, gpu = compile_triton(case, depth), fresh_device()
    a, b, expected = operands(case, depth)
    c = np.zeros_like(expected)
    pointers = [gpu.upload(array) for array in (a, b, c)]
    arguments = [] if kernel.metadata.tensordesc_meta else list(pointers)
    for array, pointer, layout in zip(
        (a, b, c), pointers, kernel.metadata.tensordesc_meta or (), strict=False
    ):
        box, swizzle = layout["block_size"], layout["swizzle"]
        arguments.append(encode_tensor_map(gpu, pointer, array, box, swizzle))
        arguments += [*np.int32(array.shape), *np.int64([array.shape[1], 1])]
    arguments += list(np.int32([SIZE, SIZE, depth])) if case.is_symbolic else []
    function = gpu.function(gpu.load(kernel.asm["ptx"]), kernel.metadata.name)
    gpu.cuFuncSetAttribute(function, 8, kernel.metadata.shared)
    m, n, _ = tiling_of(case.tiling).tile
    grid, block = SIZE // m * (SIZE // n), 32 * kernel.metadata.num_warps
    gpu.run(function, *arguments, 0, 0, grid=grid, block=block, shared=kernel.metadata.shared)
    np.testing.assert_array_equal(gpu.download(pointers[2], c), expected)
    return kernel, gpu.counters()[kernel.metadata.name]


def last_shared_bytes():
    log = Path(os.environ["FERRULE_SIM_COUNTERS"]).read_text()
    return json.loads(log.splitlines()[-1])["shared_bytes"]


def format_row(label, target, *sides):
    """Each side is its counts and its shared bytes."""
    columns = [
        (
            f"{side.loop_cost:.2f}",
            side.counters["sectors"],
            side.counters["bank_conflicts"],
            assembled(side.ptx, target)[side.counters["kernel"]],
            shared // 1024,
        )
        for side, shared in sides
    ]
    return f"| {label} | {' | '.join(f'{x} / {y}' for x, y in zip(*columns, strict=True))} |\n"


def row_of(case):
    ours = count_ours(Accelerator(), case), last_shared_bytes()
    kernel, whole = run_triton(case, SIZE)
    half = run_triton(case, SIZE // 2)[1]
    theirs = Counted(whole, loop_cost(whole, half), kernel.asm["ptx"]), kernel.metadata.shared
    return format_row(case.label, case.target, ours, theirs)


def attention_row(tiling, width):
    ours = attention.count_ours(Accelerator(), tiling, width), last_shared_bytes()
    theirs = attention.count_triton(tiling, width)
    return format_row(f"`{tiling}` | {width}", attention.target_of(tiling), ours, theirs)


def main():
    warnings.filterwarnings("ignore", "TRITON_")
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"FERRULE_SIM": "sm_90a", "FERRULE_SIM_COUNTERS": f"{folder}/launches"}
        os.environ |= {"FERRULE_CACHE_SIZE": "0", "TRITON_CACHE_DIR": folder}
        tables = {
            PAGE: [row_of(case) for case in CASES],
            PAGE.with_name("gpu-attention.md"): [attention_row(*case) for case in attention.CASES],
        }
    for path, rows in tables.items():
        if sys.argv[1:] != ["--write"]:
            print("".join(rows))
            continue
        page = re.sub(r"(?m)(^\| `w?g?mma-.* / .*\n)+", "".join(rows), path.read_text())
        path.write_text(re.sub(r"Triton \d[\d.]*\d", f"Triton {triton.__version__}", page))


if __name__ == "__main__":
    main()
