"""Reading a model and its tensors, and saying what a file is when it is no model."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter

from ferrule._buffer import Buffer, FilePath, encode_path, read_file
from ferrule._weight_files import LFS_ADVICE, LFS_POINTER
from ferrule.dtype import DType
from ferrule.errors import DTypeError, FileError, FormatError, UnsupportedError
from ferrule.onnx._embedded import MARK, read_apart

Array = npt.NDArray[Any]

FIRST_OPSET = 11


def code_of(dtype: DType) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype.to_numpy()))


DTYPES = {code_of(dtype): dtype for dtype in DType}

_OTHER_FILES = {
    LFS_POINTER: LFS_ADVICE,
    b"PK\x03\x04": "a zip archive, as PyTorch saves; export the model to ONNX or to .pt2",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x89HDF": "an HDF5 file, as Keras saves",
    b"\x89FER": "a Ferrule artifact; name it .fer",
    b"GGUF": "a GGUF file",
    b"\x80\x02": "a Python pickle",
    b"<!DOCTYPE": "a web page; download the raw file",
    b"<!doctype": "a web page; download the raw file",
    b"ML\xefR": "MLIR bytecode; name it .mlirbc",
}


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        known = code in TensorProto.DataType.values()
        raise UnsupportedError(f"type {TensorProto.DataType.Name(code).lower() if known else code}")
    return DTYPES[code]


def _what_else(data: bytes) -> str | None:
    """What a file is, if it is plainly not an ONNX model."""
    if not data:
        return "empty"
    if data[8:10] == b'{"':
        return "a safetensors file, which has weights but no graph"
    if data[4:8] in (b"ORTM", b"TFL3"):
        return "in ONNX Runtime's own format" if data[4:8] == b"ORTM" else "a LiteRT model"
    return next((what for start, what in _OTHER_FILES.items() if data.startswith(start)), None)


def _parse(name: str) -> onnx.ModelProto:
    data = read_file(name)
    if what := _what_else(data):
        raise FormatError(f"{name} is {what}")
    model = onnx.ModelProto()
    try:
        model.ParseFromString(data)
    except Exception:  # protobuf's back ends raise different classes
        model.Clear()
    if not model.HasField("graph") or not model.opset_import:
        # A model begins with its IR version, field 1.
        problem = "truncated or damaged" if data.startswith(b"\x08") else "not an ONNX model"
        raise FormatError(f"{name} is {problem} ({len(data)} bytes)")
    return model


def opsets_of(owner: Any) -> dict[str, int]:
    """Of a model or a function. The standard domain is ""."""
    return {each.domain.removesuffix("ai.onnx"): each.version for each in owner.opset_import}


def _in_a_known_opset(model: onnx.ModelProto, name: str) -> onnx.ModelProto:
    opset, newest = opsets_of(model).get("", FIRST_OPSET), onnx.defs.onnx_opset_version()
    if opset > newest:
        raise UnsupportedError(
            f"{name} has opset {opset}, but onnx {onnx.__version__} knows only {newest}; upgrade it"
        )
    if opset >= FIRST_OPSET:
        return model
    # The converter drops its batch axis wrongly.
    if opset < 9 and any(node.op_type == "Scan" for node in model.graph.node):
        raise UnsupportedError(f"{name} has a Scan of opset {opset}, which is unsupported")
    try:
        return version_converter.convert_version(model, FIRST_OPSET)
    except Exception as error:  # its errors have no common base
        raise UnsupportedError(
            f"{name} has opset {opset}, and onnx cannot convert it to {FIRST_OPSET}: {error}"
        ) from None


@dataclass
class Source:
    """A model, and where it came from."""

    model: onnx.ModelProto
    name: str
    path: Path | None
    embedded: dict[str, Buffer] = field(default_factory=dict)

    @staticmethod
    def read(model: onnx.ModelProto | FilePath) -> Source:
        if isinstance(model, onnx.ModelProto):
            name = model.graph.name or "model"
            return Source(_in_a_known_opset(model, name), name, None)
        if not isinstance(model, str | os.PathLike):
            raise DTypeError(f"expected a path or an onnx.ModelProto, not {type(model).__name__}")
        name = os.fsdecode(encode_path(model))
        apart = read_apart(name)
        # The converter of old opsets needs the whole model.
        if apart and apart[0].HasField("graph") and opsets_of(apart[0]).get("", 0) >= FIRST_OPSET:
            return Source(_in_a_known_opset(apart[0], name), name, Path(name), apart[1])
        return Source(_in_a_known_opset(_parse(name), name), name, Path(name))

    def mapped(self, tensor: TensorProto) -> Buffer | None:
        marks = [entry.value for entry in tensor.external_data if entry.key == MARK]
        return self.embedded.get(marks[-1]) if marks else None

    def array(self, tensor: TensorProto) -> Array:
        dtype = dtype_of(tensor.data_type).to_numpy()
        if (buffer := self.mapped(tensor)) is not None:
            return buffer.to_numpy()
        try:
            if tensor.data_location == TensorProto.EXTERNAL:
                return self._external(tensor, dtype)
            return np.asarray(numpy_helper.to_array(tensor))
        except (FileError, FormatError):
            raise
        except OSError as error:
            raise FileError(
                f"{self.name}: cannot read the data of tensor {tensor.name!r}: {error.strerror}"
            ) from None
        except (ValueError, OverflowError) as error:
            raise FormatError(f"{self.name}: tensor {tensor.name!r} is damaged: {error}") from None

    def _data_file(self, location: str) -> Path:
        if self.path is None:
            raise FormatError(f"{self.name} has external data, so it must be loaded by its path")
        # Path.resolve would raise RuntimeError for a link to itself.
        file = Path(os.path.realpath(self.path.parent / location))
        # A download cache links the model and its data into one other folder.
        folders = self.path.parent.resolve(), self.path.resolve().parent
        if os.path.isabs(location) or not any(map(file.is_relative_to, folders)):
            raise FormatError(f"{self.name}: its external data {location!r} is outside its folder")
        if not file.is_file():
            raise FileError(f"{self.name}: its external data {location!r} is missing")
        return file

    def _external(self, tensor: TensorProto, dtype: np.dtype[Any]) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), int(entries.get("offset", 0))
        size = math.prod(tensor.dims) * dtype.itemsize
        length = int(entries.get("length", size))
        if offset < 0 or length < size:
            raise ValueError(f"it needs {size} bytes, and has {length} at offset {offset}")
        with self._data_file(location).open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise FormatError(f"{self.name}: its data {location!r} is {LFS_ADVICE}")
            if offset + size > os.fstat(file.fileno()).st_size:
                raise FormatError(f"{self.name}: its external data {location!r} is truncated")
            file.seek(offset)
            return np.frombuffer(file.read(size), dtype).reshape(tensor.dims)
