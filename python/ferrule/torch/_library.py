"""Custom ops, loaded from files."""

from __future__ import annotations

import importlib.util
import inspect
import itertools
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ferrule._buffer import FilePath, encode_path, read_file
from ferrule._context import checks_bounds
from ferrule._devices import DeviceRef
from ferrule._model import Model
from ferrule.dtype import DType
from ferrule.errors import ArgumentError
from ferrule.lang._launches import Layout
from ferrule.lang._op import Op, compile_modules
from ferrule.lang._writer import Module
from ferrule.torch._custom_op import CustomOp
from ferrule.torch._definitions import (
    Definition,
    FromPython,
    definitions_in,
    entry_name,
    is_plain_name,
)
from ferrule.torch._tensors import DTYPES

# Compiled graphs refer to ops by name, so none is ever unregistered.
_libraries: dict[str, torch.library.Library] = {}


def _new_library(path: Path) -> torch.library.Library:
    stem = f"ferrule_{re.sub(r'[^A-Za-z0-9]+', '_', path.stem)}"
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    name = next(name for name in names if name not in _libraries)
    _libraries[name] = torch.library.Library(name, "DEF")
    return _libraries[name]


def _import(package: str, path: Path) -> types.ModuleType:
    """The files of a folder form a package, so they can import each other."""
    if package not in sys.modules:
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [str(path.parent)]
    name = f"{package}.{path.stem}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _load(package: str, path: Path) -> list[Definition]:
    data = read_file(path)
    if path.suffix == ".py":
        names = vars(_import(package, path)).items()
        return [FromPython(k, op) for k, op in names if isinstance(op, Op) and k[0] != "_"]
    if path.suffix == ".fer":
        return definitions_in(data)
    if path.suffix != ".mlir":
        raise ArgumentError(f"{path} is not a folder, or a .py, .mlir or .fer file")
    source = (data, str(path))
    return definitions_in(compile_modules([source], None), source)


def _choices(
    definition: Definition,
    dtypes: Sequence[DType],
    ranks: Sequence[int],
    constants: Mapping[str, Sequence[object]],
) -> Iterator[list[Any]]:
    listed: list[Sequence[object]] = []
    for each in definition.parameters:
        if each.is_const and each.name not in constants and each.default is inspect.Parameter.empty:
            raise ArgumentError(
                f"list the values of {definition.name}'s {each.name!r} in `constants`"
            )
        listed.append(constants.get(each.name, [each.default]) if each.is_const else [None])
    for dtype, rank, values in itertools.product(dtypes, ranks, itertools.product(*listed)):
        yield [
            Layout(x.dtype or dtype, rank if x.shape is None else len(x.shape)) if x else value
            for x, value in zip(
                (each.tensor for each in definition.parameters), values, strict=True
            )
        ]


class CustomOpLibrary:
    """The ops of a .py, .mlir or .fer file, or of a folder's .py and .mlir files, as attributes.

    Loading runs the Python files, and a .fer file holds native code: trust them as programs.
    """

    def __init__(self, path: FilePath) -> None:
        self._path = Path(os.fsdecode(encode_path(path))).absolute()
        files = [self._path]
        if self._path.is_dir():
            files = sorted(x for x in self._path.iterdir() if x.suffix in (".py", ".mlir"))
        library = _new_library(self._path)
        self._definitions: dict[str, Definition] = {}
        for file in files:
            for definition in _load(f"_{library.ns}", file):
                self._add(library, definition, file)
        if not self._definitions:
            raise ArgumentError(f"{self._path} has no op: no @fl.op, and no public func.func")

    def _add(self, library: torch.library.Library, definition: Definition, file: Path) -> None:
        name, known = definition.name, self._definitions.get(definition.name)
        if isinstance(known, FromPython) and known.op is getattr(definition, "op", None):
            return  # one file has imported it from another
        if known or not is_plain_name(name) or name in dir(self):
            raise ArgumentError(f"{file}: the name {name!r} is taken, or is no plain identifier")
        self._definitions[name] = definition
        setattr(self, name, CustomOp(library, definition))

    def __getattr__(self, name: str) -> CustomOp:
        ops = [*vars(self).get("_definitions", ())]
        raise AttributeError(f"the library has no op {name!r}; it has {ops}")

    def save(
        self,
        path: FilePath,
        *,
        dtypes: Iterable[torch.dtype] = (torch.float32,),
        ranks: Iterable[int] = (1,),
        constants: Mapping[str, Iterable[object]] | None = None,
        target: str | None = None,
    ) -> None:
        """Compile each op for every combination of these, into a .fer file that needs no compiler.

        dtypes, ranks: for the arrays whose annotations leave them open, which all get the same.
        constants: the values of each constant, by name. One with a default may be left out.
        target: as for `InferenceSession.load`. With a GPU's name, the ops take tensors on GPU 0.
        """
        kinds = [DTYPES.get(dtype) or DType.from_numpy(dtype) for dtype in dtypes]
        ranks = list(ranks)
        values = {k: [DTYPES.get(x, x) for x in v] for k, v in (constants or {}).items()}
        known = {
            each.name
            for op in self._definitions.values()
            for each in op.parameters
            if each.is_const
        }
        if not (kinds and ranks and all(values.values())) or not values.keys() <= known:
            raise ArgumentError(
                f"list some dtypes, ranks, and values of the constants {sorted(known)}"
            )
        files = [getattr(each, "source", None) for each in self._definitions.values()]
        sources = list(dict.fromkeys(filter(None, files)))
        # Where nothing has a device, the compiler moves all to the GPU, which .mlir files need.
        is_placed = not sources and bool(re.search(r"(^|,)(sm_|gfx)", target or ""))
        module = Module(DeviceRef.GPU() if is_placed else DeviceRef.CPU(), checks_bounds.get())
        for definition, source in zip(self._definitions.values(), files, strict=True):
            if isinstance(definition, FromPython):
                op = definition.op
                choices = map(op._arguments_as_given, _choices(definition, kinds, ranks, values))
                for name, described in {entry_name(definition, x): x for x in choices}.items():
                    op._write(module, name, described)
            elif source is None:
                raise ArgumentError(f"{self._path} is compiled already")
        artifact = compile_modules([(module.text().encode(), "<ops>"), *sources], target)
        Model._open(artifact, is_path=False, entry=Model._entry_names(artifact)[0]).save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomOpLibrary, (self._path,)

    def __repr__(self) -> str:
        return f"CustomOpLibrary({str(self._path)!r}, ops={[*self._definitions]})"
