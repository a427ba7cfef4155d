"""A matrix product whose blocks stage tiles of both factors in shared memory."""

import numpy as np

import ferrule.lang as fl
from ferrule.driver import Buffer
from ferrule.tensor import defaults

m, k, n = fl.Dim("m"), fl.Dim("k"), fl.Dim("n")


@fl.kernel
def matmul_kernel(
    c: fl.Out[fl.f32, m, n], a: fl.In[fl.f32, m, k], b: fl.In[fl.f32, k, n], tile: fl.Const[int]
) -> None:
    x, y = fl.thread_idx.x, fl.thread_idx.y
    row, column = fl.block_idx.y * tile + y, fl.block_idx.x * tile + x
    a_tile = fl.shared(fl.f32, tile, tile)
    b_tile = fl.shared(fl.f32, tile, tile)

    total = 0.0
    for start in range(0, k, tile):
        a_tile[y, x] = a[row, start + x] if row < m and start + x < k else 0.0
        b_tile[y, x] = b[start + y, column] if start + y < k and column < n else 0.0
        fl.barrier()
        for i in range(tile):
            total += a_tile[y, i] * b_tile[i, x]
        fl.barrier()
    if row < m and column < n:
        c[row, column] = total


@fl.op
def matmul(
    c: fl.Out[fl.f32, m, n],
    a: fl.In[fl.f32, m, k],
    b: fl.In[fl.f32, k, n],
    tile: fl.Const[int] = 16,
) -> None:
    grid = (fl.ceildiv(n, tile), fl.ceildiv(m, tile))
    fl.launch(matmul_kernel, grid=grid, block=(tile, tile))(c, a, b, tile)


def main() -> None:
    _, device = defaults()
    random = np.random.default_rng(0)
    a, b = random.random((70, 45), np.float32), random.random((45, 100), np.float32)
    c = Buffer.zeros((70, 100), "float32", device)
    matmul(c, Buffer(a, device), Buffer(b, device))
    np.testing.assert_allclose(c.to_numpy(), a @ b, rtol=1e-5)
    print(f"70 x 45 x 100 on {device} matches NumPy")


if __name__ == "__main__":
    main()
