"""Branches and loops, whose bodies arrive as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.torch._rules.table import RULES, Call, require

Body = Callable[..., Any]


def _truth(value: Any) -> Tensor:
    return F.astype(value, "bool").reshape() if isinstance(value, Tensor) else F.asarray(value)


def cond(call: Call, predicate: Any, then: Body, otherwise: Body, operands: Sequence[Any]) -> Any:
    return F.cond(_truth(predicate), lambda: then(*operands), lambda: otherwise(*operands))


def while_loop(
    call: Call, condition: Body, body: Body, carried: Sequence[Any], others: Sequence[Any]
) -> Any:
    require(all(isinstance(x, Tensor) for x in carried), "a loop that carries a Python number")
    return F.while_loop(
        lambda values: _truth(condition(*values, *others)[0]),
        lambda values: body(*values, *others),
        list(carried),
    )


RULES[torch.ops.higher_order.cond] = cond
RULES[torch.ops.higher_order.while_loop] = while_loop
