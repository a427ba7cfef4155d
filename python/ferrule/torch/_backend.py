"""The ways in for a whole PyTorch program: torch.compile and torch.export.

Each imports the rest when it is called, so programs that only call custom ops do not wait for that.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from ferrule._buffer import FilePath
from ferrule._graph import Graph
from ferrule._session import InferenceSession
from ferrule.errors import ArgumentError, UnsupportedError

_DEFAULTS = {"strict": False, "fusion": True}

# A function that is traced again, or its backward pass, does not repeat a warning.
_warned: set[tuple[str, str, int]] = set()


class FallbackWarning(UserWarning):
    """An op that Ferrule lacks runs in PyTorch."""


def _report(refused: dict[Node, str], *, strict: bool) -> None:
    from ferrule.torch._nodes import describe_refusals, list_refusals, location

    if refused and strict:
        listed = list_refusals(refused)
        raise UnsupportedError(
            f'Ferrule lacks these ops, and "strict" keeps them from PyTorch:{listed}'
        )
    for op, node in describe_refusals(refused).items():
        file, line = location(node)
        if (op, file, line) not in _warned:
            message = f"Ferrule lacks {op}, so it runs in PyTorch"
            warnings.warn_explicit(message, FallbackWarning, file, line)
            _warned.add((op, file, line))


def _compile_aten(module: GraphModule, _: object, *, strict: bool, fusion: bool) -> Any:
    from functorch.compile import make_boxed_func  # type: ignore[import-untyped]

    from ferrule.torch._partition import Partition

    partition = Partition(module)
    _report(partition.refused, strict=strict)
    joined = partition.join(lambda segment: InferenceSession().load(segment.graph, fusion=fusion))
    return make_boxed_func(joined.forward)


def backend(
    module: GraphModule,
    example_inputs: Sequence[torch.Tensor],
    *,
    options: Mapping[str, bool] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """The back end that `torch.compile(model, backend="ferrule", options=...)` calls.

    strict: make an op that Ferrule lacks an error, rather than run it in PyTorch with a warning.
    fusion: False gives a kernel for each op.

    `mode` chooses among Inductor's settings, and has no effect here.
    """
    from functorch.compile import min_cut_rematerialization_partition
    from torch._dynamo.backends.common import aot_autograd

    from ferrule.torch._decompositions import decompositions

    if unknown := [name for name in options or () if name not in _DEFAULTS]:
        raise ArgumentError(f"the back end has no options {unknown}; it has {[*_DEFAULTS]}")
    compiler = functools.partial(_compile_aten, **{**_DEFAULTS, **(options or {})})
    return aot_autograd(  # type: ignore[no-any-return]
        fw_compiler=compiler,
        decompositions=decompositions(),
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


backend.reset = _warned.clear  # type: ignore[attr-defined]  # torch.compiler.reset calls it


def from_exported(program: torch.export.ExportedProgram | FilePath, name: str = "main") -> Graph:
    """A Graph from the result of `torch.export.export`, or from a .pt2 file.

    Its inputs are the program's tensors and symbolic integers, then any buffers that it changes.
    The other buffers and the parameters are copied, and become weights with PyTorch's names.
    A .pt2 file may hold pickled objects: trust it as you would a program.

    Raises UnsupportedError with every op that Ferrule lacks.
    """
    from ferrule.torch._export import import_program

    return import_program(program, name)
