"""Sequences of tensors, within a model and of a length that is known when it is imported."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.onnx._rules.table import Node, axis_of, only, rule
from ferrule.onnx._values import Value


@rule("SequenceConstruct SequenceEmpty")
def _construct(*tensors: Tensor, dtype: int = 0) -> list[Tensor]:
    return list(tensors)


@rule("SequenceLength", on_values=True)
def _length(node: Node, sequence: Value) -> Value:
    return node.importer.constant(np.array(len(sequence.tensor), np.int64))


@rule("SequenceAt", numbers="position")
def _at(sequence: list[Tensor], position: Any) -> Tensor:
    return sequence[int(only(position))]


@rule("SequenceInsert", numbers="position")
def _insert(sequence: list[Tensor], x: Tensor, position: Any = None) -> list[Tensor]:
    at = len(sequence) if position is None else only(position)
    return [*sequence[:at], x, *sequence[at:]]


@rule("SequenceErase", numbers="position")
def _erase(sequence: list[Tensor], position: Any = None) -> list[Tensor]:
    rest = list(sequence)
    del rest[-1 if position is None else only(position)]
    return rest


@rule("ConcatFromSequence")
def _join(sequence: list[Tensor], *, axis: int, new_axis: int) -> Tensor:
    return (F.stack if new_axis else F.concat)(sequence, axis)


@rule("SplitToSequence", sizes="split")
def _split(x: Tensor, split: Any = None, *, axis: int, keepdims: int) -> list[Tensor]:
    if isinstance(split, list):
        return F.split(x, sizes=split, axis=axis)
    if split is None and not keepdims:
        return list(F.unstack(x, axis))
    each = 1 if split is None else operator.index(split)
    size = operator.index(x.shape[axis_of(axis, x.ndim)])
    return F.split(x, range(each, size, each), axis)
