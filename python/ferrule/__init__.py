"""Ferrule, a tensor compiler.

Importing it loads only the runtime. The compiler loads for the first graph that is not cached.
"""

from ferrule import (
    _runtime,
    driver,
    dtype,
    engine,
    errors,
    functional,
    graph,
    nn,
    simulator,
    tensor,
)
from ferrule._jit import jit
from ferrule._plugins import load_plugin
from ferrule._stats import stats
from ferrule.errors import (
    ArgumentError,
    BoundsError,
    CompileError,
    DeviceError,
    DTypeError,
    Error,
    FileError,
    FormatError,
    InternalError,
    OutOfMemoryError,
    ShapeError,
    TraceError,
    UnsupportedError,
)

__version__ = _runtime.version

__all__ = [
    "ArgumentError",
    "BoundsError",
    "CompileError",
    "DTypeError",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "InternalError",
    "OutOfMemoryError",
    "ShapeError",
    "TraceError",
    "UnsupportedError",
    "driver",
    "dtype",
    "engine",
    "errors",
    "functional",
    "graph",
    "jit",
    "load_plugin",
    "nn",
    "simulator",
    "stats",
    "tensor",
]
