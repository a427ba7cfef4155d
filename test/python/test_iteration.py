"""Python's own loops over traced tensors, and the errors where they cannot work."""

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.tensor import Tensor
from harness import assert_same, build, check_expressions, compiles, f32, sample


def test_python_iterates_over_known_sizes():
    expressions = [
        "xp.stack([row * 2 for row in x])",
        "xp.stack(xp.unstack(x, axis=1))",
        "xp.stack(xp.unstack(x, axis=-1)[::-1], axis=1)",
        "xp.stack([a - b for a, b in zip(x, y)])",
        "xp.stack([row * i for i, row in enumerate(x)])",
        "xp.stack(list(reversed(x)))",
        "xp.stack([a * b for a, b in zip(reversed(x), y, strict=True)])",
        "(lambda rows: sum((row * 2 for row in rows), next(rows)))(iter(x))",
        "xp.stack([element for row in x for element in row])",
        "(lambda first, *rest: first - rest[-1])(*x)",
    ]
    check_expressions(expressions, {"x": sample("int32", 4, 3), "y": sample("int32", 4, 3, seed=1)})


def test_other_sizes_stay_symbolic():
    model = build(lambda x: sum(reversed(x)), f32(3, "batch"))
    assert model.execute(np.ones((3, 2), np.float32))[0].to_numpy().tolist() == [3, 3]


def test_iteration_outside_a_graph():
    x = Tensor([[1, 2], [3, 4]])
    assert [row.tolist() for row in reversed(x)] == [[3, 4], [1, 2]]
    assert [column.tolist() for column in F.unstack(x, 1)] == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("for row in x: pass", r"ops.scan\(step, first_carry, x\)"),
        ("for row in reversed(x): pass", r"ops.scan\("),
        ("for i, row in enumerate(x): pass", r"ops.scan\("),
        ("for a, b in zip(x, x): pass", r"ops.scan\("),
        ("next(iter(x))", r"ops.scan\("),
        ("for t in range(len(x)): pass", r"ops.scan\("),
        ("for t in range(x.shape[0]): pass", r"ops.scan\("),
        ("for t in range(x.argmax()): pass", r"ops.scan\("),
        ("F.unstack(x.T, axis=-1)", r"ops.scan\(step, first_carry, x, axis=1\)"),
        ("if x.sum() > 0: pass", r"ops.cond\(predicate, "),
        ("x.any() and x", r"ops.cond\("),
        ("while x.sum() > 0: pass", r"ops.while_loop\("),
        ("if x.shape[0] < 3: pass", r"ops.cond\(ops.less\(size, limit\), "),
        ("if x.shape[0]: pass", r"ops.cond\(ops.greater\(size, 0\), "),
    ],
)
def test_the_error_shows_what_to_write(statement, advice):
    with pytest.raises(ferrule.TraceError, match=rf"(?s)^<string>:2:.*{advice}"):
        build(lambda x: exec(f"\n{statement}", {"F": F, "x": x}), f32("steps", 4))


def test_a_scalar_has_no_rows():
    with pytest.raises(ferrule.DTypeError, match="rank 0"):
        build(list, f32())


def test_jit_fixes_only_the_size_that_is_iterated():
    total = ferrule.jit(sum)
    for shape, count in [((3, 2), 1), ((4, 5), 1), ((4, 7), 0), ((3, 2), 0)]:
        x = sample("int32", *shape)
        with compiles(count):
            assert_same(total(x), x.sum(0, dtype=np.int32))
