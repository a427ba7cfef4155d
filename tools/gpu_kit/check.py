#!/usr/bin/env python3
"""Check Ferrule on this machine's GPU, then time it, beside PyTorch if that is installed.

It needs Python 3.8 or later, NumPy and the GPU's driver. The exit status is 1 if a check fails.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from runtime import Failure, Runtime, Tensor
from values import Array, differences, generated, sampled, to_storage

KIT = Path(__file__).resolve().parent
Record = Any  # an object of index.json


class Kit:
    def __init__(self) -> None:
        self.runtime = Runtime(KIT / "lib" / "libferrule-rt.so")
        self.files = zipfile.ZipFile(KIT / "cases.zip")
        self.index = json.loads(self.files.read("index.json"))

    def array(self, stored: Record) -> Array:
        return Array.from_bytes(self.files.read(stored["file"]), stored["dtype"], stored["shape"])

    def check_case(self, case: Record) -> None:
        weights = {name: self.array(stored) for name, stored in case["weights"].items()}
        with self.runtime.load(self.files.read(case["artifact"]), case["entry"], weights) as model:
            for call in case["calls"]:
                inputs = [self.array(stored) for stored in call["inputs"]]
                arguments = [self.runtime.upload(each) for each in inputs]
                try:
                    results = model.call(arguments)
                except Failure as failure:
                    if failure.code != call["error"]:
                        raise
                    continue
                if call["error"]:
                    raise Failure("an index out of range was not reported")
                results += [arguments[index] for index in call["updated"]]
                for number, stored in enumerate(call["expected"]):
                    if wrong := differences(results[number].download(), self.array(stored), inputs):
                        raise Failure(f"result {number}: {wrong}")

    def check_strided_copy(self) -> None:
        values = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
        placed = self.runtime.upload(Array(values, "int32"))
        if not np.array_equal(placed.transposed_copy().download().data, values.T):
            raise Failure("the copy differs")

    def benchmark(self, work: Record, torch: Any, seconds: float) -> Record:
        shapes, dtype = work["input_shapes"] + work["weight_shapes"], work["dtype"]
        arrays = [to_storage(generated(x, i, work["mean"]), dtype) for i, x in enumerate(shapes)]
        count = len(work["input_shapes"])
        weights = {f"w{i}": each for i, each in enumerate(arrays[count:])}
        arguments = [self.runtime.upload(each) for each in arrays[:count]]
        expected = self.array(work["expected"])
        with self.runtime.load(self.files.read(work["artifact"]), None, weights) as model:
            (result,) = model.call(arguments)
            if wrong := differences(sampled(result.download()), expected, []):
                raise Failure(wrong)
            run = model.bound(arguments, [result])
            times = {"ferrule": best_time(run, self.runtime.synchronize, seconds)}
            if torch:
                theirs = [
                    torch.from_numpy(x.values()).to("cuda", getattr(torch, dtype)) for x in arrays
                ]
                function = torch_functions(torch)[work["function"]]
                times["torch"] = best_time(
                    lambda: function(*theirs), torch.cuda.synchronize, seconds
                )
                self.check_on_torch_stream(torch, model, theirs[:count], result)
        return times

    def check_on_torch_stream(
        self, torch: Any, model: Any, inputs: list[Any], like: Tensor
    ) -> None:
        """With PyTorch's memory and one of its streams, the result has the same bits."""
        torch.cuda.synchronize()
        expected = like.download()
        with torch.cuda.stream(torch.cuda.Stream()):
            copies = [each.clone() for each in inputs]
            out = torch.empty(expected.data.shape, dtype=inputs[0].dtype, device="cuda")
            views = [
                self.runtime.view(x.data_ptr(), expected.dtype, x.shape) for x in (*copies, out)
            ]
            model.bound(views[:-1], views[-1:], torch.cuda.current_stream().cuda_stream)()
            if not np.array_equal(out.float().cpu().numpy(), expected.values()):
                raise Failure("the result differs on a stream of PyTorch's")


def torch_functions(torch: Any) -> dict[str, Callable[..., Any]]:
    nn = torch.nn.functional
    return {
        "matmul": torch.matmul,
        "softmax": lambda x: torch.softmax(x, -1),
        "layer_norm": lambda x, scale, shift: nn.layer_norm(x, scale.shape, scale, shift),
        "bias_gelu": lambda x, bias: nn.gelu(x + bias, approximate="tanh"),
        "attention": lambda q, k, v: nn.scaled_dot_product_attention(q, k, v, is_causal=True),
        "sum": torch.sum,
        "add": torch.add,
        "mlp": lambda x, w1, b1, w2, b2: nn.gelu(x @ w1 + b1, approximate="tanh") @ w2 + b2,
    }


def find_torch() -> Any:
    """PyTorch, if it is installed and has a GPU."""
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def check_custom_ops(device: str) -> None:
    """On PyTorch's current stream, and on a side stream."""
    command = [sys.executable, str(KIT / "custom_ops.py"), str(KIT / f"ops-{device}.fer"), device]
    settings = {**os.environ, "PYTHONPATH": str(KIT / "python")}
    outcome = subprocess.run(command, env=settings, stderr=subprocess.PIPE, text=True)
    if outcome.returncode:
        raise Failure(outcome.stderr.strip().rpartition("\n")[2] or "the process was killed")


def best_time(run: Callable[[], object], wait: Callable[[], object], seconds: float) -> float:
    """The time for one call in the best batch. Batches grow until one takes a tenth of the time."""
    best, calls, spent = float("inf"), 1, 0.0
    run()
    wait()
    while best == float("inf") or spent < seconds:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        wait()
        elapsed = time.perf_counter() - start
        best, spent = min(best, elapsed / calls), spent + elapsed
        calls *= 2 if elapsed < seconds / 10 else 1
    return best


def describe_times(times: Record) -> str:
    text = f"{times['ferrule'] * 1e6:10.1f} us"
    if "torch" in times:
        ratio = times["torch"] / times["ferrule"]
        text += f"   PyTorch {times['torch'] * 1e6:10.1f} us   ratio {ratio:.2f}"
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[""], metavar="TEXT", help="cases with this in their name")
    add("--no-benchmarks", action="store_true", help="they take minutes on the simulator")
    add("--no-torch", action="store_true", help="time Ferrule alone")
    add("--seconds", type=float, default=0.5, help="for each timing (default: %(default)s)")
    add("--report", type=Path, metavar="FILE", help="also write the outcome as JSON")
    return parser.parse_args()


def main() -> int:
    options, kit = parse_arguments(), Kit()
    query = str(KIT / "bin" / "ferrule-query")
    if subprocess.run([query]).returncode:
        return 1
    machine = json.loads(subprocess.run([query, "--json"], stdout=subprocess.PIPE).stdout)
    if not machine["gpus"]:
        return 1
    report: Record = {
        "kit": kit.index["version"],
        **machine,
        "passed": 0,
        "failed": {},
        "times": {},
    }

    def attempt(name: str, action: Callable[..., Record], *arguments: object) -> None:
        if not any(text in name for text in options.only):
            return
        try:
            times = action(*arguments)
        except Failure as failure:
            report["failed"][name] = str(failure)
            print(f"FAILED {name}: {failure}", flush=True)
            return
        report["passed"] += 1
        if times:
            report["times"][name] = times
            print(f"{name:34}{describe_times(times)}", flush=True)

    attempt("strided copy", kit.check_strided_copy)
    for case in kit.index["cases"]:
        attempt(case["name"], kit.check_case, case)
    simulated = machine["gpus"][0]["simulated"]
    torch = None if simulated or options.no_torch else find_torch()
    if torch and sys.version_info >= (3, 10) and int(np.__version__.partition(".")[0]) >= 2:
        for device in ("cpu", "cuda"):
            attempt(f"custom ops on {device}", check_custom_ops, device)
    else:
        print("custom ops are skipped: they need PyTorch with a GPU, Python 3.10 and NumPy 2")
    if not options.no_benchmarks:
        if simulated:
            print("these are the simulator's times, and say nothing about a GPU's")
        for work in kit.index["benchmarks"]:
            attempt(work["name"], kit.benchmark, work, torch, options.seconds)
    print(f"{report['passed']} passed, {len(report['failed'])} failed")
    if options.report:
        options.report.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return int(bool(report["failed"]) or not report["passed"])


if __name__ == "__main__":
    sys.exit(main())
