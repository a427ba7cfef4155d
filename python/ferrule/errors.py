"""Ferrule's exceptions. Each is an `Error` and also the builtin that NumPy users would catch."""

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
]


class Error(Exception):
    """The base of everything that Ferrule raises."""


class ArgumentError(Error, ValueError):
    """A bad argument that no other class describes."""


class ShapeError(Error, ValueError):
    """A wrong rank, size or axis."""


class DTypeError(Error, TypeError):
    """A wrong element type, or an object of the wrong kind."""


class DeviceError(Error, ValueError):
    """A value on the wrong device, or a device that is not there."""


class BoundsError(Error, IndexError):
    """An index out of range."""


class FormatError(Error, ValueError):
    """A file or text that is damaged or of another kind."""


class FileError(Error, OSError):
    """The system refused to read or write."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but not on this machine or target."""


class InternalError(Error, RuntimeError):
    """A bug in Ferrule."""


class TraceError(Error, TypeError):
    """Python asked for something that is known only when the graph runs."""


class CompileError(Error, TypeError):
    """A mistake in the source of a kernel or an op. The message quotes the line."""


# In the order of fr_code, from 1.
_BY_CODE = (
    ArgumentError,
    ShapeError,
    DTypeError,
    DeviceError,
    BoundsError,
    FormatError,
    FileError,
    OutOfMemoryError,
    UnsupportedError,
    InternalError,
)


def _class_of(code: int) -> type[Error]:
    return _BY_CODE[code - 1] if 1 <= code <= len(_BY_CODE) else Error
