"""Keeps a file's large weights out of the parsed model, and out of the process's own memory.

Parsing would hold them twice, for as long as the model lives. Instead they are copied to a nameless
temporary file and mapped, so that those which the model packs need not stay in memory. The model's
own file is not mapped, since exporters overwrite it in place.
"""

from __future__ import annotations

import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from onnx import ModelProto, TensorProto, helper

from ferrule._buffer import Buffer, load_safetensors

# The key of the external data that stands for a tensor which was taken out.
MARK = "ferrule.embedded"
MIN_FILE_BYTES, MIN_TENSOR_BYTES = 16 << 20, 64 << 10

_SAFETENSORS_DTYPES = {
    TensorProto.FLOAT: "F32",
    TensorProto.FLOAT16: "F16",
    TensorProto.BFLOAT16: "BF16",
    TensorProto.INT8: "I8",
    TensorProto.UINT8: "U8",
}
_ALIGNMENT = 64
# The copy lasts as long as the model, and other programs need the folder too.
_ROOM_PER_BYTE = 4
# Protobuf's wire types, and the tags of ModelProto.graph, its initializers and their raw_data.
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_GRAPH, _INITIALIZER, _RAW_DATA = (number << 3 | _SIZED for number in (7, 5, 9))


class _Span(NamedTuple):
    start: int
    size: int


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = file.read(1)
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number is too long")


def _read(file: BinaryIO, span: _Span) -> bytes:
    file.seek(span.start)
    return file.read(span.size)


def _without(file: BinaryIO, message: _Span, tag: int, take: Callable[[_Span], object]) -> bytes:
    """A message's bytes, but for the fields with this tag, whose contents go to `take`."""
    kept, at, end = [], message.start, message.start + message.size
    while at < end:
        file.seek(at)
        found = _read_varint(file)
        if found & 7 == _VARINT:
            _read_varint(file)
        sizes = {_VARINT: 0, _FIXED_64: 8, _FIXED_32: 4}
        size = _read_varint(file) if found & 7 == _SIZED else sizes[found & 7]
        contents = _Span(file.tell(), size)
        after = contents.start + size
        if after > end:
            raise ValueError("a field runs past its message")
        if found == tag:
            take(contents)
        else:
            kept.append(_read(file, _Span(at, after - at)))
        at = after
    return b"".join(kept)


def _is_worth_mapping(tensor: TensorProto, data: _Span) -> bool:
    if tensor.data_type not in _SAFETENSORS_DTYPES or tensor.data_location == TensorProto.EXTERNAL:
        return False
    item_bytes = helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return bool(MIN_TENSOR_BYTES <= data.size == item_bytes * math.prod(tensor.dims))


def _map_copies(file: BinaryIO, tensors: list[tuple[TensorProto, _Span]]) -> dict[str, Buffer]:
    """By their numbers."""
    table, places, end = {}, [], 0
    for number, (tensor, data) in enumerate(tensors):
        places.append(start := end + -end % _ALIGNMENT)
        end = start + data.size
        dtype = _SAFETENSORS_DTYPES[tensor.data_type]
        table[number] = {"dtype": dtype, "shape": [*tensor.dims], "data_offsets": [start, end]}
    text = json.dumps(table).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    header = len(text).to_bytes(8, "little") + text
    if shutil.disk_usage(tempfile.gettempdir()).free < _ROOM_PER_BYTE * end:
        raise OSError("there is no disk to spare")
    with tempfile.TemporaryFile(buffering=0) as copy:
        copy.write(header)
        for place, (_, (start, size)) in zip(places, tensors, strict=True):
            copy.seek(len(header) + place)
            if os.sendfile(copy.fileno(), file.fileno(), start, size) != size:
                raise OSError("the copy is incomplete")
        return load_safetensors(f"/proc/self/fd/{copy.fileno()}")


def _split(file: BinaryIO, size: int) -> tuple[ModelProto, dict[str, Buffer]]:
    model, taken = ModelProto(), list[tuple[TensorProto, _Span]]()

    def take_tensor(span: _Span) -> None:
        tensor, data = model.graph.initializer.add(), list[_Span]()
        tensor.MergeFromString(_without(file, span, _RAW_DATA, data.append))
        if data and _is_worth_mapping(tensor, data[-1]):
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key=MARK, value=str(len(taken)))
            taken.append((tensor, data[-1]))
        elif data:
            tensor.raw_data = _read(file, data[-1])

    def take_graph(span: _Span) -> None:
        rest = _without(file, span, _INITIALIZER, take_tensor)
        model.graph.MergeFromString(rest)

    model.MergeFromString(_without(file, _Span(0, size), _GRAPH, take_graph))
    return model, _map_copies(file, taken) if taken else {}


def read_apart(name: str) -> tuple[ModelProto, dict[str, Buffer]] | None:
    """A model, and the tensors that it names by MARK. None if it is to be parsed as a whole."""
    try:
        if (size := os.stat(name).st_size) < MIN_FILE_BYTES:
            return None
        with open(name, "rb") as file:
            return _split(file, size)
    except Exception:  # a full disk, or damage, which the whole parse reports
        return None
