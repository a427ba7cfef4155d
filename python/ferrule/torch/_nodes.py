"""Questions about the nodes of an FX graph of ATen ops."""

from __future__ import annotations

import functools
import operator
import os
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Node

import ferrule
from ferrule.torch._rules import RULES
from ferrule.torch._tensors import obstacle

ITEM = torch.ops.aten._local_scalar_dense.default
WRITE = torch.ops.aten.copy_.default
_LIBRARIES = tuple(each.__path__[0] + os.sep for each in (torch, ferrule))


def traced_value(node: Node) -> Any:
    return node.meta.get("val")


def tensors_of(node: Node) -> Iterator[torch.Tensor]:
    value = traced_value(node)
    values = value if isinstance(value, tuple | list) else [value]
    return (each for each in values if isinstance(each, torch.Tensor))


def maker(node: Node) -> Node:
    """The op that a node is, or is one result of."""
    return node.args[0] if node.target is operator.getitem else node


def called_op(node: Node) -> object:
    """An op that changes its arguments, or has an effect, is wrapped in one that does not."""
    if str(node.target) == "with_effects":
        return node.args[1]
    return node.args[0] if str(node.target).startswith("auto_functionalized") else node.target


def is_view(node: Node) -> bool:
    op = maker(node).target
    is_alias = getattr(op, "is_view", False) or op is torch.ops.aten._unsafe_view.default
    return bool(is_alias) and op in RULES


def is_bookkeeping(node: Node) -> bool:
    """An input, or arithmetic or an assertion on sizes and numbers: it computes no tensor."""
    if node.op != "call_function":
        return True
    if node.target is ITEM or "assert" in str(node.target):
        return True
    reads_tensors = any(any(True for _ in tensors_of(each)) for each in node.all_input_nodes)
    is_about_sizes = not reads_tensors or str(node.target).startswith("aten.sym_")
    return is_about_sizes and not list(tensors_of(node))


def is_op(node: Node) -> bool:
    return node.target is not operator.getitem and not is_bookkeeping(node)


def refusal(node: Node) -> str | None:
    """Why Ferrule cannot run an op, as far as that shows before trying."""
    if node.target not in RULES and node.target is not WRITE:
        return ""
    tensors = [tensor for each in (node, *node.all_input_nodes) for tensor in tensors_of(each)]
    return next(filter(None, map(obstacle, tensors)), None)


@functools.lru_cache(maxsize=1024)
def _innermost_user_frame(stack: str) -> tuple[str, int]:
    frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', stack)]
    own = [frame for frame in frames if not frame[0].startswith(_LIBRARIES)]
    return (own or frames or [("<graph>", 0)])[-1]


def location(node: Node) -> tuple[str, int]:
    return _innermost_user_frame(node.meta.get("stack_trace") or "")


def describe_refusals(refused: dict[Node, str]) -> dict[str, Node]:
    """Each op, with the case of it that is lacking, and the first node that needs that."""
    found: dict[str, Node] = {}
    for node, case in refused.items():
        op = called_op(node)
        found.setdefault(f"{op} ({case})" if case else str(op), node)
    return found


def list_refusals(refused: dict[Node, str]) -> str:
    return "".join(
        "\n  {}:{}: {}".format(*location(node), op)
        for op, node in describe_refusals(refused).items()
    )
