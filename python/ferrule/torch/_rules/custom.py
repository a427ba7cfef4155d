"""The ops of a CustomOpLibrary join the graph around them, so that they can fuse with it."""

from __future__ import annotations

import copy
import dataclasses
import functools
from typing import Any

import torch
from torch.fx import Node

import ferrule.functional as F
from ferrule.lang._op import Op
from ferrule.torch._custom_op import REGISTERED, CustomOp, ferrule_value
from ferrule.torch._definitions import FromPython
from ferrule.torch._rules.table import RULES, Call


def _call(op: Op, names: list[str], call: Call, *args: Any) -> Any:
    given = dict(zip(names, args, strict=True))
    values = [
        given[each.name] for each in op.parameters if each.name in given and not each.is_const
    ]
    constants = {x.name: ferrule_value(given[x.name]) for x in op.parameters if x.is_const}
    return F.custom(op, values, parameters=constants)


def _updating(op: Op) -> Op:
    """What it leaves unwritten of an output keeps its value, as it does outside a graph."""
    changed = copy.copy(op)
    changed.parameters = [
        dataclasses.replace(each, annotation=dataclasses.replace(each.tensor, access="InOut"))
        if each.tensor and each.is_output
        else each
        for each in op.parameters
    ]
    return changed


def _add_rules(custom: CustomOp, op: Op) -> None:
    parameters = custom._parameters
    inputs = [each.name for each in parameters if not each.is_output]
    RULES[custom.functional_overload] = functools.partial(_call, op, inputs)
    everything = [each.name for each in parameters]
    RULES[custom._updating_overload] = functools.partial(_call, _updating(op), everything)


def _unwrap(node: Node, custom: CustomOp) -> None:
    """PyTorch wraps a call that writes. That is undone where it writes whole, distinct tensors."""
    given, names = dict(node.kwargs), custom._form.keywords
    bases = given.pop("_all_bases")
    order = [given.pop(f"_{names[i]}_base_index") for i in custom._written]
    if order != list(range(len(bases))) or not given.keys() <= set(names):
        return
    given |= {names[i]: base for i, base in zip(custom._written, bases, strict=True)}
    node.target, node.kwargs = custom._updating_overload, {}
    node.args = tuple(given[name] for name in names)
    node.meta["val"] = list(node.meta["val"][1:])
    for user in list(node.users):
        user.args = node, user.args[1] - 1


def adopt_custom_ops(graph: torch.fx.Graph) -> None:
    for node in graph.nodes:
        is_wrapped = node.target is getattr(torch.ops.higher_order, "auto_functionalized_v2", None)
        custom = REGISTERED.get(node.args[0] if is_wrapped else node.target)
        if custom is not None and isinstance(custom._definition, FromPython):
            _add_rules(custom, custom._definition.op)
            if is_wrapped:
                _unwrap(node, custom)
