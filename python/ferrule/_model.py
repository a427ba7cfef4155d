"""A compiled graph, loaded and ready to call."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ferrule import _runtime
from ferrule._buffer import Buffer, FilePath, encode_path, frozen
from ferrule._capture import Weight
from ferrule._devices import KINDS, Device, DeviceRef, open_device
from ferrule._dim import Dim
from ferrule._locks import new_lock
from ferrule._profile import Profile
from ferrule._tensor import Tensor
from ferrule._types import BufferType, TensorType
from ferrule._weight_files import read_weights
from ferrule.dtype import DType
from ferrule.errors import ArgumentError

if TYPE_CHECKING:
    from ferrule._runtime import _Spec

WeightSource = Mapping[str, object] | FilePath


def _type_of(spec: _Spec) -> TensorType:
    _, dtype, sizes, kind, index, mutable = spec
    shape = [
        size if isinstance(size, int) else Dim(size[0]) if size[1] else Dim._from_text(size[0])
        for size in sizes
    ]
    return (BufferType if mutable else TensorType)(
        DType(dtype), shape, DeviceRef(KINDS[kind], index)
    )


class Model(_runtime.Executable):
    """What `InferenceSession.load` gives. Threads may share it.

    `model(*inputs)` is `model.execute(*inputs)`. An input is a Buffer, a Tensor, a NumPy array,
    anything with DLPack, or a Python number where the rank is 0.
    """

    # Parameters that are still to be initialised. They wait for the first call, as their values
    # may be loaded before then.
    _pending: dict[str, Tensor]
    _lock: threading.RLock

    @classmethod
    def _open(cls, source: bytes, *, is_path: bool, entry: str | None = None) -> Model:
        model = cls._load(source, is_path, entry)
        model._pending, model._lock = {}, new_lock()
        return model

    @property
    def input_types(self) -> list[TensorType]:
        return [_type_of(spec) for spec in self._argument_specs()]

    @property
    def output_types(self) -> list[TensorType]:
        return [_type_of(spec) for spec in self._result_specs()]

    @property
    def weight_types(self) -> dict[str, TensorType]:
        return {spec[0]: _type_of(spec) for spec in self._weight_specs()}

    @property
    def input_devices(self) -> list[Device]:
        """The device of each argument."""
        return [open_device(each.device) for each in self.input_types]

    def profile(self, *inputs: object) -> Profile:
        """Call the model once, and give each kernel's time, speed and source line.

        A model's first call also starts threads and touches new memory, so call it once before.
        """
        profile = Profile()
        self._execute_profiled(profile._handle, inputs)
        return profile

    def load_weights(self, weights: WeightSource) -> None:
        """Replace weights by name, from arrays, safetensors or .npz, without compiling again.

        Writable arrays are copied. Tensors in a file that the model lacks are ignored.
        """
        known = self.weight_types
        if not isinstance(weights, Mapping):
            weights = read_weights(weights, known)
        if unknown := [name for name in weights if name not in known]:
            raise ArgumentError(f"{self.name} has no weights named {unknown}; it has {[*known]}")
        for name, array in weights.items():
            self._set_weight(name, frozen(_runtime.view(array, f"weight {name!r}")))

    def save(self, path: FilePath) -> None:
        """Write a .fer file with the code and the weights."""
        self._bind_pending()
        self._save(encode_path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds what `save` writes, native code included."""
        import tempfile  # these are slow to import
        from pathlib import Path

        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.fer"))
            return _unpickle, (path.read_bytes(), self.name)

    def _attach(self, name: str, weight: Weight) -> None:
        tensor, buffer = weight
        if tensor is not None:
            if tensor._bindings is None:
                tensor._bindings = weakref.WeakKeyDictionary()
            tensor._bindings[self] = name
            if tensor._buffer is None:
                self._pending[name] = tensor
                self._set_weights_pending(True)
            elif tensor._is_frozen:
                buffer = tensor._buffer
        if buffer is not None:
            self._set_weight(name, buffer)

    def _set_weight(self, name: str, buffer: Buffer) -> None:
        with self._lock:
            self._bind_weight(name, buffer)
            self._pending.pop(name, None)

    def _bind_pending(self) -> None:
        with self._lock:
            for name, tensor in self._pending.items():
                self._bind_weight(name, tensor._to_buffer())
            self._pending.clear()
            self._set_weights_pending(False)

    def __repr__(self) -> str:
        return f"Model({self.name!r}, inputs={self.input_types}, outputs={self.output_types})"


def _unpickle(artifact: bytes, entry: str) -> Model:
    return Model._open(artifact, is_path=False, entry=entry)
