"""From a program of torch.export to a Graph."""

from __future__ import annotations

import functools
import os
import warnings
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

import ferrule.functional as F
from ferrule._buffer import Buffer, FilePath, encode_path
from ferrule._capture import Weight
from ferrule._graph import Graph
from ferrule._types import BufferType, TensorType
from ferrule._weight_files import LFS_ADVICE, LFS_POINTER
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DTypeError, FileError, FormatError, UnsupportedError
from ferrule.torch._decompositions import decompositions
from ferrule.torch._guards import Guards
from ferrule.torch._lowering import Lowering, type_of
from ferrule.torch._nodes import is_op, list_refusals, refusal, traced_value
from ferrule.torch._rules.table import RULES
from ferrule.torch._sizes import Sizes, sizes_in
from ferrule.torch._tensors import obstacle


def _what_else(file: BinaryIO) -> str | None:
    """What a file is, if it is no whole archive. PyTorch would log a traceback for it."""
    start, is_archive = file.read(32), zipfile.is_zipfile(file)
    file.seek(0)
    if is_archive:
        return None
    if start.startswith(LFS_POINTER):
        return LFS_ADVICE
    return "truncated or damaged" if start.startswith(b"PK") else "not a file of torch.export.save"


def _read(path: FilePath) -> ExportedProgram:
    name = os.fsdecode(encode_path(path))
    try:
        with open(name, "rb") as file:
            if (what := _what_else(file)) is None:
                return torch.export.load(file)
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from None
    except Exception as error:  # PyTorch's errors have no common base
        raise FormatError(f"{name} is not a file of torch.export.save: {error}") from error
    raise FormatError(f"{name} is {what}")


def _in_core_ops(program: ExportedProgram) -> ExportedProgram:
    # Loading a program with a derived size, such as 2 * n, leaves a range that PyTorch trips over.
    for node in program.graph.find_nodes(op="placeholder"):
        for _, size in sizes_in(traced_value(node)):
            if not size.node.expr.is_Symbol:
                size.node.shape_env.var_to_range.pop(size.node.expr, None)
    table = {**torch.export.default_decompositions(), **decompositions()}
    return program.run_decompositions({op: table[op] for op in table if op not in RULES})


class _Importer:
    def __init__(self, program: ExportedProgram, dims: Mapping[str, int]) -> None:
        self.dims = dims
        # Decomposing a program that was loaded from a file loses its guards.
        self.original = program
        self.program = program = _in_core_ops(program)
        self.sizes = Sizes()
        signature = program.graph_signature
        placeholders = program.graph.find_nodes(op="placeholder")
        self.specs = dict(zip(placeholders, signature.input_specs, strict=True))
        self.results = list(
            zip(signature.output_specs, program.graph.output_node().args[0], strict=True)
        )
        changed = {
            spec.target for spec, _ in self.results if spec.kind is not OutputKind.USER_OUTPUT
        }
        self.mutable = {
            self.name_of(node): node for node in placeholders if self.name_of(node) in changed
        }
        self.inputs = [
            node
            for node, spec in self.specs.items()
            if spec.kind is InputKind.USER_INPUT
            and isinstance(traced_value(node), torch.Tensor | torch.SymInt)
        ]
        self.inputs += [node for node in self.mutable.values() if node not in self.inputs]

    def name_of(self, node: Node) -> str:
        return str(self.specs[node].target or node.name)

    def fix_sizes(self) -> None:
        """PyTorch keeps no names for sizes, so each is called by its input and its axis."""
        named = {
            f"{self.name_of(node)}_{axis}": size
            for node in self.inputs
            for axis, size in sizes_in(traced_value(node))
            if axis is not None
        }
        for name, number in self.dims.items():
            if name not in named:
                raise ArgumentError(f"the program has no size {name!r}; it has {sorted(named)}")
            self.sizes.declare(named[name], functools.partial(int, number))

    def input_types(self) -> list[TensorType]:
        self.fix_sizes()
        examples = [traced_value(node) for node in self.inputs]
        sizes = [size for x in examples for axis, size in sizes_in(x) if axis is not None]
        for size in sorted(sizes, key=lambda size: not size.node.expr.is_Symbol):
            self.sizes.declare(size, self.sizes.new_symbol)
        return [
            type_of(x, self.sizes, BufferType if node in self.mutable.values() else TensorType)
            if isinstance(x, torch.Tensor)
            else TensorType(DType.int64, ())
            for node, x in zip(self.inputs, examples, strict=True)
        ]

    def add_weights(self, lowering: Lowering) -> None:
        stored = {**self.program.state_dict, **self.program.constants}
        shared: dict[object, Any] = {}
        for node, spec in self.specs.items():
            if spec.kind is InputKind.USER_INPUT or node in self.inputs or not node.users:
                continue
            if spec.kind in (InputKind.TOKEN, InputKind.CUSTOM_OBJ):  # only for ops that we lack
                lowering.values[node] = None
                continue
            name, tensor = self.name_of(node), stored[spec.target]
            place = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
            if place not in shared:
                shared[place] = lowering.graph.add_weight(name, type_of(tensor, self.sizes))
                lowering.trace.captures.weights[name] = Weight(None, Buffer(tensor.detach()))
            lowering.values[node] = shared[place]

    def bound_sizes(self) -> None:
        """The program was traced for sizes within these limits, and may be wrong for others."""
        for expression, limits in self.program.range_constraints.items():
            if not self.sizes.can_express(expression):
                continue
            size = self.sizes.convert(expression)
            if limits.upper.is_Integer and limits.upper < 2**56:
                F.bound_size(size, int(limits.upper))
            # PyTorch writes 2 for a size that may be 0 or 1 as well.
            if limits.lower.is_Integer and limits.lower > 2:
                F.bound_size(int(limits.lower) - size, 0)

    def check_guards(self, lowering: Lowering) -> None:
        """For other sizes, Python would have taken another way through the program."""
        own = [node for node, spec in self.specs.items() if spec.kind is InputKind.USER_INPUT]
        guards = Guards(self.original, list(map(traced_value, own)), self.sizes)
        for text in guards.texts:
            if (condition := guards.condition(text)) is None:
                message = f"the program was exported on a condition that goes unchecked: {text}"
                warnings.warn(message, RuntimeWarning, stacklevel=5)
            else:
                lowering.require(condition, f"the program was exported for {text}")

    def lower(self, lowering: Lowering) -> None:
        for node in self.program.graph.nodes:
            if not is_op(node):
                if node.op == "call_function":
                    lowering.keep_books(node)
            elif (reason := refusal(node)) is None:
                lowering.value(node)
            else:
                lowering.refuse(node, reason)

    def build(self, name: str) -> Graph:
        for node in self.specs:
            value = traced_value(node)
            if node.users and isinstance(value, torch.Tensor) and (problem := obstacle(value)):
                raise UnsupportedError(f"{self.name_of(node)}: Ferrule does not support {problem}")
        first = next(node for node in self.program.graph.nodes if node.op != "placeholder")
        names = list(map(self.name_of, self.inputs))
        lowering = Lowering(name, first, self.input_types(), names, self.sizes)
        graph = lowering.graph
        given = dict(zip(self.inputs, graph.inputs, strict=True))
        with graph:
            for node, x in given.items():
                if isinstance(size := traced_value(node), torch.SymInt):
                    self.sizes.declare(size, lambda x=x: F.bind_size(x))  # type: ignore[misc]
                else:
                    lowering.values[node] = x.copy()
            self.bound_sizes()
            self.check_guards(lowering)
            self.add_weights(lowering)
            self.lower(lowering)
            if lowering.refused:
                raise UnsupportedError(f"Ferrule lacks these ops:{list_refusals(lowering.refused)}")
            outputs = []
            for spec, result in self.results:
                value = lowering.value(result) if isinstance(result, Node) else result
                if spec.kind is OutputKind.USER_OUTPUT:
                    outputs.append(value)
                else:
                    given[self.mutable[spec.target]][...] = value
            graph.output(outputs)
        return graph


def import_program(
    program: ExportedProgram | FilePath, name: str, dims: Mapping[str, int] | None = None
) -> Graph:
    if isinstance(program, str | os.PathLike):
        program = _read(program)
    if not isinstance(program, ExportedProgram):
        raise DTypeError(
            f"expected the result of torch.export.export, or a path, not {type(program).__name__}"
        )
    return _Importer(program, dims or {}).build(name)
