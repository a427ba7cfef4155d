"""Resize and GridSample: weighted sums of neighbours, one axis after another."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import ferrule.functional as F
from ferrule._dim import Size
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import FormatError
from ferrule.onnx._files import Array
from ferrule.onnx._rules.table import Node, along, axis_of, require, rule, wide, with_size
from ferrule.onnx._values import numbers

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "ceil": np.ceil,
    "floor": np.floor,
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
}


def _cubic(where: Any, distance: Any, a: float) -> Any:
    """Keys' kernel, on arrays or on Tensors."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return where(distance <= 1, near, where(distance < 2, far, 0))


@dataclass
class _Stretch:
    """How one axis is resized. Its taps depend on sizes alone, so they become constants."""

    options: dict[str, Any]
    size: int
    count: int
    scale: float
    region: tuple[float, float]

    def coordinates(self) -> Any:
        """Where each result lies among the inputs."""
        mode, at = (
            self.options["coordinate_transformation_mode"],
            np.arange(self.count, dtype=float),
        )
        last, length = self.size - 1, self.scale * self.size
        start, end = self.region if mode == "tf_crop_and_resize" else (0, 1)
        if mode == "asymmetric":
            return at / self.scale
        if self.count == 1 and mode in (
            "align_corners",
            "pytorch_half_pixel",
            "tf_crop_and_resize",
        ):
            return at + (start + end) / 2 * last * (mode == "tf_crop_and_resize")
        if mode in ("align_corners", "tf_crop_and_resize"):
            return start * last + at * (end - start) * last / (self.count - 1)
        if mode == "tf_half_pixel_for_nn":
            return (at + 0.5) / self.scale
        require("half_pixel" in mode, f"the coordinate transformation {mode!r}")
        offset = self.size / 2 * (1 - self.count / length) if mode == "half_pixel_symmetric" else 0
        return offset + (at + 0.5) / self.scale - 0.5

    def taps(self) -> tuple[Array, Array]:
        """Positions and their weights, each [taps, count]."""
        options, at = self.options, self.coordinates()
        is_cubic = options["mode"] == "cubic"
        require(is_cubic or options["mode"] == "linear", f"the mode {options['mode']!r}")
        zoom = min(self.scale, 1) if options.get("antialias") else 1
        reach = math.ceil((1 + is_cubic) / zoom)
        positions = np.floor(at) + np.arange(1 - reach, reach + 1)[:, None]
        distance = abs(positions - at) * zoom
        weights = np.maximum(1 - distance, 0)
        if is_cubic:
            weights = _cubic(np.where, distance, options["cubic_coeff_a"])
        if options["exclude_outside"]:
            weights = np.where((positions >= 0) & (positions < self.size), weights, 0)
        total = weights.sum(0)
        return positions, weights / np.where(total == 0, 1, total)

    def apply(self, x: Tensor, axis: int) -> Tensor:
        def take(positions: Array) -> Tensor:
            return F.take(x, np.clip(positions, 0, self.size - 1).astype(np.int64), axis)

        if self.options["mode"] == "nearest":
            return take(_ROUNDINGS[self.options["nearest_mode"]](self.coordinates()))
        terms = [
            take(positions) * along(F.asarray(weights, x.dtype), axis, x.ndim)
            for positions, weights in zip(*self.taps(), strict=True)
        ]
        return sum(terms[1:], terms[0])


def _is_repetition(options: dict[str, Any], scale: float) -> bool:
    """Then the size may be symbolic."""
    mode, rounding = options["coordinate_transformation_mode"], options["nearest_mode"]
    is_centred = mode == "half_pixel" and rounding.startswith("round")
    is_floored = mode == "asymmetric" and rounding == "floor"
    return options["mode"] == "nearest" and scale == int(scale) and (is_centred or is_floored)


def _scales_for(sizes: list[Size], wanted: list[Size], policy: str) -> list[float]:
    scales = [
        1 if old == new else operator.index(new) / max(operator.index(old), 1)
        for old, new in zip(sizes, wanted, strict=True)
    ]
    if policy == "stretch":
        return scales
    return [(min if policy == "not_larger" else max)(scales)] * len(scales)


@rule(
    "Resize",
    numbers="scales",
    sizes="sizes",
    reads="antialias coordinate_transformation_mode cubic_coeff_a exclude_outside "
    "mode nearest_mode",
)
def _resize(
    node: Node,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    extrapolation_value: float,
    axes: Any = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    options, dtype = node.attributes, x.dtype
    axes = [axis_of(axis, x.ndim) for axis in axes or range(x.ndim)]
    if bool(scales) == bool(sizes) or len(scales or sizes) != len(axes):
        raise FormatError(f"it needs either scales or sizes, for {len(axes)} axes")
    crops = options["coordinate_transformation_mode"] == "tf_crop_and_resize"
    region = numbers(node.inputs[1]).tolist() if crops and node.inputs[1] else []
    region = region or [0] * len(axes) + [1] * len(axes)
    scales = scales or _scales_for(
        [x.shape[axis] for axis in axes], sizes, keep_aspect_ratio_policy
    )

    x, outside = x if options["mode"] == "nearest" else wide(x), []
    for index, (axis, scale) in enumerate(zip(axes, scales, strict=True)):
        ends = region[index], region[len(axes) + index]
        if scale == 1 and ends == (0, 1):
            continue
        if _is_repetition(options, scale):
            x = F.repeat(x, int(scale), axis)
            continue
        size = operator.index(x.shape[axis])
        # Scales are float32, and so is their product with a size.
        count = int(size * scale + 0.5) if sizes else int(np.float32(size) * np.float32(scale))
        stretch = _Stretch(options, size, count, scale, ends)
        x = stretch.apply(x, axis)
        if crops:
            at = stretch.coordinates()
            outside.append(along(F.asarray((at < 0) | (at > size - 1)), axis, x.ndim))
    for mask in outside:
        x = F.where(mask, extrapolation_value, x)
    if x.dtype.is_float() and dtype.is_integral():
        x = F.round(x)
    return x.astype(dtype)


def _reflected(at: Tensor, low: Any, span: Any) -> Tensor:
    return F.where(span == 0, low, low + span - abs((at - low) % (2 * span) - span))


def _grid_taps(
    grid: Tensor, size: Size, mode: str, padding_mode: str, align_corners: int
) -> list[tuple[Tensor, Tensor]]:
    """Along one axis: positions inside the image, and their weights."""
    extent = F.full((), size, grid.dtype, grid.device)
    low, span = (0.0, extent - 1) if align_corners else (-0.5, extent)

    def confined(at: Tensor) -> Tensor:
        return F.clip(
            _reflected(at, low, span) if padding_mode == "reflection" else at, 0, extent - 1
        )

    at = low + (grid + 1) / 2 * span
    is_cubic = mode.endswith("cubic")
    if padding_mode != "zeros" and not is_cubic:
        at = confined(at)
    if mode == "nearest":
        taps = [(F.round(at), F.ones_like(at))]
    else:
        positions = [F.floor(at) + offset for offset in range(-is_cubic, 2 + is_cubic)]
        taps = [
            (each, _cubic(F.where, abs(each - at), -0.75) if is_cubic else 1 - abs(each - at))
            for each in positions
        ]
    if padding_mode == "zeros":
        taps = [(each, F.where((each >= 0) & (each < extent), weight, 0)) for each, weight in taps]
    return [(confined(each).astype(DType.int64), weight) for each, weight in taps]


@rule("GridSample")
def _grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: int
) -> Tensor:
    # The grid lists the last axis first.
    coordinates = reversed(F.unstack(wide(with_size(grid, 0, x.shape[0])), -1))
    taps = [
        _grid_taps(each, size, mode, padding_mode, align_corners)
        for each, size in zip(coordinates, x.shape[2:], strict=True)
    ]
    images = along(F.arange(x.shape[0], device=x.device), 0, grid.ndim - 1)
    pixels, terms = F.moveaxis(x, 1, -1), []
    for corner in itertools.product(*taps):
        positions, weights = zip(*corner, strict=True)
        terms.append(
            pixels[(images, *positions)] * math.prod(weights[1:], start=weights[0])[..., None]
        )
    return F.moveaxis(sum(terms[1:], terms[0]), -1, 1).astype(x.dtype)
