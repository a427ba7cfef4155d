"""MiniLM and ResNet-18 written out once, for the peers that cannot import them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from models import MiniLM, Published
from workloads import Array

BERT_EPSILON, BATCH_NORM_EPSILON = 1e-12, 1e-5


class Ops(NamedTuple):
    """What a peer supplies, beyond its values' operators and `reshape`."""

    constant: Callable[[Array], Any]
    to_float: Callable[[Any], Any]
    take: Callable[[Any, Any], Any]  # rows
    permute: Callable[[Any, list[int]], Any]
    mean: Callable[[Any, int], Any]
    softmax: Callable[[Any], Any]
    layer_norm: Callable[[Any, Any, Any, float], Any]
    gelu: Callable[[Any], Any]  # the exact one
    relu: Callable[[Any], Any]
    convolve: Callable[[Any, Any, int, int], Any]  # NHWC with HWIO, a stride and a padding
    max_pool: Callable[[Any, int, int, int], Any]  # NHWC, a size, a stride and a padding


def _linear(ops: Ops, weights: dict[str, Array], x: Any, name: str) -> Any:
    return x @ ops.constant(weights[f"{name}.weight"].T) + ops.constant(weights[f"{name}.bias"])


def _minilm(
    work: MiniLM, weights: dict[str, Array], ops: Ops, tokens: Any, mask: Any, types: Any
) -> Any:
    linear, head_width = partial(_linear, ops, weights), work.WIDTH // work.HEADS

    def norm(x: Any, name: str) -> Any:
        scale, shift = (ops.constant(weights[f"{name}.LayerNorm.{p}"]) for p in ("weight", "bias"))
        return ops.layer_norm(x, scale, shift, BERT_EPSILON)

    def heads(x: Any, name: str, order: list[int]) -> Any:
        split = linear(x, name).reshape((work.batch, work.tokens, work.HEADS, head_width))
        return ops.permute(split, order)

    def table(name: str, rows: int | None = None) -> Any:
        return ops.constant(weights[f"embeddings.{name}_embeddings.weight"][:rows])

    x = ops.take(table("word"), tokens) + ops.take(table("token_type"), types)
    x = norm(x + table("position", work.tokens), "embeddings").reshape((-1, work.WIDTH))
    hidden = ((ops.to_float(mask) - 1) * 1e30).reshape((work.batch, 1, 1, work.tokens))
    for layer in (f"encoder.layer.{number}" for number in range(work.LAYERS)):
        queries = heads(x, f"{layer}.attention.self.query", [0, 2, 1, 3])
        keys = heads(x, f"{layer}.attention.self.key", [0, 2, 3, 1])
        values = heads(x, f"{layer}.attention.self.value", [0, 2, 1, 3])
        mixed = ops.softmax(queries @ keys * head_width**-0.5 + hidden) @ values
        mixed = ops.permute(mixed, [0, 2, 1, 3]).reshape((-1, work.WIDTH))
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = ops.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(x + linear(wide, f"{layer}.output.dense"), f"{layer}.output")
    return x.reshape((work.batch, work.tokens, work.WIDTH))


def _resnet18(work: Published, weights: dict[str, Array], ops: Ops, image: Any) -> Any:
    def convolve(x: Any, name: str, norm: str, stride: int = 1) -> Any:
        """With the batch norm folded in, as ONNX's exporter does for the other peers."""
        variance = weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON
        scale = weights[f"{norm}.weight"] / np.sqrt(variance)
        shift = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        filters = weights[f"{name}.weight"].transpose(2, 3, 1, 0) * scale
        return ops.convolve(x, ops.constant(filters), stride, len(filters) // 2) + ops.constant(
            shift
        )

    x = ops.relu(convolve(ops.permute(image, [0, 2, 3, 1]), "conv1", "bn1", stride=2))
    x = ops.max_pool(x, 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = ops.relu(convolve(x, f"{block}.conv1", f"{block}.bn1", stride))
        if stride > 1:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = ops.relu(x + convolve(y, f"{block}.conv2", f"{block}.bn2"))
    channels = weights["fc.weight"].shape[1]
    pooled = ops.mean(x.reshape((work.batch, -1, channels)), 1)
    return _linear(ops, weights, pooled.reshape((work.batch, channels)), "fc")


def forward_of(work: Published) -> Callable[..., Any]:
    """A function of a peer's Ops and the inputs."""
    if isinstance(work, MiniLM):
        return partial(_minilm, work, work.weights())
    return partial(_resnet18, work, work.weights())
