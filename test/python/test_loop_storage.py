"""Random nests of loops and branches that pass tensors around and update them, against NumPy.

Any tensor may be a carry, a result or an outer value, several times over, so every decision to
write in place is put to the test. FERRULE_LOOP_SEEDS=first:end runs other seeds.
"""

import os
import random

import numpy as np
import pytest

from ferrule.graph import BufferType, TensorType, ops
from harness import build, call, sample
from plain_loops import Plain

SEEDS = range(*map(int, os.environ.get("FERRULE_LOOP_SEEDS", "0:16").split(":")))
SIZE = 3

PLAIN_OPS = [
    lambda xp, a, b: xp.scatter(a, 0, b[-1]),
    lambda xp, a, b: xp.scatter(a, (slice(None), 1), a[:, 0] + 1),
    lambda xp, a, b: xp.scatter(a, np.array([2, 0]), b[:2]),
    lambda xp, a, b: a - b,
    lambda xp, a, b: xp.flip(a, 1),
    lambda xp, a, b: a.T,
    lambda xp, a, b: -(a + xp.flip(b, 1)),
    lambda xp, a, b: a @ b,
    lambda xp, a, b: xp.zeros_like(a),
]


def block(xp, seed, tensors, count, depth):
    """`count` tensors. The choices depend on the seed alone, however often it runs."""
    rng, tensors = random.Random(seed), list(tensors)

    def pick(count):
        return tuple(rng.choice(tensors[-rng.choice([2, 99]) :]) for _ in range(count))

    for _ in range(rng.randrange(5) if depth else 5):
        kind = rng.randrange(6 if depth < 2 else 3)
        if kind < 3:
            tensors.append(rng.choice(PLAIN_OPS)(xp, *pick(2)))
        else:
            given = pick(rng.randrange(1, 4))
            tensors += CONTROL[kind - 3](xp, rng.random(), tuple(tensors), given, depth + 1)
    return pick(count)


def branch(xp, seed, outer, given, depth):
    return xp.cond(
        given[0][0, 0] % 2 == 0,
        lambda: block(xp, seed, outer + given, len(given), depth),
        lambda: given if seed < 0.5 else block(xp, seed + 1, outer + given, len(given), depth),
    )


def repeat(xp, seed, outer, given, depth):
    def step(state):
        return state[0] + 1, block(xp, seed, outer + state[1], len(given), depth)

    return xp.while_loop(lambda state: state[0] < given[0][0, 0] % 4, step, (0, given))[1]


def scan(xp, seed, outer, given, depth):
    def step(carry, row):
        *carry, y = block(xp, seed, (*outer, carry[0] + row, *carry), len(given) + 1, depth)
        return tuple(carry), y[1]

    carry, ys = xp.scan(step, given, given[-1], reverse=seed < 0.3)
    return (ys, *carry)


CONTROL = [branch, repeat, scan]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nest(seed):
    def program(first, second):
        *results, new = block(ops, seed, (first, ops.copy(second)), 4, 0)
        second[...] = new
        return results

    arrays = [sample("int32", SIZE, SIZE, seed=2 * seed + i) for i in range(2)]
    with np.errstate(over="ignore"):
        expected = block(Plain(), seed, [array.copy() for array in arrays], 4, 0)
    shape = ("n", "n") if seed % 3 == 0 else (SIZE, SIZE)
    model = build(program, TensorType("int32", shape), BufferType("int32", shape))
    np.testing.assert_array_equal([*call(model, *arrays), arrays[1]], expected)
