"""Adds a constant to a vector and to a matrix: with explicit kernels, and with `foreach`."""

import numpy as np

import ferrule
import ferrule.lang as fl
from ferrule.driver import Buffer
from ferrule.tensor import defaults

m, n = fl.Dim("m"), fl.Dim("n")


@fl.kernel
def add_const_kernel(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], const: fl.Const[int]) -> None:
    i = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    if i < x.shape[0]:
        out[i] = x[i] + const


@fl.op
def add_const(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], const: fl.Const[int]) -> None:
    fl.launch(add_const_kernel, grid=fl.ceildiv(x.shape[0], 32), block=32)(out, x, const)


@fl.kernel
def add_const_2d_kernel(
    out: fl.Out[fl.f32, m, n], x: fl.In[fl.f32, m, n], const: fl.Const[int]
) -> None:
    row = fl.block_idx.y * fl.block_dim.y + fl.thread_idx.y
    column = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    if row < m and column < n:
        out[row, column] = x[row, column] + const


@fl.op
def add_const_2d(out: fl.Out[fl.f32, m, n], x: fl.In[fl.f32, m, n], const: fl.Const[int]) -> None:
    grid = (fl.ceildiv(n, 32), fl.ceildiv(m, 8))
    fl.launch(add_const_2d_kernel, grid=grid, block=(32, 8))(out, x, const)


@fl.op
def add_const_foreach(out: fl.Out, x: fl.In, const: fl.Const[int]) -> None:
    """For any dtype and rank."""
    for i in fl.foreach(out):
        out[i] = x[i] + const


def main() -> None:
    _, device = defaults()
    for op, shape in [
        (add_const, (5,)),
        (add_const_foreach, (5,)),
        (add_const_2d, (2, 3)),
        (add_const_foreach, (2, 3)),
    ]:
        x = Buffer(np.arange(np.prod(shape), dtype=np.float32).reshape(shape), device)
        out = Buffer.zeros(shape, x.dtype, device)
        op(out, x, const=10)
        print(f"{op.name}: {out.to_numpy().tolist()}")

    before = ferrule.stats()["compiles"]
    for size in range(100):
        x = Buffer.zeros([size], "float32", device)
        add_const(x.copy(), x, const=10)
    print(f"100 more sizes took {ferrule.stats()['compiles'] - before} compilations on {device}")


if __name__ == "__main__":
    main()
