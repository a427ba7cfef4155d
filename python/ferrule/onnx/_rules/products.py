"""Matrix products and Einsum."""

from __future__ import annotations

import math
from collections import Counter

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.errors import FormatError
from ferrule.onnx._rules.table import aligned, along, common_size, rule, with_size


@rule("MatMul")
def matmul(x: Tensor, y: Tensor) -> Tensor:
    return F.matmul(*aligned(x, y, core_axes=2))


@rule("Gemm")
def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    result = (a.mT if transA and a.ndim > 1 else a) @ (b.T if transB else b)
    if alpha != 1:
        result = result * alpha
    if c is not None and beta != 0:
        result = F.add(*aligned(result, c if beta == 1 else c * beta))
    return result.astype(a.dtype)


# A tensor, with a label for each axis.
_Term = tuple[Tensor, list[str]]


def _labels(text: str, count: int) -> list[str]:
    """An ellipsis stands for `count` axes, which are numbered from the last."""
    before, ellipsis, after = text.partition("...")
    return [*before, *(str(n) for n in range(count, 0, -1) if ellipsis), *after]


def _without_repeats(x: Tensor, labels: list[str]) -> _Term:
    """A repeated label takes the diagonal."""
    distinct = list(dict.fromkeys(labels))
    if distinct == labels:
        return x, labels
    key = [
        along(F.arange(x.shape[labels.index(label)]), distinct.index(label), len(distinct))
        for label in labels
    ]
    return x[tuple(key)], distinct


def _keeping(term: _Term, wanted: list[str]) -> _Term:
    """With the axes in the order of `wanted`, and summed over the others."""
    x, labels = term
    kept = [label for label in wanted if label in labels]
    summed = [label for label in labels if label not in wanted]
    x = F.permute_dims(x, [labels.index(label) for label in kept + summed])
    return F.sum(x, range(len(kept), x.ndim), dtype=x.dtype), kept


def _contract(left: _Term, right: _Term, needed: list[str]) -> _Term:
    shared = [label for label in left[1] if label in right[1]]
    batch = [label for label in shared if label in needed]
    inner = [label for label in shared if label not in needed]
    rows = [label for label in left[1] if label in needed and label not in shared]
    columns = [label for label in right[1] if label in needed and label not in shared]
    x, _ = _keeping(left, batch + rows + inner)
    y, _ = _keeping(right, batch + inner + columns)

    front, middle, back = len(batch), len(batch + rows), len(batch + inner)
    height, depth, width = x.shape[front:middle], x.shape[middle:], y.shape[back:]
    x = x.reshape(*x.shape[:front], math.prod(height), math.prod(depth))
    y = y.reshape(*y.shape[:front], math.prod(depth), math.prod(width))
    return (x @ y).reshape([*x.shape[:front], *height, *width]), batch + rows + columns


def _with_common_sizes(terms: list[_Term]) -> list[_Term]:
    """An axis of size 1 broadcasts against others with its label."""
    result = []
    for x, labels in terms:
        sizes = [
            common_size([y.shape[own.index(label)] for y, own in terms if label in own])
            for label in labels
        ]
        for axis, size in enumerate(sizes):
            x = with_size(x, axis, size)
        result.append((F.broadcast_to(x, sizes), labels))
    return result


@rule("Einsum")
def _einsum(*operands: Tensor, equation: str) -> Tensor:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(operands):
        raise FormatError(f"{equation!r} does not have {len(operands)} operands")
    spans = [x.ndim - len(text) + 3 for x, text in zip(operands, texts, strict=True)]
    terms = [(x, _labels(t, n)) for x, t, n in zip(operands, texts, spans, strict=True)]
    if not arrow:
        counts = Counter(filter(str.isalpha, inputs))
        output = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    wanted = _labels(
        output, max((n for n, t in zip(spans, texts, strict=True) if "..." in t), default=0)
    )
    present = {label for _, labels in terms for label in labels}
    if any(x.ndim != len(labels) for x, labels in terms) or not present.issuperset(wanted):
        raise FormatError(f"{equation!r} does not fit the ranks {[x.ndim for x in operands]}")

    result, *rest = _with_common_sizes([_without_repeats(*term) for term in terms])
    while rest:
        term, *rest = rest
        result = _contract(result, term, wanted + [label for _, own in rest for label in own])
    return _keeping(result, wanted)[0]
