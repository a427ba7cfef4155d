"""FERRULE_TEST_GRAPHS sets the number of graphs, and FERRULE_TEST_SEED the first one's seed."""

import os

import pytest

import ferrule.functional as F
import random_graphs
from ferrule.graph import Graph
from random_loops import LoopProgram

FIRST = int(os.environ.get("FERRULE_TEST_SEED", "0"))
COUNT = int(os.environ.get("FERRULE_TEST_GRAPHS", "250"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph_matches_numpy(seed, fusion):
    random_graphs.check(seed, fusion=fusion)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 8))
@pytest.mark.parametrize("reroll", [True, False], ids=["rerolled", "unrolled"])
def test_random_loop_matches_numpy(seed, reroll):
    random_graphs.check(seed, LoopProgram, reroll=reroll)


def test_random_loops_are_rolled_and_left_alone():
    programs = map(LoopProgram, range(30))
    reports = [Graph("random", p.trace, p.input_types()).explain_loops() for p in programs]
    assert sum("re-rolled" in report for report in reports) >= 10
    assert sum(" alone: " in report for report in reports) >= 3


def test_a_wrong_op_is_noticed(monkeypatch):
    seed = next(n for n in range(1000) if "= F.tanh" in random_graphs.Program(n).steps[-1].text)
    monkeypatch.setattr(F, "tanh", F.sin)
    with pytest.raises(AssertionError, match=f"seed {seed}"):
        random_graphs.check(seed)
