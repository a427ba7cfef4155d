"""Hand-written kernels as an op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ferrule._tensor import Tensor
from ferrule._types import TensorType


def custom(
    op: object,
    values: Sequence[object],
    out_types: Sequence[TensorType] | None = None,
    parameters: Mapping[str, object] | None = None,
) -> list[Tensor]:
    """Run an op of `ferrule.lang`. Gives a tensor for each of its `Out` and `InOut` parameters.

    values: its other arrays and its run-time scalars, in order. None of them changes.
    out_types: a type for each `Out`. By default it is as annotated, or else the first array's.
    parameters: its constants, by name.
    """
    from ferrule.lang import _custom

    return _custom.custom(op, values, out_types, parameters)
