"""Walking a model's nodes, and tracing each by its rule or by its function's body."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper

import ferrule.functional as F
from ferrule._buffer import Buffer
from ferrule._capture import Weight
from ferrule._context import current_trace
from ferrule._devices import DeviceRef
from ferrule._dim import Dim
from ferrule._graph import Graph
from ferrule._source import located
from ferrule._tensor import Tensor
from ferrule._types import TensorType
from ferrule.errors import Error, FormatError, TraceError, UnsupportedError
from ferrule.onnx._files import Array, Source, code_of, dtype_of, opsets_of
from ferrule.onnx._folds import FOLDS
from ferrule.onnx._rules import RULES
from ferrule.onnx._rules.table import Node, Rule
from ferrule.onnx._values import (
    MAX_SHAPE_ELEMENTS,
    REARRANGING,
    NeedsShapes,
    Refused,
    Value,
    is_symbolic,
    packed,
)

_MAX_DEPTH = 32
# In the error for sizes that may well be equal, where a rule has not had them compared.
_UNRELATED_SYMBOLS = "a symbol matches only itself"
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")

# A value is None once the node that makes it has been refused.
Names = ChainMap[str, Value | None]


@dataclass
class Scope:
    opsets: Mapping[str, int]
    names: Names = field(default_factory=ChainMap)
    # Inside a function: its attributes, and the node of the model that it stands for.
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    caller: str | None = None
    depth: int = 0


def _type_proto(value: Value | None) -> bytes:
    if value is None or not isinstance(value.tensor, Tensor):
        return b""
    x = value.tensor
    shape = [size if isinstance(size, int) else str(size) for size in x.shape]
    return bytes(helper.make_tensor_type_proto(code_of(x.dtype), shape).SerializeToString())


@functools.cache
def _schema(op: str, opset: int, domain: str) -> Any:
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except onnx.defs.SchemaError:
        return None


def _has_function(schema: Any) -> bool:
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def _standard_function(schema: Any, node: Any, opset: int, inputs: list[Value | None]) -> Any:
    def best(versions: Sequence[int]) -> int:
        return max((each for each in versions if each <= opset), default=min(versions))

    if schema.has_context_dependent_function:
        text = schema.get_context_dependent_function_with_opset_version(
            best(schema.context_dependent_function_opset_versions),
            node.SerializeToString(),
            list(map(_type_proto, inputs)),
        )
    else:
        text = schema.get_function_with_opset_version(best(schema.function_opset_versions))
    if not text:
        if any(x and isinstance(getattr(x.tensor, "size", 0), Dim) for x in inputs):
            raise NeedsShapes
        raise UnsupportedError("these operand types or attributes")
    return onnx.FunctionProto.FromString(text)


def _label(node: Any, number: int, scope: Scope) -> str:
    return scope.caller or (f"node {node.name!r}" if node.name else f"node {number}")


def _subgraphs(node: Any) -> list[Any]:
    return [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


@contextlib.contextmanager
def _outside_the_graph() -> Iterator[None]:
    token = current_trace.set(None)
    try:
        yield
    finally:
        current_trace.reset(token)


def _evaluate(
    node: Node, rule: Rule, index: int, like: Tensor, arrays: list[Array | None]
) -> Array:
    """Result `index` of a node, which was traced as `like`, from its operands' elements."""
    operands = [x for x in arrays if x is not None]
    is_integer = not like.dtype.is_float() and all(x.dtype.kind in "iubO" for x in operands)
    if not all(isinstance(size, int) for size in like.shape):
        raise NeedsShapes
    if node.op in FOLDS and (is_integer or node.op in REARRANGING):
        # A narrow type would wrap a symbolic size.
        if any(map(is_symbolic, operands)) and like.dtype.size_in_bytes < 4 and node.op == "Cast":
            raise NeedsShapes
        exact = np.float64 if like.dtype.is_float() else np.int64
        try:
            result = packed(FOLDS[node.op](*arrays, **node.attributes), exact).reshape(like.shape)
            return result if is_symbolic(result) else result.astype(like.dtype.to_numpy())
        except OverflowError:
            pass  # the op itself wraps
    if any(map(is_symbolic, operands)):
        raise NeedsShapes
    with _outside_the_graph():
        values = [
            None if x is None else Value(Tensor(x, device=DeviceRef.CPU()), array=x) for x in arrays
        ]
        return np.asarray(rule.apply(replace(node, inputs=values))[index].tensor)


class Importer:
    def __init__(self, source: Source, graph: Graph, device: DeviceRef) -> None:
        self.source, self.graph, self.device = source, graph, device
        self.functions = {(f.domain, f.name, f.overload): f for f in source.model.functions}
        # What is lacking, and the nodes that need it, in order.
        self.refusals: dict[str, dict[str, None]] = {}
        # Called after each node of the model's own graph.
        self.on_node: Callable[[], object] = lambda: None

    def refuse(self, what: str, where: str) -> None:
        self.refusals.setdefault(what, {})[where] = None

    def constant(self, array: Array, name: str = "constant", mapped: Buffer | None = None) -> Value:
        """`mapped` is the Buffer that the array views, if the runtime mapped it from a file."""
        if array.size <= MAX_SHAPE_ELEMENTS:
            return Value(F.asarray(array, device=self.device), array=array)
        weights = self.graph._trace.captures.weights
        while not name or name in weights:
            name = f"{name}.{len(weights)}"
        tensor = self.graph.add_weight(name, TensorType(array.dtype, array.shape, self.device))
        array = np.require(array, requirements=["C", "A"])
        buffer = Buffer.from_numpy(array)._as_read_only() if mapped is None else mapped
        weights[name] = Weight(None, buffer)
        return Value(tensor, array=array)

    def run_graph(
        self, graph: Any, scope: Scope, inputs: Mapping[str, Value | None]
    ) -> list[Value]:
        scope = replace(scope, names=scope.names.new_child(), depth=scope.depth + 1)
        for tensor in graph.initializer:
            try:
                array, mapped = self.source.array(tensor), self.source.mapped(tensor)
                scope.names[tensor.name] = self.constant(array, tensor.name, mapped)
            except UnsupportedError as error:
                self.refuse(str(error), f"initializer {tensor.name!r}")
                scope.names[tensor.name] = None
        for sparse in graph.sparse_initializer:
            self.refuse("sparse tensors", f"initializer {sparse.values.name!r}")
            scope.names[sparse.values.name] = None
        scope.names.update(inputs)
        return self._run_nodes(graph.node, scope, [each.name for each in graph.output])

    def _run_nodes(self, nodes: Sequence[Any], scope: Scope, outputs: Sequence[str]) -> list[Any]:
        if scope.depth > _MAX_DEPTH:
            raise FormatError("functions or graphs are recursive, or nested too deeply")
        for number, node in enumerate(nodes):
            self._run_node(node, number, scope)
            if scope.depth == 1:
                self.on_node()
        return [self._read(scope, name) for name in outputs]

    def _read(self, scope: Scope, name: str) -> Value:
        if name not in scope.names:
            raise FormatError(f"nothing before it defines {name!r}")
        if (value := scope.names[name]) is None:
            raise Refused
        return value

    def _run_node(self, node: Any, number: int, scope: Scope) -> None:
        label = _label(node, number, scope)
        if scope.caller is None:
            self._locate(node, number)
        results: Sequence[Value | None] = ()
        try:
            if self._check_support(node, scope, label):
                inputs = [self._read(scope, name) if name else None for name in node.input]
                results = self._results(node, scope, inputs, label)
                if any(node.output[len(results) :]):
                    raise UnsupportedError(f"{len(node.output)} outputs")
        except Refused:
            self.check_graphs(_subgraphs(node), scope)
        except UnsupportedError as error:
            self.refuse(f"{node.op_type} with {_bare(error)}", label)
            results = ()
        except TraceError as error:
            raise NeedsShapes from error
        except (Error, ValueError, IndexError, TypeError) as error:
            if _UNRELATED_SYMBOLS in str(error):
                raise NeedsShapes from error
            if scope.depth > 1:
                raise
            kind = type(error) if isinstance(error, Error) else FormatError
            raise kind(f"{self.source.name}: {label} ({node.op_type}): {_bare(error)}") from error
        for index, name in enumerate(node.output):
            scope.names[name] = results[index] if index < len(results) else None

    def _locate(self, node: Any, number: int) -> None:
        place = f"{self.source.name}[{node.name or node.op_type}]".replace("\0", "")
        self.graph._trace.builder.set_location(os.fsencode(place), number + 1, 0)

    def _schema_of(self, node: Any, scope: Scope) -> Any:
        domain = node.domain.removesuffix("ai.onnx")
        return _schema(node.op_type, scope.opsets.get(domain, 0), domain)

    def _rule_of(self, node: Any, scope: Scope) -> Rule | None:
        schema = self._schema_of(node, scope)
        return RULES.get(node.op_type) if schema and not schema.domain else None

    def _check_support(self, node: Any, scope: Scope, label: str) -> bool:
        """As far as that shows without the operands."""
        lacking = []
        is_local = (node.domain, node.op_type, node.overload) in self.functions
        if not (
            is_local or self._rule_of(node, scope) or _has_function(self._schema_of(node, scope))
        ):
            lacking.append(f"{node.domain}.{node.op_type}".removeprefix("."))
        for each in () if is_local else node.attribute:
            code = each.t.data_type or (each.i if each.name in _TYPE_ATTRIBUTES else 0)
            try:
                dtype_of(code or onnx.TensorProto.FLOAT)
            except UnsupportedError as error:
                lacking.append(str(error))
        for what in lacking:
            self.refuse(what, label)
        return not lacking

    def check_graphs(self, graphs: Sequence[Any], scope: Scope) -> None:
        """Record what is lacking in graphs that cannot be traced."""
        for graph in graphs:
            for number, node in enumerate(graph.node):
                self._check_support(node, scope, _label(node, number, scope))
                self.check_graphs(_subgraphs(node), scope)

    def _attributes(self, node: Any, scope: Scope) -> dict[str, AttributeProto]:
        """Those that the node has, with a function's own in place of references to them."""
        found = {}
        for each in node.attribute:
            given = scope.attributes.get(each.ref_attr_name) if each.ref_attr_name else each
            if given is not None:
                found[each.name] = given
        return found

    def _decode(self, attribute: AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if attribute.type == AttributeProto.TENSOR:
            return self.source.array(value)
        if attribute.type == AttributeProto.STRINGS:
            return [each.decode(errors="replace") for each in value]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _results(
        self, proto: Any, scope: Scope, inputs: list[Value | None], label: str
    ) -> Sequence[Value | None]:
        attributes, schema = self._attributes(proto, scope), self._schema_of(proto, scope)
        if function := self.functions.get((proto.domain, proto.op_type, proto.overload)):
            defaults = {each.name: each for each in function.attribute_proto}
            return self._call(function, proto, scope, inputs, defaults | attributes, label)
        if not schema.min_input <= len(inputs) <= schema.max_input:
            raise FormatError(f"it cannot have {len(inputs)} inputs")
        declared = schema.attributes.items()
        defaults = {name: each.default_value for name, each in declared if each.default_value.name}
        if missing := [name for name, each in declared if each.required and name not in attributes]:
            raise FormatError(f"it lacks the attribute {missing[0]!r}")
        rule = self._rule_of(proto, scope)
        if rule is None:
            resolved = helper.make_node(
                proto.op_type, proto.input, proto.output, domain=proto.domain
            )
            for name, attribute in attributes.items():
                resolved.attribute.append(attribute)
                resolved.attribute[-1].name = name
            function = _standard_function(schema, resolved, scope.opsets[schema.domain], inputs)
            return self._call(function, proto, scope, inputs, defaults | attributes, label)

        decoded = {name: self._decode(each) for name, each in (defaults | attributes).items()}
        for name in decoded.keys() - rule.parameters:
            if name not in defaults or decoded.pop(name) != self._decode(defaults[name]):
                raise UnsupportedError(f"the attribute {name!r}")
        node = Node(
            proto.op_type, scope.opsets[""], inputs, decoded, list(proto.output), self, scope
        )
        return self.apply(rule, node)

    def apply(self, rule: Rule, node: Node) -> Sequence[Value]:
        results = rule.apply(node)
        if rule.gives_values:
            return results
        sources = frozenset().union(*(x.sources for x in node.inputs if x is not None))
        is_plain = all(x is None or isinstance(x.tensor, Tensor) for x in node.inputs)
        for index, value in enumerate(results):
            value.sources, value.node = sources, node
            if is_plain and isinstance(value.tensor, Tensor):
                value.evaluate = functools.partial(_evaluate, node, rule, index, value.tensor)
        return results

    def _call(
        self,
        function: Any,
        node: Any,
        scope: Scope,
        inputs: list[Value | None],
        attributes: Mapping[str, AttributeProto],
        label: str,
    ) -> list[Value | None]:
        given = dict(zip(function.input, inputs, strict=False))
        absent = {name for name in function.input if given.get(name) is None}
        nodes = [_without_inputs(inner, absent) for inner in function.node]
        opsets = {**scope.opsets, **opsets_of(function)}
        inner = Scope(opsets, ChainMap(given), attributes, label, scope.depth + 1)
        wanted = [name for name, own in zip(function.output, node.output, strict=False) if own]
        results = iter(self._run_nodes(nodes, inner, wanted))
        return [next(results) if own else None for own in node.output[: len(function.output)]]


def _without_inputs(node: Any, absent: set[str]) -> Any:
    """A function's node, with no name for each optional input that the caller left out."""
    if absent.isdisjoint(node.input):
        return node
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = ["" if name in absent else name for name in node.input]
    return copy


def _bare(error: Exception) -> str:
    """The message without the line of Python that started the import, or a node's location."""
    message = str(error).removeprefix(str(located(Error, "")))
    return re.sub(r"^.*\]:\d+:0: ", "", message)
