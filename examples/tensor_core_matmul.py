"""A matrix product of half floats with fl.dot, which a GPU runs on its tensor cores."""

from typing import Any

import numpy as np

import ferrule.lang as fl
from ferrule.driver import Buffer
from ferrule.tensor import defaults

m, k, n = fl.Dim("m"), fl.Dim("k"), fl.Dim("n")
SIDE, DEPTH, THREADS = 64, 32, 128


def stage(tile: Any, matrix: Any, top: int, left: int) -> None:
    """The block copies a part of `matrix`, with zeros past its edges."""
    for place in range(fl.thread_idx.x, tile.size, THREADS):
        i, j = divmod(place, tile.shape[1])
        is_inside = top + i < matrix.shape[0] and left + j < matrix.shape[1]
        tile[i, j] = matrix[top + i, left + j] if is_inside else 0.0


@fl.kernel
def matmul_kernel(c: fl.Out[None, m, n], a: fl.In[None, m, k], b: fl.In[None, k, n]) -> None:
    top, left = fl.block_idx.y * SIDE, fl.block_idx.x * SIDE
    a_tile = fl.shared(a.dtype, SIDE, DEPTH)
    b_tile = fl.shared(b.dtype, DEPTH, SIDE)

    total = fl.tile_zeros(SIDE, SIDE)
    for start in range(0, k, DEPTH):
        stage(a_tile, a, top, start)
        stage(b_tile, b, start, left)
        fl.barrier()
        total = fl.dot(a_tile, b_tile, total)
        fl.barrier()
    rows, columns = fl.tile_indices(SIDE, SIDE)
    for row, column, value in zip(top + rows, left + columns, total, strict=True):
        if row < m and column < n:
            c[row, column] = value


@fl.op
def matmul(c: fl.Out[None, m, n], a: fl.In[None, m, k], b: fl.In[None, k, n]) -> None:
    grid = (fl.ceildiv(n, SIDE), fl.ceildiv(m, SIDE))
    fl.launch(matmul_kernel, grid=grid, block=THREADS)(c, a, b)


def main() -> None:
    _, device = defaults()
    random = np.random.default_rng(0)
    a, b = (random.random(shape).astype(np.float16) for shape in ((70, 45), (45, 100)))
    c = Buffer.zeros((70, 100), "float32", device)
    matmul(c, Buffer(a, device), Buffer(b, device))
    np.testing.assert_allclose(c.to_numpy(), a.astype(np.float32) @ b.astype(np.float32), 1e-5)
    print(f"70 x 45 x 100 on {device} matches NumPy")


if __name__ == "__main__":
    main()
