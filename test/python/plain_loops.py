"""Loops and branches in plain Python, to compare Ferrule's with."""

import numpy as np


class Plain:
    """The same ops in NumPy, for flat tuples of values."""

    def __getattr__(self, name):
        return getattr(np, name)

    @staticmethod
    def scan(f, carry, xs, axis=0, reverse=False):
        many = isinstance(xs, tuple)
        rows = [np.moveaxis(x, axis, 0) for x in (xs if many else [xs])]
        ys = []
        for t in range(len(rows[0]))[:: -1 if reverse else 1]:
            carry, y = f(carry, tuple(x[t] for x in rows) if many else rows[0][t])
            ys.append(y)
        ys = ys[::-1] if reverse else ys
        if isinstance(ys[0], tuple):
            return carry, tuple(np.stack(each, axis) for each in zip(*ys, strict=True))
        return carry, None if ys[0] is None else np.stack(ys, axis)

    @staticmethod
    def while_loop(cond, body, carry):
        while cond(carry):
            carry = body(carry)
        return carry

    @staticmethod
    def cond(pred, then, otherwise, *operands):
        return (then if pred else otherwise)(*operands)

    @staticmethod
    def scatter(x, key, updates):
        x = x.copy()
        x[key] = updates
        return x

    bind_size = int


def leaves(tree):
    if isinstance(tree, tuple | list):
        return [leaf for item in tree for leaf in leaves(item)]
    return [] if tree is None else [tree]
