"""fl.dot on tiles in shared memory."""

import numpy as np
import pytest

import ferrule.lang as fl
from ferrule import simulator
from harness import assert_near, exact, sample
from launching import launch
from test_lang_errors import IN_KERNEL, check_refused


def staged(x):
    tile, width, height = fl.shared(x.dtype, *x.shape), fl.block_dim.x, fl.block_dim.y
    for i in range(fl.thread_idx.y * width + fl.thread_idx.x, x.size, width * height):
        tile.flat[i] = x.flat[i]
    return tile


def product_op(rows, columns, depth, block, flips):
    left, right = (
        (rows, depth)[:: -1 if flips[0] else 1],
        (depth, columns)[:: -1 if flips[1] else 1],
    )

    @fl.kernel
    def kernel(out: fl.Out, a: fl.In[None, left[0], left[1]], b: fl.In[None, right[0], right[1]]):
        a_tile, b_tile = staged(a), staged(b)
        fl.barrier()
        x, y = a_tile.T if flips[0] else a_tile, b_tile.T if flips[1] else b_tile
        i, j = fl.tile_indices(rows, columns)
        # The kernel's own reads must follow a swizzle too.
        out[i, j] = fl.dot(x, y, -(x @ y) / 2 + i) + a_tile[left[0] - 1, 3]

    @fl.op
    def op(out: fl.Out, a: fl.In, b: fl.In):
        fl.launch(kernel, grid=1, block=block)(out, a, b)

    return op, left, right


@pytest.mark.parametrize(
    ("dtype", "sizes", "block", "flips", "on_tensor_cores"),
    [
        ("bfloat16", (32, 64, 32), 128, (0, 0), True),
        ("float16", (32, 32, 128), (16, 4), (1, 1), True),
        ("bfloat16", (48, 16, 48), 64, (0, 1), True),
        ("float16", (16, 16, 5), 64, (0, 0), False),
        ("float32", (16, 32, 16), 64, (1, 0), False),
        ("float16", (5, 6, 16), 10, (0, 1), False),
    ],
)
def test_products(device, dtype, sizes, block, flips, on_tensor_cores):
    op, left, right = product_op(*sizes, block, flips)
    a, b, out = sample(dtype, *left), sample(dtype, *right, seed=1), np.zeros(sizes[:2], "float32")
    x, y = (exact(each.T if flip else each) for each, flip in zip((a, b), flips, strict=True))
    expected = x @ y / 2 + np.arange(sizes[0])[:, None] + exact(a)[-1, 3]
    assert_near(launch(device, op, out, a, b), expected, "float32", ulps=64, scale=8)
    if getattr(device, "is_simulated", False):
        with simulator.count() as kernels:
            launch(device, op, out, a, b)
        assert bool(kernels[0].tensor_instructions) == on_tensor_cores
        assert kernels[0].bank_conflicts == 0 or sizes[1] < 64


TILE = "a = fl.shared(fl.f16, 4, 2)\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("fl.dot(square, square)", "two fl.shared arrays of rank 2, not the array 'square'"),
        (TILE + "a @ a  #", "the array 'a' is 4 x 2 and the array 'a' is 4 x 2"),
        (TILE + "a @ fl.shared(fl.f32, 2, 2)  #", "both be f16, bf16 or f32, not float16 and"),
        (TILE + "fl.dot(a, a.T, 0.0)  #", "use fl.tile_zeros(4, 4)"),
        (TILE + "a.T[0, 0]  #", "serves only in fl.dot"),
        (TILE + "a.T[0, 0] = 1.0  #", "serves only in fl.dot"),
        ("fl.tile_zeros(16, 16)", "1 threads cannot share a tile of 16 x 16"),
        ("fl.tile_indices(i, 4)", "sizes are constants"),
    ],
)
def test_mistakes(source, message, tmp_path):
    check_refused(tmp_path, IN_KERNEL, source, message)


def test_the_block_must_be_constant(tmp_path):
    frame = IN_KERNEL.replace("block=1", "block=x.size")
    check_refused(tmp_path, frame, "fl.tile_zeros(4, 4)", "a block whose sizes are constants")
