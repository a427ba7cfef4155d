"""Ferrule in PyTorch programs. This is the only part of the package that imports torch."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ferrule.torch needs PyTorch: pip install 'ferrule[torch]'", name=error.name
    ) from error

from ferrule.torch._backend import FallbackWarning, backend, from_exported
from ferrule.torch._custom_op import CustomOp
from ferrule.torch._library import CustomOpLibrary

__all__ = ["CustomOp", "CustomOpLibrary", "FallbackWarning", "backend", "from_exported"]
