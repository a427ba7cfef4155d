"""Rows for those who write dialects: how long a rebuild takes, and how fast ferrule-opt is."""

from __future__ import annotations

import os
import random
import re
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from measure import interleave
from race import Row
from result import Result
from toolchain import BUILD, ROOT, llvm_tool

REBUILD_SECONDS = 1.0
OP_COUNT = 100_000


def _seconds(*command: object) -> float:
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stdout[-500:]}{done.stderr[-500:]}")
    return time.perf_counter() - start


def rebuild_dialect(rounds: int) -> Result:
    """From an edit of examples/dialect to a new plugin, against an installed Ferrule."""
    with tempfile.TemporaryDirectory() as name:
        prefix, project, build = (Path(name) / part for part in ("prefix", "project", "build"))
        shutil.copytree(ROOT / "examples" / "dialect", project)
        _seconds("cmake", "--install", BUILD, "--prefix", prefix)
        options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
        _seconds("cmake", "-GNinja", "-S", project, "-B", build, *options)
        _seconds("cmake", "--build", build)

        def edit_and_build() -> float:
            source, word = project / "fixed.c", f"edit-{os.urandom(8).hex()}"
            source.write_text(re.sub(r"The sum,", f"The sum, {word}", source.read_text(), count=1))
            seconds = _seconds("cmake", "--build", build)
            if word.encode() not in (build / "fixed.so").read_bytes():
                raise RuntimeError("the edit is not in the plugin")
            return seconds

        return interleave({"ferrule": edit_and_build}, rounds).against("limit", REBUILD_SECONDS)


# Each is an op of the graph dialect, and its like in arith.
BINARY = [("add", "addf"), ("subtract", "subf"), ("multiply", "mulf"), ("maximum", "maximumf")]
TENSOR = "tensor<16x64xf32>"


def write_module(path: Path, dialect: str, type: str) -> None:
    """One function. A twentieth of its ops fold away, and as many repeat an earlier one."""
    choose = random.Random(0)
    is_graph = dialect == "graph"
    types = f"{type}, {type} -> {type}" if is_graph else type
    lines = [f"%one = {dialect}.constant {'dense<1.0>' if type == TENSOR else 1.0} : {type}"]
    values = ["%x", "%y"]
    op, operands = BINARY[0], "%x, %y"
    for step in range(OP_COUNT - 1):
        if step % 20 == 7:
            op, operands = BINARY[2], f"{values[-1]}, %one"
        elif step % 20 == 14:
            op, operands = choose.choice(BINARY), f"{values[-1]}, {values[-2]}"
        elif step % 20 != 13:
            op, operands = choose.choice(BINARY), f"{values[-1]}, {choose.choice(values[-30:-1])}"
        values.append(f"%{step}")
        lines.append(f"{values[-1]} = {dialect}.{op[not is_graph]} {operands} : {types}")
    head = f"func.func @main(%x: {type}, %y: {type}) -> {type} {{"
    path.write_text("\n  ".join([head, *lines, f"return {values[-1]} : {type}"]) + "\n}\n")


def optimize_module(rounds: int, arith_type: str) -> Result:
    """Parse, canonicalize, CSE and print: graph ops with ferrule-opt, arith ops with mlir-opt."""
    tools = {
        "ferrule": (BUILD / "bin" / "ferrule-opt", "graph", TENSOR),
        "mlir-opt": (llvm_tool("mlir-opt"), "arith", arith_type),
    }
    with tempfile.TemporaryDirectory() as name:
        folder, probes = Path(name), {}
        for peer, (tool, dialect, type) in tools.items():
            write_module(folder / dialect, dialect, type)
            passes = ["--canonicalize", "--cse", "-o", folder / peer]
            probes[peer] = partial(_seconds, tool, folder / dialect, *passes)
        result = interleave(probes, rounds)
        ours, theirs = ((folder / peer).read_text().count(" = ") for peer in tools)
    if not 0.8 * OP_COUNT < theirs < OP_COUNT or abs(ours - theirs) > OP_COUNT // 100:
        raise ValueError(f"the tools did unlike work: {ours} and {theirs} ops are left")
    return result


ROWS = [
    Row("dialect rebuild", lambda b: rebuild_dialect(b.rounds), target=1),
    Row("opt 100k ops, tensors", lambda b: optimize_module(b.rounds, TENSOR), target=0.667),
    Row("opt 100k ops, scalars", lambda b: optimize_module(b.rounds, "f32"), target=0.667),
]
