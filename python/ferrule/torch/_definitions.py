"""Where the code of a custom op comes from: Python source, an .mlir file or a .fer file.

In a .fer file, each variant of an op is an entry point whose name is a Python function's header,
with the values of its constants after the arrow and its arrays' layouts as a comment:

    scale(out: Out[dtype], x: In, factor: Const[int] = 2) -> [3] # float32 1, float32 1
"""

from __future__ import annotations

import ast
import inspect
import math
from collections.abc import Sequence
from typing import Any

from ferrule._devices import DeviceRef
from ferrule._model import Model
from ferrule._types import BufferType, TensorType
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, FormatError, UnsupportedError
from ferrule.lang._numbers import kind_declared_by
from ferrule.lang._op import Op, compile_modules, target_for
from ferrule.lang._signature import ConstAnnotation, Parameter, TensorAnnotation

_KINDS = {kind.__name__: kind for kind in (int, float, bool, str, tuple, DType, object)}
_WORDS = {"inf": math.inf, "nan": math.nan, **DType.__members__}


class Definition:
    """`result_count` of the leading parameters are the model's results, not its arguments."""

    name: str
    parameters: list[Parameter]
    result_count = 0

    def model_for(self, described: Sequence[Any], device: DeviceRef) -> Model:
        """`described` has a Layout for each array, and the value of each constant."""
        raise NotImplementedError


class FromPython(Definition):
    def __init__(self, name: str, op: Op) -> None:
        self.name, self.op = name, op
        self.parameters = [
            Parameter(each.name, each.annotation, op._preset.get(each.name, each.default))
            for each in op.parameters
        ]

    def model_for(self, described: Sequence[Any], device: DeviceRef) -> Model:
        return self.op._model_for(self.op._arguments_as_given(described), device)


def _annotation(access: str, declared: TensorType) -> TensorAnnotation:
    return TensorAnnotation(access, declared.dtype, declared.shape)


class FromModel(Definition):
    """A public function of an .mlir file. Without its text, it runs where it was compiled for."""

    def __init__(self, model: Model, source: tuple[bytes, str] | None = None) -> None:
        self.name, self.source = model.name, source
        self.models = {DeviceRef.CPU(): model}
        self.result_count = len(model.output_types)
        annotations = [_annotation("Out", each) for each in model.output_types] + [
            _annotation("InOut" if isinstance(each, BufferType) else "In", each)
            for each in model.input_types
        ]
        names = [spec[0] for spec in (*model._result_specs(), *model._argument_specs())]
        if len(set(names)) < len(names) or not all(map(is_plain_name, names)):
            names = [f"out{i}" for i in range(self.result_count)]
            names += [f"arg{i}" for i in range(len(model.input_types))]
        self.parameters = list(map(Parameter, names, annotations))

    def model_for(self, described: Sequence[Any], device: DeviceRef) -> Model:
        if self.source is None:
            return self.models[DeviceRef.CPU()]
        if device not in self.models:
            artifact = compile_modules([self.source], target_for(device))
            self.models[device] = Model._open(artifact, is_path=False, entry=self.name)
        return self.models[device]


def is_plain_name(name: str) -> bool:
    return name.isidentifier() and name.isascii()


def scalar_kind(annotation: object) -> type:
    kind = kind_declared_by(annotation)
    return float if kind.dtype.is_float() else int if kind.dtype.is_integral() else bool


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"({''.join(f'{_literal(item)}, ' for item in value)})"
    if not isinstance(value, int | float | str | DType):
        raise ArgumentError(f"the constant {value!r} cannot be saved")
    return value.name if isinstance(value, DType) else ascii(value)


def _read_literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_read_literal, node.elts))
    if isinstance(node, ast.UnaryOp):
        return -_read_literal(node.operand)
    return _WORDS[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)


def _header(parameter: Parameter) -> str:
    annotation = parameter.annotation
    if isinstance(annotation, TensorAnnotation):
        fixed = [part for part in ("dtype", "shape") if getattr(annotation, part) is not None]
        text = f"{annotation.access}[{', '.join(fixed)}]" if fixed else annotation.access
    elif isinstance(annotation, ConstAnnotation):
        text = f"Const[{annotation.kind.__name__}]"
    else:
        text = scalar_kind(annotation).__name__
    has_default = parameter.default is not inspect.Parameter.empty
    return f"{parameter.name}: {text}{f' = {_literal(parameter.default)}' if has_default else ''}"


def _variant_text(parameters: Sequence[Parameter], described: Sequence[Any]) -> str:
    pairs = list(zip(parameters, described, strict=True))
    constants = ", ".join(_literal(value) for each, value in pairs if each.is_const)
    layouts = ", ".join(f"{value.dtype} {value.rank}" for each, value in pairs if each.tensor)
    return f"[{constants}] # {layouts}"


def entry_name(definition: Definition, described: Sequence[Any]) -> str:
    header = ", ".join(map(_header, definition.parameters))
    return f"{definition.name}({header}) -> {_variant_text(definition.parameters, described)}"


def _read_parameter(argument: ast.arg, default: ast.expr | None, types: list[Any]) -> Parameter:
    """Takes the parameter's type, if it has one, from the start of `types`."""
    head, _, rest = ast.unparse(argument.annotation or ast.Constant(None)).partition("[")
    annotation: Any
    if head == "Const":
        annotation = ConstAnnotation(_KINDS[rest.removesuffix("]")])
    elif head in _KINDS:
        annotation, _ = _KINDS[head], types.pop(0)
    else:
        declared = types.pop(0)
        fixed = (getattr(declared, part) if part in rest else None for part in ("dtype", "shape"))
        annotation = TensorAnnotation(head, *fixed)
    value = inspect.Parameter.empty if default is None else _read_literal(default)
    return Parameter(argument.arg, annotation, value)


class FromArtifact(Definition):
    """An op whose variants were compiled ahead of time."""

    def __init__(self, artifact: bytes, entries: Sequence[str]) -> None:
        self.artifact, self.entries = artifact, entries
        types = Model._open(artifact, is_path=False, entry=entries[0]).input_types
        try:
            # With a star, a parameter without a default may follow one that has it.
            header = entries[0].rpartition(" # ")[0].replace("(", "(*, ", 1)
            tree: Any = ast.parse(f"def {header}: pass").body[0]
            pairs = zip(tree.args.kwonlyargs, tree.args.kw_defaults, strict=True)
            self.parameters = [_read_parameter(*pair, types) for pair in pairs]
        except (SyntaxError, LookupError, ValueError):
            raise FormatError(f"{entries[0]!r} is not the name of a custom op") from None
        self.name = tree.name

    def model_for(self, described: Sequence[Any], device: DeviceRef) -> Model:
        entry = entry_name(self, described)
        if entry not in self.entries:
            variants = "; ".join(each.rpartition(") -> ")[2] for each in self.entries)
            raise UnsupportedError(
                f"{self.name} was not compiled for the constants, dtypes and ranks "
                f"{_variant_text(self.parameters, described)}; the file has {variants}"
            )
        return Model._open(self.artifact, is_path=False, entry=entry)


def definitions_in(artifact: bytes, source: tuple[bytes, str] | None = None) -> list[Definition]:
    """`source` is the text and the name of the .mlir file that it was compiled from, if any."""
    variants: dict[str, list[str]] = {}
    found: list[Definition] = []
    for entry in Model._entry_names(artifact):
        if source is None and ") -> [" in entry:
            variants.setdefault(entry.partition("(")[0], []).append(entry)
        else:
            found.append(FromModel(Model._open(artifact, is_path=False, entry=entry), source))
    return found + [FromArtifact(artifact, entries) for entries in variants.values()]
