"""Compile a two-layer network in float32 and in bfloat16, and compare it with NumPy."""

import numpy as np
import numpy.typing as npt

import ferrule.functional as F
from ferrule.dtype import DType
from ferrule.graph import DeviceRef
from ferrule.nn import Linear, Module
from ferrule.tensor import Tensor, TensorType, default_dtype, defaults

TOLERANCES = {DType.float32: 1e-5, DType.bfloat16: 2e-2}


class MLP(Module):
    def __init__(self) -> None:
        self.fc1 = Linear(in_dim=10, out_dim=20, bias=True)
        self.fc2 = Linear(in_dim=20, out_dim=10, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.fc2(F.gelu(self.fc1(x), approximate="tanh"))
        return y


def with_numpy(model: MLP, x: npt.ArrayLike) -> npt.NDArray[np.float64]:
    w = {name: np.asarray(value, np.float64) for name, value in model.state_dict().items()}
    h = np.asarray(x, np.float64) @ w["fc1.weight"].T + w["fc1.bias"]
    h = 0.5 * h * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
    return np.asarray(h @ w["fc2.weight"].T + w["fc2.bias"])


def main() -> None:
    _, device = defaults()
    print(MLP())
    for dtype, tolerance in TOLERANCES.items():
        with default_dtype(dtype):
            model = MLP()
        compiled = model.compile(TensorType(dtype, (5, 10), device=DeviceRef.from_device(device)))
        x = Tensor(np.random.default_rng(0).standard_normal((5, 10)), dtype, device)
        error = np.abs(np.asarray(compiled(x), np.float64) - with_numpy(model, x)).max()
        if not error < tolerance:
            raise SystemExit(f"{dtype}: differs from NumPy by {error:.1e}")
        print(f"{dtype} on {x.device}: matches NumPy to {error:.1e}")


if __name__ == "__main__":
    main()
