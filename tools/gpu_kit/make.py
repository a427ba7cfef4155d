"""Make a folder that checks and times Ferrule on a GPU, and needs neither LLVM nor Ferrule."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import platform
import re
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import pytest

import ferrule
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from make_goals import compile_goals
from recorder import Archive, Record, Recorder
from values import Array, generated, sampled, to_storage

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(ferrule.__file__).parents[2]

MAKERS = ("make.py", "make_goals.py", "recorder.py")
BINARIES = ("bin/ferrule-query", "bin/ferrule-run", "lib/libferrule-rt.so", "lib/libferrule-sim.so")
TESTS = ("elementwise", "reductions", "matmul", "compositions", "indexing", "shapes", "edge_cases")
# The host code only works out sizes, so it is compiled for the oldest CPU that Ferrule supports.
OLDEST_CPU = {"x86_64": "x86-64-v3", "aarch64": "cortex-a53"}
MAX_BYTES, NEWEST_GLIBC = 50_000_000, 34


def benchmark(work: Any, function: Any, dtype: str, archive: Archive, target: str) -> Record:
    shapes, count = work.input_shapes + work.weight_shapes, len(work.input_shapes)
    types = [TensorType(dtype, shape) for shape in shapes]
    with Graph(work.function, input_types=types[:count]) as graph:
        weights = [graph.add_weight(f"w{i}", each) for i, each in enumerate(types[count:])]
        graph.output(function(*graph.inputs, *weights))
    arrays = [
        to_storage(generated(shape, seed, work.mean), dtype).data.view(types[0].dtype.to_numpy())
        for seed, shape in enumerate(shapes)
    ]
    on_cpu = InferenceSession().load(
        graph, weights={f"w{i}": x for i, x in enumerate(arrays[count:])}
    )
    (result,) = on_cpu(*arrays[:count])
    saved = Path(str(archive.file.filename)).with_name("benchmark.fer")
    InferenceSession().load(graph, target=target).save(saved)
    artifact = archive.add(saved.read_bytes(), ".fer")
    saved.unlink()
    return {
        **{
            key: getattr(work, key) for key in ("function", "input_shapes", "weight_shapes", "mean")
        },
        "name": f"{work.name} {dtype}",
        "dtype": dtype,
        "artifact": artifact,
        "expected": archive.add_array(sampled(Array(result.to_numpy(), dtype)).data),
    }


def write_cases(path: Path, target: str, only: str | None, is_rehearsal: bool) -> None:
    sys.path += [str(ROOT / "tools" / "bench"), str(ROOT / "examples")]
    ours = importlib.import_module("peers.with_ferrule")
    operators = importlib.import_module("workloads").OPERATORS
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as file:
        archive = Archive(file)
        recorder = Recorder(archive, target)
        modules = [str(ROOT / "test" / "python" / f"test_{name}.py") for name in TESTS]
        choice = f"not unfused and ({only})" if only else "not unfused"
        outcome = pytest.main(["-q", "-p", "no:cacheprovider", "-k", choice, *modules], [recorder])
        if outcome not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            sys.exit("the kit is made from tests, and they did not all pass")
        cases = list(recorder.compile_cases())
        # Each runs in both dtypes here, so the rows in half floats would repeat others.
        benchmarks = [
            benchmark(work, ours.FUNCTIONS[work.function], dtype, archive, target)
            for work in operators
            if not work.rounding and (not only or work.function in only.split())
            for dtype in ("float32", "bfloat16")
        ]
        host, *gpus = target.split(",")
        goals = compile_goals(archive, host, gpus, only, is_rehearsal)
        index = {"version": ours.VERSION, "cases": cases, "benchmarks": benchmarks, "goals": goals}
        file.writestr("index.json", json.dumps(index))


def add_custom_ops(kit: Path, host: str, gpus: str) -> None:
    """The Python package without its compiler, and a library of ops for it to load."""
    from ferrule.torch import CustomOpLibrary

    left_out = shutil.ignore_patterns("_compiler*", "_ir.*.so", "__pycache__")
    package = kit / "python" / "ferrule"
    shutil.copytree(BUILD / "python" / "ferrule", package, ignore=left_out, dirs_exist_ok=True)
    library = CustomOpLibrary(ROOT / "examples" / "add_const.py")
    for device, target in (("cpu", host), ("cuda", f"{host},{gpus}")):
        library.save(kit / f"ops-{device}.fer", ranks=[2], constants={"const": [10]}, target=target)


def check_portability(kit: Path) -> None:
    for name in BINARIES[:3]:
        newest = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", (kit / name).read_bytes())))
        if newest > NEWEST_GLIBC:
            sys.exit(f"{name} needs glibc 2.{newest}; build the kit on an older system")
    size = sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())
    if size > MAX_BYTES:
        sys.exit(f"the kit takes {size / 1e6:.0f} MB, which is too much; name fewer targets")
    print(f"{kit} takes {size / 1e6:.1f} MB. Copy it to a machine with a GPU, and run check.py.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-kit", description=__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=BUILD / "gpu-kit", help="default: build/gpu-kit")
    add("--targets", default="sm_80,sm_90a,gfx90a,gfx942,gfx1100", help="default: %(default)s")
    add("--only", metavar="EXPRESSION", help="tests, as for pytest -k, and timed functions")
    add("--rehearsal", action="store_true", help="tiny problems for the goals, to try the kit out")
    options = parser.parse_args()
    kit = options.output
    for name in BINARIES:
        (kit / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / name, kit / name)
    for script in (*HERE.glob("*.py"), ROOT / "test" / "python" / "sim" / "triton_kernels.py"):
        if script.name not in MAKERS:
            shutil.copy(script, kit)
    os.environ["FERRULE_TEST_DEVICE"] = "cpu"
    write_cases(
        kit / "cases.zip",
        f"{OLDEST_CPU[platform.machine()]},{options.targets}",
        options.only,
        options.rehearsal,
    )
    add_custom_ops(kit, OLDEST_CPU[platform.machine()], options.targets)
    check_portability(kit)


if __name__ == "__main__":
    main()
