"""Kernels for Triton to compile. Its PTX is known to be right on hardware."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, FLIPPED: tl.constexpr):
    """One M x N tile of a product of inner size `k`. FLIPPED operands are stored transposed."""
    rows, columns, steps = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    result: tl.constexpr = c.dtype.element_ty
    total = tl.zeros((M, N), tl.float32 if result.primitive_bitwidth == 16 else result)
    for start in range(0, k, K):
        inner = start + steps
        left = (
            rows[:, None] + inner[None, :] * M
            if FLIPPED & 1
            else rows[:, None] * k + inner[None, :]
        )
        right = (
            inner[:, None] + columns[None, :] * k
            if FLIPPED & 2
            else inner[:, None] * N + columns[None, :]
        )
        x = tl.load(a + left, mask=inner[None, :] < k, other=0.0)
        y = tl.load(b + right, mask=inner[:, None] < k, other=0.0)
        total = tl.dot(x, y, total, out_dtype=total.dtype)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(result))


@triton.jit
def described_matmul(a, b, c, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    row, column = tl.program_id(0) * M, tl.program_id(1) * N
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        total = tl.dot(a.load([row, start]), b.load([start, column]), total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def attention(q, k, v, out, length, ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr):
    """Causal, with the softmax computed as the keys go by."""
    rows, width = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    queries = tl.load(q + rows[:, None] * WIDTH + width[None, :])
    peak = tl.full((ROWS,), -1e30, tl.float32)
    mass, total = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, length, KEYS):
        keys = start + tl.arange(0, KEYS)
        places = keys[:, None] * WIDTH + width[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + places)))
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mass, peak = mass * decay + tl.sum(weights, 1), new_peak
        total = tl.dot(weights.to(queries.dtype), tl.load(v + places), total * decay[:, None])
    tl.store(
        out + rows[:, None] * WIDTH + width[None, :], (total / mass[:, None]).to(queries.dtype)
    )
