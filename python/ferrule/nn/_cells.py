"""One step of a recurrent network, with PyTorch's parameter names, layouts and gate orders."""

from __future__ import annotations

from typing import ClassVar

from ferrule import functional as F
from ferrule._devices import Device, DeviceRef
from ferrule._dim import integer
from ferrule._ops.operation import VALUE, VALUES, cast, operation, widened
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import as_tensor
from ferrule._types import shape_text
from ferrule.dtype import DTypeLike
from ferrule.errors import ArgumentError, DTypeError, ShapeError
from ferrule.nn._layers import linear
from ferrule.nn._module import Module, parameter

# weight_ih, bias_ih, weight_hh, bias_hh
_Weights = tuple[Tensor, Tensor | None, Tensor, Tensor | None]


def _state(x: Tensor, given: TensorLike | None, weights: _Weights) -> Tensor:
    """The given state, or zeros."""
    matrix = weights[2]
    shape = (*x.shape[:-1], matrix.shape[1])
    if given is None:
        return F.zeros(shape, dtype=matrix.dtype, device=x.device)
    state = as_tensor(given)
    if state.ndim != x.ndim:
        message = f"the state is {shape_text(state.shape)}, but the input needs {shape_text(shape)}"
        raise located(ShapeError, message)
    return state


def _projections(x: Tensor, h: Tensor, weights: _Weights) -> tuple[Tensor, Tensor]:
    return linear(x, *weights[:2]), linear(h, *weights[2:])


@operation(x=VALUE, h=VALUE, weights=VALUES)
def _rnn_step(x: TensorLike, h: TensorLike | None, weights: _Weights, activation: str) -> Tensor:
    x = as_tensor(x)
    (from_x, from_h), dtype = widened(*_projections(x, _state(x, h, weights), weights))
    return cast((F.tanh if activation == "tanh" else F.relu)(from_x + from_h), dtype)


@operation(x=VALUE, h=VALUE, weights=VALUES)
def _gru_step(x: TensorLike, h: TensorLike | None, weights: _Weights) -> Tensor:
    x = as_tensor(x)
    h = _state(x, h, weights)
    (from_x, from_h, h), dtype = widened(*_projections(x, h, weights), h)
    x_reset, x_keep, x_new = F.split(from_x, 3, -1)
    h_reset, h_keep, h_new = F.split(from_h, 3, -1)
    new = F.tanh(x_new + F.sigmoid(x_reset + h_reset) * h_new)
    return cast(new + F.sigmoid(x_keep + h_keep) * (h - new), dtype)


@operation(x=VALUE, h=VALUE, c=VALUE, weights=VALUES)
def _lstm_step(
    x: TensorLike, h: TensorLike | None, c: TensorLike | None, weights: _Weights
) -> tuple[Tensor, Tensor]:
    x = as_tensor(x)
    h, c = _state(x, h, weights), _state(x, c, weights)
    (from_x, from_h, c), dtype = widened(*_projections(x, h, weights), c)
    admit, keep, new, emit = F.split(from_x + from_h, 4, -1)
    c = F.sigmoid(keep) * c + F.sigmoid(admit) * F.tanh(new)
    return cast(F.sigmoid(emit) * F.tanh(c), dtype), cast(c, dtype)


class _Cell(Module):
    _GATES: ClassVar[int]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        *,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        self.input_size = integer(input_size, "input_size")
        self.hidden_size = integer(hidden_size, "hidden_size")
        bound = max(self.hidden_size, 1) ** -0.5

        def uniform(*columns: int) -> Tensor:
            shape = (self._GATES * self.hidden_size, *columns)
            return parameter(shape, lambda rng, s: rng.uniform(-bound, bound, s), dtype, device)

        self.weight_ih = uniform(self.input_size)
        self.weight_hh = uniform(self.hidden_size)
        self.bias_ih = uniform() if bias else None
        self.bias_hh = uniform() if bias else None

    def _weights(self) -> _Weights:
        return self.weight_ih, self.bias_ih, self.weight_hh, self.bias_hh

    def extra_repr(self) -> str:
        sizes = f"input_size={self.input_size}, hidden_size={self.hidden_size}"
        return f"{sizes}, bias={self.bias_ih is not None}"


class RNNCell(_Cell):
    """h = tanh(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh), or the same with relu.

    `x` is [..., input_size] and `h` is [..., hidden_size]. Without `h`, it starts as zeros.
    """

    _GATES = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        *,
        dtype: DTypeLike | None = None,
        device: Device | DeviceRef | None = None,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise located(ArgumentError, f"nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
        super().__init__(input_size, hidden_size, bias, dtype=dtype, device=device)
        self.nonlinearity = nonlinearity

    def forward(self, x: TensorLike, hx: TensorLike | None = None) -> Tensor:
        return _rnn_step(x, hx, self._weights(), self.nonlinearity)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, nonlinearity={self.nonlinearity!r}"


class GRUCell(_Cell):
    """A gated recurrent unit, called like RNNCell. The weights' rows are reset, update, new."""

    _GATES = 3

    def forward(self, x: TensorLike, hx: TensorLike | None = None) -> Tensor:
        return _gru_step(x, hx, self._weights())


class LSTMCell(_Cell):
    """Takes `x` and `(h, c)`, and gives the next `(h, c)`. Without the pair, both start as zeros.

    The weights' rows are the input, forget, cell and output gates.
    """

    _GATES = 4

    def forward(
        self, x: TensorLike, hx: tuple[TensorLike, TensorLike] | None = None
    ) -> tuple[Tensor, Tensor]:
        if hx is not None and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise located(DTypeError, "an LSTMCell's state is the pair (h, c)")
        h, c = (None, None) if hx is None else hx
        return _lstm_step(x, h, c, self._weights())
