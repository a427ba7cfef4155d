"""Index widths: the choice, its explanation, and results on both sides of the limit.

FERRULE_TEST_GRAPHS and FERRULE_TEST_SEED choose the random graphs.
"""

import os
import re

import numpy as np
import pytest

import ferrule
import random_graphs
from ferrule.graph import Dim, TensorType
from harness import assert_same, build, call, f32, sample

FIRST = int(os.environ.get("FERRULE_TEST_SEED", "1000"))
COUNT = int(os.environ.get("FERRULE_TEST_GRAPHS", "60"))


def u8(*shape):
    return TensorType("uint8", shape)


def transposed_plus_one(x):
    return x.T + 1


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph_matches_numpy_on_both_sides_of_the_limit(seed, bits):
    random_graphs.check(seed, narrow_bits=bits)


@pytest.mark.parametrize("policy", ["32", "64"])
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 3))
def test_random_graph_matches_numpy_under_each_policy(seed, policy):
    random_graphs.check(seed, index_width=policy)


@pytest.mark.parametrize("bits", [8, 16])
def test_every_size_around_the_limit(bits):
    # The strict policy has the narrow variant alone, so it shows which sizes that one serves.
    either = build(transposed_plus_one, u8("n", "m"), narrow_bits=bits)
    narrow = build(lambda x: x[:, ::-1] + 1, u8("n", 3), narrow_bits=bits)
    assert f"{bits} bits if" in either.explain_widths()
    assert f"{bits} bits if" in narrow.explain_widths()
    limit = 2 ** (bits - 1)
    for rows in {*range(45), *range(limit // 3 - 40, limit // 3 + 3), limit, 2 * limit + 1}:
        x = sample("uint8", rows, 3)
        assert_same(call(either, x)[0], x.T + 1)
        assert_same(call(narrow, x)[0], x[:, ::-1] + 1)


@pytest.mark.cpu_only  # the cap on a GPU's grid needs more than 16 bits
def test_strict_policy_refuses_on_entry_what_does_not_fit():
    model = build(lambda x: x + 1, u8("n"), narrow_bits=16, index_width=32)
    assert "16 bits, checked on entry" in model.explain_widths()
    small = sample("uint8", 20_000)
    assert_same(call(model, small)[0], small + 1)
    launches = ferrule.stats()["launches"]
    with pytest.raises(ferrule.Error, match=r"test_widths.py:\d+.*too large for the 16-bit.*2\^15"):
        model.execute(np.zeros(2**15, np.uint8))
    assert ferrule.stats()["launches"] == launches
    assert_same(call(model, small)[0], small + 1)


def test_strict_policy_refuses_to_compile_what_never_fits():
    with pytest.raises(ferrule.Error, match=r"test_widths.py:\d+.*does not fit the 32-bit"):
        build(lambda x: x + 1, u8(2**31 + 5), index_width=32)


def test_explanation_gives_the_width_the_offset_and_the_guard():
    text = build(transposed_plus_one, f32("rows", "columns")).explain_widths()
    assert re.search(r"test_widths.py:\d+: add_0: 32 bits if .*columns \* rows.* < 2\^31", text)
    assert re.search(r"else 64; byte offsets stay within 4 \* columns \* rows", text)


def test_a_bound_removes_the_guard_and_is_checked_on_entry():
    model = build(transposed_plus_one, f32(Dim("seq", max=4096), 100))
    assert "32 bits, proven" in model.explain_widths()
    x = sample("float32", 4096, 100)
    assert_same(call(model, x)[0], x.T + 1)
    with pytest.raises(ferrule.Error, match=r"4097.*seq <= 4096"):
        model.execute(sample("float32", 4097, 100))


@pytest.mark.cpu_only
def test_a_cpu_keeps_64_bits_where_fewer_gain_nothing():
    assert "add_0: 64 bits" in build(lambda x: x + 1, f32(8)).explain_widths()
    text = build(transposed_plus_one, f32(64, 64), index_width=64).explain_widths()
    assert "64 bits, as was asked" in text
