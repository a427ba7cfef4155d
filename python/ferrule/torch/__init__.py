"""Ferrule in PyTorch programs. This is the only part of the package that imports torch."""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ferrule.torch needs PyTorch: pip install 'ferrule[torch]'", name=error.name
    ) from error

__all__: list[str] = []
