"""Run PyTorch's OpInfo samples through torch.compile(backend="ferrule"), and compare with eager.

An entry passes if every sample matches, with no graph break and no op left to PyTorch. The status
is 1 if any entry gives a wrong result, or fails where PyTorch's own tracing does not.
"""

import argparse
import collections
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._internal import common_methods_invocations as database
from torch.utils._pytree import tree_leaves, tree_map_only

import ferrule
from ferrule.torch import FallbackWarning

PASSED, FELL_BACK, UNTRACED, WRONG, FAILED = "passed", "fell back", "not traced", "WRONG", "FAILED"
# Samples share a graph, since PyTorch takes longer to start a compilation than to trace an op.
BATCH = 12
# PyTorch traces these with a wrong shape, which Ferrule finds and reports when the graph runs.
MISTRACED = {"unique_consecutive": "PyTorch gives a negative dim the wrong rank"}
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}


def samples_of(op: Any, options: argparse.Namespace) -> list[Any]:
    """New tensors each time, with the same values and layouts: an op may change its arguments."""
    torch.manual_seed(0)
    found = list(op.sample_inputs("cpu", options.dtype, requires_grad=options.gradients))
    if options.samples and len(found) > options.samples:
        found = [
            found[i * len(found) // options.samples] for i in range(1, options.samples)
        ] + found[-1:]
    return [((sample.input, *sample.args), sample.kwargs) for sample in found]


def caller(op: Any) -> Callable[[list[Any]], list[Any]]:
    function = op.op

    def call(batch: list[Any]) -> list[Any]:
        # Without the copy, a view of an input would need no code at all.
        results = [function(*args, **kwargs) for args, kwargs in batch]
        return tree_map_only(torch.Tensor, torch.clone, results)  # type: ignore[no-any-return]

    return call


def observe(call: Callable[[list[Any]], list[Any]], batch: list[Any]) -> list[Any]:
    """The results, the arguments afterwards, and the gradients if there are any."""
    torch.manual_seed(0)
    results = tree_leaves(call(batch))
    tensors = [x for x in tree_leaves(batch) if isinstance(x, torch.Tensor)]
    inputs = [x for x in tensors if x.requires_grad]
    outputs = [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad]
    if not inputs or not outputs:
        return [results, tensors]
    torch.manual_seed(0)
    weights = [torch.randn(y.shape, dtype=y.dtype) for y in outputs]
    gradients = torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)
    return [results, tensors, gradients]


def compare(op: Any, actual: list[Any], expected: list[Any], dtype: torch.dtype) -> None:
    if op.has_nondeterministic_output or "empty" in op.name:
        actual, expected = tree_map_only(torch.Tensor, torch.zeros_like, (actual, expected))
    tolerance = TOLERANCES.get(dtype, 1e-4)
    for x, y in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        is_exact = isinstance(y, torch.Tensor) and not (y.is_floating_point() or y.is_complex())
        limit = 0 if is_exact else tolerance
        torch.testing.assert_close(x, y, rtol=limit, atol=limit, equal_nan=True)


def run(op: Any, batch: list[Any], backend: str, options: Any, whole: bool) -> list[Any]:
    torch.compiler.reset()
    compiled = torch.compile(caller(op), backend=backend, fullgraph=whole, dynamic=options.dynamic)
    return observe(compiled, batch)


def first_line(error: Exception) -> str:
    return " ".join(str(getattr(error, "inner_exception", error)).split())[:200]


def judge_batch(op: Any, batches: Callable[[], list[Any]], options: Any) -> tuple[str, str]:
    try:
        expected = observe(caller(op), batches())
    except Exception as error:
        return UNTRACED, f"eager fails: {first_line(error)}"
    outcome, detail = PASSED, ""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FallbackWarning)
        for whole in True, False:
            try:
                actual = run(op, batches(), "ferrule", options, whole)
                break
            except Exception as error:
                outcome, detail = UNTRACED, first_line(error)
                try:
                    run(op, batches(), "aot_eager_decomp_partition", options, whole)
                except Exception:
                    continue
                return (UNTRACED, MISTRACED[op.name]) if op.name in MISTRACED else (FAILED, detail)
        else:
            return outcome, detail
    try:
        compare(op, actual, expected, options.dtype)
    except (AssertionError, ValueError) as error:
        return WRONG, first_line(error)
    lacking = [str(each.message) for each in caught if each.category is FallbackWarning]
    return (FELL_BACK, lacking[0]) if lacking and outcome == PASSED else (outcome, detail)


def judge(op: Any, options: argparse.Namespace) -> tuple[str, str]:
    compiles = ferrule.stats()["compiles"]
    copies = [samples_of(op, options)]
    verdicts = [(PASSED, "")]

    def fresh_copies(start: int) -> Iterator[list[Any]]:
        for attempt in itertools.count():
            if attempt == len(copies):
                copies.append(samples_of(op, options))
            yield copies[attempt][start : start + BATCH]

    for start in range(0, len(copies[0]), BATCH):
        verdicts.append(judge_batch(op, fresh_copies(start).__next__, options))
    if ferrule.stats()["compiles"] == compiles:
        verdicts.append((UNTRACED, "nothing was compiled"))
    ranking = [WRONG, FAILED, FELL_BACK, UNTRACED, PASSED]
    return min(verdicts, key=lambda verdict: ranking.index(verdict[0]))


def name_of(op: Any) -> str:
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else str(op.name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries to run; all by default")
    parser.add_argument(
        "--share", default="1/1", metavar="I/N", help="every Nth entry, from the Ith"
    )
    parser.add_argument("--start", default="", metavar="NAME", help="skip the entries before this")
    parser.add_argument("--samples", type=int, help="at most this many for each entry")
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name), default=torch.float32)
    parser.add_argument("--dynamic", action="store_true", help="trace with symbolic sizes")
    parser.add_argument("--gradients", action="store_true", help="compare gradients too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["FERRULE_CACHE_SIZE"] = "0"  # compilations are counted
    # PyTorch cannot trace its own way of seeding random ops. `observe` seeds them instead.
    database.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)

    entries = [op for op in database.op_db if options.dtype in op.supported_dtypes("cpu")]
    if unknown := set(options.names) - set(map(name_of, entries)):
        parser.error(f"there are no entries {sorted(unknown)} for {options.dtype}")
    entries = [op for op in entries if not options.names or name_of(op) in options.names]
    entries = [op for op in entries if op.supports_autograd or not options.gradients]
    entries = [op for op in entries if name_of(op) >= options.start]
    first, step = map(int, options.share.split("/"))
    counts = collections.Counter[str]()
    for op in sorted(entries, key=name_of)[first - 1 :: step]:
        outcome, detail = judge(op, options)
        counts[outcome] += 1
        print(f"{outcome:10}  {name_of(op)}  {detail}".rstrip(), flush=True)
    outcomes = PASSED, FELL_BACK, UNTRACED, WRONG, FAILED
    print(f"OpInfo entries: {', '.join(f'{each.lower()} {counts[each]}' for each in outcomes)}")
    return int(counts[WRONG] + counts[FAILED] > 0)


if __name__ == "__main__":
    sys.exit(main())
