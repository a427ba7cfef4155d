"""The ops, with the array API's names and NumPy's usual aliases. `ferrule.graph.ops` is this.

Inside a graph an op is recorded; outside one it runs at once. The elementwise functions (`add`,
`exp`, `where`...) come from the compiler's table when one is first asked for.
"""

from collections.abc import Callable as _Callable
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ferrule._ops.control import cond, scan, while_loop
from ferrule._ops.creation import (
    arange,
    asarray,
    bind_size,
    bound_size,
    eye,
    full,
    full_like,
    ones,
    ones_like,
    transfer_to,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ferrule._ops.custom import custom
from ferrule._ops.elementwise import (
    astype,
    clip,
    copy,
    gelu,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    positive,
    reciprocal,
    relu,
    result_type,
    sigmoid,
    silu,
    square,
)
from ferrule._ops.elementwise import table as _table
from ferrule._ops.indexing import (
    argwhere,
    nonzero,
    roll,
    scatter,
    scatter_add,
    take,
    take_along_axis,
)
from ferrule._ops.products import matmul, outer, vecdot
from ferrule._ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    cumsum,
    cumulative_sum,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from ferrule._ops.rows import (
    layer_norm,
    log_softmax,
    logsumexp,
    scaled_dot_product_attention,
    softmax,
)
from ferrule._ops.shapes import (
    broadcast_to,
    concat,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    pad,
    permute_dims,
    ravel,
    repeat,
    reshape,
    split,
    squeeze,
    stack,
    swapaxes,
    tile,
    unstack,
)
from ferrule._ops.sorting import argsort, sort, top_k
from ferrule._ops.windows import (
    argmax_pool,
    avg_pool,
    conv,
    conv_transpose,
    conv_weight_gradient,
    max_pool,
    sliding_window_view,
)
from ferrule._tensor import Tensor as _Tensor

amax = max
amin = min
cast = astype
concatenate = concat
constant = asarray
flatten = ravel
gather = take
transpose = permute_dims
unsqueeze = expand_dims

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmax_pool",
    "argmin",
    "argsort",
    "argwhere",
    "asarray",
    "astype",
    "avg_pool",
    "bind_size",
    "bound_size",
    "broadcast_to",
    "cast",
    "clip",
    "concat",
    "concatenate",
    "cond",
    "constant",
    "conv",
    "conv_transpose",
    "conv_weight_gradient",
    "copy",
    "count_nonzero",
    "cumsum",
    "cumulative_sum",
    "custom",
    "expand_dims",
    "eye",
    "flatten",
    "flip",
    "full",
    "full_like",
    "gather",
    "gelu",
    "layer_norm",
    "log_softmax",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "matmul",
    "matrix_transpose",
    "max",
    "max_pool",
    "mean",
    "min",
    "moveaxis",
    "nonzero",
    "ones",
    "ones_like",
    "outer",
    "pad",
    "permute_dims",
    "positive",
    "prod",
    "ravel",
    "reciprocal",
    "relu",
    "repeat",
    "reshape",
    "result_type",
    "roll",
    "scaled_dot_product_attention",
    "scan",
    "scatter",
    "scatter_add",
    "sigmoid",
    "silu",
    "sliding_window_view",
    "softmax",
    "sort",
    "split",
    "square",
    "squeeze",
    "stack",
    "std",
    "sum",
    "swapaxes",
    "take",
    "take_along_axis",
    "tile",
    "top_k",
    "transfer_to",
    "transpose",
    "tril",
    "triu",
    "unsqueeze",
    "unstack",
    "var",
    "vecdot",
    "while_loop",
    "zeros",
    "zeros_like",
]
if not _TYPE_CHECKING:
    # So that `import *` asks for the table too.
    _written = globals().pop("__all__")


def __getattr__(name: str) -> _Callable[..., _Tensor]:
    if name == "__all__":
        return __dir__()  # type: ignore[return-value]
    # Tools probe for private names, which must not load the compiler.
    if name.startswith("_") or name not in _table():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals().update(_table())
    return _table()[name]


def __dir__() -> list[str]:
    return sorted([*globals()["_written"], *_table()])
