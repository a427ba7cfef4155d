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


@triton.jit
def _tile_of_program(m, n, M: tl.constexpr, N: tl.constexpr):
    """Tiles go down bands of eight rows, as in Triton's tutorial."""
    down, across = tl.cdiv(m, M), tl.cdiv(n, N)
    top = tl.program_id(0) // (8 * across) * 8
    within, height = tl.program_id(0) % (8 * across), tl.minimum(down - top, 8)
    return (top + within % height) * M, within // height * N


@triton.jit
def tiled_matmul(
    a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr,
    FLIPPED: tl.constexpr, RAGGED: tl.constexpr,
):  # fmt: skip
    """A whole product. A FLIPPED `b` is stored transposed. Unless RAGGED, tiles divide sizes."""
    row, column = _tile_of_program(m, n, M, N)
    rows, columns, steps = row + tl.arange(0, M), column + tl.arange(0, N), tl.arange(0, K)
    read_rows, read_columns = rows % m if RAGGED else rows, columns % n if RAGGED else columns
    left = a + read_rows[:, None] * k + steps[None, :]
    if FLIPPED:
        right = b + steps[:, None] + read_columns[None, :] * k
    else:
        right = b + steps[:, None] * n + read_columns[None, :]
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        if RAGGED:
            x = tl.load(left, mask=steps[None, :] < k - start, other=0.0)
            y = tl.load(right, mask=steps[:, None] < k - start, other=0.0)
        else:
            x, y = tl.load(left), tl.load(right)
        total = tl.dot(x, y, total)
        left += K
        right += K if FLIPPED else K * n
    exists = (rows[:, None] < m) & (columns[None, :] < n) if RAGGED else None
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), mask=exists)


@triton.jit
def tiled_described_matmul(
    a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr,
    FLIPPED: tl.constexpr, RAGGED: tl.constexpr,
):  # fmt: skip
    """The same through tensor maps, which see to ragged edges."""
    row, column = _tile_of_program(m, n, M, N)
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        y = b.load([column, start]).T if FLIPPED else b.load([start, column])
        total = tl.dot(a.load([row, start]), y, total)
    c.store([row, column], total.to(c.dtype))


@triton.jit
def _take_keys(
    total,
    mass,
    peak,
    queries,
    rows,
    k,
    v,
    begin,
    end,
    scale,
    KEYS: tl.constexpr,
    WIDTH: tl.constexpr,
    IS_MASKED: tl.constexpr,
):
    for start in range(begin, end, KEYS):
        keys = tl.multiple_of(start, KEYS) + tl.arange(0, KEYS)
        places = keys[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + places)))
        if IS_MASKED:
            scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(scores * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
        mass, peak = mass * decay + tl.sum(weights, 1), new_peak
        total = tl.dot(weights.to(queries.dtype), tl.load(v + places), total * decay[:, None])
    return total, mass, peak


@triton.jit
def tiled_attention(
    q, k, v, out, length, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr
):
    """`scale` includes log2(e). Only the keys on the diagonal are masked."""
    first, head = (
        (tl.num_programs(0) - 1 - tl.program_id(0)) * ROWS,
        tl.program_id(1) * length * WIDTH,
    )
    rows = first + tl.arange(0, ROWS)
    places = head + rows[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries, k, v = tl.load(q + places), k + head, v + head
    total, mass = tl.zeros((ROWS, WIDTH), tl.float32), tl.zeros((ROWS,), tl.float32)
    peak = tl.full((ROWS,), -float("inf"), tl.float32)
    total, mass, peak = _take_keys(
        total, mass, peak, queries, rows, k, v, 0, first, scale, KEYS, WIDTH, False
    )
    total, mass, peak = _take_keys(
        total, mass, peak, queries, rows, k, v, first, first + ROWS, scale, KEYS, WIDTH, True
    )
    tl.store(out + places, (total / mass[:, None]).to(queries.dtype))
