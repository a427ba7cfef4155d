"""FERRULE_TEST_GRAPHS sets the number of graphs, and FERRULE_TEST_SEED the first one's seed."""

import os

import pytest

import ferrule.functional as F
import random_graphs

FIRST = int(os.environ.get("FERRULE_TEST_SEED", "0"))
COUNT = int(os.environ.get("FERRULE_TEST_GRAPHS", "250"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph_matches_numpy(seed, fusion):
    random_graphs.check(seed, fusion=fusion)


def test_a_wrong_op_is_noticed(monkeypatch):
    seed = next(n for n in range(1000) if "= F.tanh" in random_graphs.Program(n).steps[-1].text)
    monkeypatch.setattr(F, "tanh", F.sin)
    with pytest.raises(AssertionError, match=f"seed {seed}"):
        random_graphs.check(seed)
