"""Random recurrences between random producers and consumers, against NumPy.

FERRULE_LOOP_SEEDS=first:end runs other seeds.
"""

import os
import random

import numpy as np
import pytest

import devices
from ferrule.graph import TensorType, ops
from harness import build, call
from plain_loops import Plain, leaves

SEEDS = range(*map(int, os.environ.get("FERRULE_LOOP_SEEDS", "0:24").split(":")))

# In all of these, the features are the last axis, and `w(m, n)` is a new weight.
STEPWISE = [
    lambda xp, x, w: xp.tanh(x),
    lambda xp, x, w: x * w(x.shape[-1]) + w(x.shape[-1]),
    lambda xp, x, w: x @ w(x.shape[-1], 33) + w(33),
    lambda xp, x, w: x @ w(2, x.shape[-1]).T,
    lambda xp, x, w: x @ w(x.shape[-1], 1),
    lambda xp, x, w: x - xp.max(x, axis=-1, keepdims=True),
    lambda xp, x, w: xp.exp(x) / xp.sum(xp.exp(x), axis=-1, keepdims=True),
    lambda xp, x, w: xp.concat([x, -x[..., :1]], axis=-1),
    lambda xp, x, w: xp.flip(x, -1),
    lambda xp, x, w: xp.cumsum(x, axis=-1) / 4,
    lambda xp, x, w: xp.take(x, np.arange(x.shape[-1]) // 2, axis=-1),
    lambda xp, x, w: x + xp.mean(x, axis=0, keepdims=True),
    lambda xp, x, w: x + xp.flip(x, 0),
]


def gated(xp, h, x, w):
    width = h.shape[-1]
    gates = h @ w(width, 2 * width) + x @ w(x.shape[-1], 2 * width)
    return xp.tanh(gates[..., :width]) * h + xp.tanh(gates[..., width:])


CELLS = [
    lambda xp, h, x, w: xp.tanh(h @ w(h.shape[-1], h.shape[-1]) + x @ w(x.shape[-1], h.shape[-1])),
    lambda xp, h, x, w: 0.5 * h + x[..., :1],
    lambda xp, h, x, w: xp.scatter(h, (..., 0), h[..., -1] * 0.5 + x[..., 0]),
    lambda xp, h, x, w: xp.tanh(xp.flip(h, -1) + xp.sum(x, axis=-1, keepdims=True)),
    lambda xp, h, x, w: xp.tanh(h + xp.mean(x) + xp.flip(h, 0)),
    lambda xp, h, x, w: xp.tanh(w(h.shape[-1], h.shape[-1]) @ h.T + x[..., 0]).T,
    lambda xp, h, x, w: xp.tanh(xp.cumsum(h, axis=-1) / 8) - xp.min(x, axis=-1, keepdims=True) / 4,
    gated,
]


def program(seed, xp, x, h, arguments):
    """`x` is [steps, batch, features]. Both sides draw the same choices and weights."""
    rng, values = random.Random(seed), np.random.default_rng(seed)
    drawn = {}

    def weights(name):
        count = iter(range(100))

        def weight(*shape):
            key = name, next(count)
            if key not in drawn:
                drawn[key] = (values.standard_normal(shape) / shape[0] ** 0.5).astype(np.float32)
                if key[1] % 2 and shape[0] <= 8 and shape[-1] <= 40 and len(shape) == 2:
                    drawn[key] = None
            return (
                arguments[: shape[0], : shape[1]] if drawn[key] is None else xp.asarray(drawn[key])
            )

        return weight

    def chain(name, functions, value):
        w = weights(name)
        for function in functions:
            value = function(xp, value, w)
        return value

    before, inside, after = (rng.choices(STEPWISE, k=rng.randrange(4)) for _ in range(3))
    cell, axis, reverse = rng.choice(CELLS), rng.randrange(2), rng.random() < 0.3
    peels, output, is_counted = rng.random() < 0.5, rng.randrange(3), rng.random() < 0.3

    def step(carry, row):
        state, older, count = carry
        new = cell(xp, state, row, weights("cell"))
        if is_counted:
            new = new * 0.5 + older * (count / 16)
        y = [new, state, row][output]
        return (new, state, count + 1), chain("inside", inside[: len(inside) // 2], y)

    def along(tensor):
        return xp.permute_dims(tensor, (1, 0, 2)) if axis else tensor

    xs = chain("before", before, x)
    carry = h, h * 2, xp.sum(h[:0])
    if peels:
        carry, first = step(carry, xs[0])
    carry, ys = xp.scan(step, carry, along(xs[1:] if peels else xs), axis, reverse)
    ys = xp.concat([first[None], along(ys)]) if peels else along(ys)
    if rng.random() < 0.3:
        ys = ys + x[..., :1]
    results = [chain("after", after, along(ys)), carry[0], carry[2], ys[-1], xs]
    return [result for i, result in enumerate(results) if not i or rng.random() < 0.25]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_recurrence(seed):
    rng, values = random.Random(-seed), np.random.default_rng(seed)
    steps, batch = rng.choice([2, 5, 9]), rng.choice([1, 3, 13, 29, 70])
    features, width = rng.choice([1, 3, 32]), rng.choice([1, 2, 5, 32, 70])
    shapes = [(steps, batch, features), (batch, width), (8, 40)]
    arrays = [(values.standard_normal(shape) / 2).astype(np.float32) for shape in shapes]
    steps, batch = rng.choice([steps, "steps"]), rng.choice([batch, "batch", "_batch"])
    other = "_other" if batch == "_batch" else batch
    types = [
        TensorType("float32", shape)
        for shape in [(steps, batch, features), (other, width), (8, 40)]
    ]

    expected = program(seed, Plain(), *(array.astype(np.float64) for array in arrays))
    model = build(lambda *inputs: program(seed, ops, *inputs), *types)
    for actual, wanted in zip(call(model, *arrays), leaves(expected), strict=True):
        assert actual.shape == wanted.shape
        np.testing.assert_allclose(actual, wanted, atol=2e-4 * max(1, np.abs(wanted).max()))


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_on_a_gpu(seed, gpu, monkeypatch):
    devices.redirect_to_gpu(monkeypatch)
    test_random_recurrence(seed)
