"""A share of the other tests, on the HIP test double at both wave sizes."""

import os
import re

import pytest

import devices
from harness import ROOT, python

SHARES = {
    "gfx942": [
        "test_elementwise.py::test_table_matches_numpy[bfloat16]",
        "test_elementwise.py::test_casts[float64]",
        "test_reductions.py::test_each_reduction_of_rows_columns_and_all[float32]",
        "test_reductions.py::test_cumulative_sum[int64]",
    ],
    "gfx1100": [
        "test_elementwise.py::test_table_matches_numpy[int32]",
        "test_reductions.py::test_each_reduction_of_rows_columns_and_all[float64]",
        "test_reductions.py::test_cumulative_sum[float32]",
    ],
}
GRAPHS = 6


@pytest.mark.skipif(devices.DEVICE != "cpu", reason="all tests are being run on a GPU")
@pytest.mark.parametrize("chip", SHARES)
def test_share(chip):
    first = GRAPHS * list(SHARES).index(chip)
    graphs = [
        f"test_random_graphs.py::test_random_graph_matches_numpy[fused-{seed}]"
        for seed in range(first, first + GRAPHS)
    ]
    tests = [ROOT / "test" / "python" / test for test in SHARES[chip] + graphs]
    seeds = {"FERRULE_TEST_SEED": str(first), "FERRULE_TEST_GRAPHS": str(GRAPHS)}
    settings = {**os.environ, **seeds, "FERRULE_TEST_DEVICE": chip}
    output = python("-m", "pytest", "-p", "no:cacheprovider", *tests, env=settings).stdout
    assert f"FERRULE_TEST_DEVICE={chip}" in output
    assert re.search(rf"= {len(tests)} passed in ", output), output
