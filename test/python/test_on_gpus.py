"""The share of the other tests that always runs on GPUs. `tools/dev test-gpus` runs them all."""

import os
import re

import pytest

from harness import ROOT, python

pytestmark = pytest.mark.cpu_only

GRAPHS = ["test_random_graphs.py::test_random_graph_matches_numpy"]
# Every op of the table, on a dtype of each kind.
TABLE = [
    f"test_elementwise.py::test_table_matches_numpy[{dtype}]"
    for dtype in ("bool", "int8", "uint64", "bfloat16", "float32")
]
EDGE_CASES = [
    f"test_edge_cases.py::test_{name}[fused]"
    for name in ("an_empty_batch_then_a_full_one", "batches_beyond_16_bits")
]
DRIVER = ["test_gpu_buffers.py"] + [
    f"test_gpu_models.py::test_{name}"
    for name in (
        "an_argument_on_the_wrong_device_is_refused",
        "an_index_out_of_range_leaves_the_gpu_usable",
        "strided_and_misaligned_memory_of_another_library",
        "a_callers_stream",
        "one_graph_on_three_devices",
        "threads_share_a_model",
    )
]
PRODUCTS = [
    f"test_tensor_cores.py::test_{name}"
    for name in (
        "a_product_matches_numpy",
        "the_depth_of_a_skinny_product_is_split",
        "every_tiling",
    )
]
# AMD's two sizes of wave reduce differently.
WAVES_OF_64 = [
    "test_elementwise.py::test_table_matches_numpy[bfloat16]",
    "test_elementwise.py::test_casts[float64]",
    "test_reductions.py::test_each_reduction_of_rows_columns_and_all[float32]",
    "test_reductions.py::test_cumulative_sum[int64]",
]
WAVES_OF_32 = [
    "test_elementwise.py::test_table_matches_numpy[int32]",
    "test_reductions.py::test_each_reduction_of_rows_columns_and_all[float64]",
    "test_reductions.py::test_cumulative_sum[float32]",
    "test_gpu_schedules.py::test_a_schedule_matches_numpy[scan]",
]
# With the number of random graphs.
SHARES = {
    "sm_86": (TABLE + GRAPHS, 20),
    "sm_90a": (EDGE_CASES + GRAPHS, 20),
    "gfx90a": (EDGE_CASES + DRIVER + PRODUCTS, 0),
    "gfx942": (WAVES_OF_64 + GRAPHS, 4),
    "gfx1100": (WAVES_OF_32 + GRAPHS, 4),
}


@pytest.mark.parametrize("device", SHARES)
def test_share(device):
    names, graphs = SHARES[device]
    settings = {"DEVICE": device, "GRAPHS": graphs, "SEED": 100 * list(SHARES).index(device)}
    env = os.environ | {f"FERRULE_TEST_{name}": str(value) for name, value in settings.items()}
    tests = [ROOT / "test" / "python" / name for name in names]
    output = python("-m", "pytest", "-p", "no:cacheprovider", *tests, env=env).stdout
    assert f"FERRULE_TEST_DEVICE={device}" in output
    assert int(re.search(r"(\d+) passed", output)[1]) >= len(tests) + graphs, output
