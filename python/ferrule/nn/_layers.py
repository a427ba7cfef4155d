"""The standard layers, with PyTorch's parameter names, layouts and initial values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ferrule._devices import Device, DeviceRef
from ferrule._ops.indexing import take
from ferrule._ops.operation import VALUE, operation
from ferrule._ops.products import matmul, ones_of_batches
from ferrule._ops.rows import layer_norm
from ferrule._tensor import Tensor, TensorLike
from ferrule.dtype import DTypeLike
from ferrule.nn._module import Module, parameter


@operation(x=VALUE, weight=VALUE, bias=VALUE, literal_ones=ones_of_batches)
def linear(x: TensorLike, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = matmul(x, weight.T)
    return product if bias is None else product + bias


class Linear(Module):
    """x @ weight.T + bias, where `weight` is [out_dim, in_dim]."""

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        bias: bool = True,
        *,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        self.in_dim, self.out_dim = in_dim, out_dim

        def uniform(*shape: int) -> Tensor:
            return parameter(
                shape, lambda rng, s: rng.uniform(-1, 1, s) / max(in_dim, 1) ** 0.5, dtype, device
            )

        self.weight = uniform(out_dim, in_dim)
        self.bias = uniform(out_dim) if bias else None

    def forward(self, x: TensorLike) -> Tensor:
        return linear(x, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"in_dim={self.in_dim}, out_dim={self.out_dim}, bias={self.bias is not None}"


class Embedding(Module):
    """Row i of `weight` for each index i."""

    def __init__(
        self,
        vocab_size: int,
        dim: int,
        *,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        self.vocab_size, self.dim = vocab_size, dim
        self.weight = parameter(
            (vocab_size, dim), lambda rng, shape: rng.standard_normal(shape), dtype, device
        )

    def forward(self, indices: TensorLike) -> Tensor:
        return take(self.weight, indices, 0)

    def extra_repr(self) -> str:
        return f"vocab_size={self.vocab_size}, dim={self.dim}"


class LayerNorm(Module):
    """`layer_norm` over the last axis, with a learnt scale and shift."""

    def __init__(
        self,
        dim: int,
        eps: float = 1e-5,
        *,
        bias: bool = True,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        self.dim, self.eps = dim, eps
        self.weight = parameter((dim,), lambda *_: 1, dtype, device)
        self.bias = parameter((dim,), lambda *_: 0, dtype, device) if bias else None

    def forward(self, x: TensorLike) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, eps={self.eps}"


class Sequential(Module):
    """Modules or functions, applied in turn. Their parameters are named by position."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        self._layers = layers

    def forward(self, x: Any) -> Any:
        for layer in self._layers:
            x = layer(x)
        return x

    def _named_members(self) -> Iterator[tuple[str, Module | Tensor]]:
        for name, member in super()._named_members():
            yield name.removeprefix("_layers."), member

    def __getitem__(self, position: int) -> Callable[[Any], Any]:
        return self._layers[position]

    def __len__(self) -> int:
        return len(self._layers)

    def __iter__(self) -> Iterator[Callable[[Any], Any]]:
        return iter(self._layers)
