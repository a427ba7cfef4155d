"""Drawing 2-D Gaussians, and the gradient of that. splat.py fits an image with them.

A Gaussian is a row of eight numbers: its centre (x, y), the entries (a, b, c) of its inverse
covariance [[a, b], [b, c]], and its colour. A pixel is the background plus the colours, each
times its Gaussian's height there.
"""

import math
from typing import Any

import ferrule.lang as fl

count, height, width = fl.Dim("count"), fl.Dim("height"), fl.Dim("width")
Image = fl.f32, height, width, 3
Gaussians = fl.f32, count, 8

TILE = 16
# In standard deviations. The height is lowered to reach 0 there, so the picture has no steps.
REACH = 3.0
HEIGHT_AT_REACH = math.exp(-(REACH**2) / 2)


def bell(gaussian: Any, dx: Any, dy: Any) -> Any:
    a, b, c = gaussian[2:5]
    return fl.exp(-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy)


def box_around(gaussian: Any, image: Any) -> Any:
    """The first column and row that it reaches, and those after the last."""
    x, y, a, b, c = gaussian[0:5]
    radii = REACH * fl.sqrt(fl.vector(c, a) / (a * c - b * b))
    centre, limit = fl.vector(x, y), fl.vector(image.shape[1], image.shape[0])
    first, end = fl.ceil(centre - radii), fl.floor(centre + radii) + 1
    return (*fl.clip(fl.i32(first), 0, limit), *fl.clip(fl.i32(end), 0, limit))


@fl.kernel
def draw_tile(image: fl.Out[Image], gaussians: fl.In[Gaussians], background: fl.In[Image]) -> None:
    """A thread has a pixel. The block fetches Gaussians in batches, and notes which reach it."""
    left, top = fl.block_idx.x * TILE, fl.block_idx.y * TILE
    x, y = left + fl.thread_idx.x, top + fl.thread_idx.y
    thread = fl.thread_idx.y * TILE + fl.thread_idx.x
    batch = fl.shared(fl.f32, TILE * TILE, 8)
    reaches = fl.shared(fl.bool_, TILE * TILE)

    colour = fl.vector(0.0, 0.0, 0.0)
    for start in range(0, count, TILE * TILE):
        if start + thread < count:
            fetched = gaussians[start + thread, :]
            x0, y0, x1, y1 = box_around(fetched, image)
            batch[thread, :] = fetched
            reaches[thread] = x0 < left + TILE and left < x1 and y0 < top + TILE and top < y1
        fl.barrier()
        for i in range(min(TILE * TILE, count - start)):
            if reaches[i]:
                gaussian = batch[i, :]
                weight = bell(gaussian, x - gaussian[0], y - gaussian[1]) - HEIGHT_AT_REACH
                colour += max(weight, 0) * gaussian[5:8]
        fl.barrier()
    if x < width and y < height:
        image[y, x, :] = background[y, x, :] + colour


@fl.op
def draw(image: fl.Out[Image], gaussians: fl.In[Gaussians], background: fl.In[Image]) -> None:
    grid = (fl.ceildiv(width, TILE), fl.ceildiv(height, TILE))
    fl.launch(draw_tile, grid=grid, block=(TILE, TILE))(image, gaussians, background)


@fl.kernel
def gather_gradient(
    gradients: fl.Out[Gaussians], gaussians: fl.In[Gaussians], image_gradient: fl.In[Image]
) -> None:
    """A warp has a Gaussian, and its lanes share the pixels that it reaches."""
    gaussian = gaussians[fl.block_idx.x, :]
    a, b, c = gaussian[2:5]
    x0, y0, x1, y1 = box_around(gaussian, image_gradient)
    total = fl.vector([0.0] * 8)
    for y in range(y0, y1):
        for start in range(x0, x1, fl.WARP_SIZE):
            x = start + fl.thread_idx.x
            dx, dy = x - gaussian[0], y - gaussian[1]
            level = bell(gaussian, dx, dy)
            if x < x1 and level > HEIGHT_AT_REACH:
                pixel = image_gradient[y, x, :]
                slopes = a * dx + b * dy, b * dx + c * dy, -dx * dx / 2, -dx * dy, -dy * dy / 2
                shape = level * (pixel @ gaussian[5:8]) * fl.vector(slopes)
                total += fl.vector(*shape, *((level - HEIGHT_AT_REACH) * pixel))
    total = fl.warp_sum(total)
    if fl.thread_idx.x == 0:
        gradients[fl.block_idx.x, :] = total


@fl.op
def draw_backward(
    gradients: fl.Out[Gaussians], gaussians: fl.In[Gaussians], image_gradient: fl.In[Image]
) -> None:
    fl.launch(gather_gradient, grid=count, block=fl.WARP_SIZE)(gradients, gaussians, image_gradient)
