"""A rule for each op that ONNX does not define by others, or that has a quicker form."""

from ferrule.onnx._rules import (  # noqa: F401 (each registers its rules)
    control,
    elementwise,
    indexing,
    normalization,
    products,
    quantization,
    recurrent,
    reductions,
    resampling,
    sequences,
    shapes,
    windows,
)
from ferrule.onnx._rules.table import RULES

__all__ = ["RULES"]
