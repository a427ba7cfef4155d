"""A pytest plugin that turns the tests' models and calls into the kit's cases.

The tests run on the CPU and compare with NumPy. What a passing test got is what a GPU must give.
"""

from __future__ import annotations

import hashlib
import os
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pytest

import ferrule
from ferrule import _compiler, _runtime
from ferrule.driver import Buffer
from ferrule.engine import Model

Record = dict[str, Any]

# These keep the kit small. Calls with more data are left out.
MAX_CALLS, MAX_CALL_BYTES = 3, 600_000
INDEX_ERROR = 5  # FR_CODE_INDEX


class Archive:
    """Stores each distinct file once."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self.file = file
        self.names: set[str] = set()

    def add(self, data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:16] + suffix
        if name not in self.names:
            self.names.add(name)
            self.file.writestr(name, data)
        return name

    def add_array(self, array: Any, dtype: str | None = None) -> Record:
        file = self.add(array.tobytes(), ".bin")
        return {"file": file, "dtype": dtype or array.dtype.name, "shape": array.shape}


@dataclass
class _Call:
    weights: dict[str, Any]
    inputs: list[Any]
    updated: list[int]
    expected: list[Any] = field(default_factory=list)
    error: int = 0

    @property
    def bytes(self) -> int:
        return sum(x.nbytes for x in (*self.weights.values(), *self.inputs, *self.expected))


@dataclass
class _Case:
    compile: Callable[[str], bytes]  # takes a target
    entry: str = ""
    weights: dict[str, Any] = field(default_factory=dict)
    calls: list[_Call] = field(default_factory=list)


def _snapshot(value: Any, dtype: Any) -> Any:
    if isinstance(value, int | float):
        return np.array(value, dtype.to_numpy())
    return Buffer.from_dlpack(value).to_numpy().copy()


class Recorder:
    def __init__(self, archive: Archive, target: str) -> None:
        self.archive, self.target = archive, target
        self._cases: list[tuple[Record, Callable[[str], bytes]]] = []
        self._of_this_test: list[_Case] = []

    def _execute(self, model: Model, *inputs: Any, **options: Any) -> Any:
        case: _Case | None = vars(model).get("_case")
        run = partial(_runtime.Executable.execute, model, *inputs, **options)
        if case is None or len(inputs) != len(model.input_types):
            return run()
        model._bind_pending()
        pairs = list(zip(inputs, [each.dtype for each in model.input_types], strict=True))
        updated = [index for index, spec in enumerate(model._argument_specs()) if spec[-1]]
        try:
            call = _Call(dict(case.weights), [_snapshot(*pair) for pair in pairs], updated)
        except (ferrule.Error, OverflowError):
            return run()
        try:
            results = run()
        except ferrule.BoundsError:
            call.error = INDEX_ERROR
            case.calls.append(call)
            raise
        call.expected = [each.to_numpy().copy() for each in results]
        call.expected += [_snapshot(*pairs[index]) for index in updated]
        if call.bytes <= MAX_CALL_BYTES:
            case.calls.append(call)
        return results

    def _watch(self, patch: pytest.MonkeyPatch) -> None:
        compile_as_asked, open_as_asked = _compiler.Builder.compile, Model._open
        pending: list[_Case] = []

        def compile(builder: Any, target: str | None, *options: Any) -> bytes:
            artifact = compile_as_asked(builder, target, *options)
            pending[:] = [_Case(lambda other: compile_as_asked(builder, other, *options))]
            return artifact

        def open_model(source: bytes, **options: Any) -> Model:
            model = open_as_asked(source, **options)
            if pending:
                vars(model)["_case"] = case = pending.pop()
                case.entry = model.name
                self._of_this_test.append(case)
            return model

        def bind(model: Model, name: str, buffer: Buffer) -> None:
            _runtime.Executable._bind_weight(model, name, buffer)
            if case := vars(model).get("_case"):
                case.weights[name] = buffer.to_numpy()

        def execute(model: Model, *inputs: Any, **options: Any) -> Any:
            return self._execute(model, *inputs, **options)

        patch.setattr(_compiler.Builder, "compile", compile)
        patch.setattr(Model, "_open", staticmethod(open_model))
        patch.setattr(Model, "_bind_weight", bind)
        patch.setattr(Model, "execute", execute)
        patch.setattr(Model, "__call__", execute)

    def _store(self, name: str, case: _Case) -> None:
        add, weights = self.archive.add_array, case.calls[-1].weights
        calls = [
            call
            for call in case.calls
            if call.bytes <= MAX_CALL_BYTES
            and all(call.weights.get(k) is x for k, x in weights.items())
        ]
        if len(calls) > MAX_CALLS:
            calls = [calls[i * (len(calls) - 1) // (MAX_CALLS - 1)] for i in range(MAX_CALLS)]
        if not calls:
            return
        stored = [
            {
                "inputs": [add(each) for each in call.inputs],
                "expected": [add(each) for each in call.expected],
                "updated": call.updated,
                "error": call.error,
            }
            for call in calls
        ]
        record = {
            "name": name,
            "entry": case.entry,
            "weights": {key: add(each) for key, each in weights.items()},
            "calls": stored,
        }
        self._cases.append((record, case.compile))

    def compile_cases(self) -> Iterator[Record]:
        print(f"compiling {len(self._cases)} models for {self.target}", flush=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            compiled = pool.map(lambda each: (each[0], each[1](self.target)), self._cases)
            for record, artifact in compiled:
                yield {**record, "artifact": self.archive.add(artifact, ".fer")}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        self._of_this_test = []
        with pytest.MonkeyPatch.context() as patch:
            self._watch(patch)
            yield
        if item.get_closest_marker("cpu_only"):
            return
        for number, case in enumerate(each for each in self._of_this_test if each.calls):
            self._store(f"{item.name} {number}", case)
