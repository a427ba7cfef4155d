"""Element types."""

from __future__ import annotations

import builtins
import enum
from typing import Any

import numpy as np
import numpy.typing as npt

from ferrule import _runtime
from ferrule._source import located
from ferrule.errors import DTypeError

__all__ = ["DType"]


class DType(enum.Enum):
    """The type of a tensor's elements."""

    bool = _runtime.dtype_code("bool")
    int8 = _runtime.dtype_code("int8")
    int16 = _runtime.dtype_code("int16")
    int32 = _runtime.dtype_code("int32")
    int64 = _runtime.dtype_code("int64")
    uint8 = _runtime.dtype_code("uint8")
    uint16 = _runtime.dtype_code("uint16")
    uint32 = _runtime.dtype_code("uint32")
    uint64 = _runtime.dtype_code("uint64")
    float16 = _runtime.dtype_code("float16")
    bfloat16 = _runtime.dtype_code("bfloat16")
    float32 = _runtime.dtype_code("float32")
    float64 = _runtime.dtype_code("float64")

    @classmethod
    def from_numpy(cls, dtype: DType | npt.DTypeLike) -> DType:
        """The DType for a NumPy dtype, a scalar type or a name."""
        if isinstance(dtype, DType):
            return dtype
        try:
            if dtype is not None:
                return cls["bfloat16" if dtype == "bfloat16" else np.dtype(dtype).name]
        except (KeyError, TypeError, ValueError):
            pass
        raise located(DTypeError, f"{dtype!r} is not a dtype that Ferrule supports")

    def to_numpy(self) -> np.dtype[Any]:
        """NumPy's dtype; that of ml_dtypes for bfloat16."""
        if self is DType.bfloat16:
            import ml_dtypes  # slow to import, and most programs do without it

            dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return dtype
        return np.dtype(self.name)

    @property
    def size_in_bytes(self) -> int:
        return _runtime.dtype_size(self.value)

    def is_float(self) -> builtins.bool:
        return "float" in self.name

    def is_integral(self) -> builtins.bool:
        return "int" in self.name

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType.{self.name}"


DTypeLike = DType | npt.DTypeLike
