"""Importing ONNX models. This is the only part of the package that imports onnx."""

try:
    import onnx as _onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ferrule.onnx needs the onnx package: pip install 'ferrule[onnx]'", name=error.name
    ) from error

from ferrule.onnx import backend
from ferrule.onnx._load import load

__all__ = ["backend", "load"]
