"""read_metadata.py COMGR CODE_OBJECT: prints what comgr finds out about each kernel."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64
from pathlib import Path

EXECUTABLE = 8
comgr = ctypes.CDLL(sys.argv[1])


def call(name, *arguments):
    assert getattr(comgr, f"amd_comgr_{name}")(*arguments) == 0, name


def get(name, *arguments):
    result = c_uint64()
    call(name, *arguments, byref(result))
    return result


def items(node, key):
    node = get("metadata_lookup", node, key.encode())
    count = get("get_metadata_list_size", node).value
    return [get("index_list_metadata", node, c_size_t(i)) for i in range(count)]


def text(node, key):
    node, size = get("metadata_lookup", node, key.encode()), c_size_t()
    call("get_metadata_string", node, byref(size), None)
    buffer = ctypes.create_string_buffer(size.value)
    call("get_metadata_string", node, byref(size), buffer)
    return buffer.value.decode()


image = Path(sys.argv[2]).read_bytes()
data = get("create_data", EXECUTABLE)
call("set_data", data, c_size_t(len(image)), image)
for kernel in items(get("get_data_metadata", data), "amdhsa.kernels"):
    print(
        f"{text(kernel, '.name')}: wave {text(kernel, '.wavefront_size')},",
        f"shared {text(kernel, '.group_segment_fixed_size')}, arguments",
        *(f"{text(x, '.offset')}+{text(x, '.size')}" for x in items(kernel, ".args")),
    )
