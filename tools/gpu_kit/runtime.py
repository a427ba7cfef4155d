"""libferrule-rt through ctypes, so that the kit works with any Python. ferrule/runtime.h has the
layouts."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from values import Array

MAX_RANK = 16


class _Device(ctypes.Structure):
    _fields_ = (("kind", c_int32), ("index", c_int32))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("buffer", c_void_p),
        ("device", _Device),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("read_only", c_bool),
        ("strided", c_bool),
        ("sizes", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
    )


class _Signature(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("arguments", c_void_p),
        ("argument_count", c_size_t),
        ("results", c_void_p),
        ("result_count", c_size_t),
    )


class _Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("outputs", POINTER(_Tensor)),
        ("hooks", c_void_p * 3),
        ("use_stream", c_bool),
        ("stream", c_void_p),
    )


HOST, GPU = _Device(0, 0), _Device(1, 0)


class Failure(Exception):
    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code  # an fr_code, if it is the runtime's


class Runtime:
    def __init__(self, path: Path) -> None:
        self.library = library = ctypes.CDLL(str(path))
        library.fr_status_message.restype = library.fr_dtype_name.restype = c_char_p
        library.fr_dtype_size.restype = c_size_t
        library.fr_model_signature.restype = POINTER(_Signature)
        self.copy = self.function("fr_tensor_copy")

    def function(self, name: str) -> Callable[..., None]:
        """One that gives a status."""
        function = getattr(self.library, name)
        function.restype = c_void_p

        def checked(*arguments: object) -> None:
            if address := function(*arguments):
                status = c_void_p(address)
                message = self.library.fr_status_message(status).decode(errors="replace")
                code = self.library.fr_status_code(status)
                self.library.fr_status_destroy(status)
                raise Failure(message, code)

        return checked

    def view(self, data: int, dtype: str, shape: Sequence[int], device: _Device = GPU) -> Tensor:
        code = self.library.fr_dtype_from_name(dtype.encode())
        raw = _Tensor(data=data, device=device, dtype=code, rank=len(shape))
        raw.sizes[: len(shape)] = list(shape)
        return Tensor(self, raw)

    def upload(self, array: Array) -> Tensor:
        return self.view(array.data.ctypes.data, array.dtype, array.data.shape, HOST).copy(GPU)

    def load(self, artifact: bytes, entry: str | None, weights: Mapping[str, Array]) -> Model:
        model = Model(self)
        self.function("fr_model_load_memory")(
            artifact, c_size_t(len(artifact)), 0, byref(model.raw)
        )
        self.function("fr_model_check_devices")(model.raw)
        self.function("fr_model_find_entry")(
            model.raw, entry and entry.encode(), byref(model.entry)
        )
        for name, array in weights.items():
            placed = self.upload(array)
            self.function("fr_model_bind_weight")(model.raw, name.encode(), byref(placed.raw))
        return model

    def synchronize(self) -> None:
        self.function("fr_device_synchronize")(GPU)


class Tensor:
    """Owns a reference to its buffer."""

    def __init__(self, runtime: Runtime, raw: _Tensor) -> None:
        self.runtime, self.raw = runtime, raw

    def __del__(self) -> None:
        self.runtime.library.fr_buffer_release(c_void_p(self.raw.buffer))

    def copy(self, device: _Device, source: _Tensor | None = None) -> Tensor:
        source, result = source or self.raw, Tensor(self.runtime, _Tensor())
        create = self.runtime.function("fr_tensor_create")
        create(device, source.dtype, source.rank, source.sizes, byref(result.raw))
        self.runtime.copy(byref(result.raw), byref(source))
        return result

    def assign(self, source: Tensor) -> None:
        self.runtime.copy(byref(self.raw), byref(source.raw))

    def transposed_copy(self) -> Tensor:
        view = _Tensor.from_buffer_copy(self.raw)
        view.strided, stride = True, self.runtime.library.fr_dtype_size(view.dtype)
        for axis, size in enumerate(reversed(self.raw.sizes[: view.rank])):
            view.sizes[axis], view.strides[axis] = size, stride
            stride *= size
        return self.copy(GPU, view)

    def download(self) -> Array:
        host, library = self.copy(HOST), self.runtime.library
        shape, size = host.raw.sizes[: host.raw.rank], library.fr_dtype_size(host.raw.dtype)
        for each in shape:
            size *= each
        dtype = library.fr_dtype_name(host.raw.dtype).decode()
        return Array.from_bytes(ctypes.string_at(host.raw.data, size), dtype, shape)


def _array_of(tensors: Sequence[Tensor]) -> Any:
    return (_Tensor * len(tensors))(*[each.raw for each in tensors])


class Model:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.raw, self.entry = runtime, c_void_p(), c_size_t()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: object) -> None:
        self.runtime.library.fr_model_destroy(self.raw)

    def _arguments(self, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
        count = self.runtime.library.fr_model_signature(self.raw, self.entry).contents.result_count
        results = (_Tensor * count)()
        return (
            self.raw,
            self.entry,
            _array_of(inputs),
            c_size_t(len(inputs)),
            results,
            c_size_t(count),
        )

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        arguments = self._arguments(inputs)
        self.runtime.function("fr_model_call")(*arguments, None)
        return [Tensor(self.runtime, raw) for raw in arguments[4]]

    def bound(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], stream: int | None = None
    ) -> Callable[[], None]:
        """A call that writes to `outputs`, and does as little in Python as it can."""
        targets = _array_of(outputs)
        for target in targets:
            target.buffer = None  # or each call would add a reference
        options = _Options(
            ctypes.sizeof(_Options), targets, use_stream=stream is not None, stream=stream
        )
        function, arguments = self.runtime.function("fr_model_call"), self._arguments(inputs)
        return lambda: function(*arguments, byref(options))
