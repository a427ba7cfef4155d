"""Which ops PyTorch rewrites as simpler ones before Ferrule sees them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from ferrule.torch._rules import RULES
from ferrule.torch._rules.table import operators
from ferrule.torch._sizes import inverse, memory_order

# Beyond the core set.
_FURTHER = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional
    _native_batch_norm_legit _native_batch_norm_legit_functional _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d addmv as_strided_copy batch_norm_backward
    dist elu grid_sampler_2d ldexp leaky_relu linalg_vector_norm narrow_copy
    native_batch_norm native_group_norm permute_copy replication_pad1d_backward
    replication_pad2d_backward replication_pad3d_backward tril_indices triu_indices unbind_copy
    upsample_bicubic2d upsample_bilinear2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    upsample_trilinear3d view_copy
"""
# Rewritten, this would draw other numbers from the generator than it does in eager mode.
_KEPT = "bernoulli"


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """The mask does not wait for `x`, so drawing it in PyTorch does not cut the graph in two."""
    # Eager mode draws no numbers for these.
    if train is False or p == 0:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0, torch.zeros_like(x, dtype=torch.bool)
    if x.device.type != "cpu":
        return NotImplemented
    # Eager mode fills a tensor like `x`, in the order of its memory.
    order = memory_order(torch.empty_like(x)) or list(range(x.ndim))
    like = torch.empty([x.shape[axis] for axis in order], dtype=x.dtype)
    mask = torch.ops.aten.bernoulli.p(like, 1 - p).permute(inverse(order))
    return x * mask * (1 / (1 - p)), mask != 0


@functools.cache
def decompositions() -> dict[torch._ops.OpOverload, Callable[..., Any]]:
    table = {**core_aten_decompositions(), **get_decompositions(operators(_FURTHER))}
    table[torch.ops.aten.native_dropout.default] = _dropout
    kept = {*RULES, *operators(_KEPT)}
    return {op: function for op, function in table.items() if op not in kept}
