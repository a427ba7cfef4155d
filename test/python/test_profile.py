import inspect
import json
import math
import subprocess

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import BUILD
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import BufferType, DeviceRef, Graph, TensorType
from harness import build, f32, sample

pytestmark = pytest.mark.cpu_only


def two_products(x, w):
    once = x @ w
    twice = once @ w
    return F.sum(twice, axis=1)


def test_equal_kernels_keep_their_own_lines_and_amounts_follow_the_sizes():
    model = build(two_products, f32("n", 64), f32(64, 64))
    first_line = inspect.getsourcelines(two_products)[1]
    for rows in [10, 300]:
        once, twice, total = model.profile(
            sample("float32", rows, 64), np.eye(64, dtype="f")
        ).kernels
        assert [each.line - first_line for each in (once, twice, total)] == [1, 2, 3]
        assert (once.kernel, once.file, once.launches) == (twice.kernel, __file__, 1)
        assert once.operations == 2 * rows * 64 * 64
        assert once.bytes == 4 * (2 * rows * 64 + 64 * 64)
        assert (total.operations, total.bytes) == (rows * 64, 4 * (rows * 64 + rows))
        assert 0 < once.seconds < 60


def test_a_row_that_is_read_three_times_counts_once():
    (kernel,) = build(F.softmax, f32(8, 100)).profile(sample("float32", 8, 100)).kernels
    # The exponentials wait in the result, from which they are read back.
    assert kernel.bytes == 3 * 4 * 800


def test_launches_in_a_loop_add_up_and_are_each_in_the_trace(tmp_path):
    def halve(x):
        return F.while_loop(lambda y: F.max(y) > 1, lambda y: y / 2, x)

    profile = build(halve, f32(50)).profile(np.full(50, 32, np.float32))
    (divide,) = [each for each in profile.kernels if each.launches == 5]
    assert divide.operations == 5 * 50
    assert f"{divide.kernel:20} {__file__}:{divide.line}" in str(profile)

    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(each.launches for each in profile.kernels)
    own = [event["dur"] for event in events if event["name"] == divide.kernel]
    assert math.isclose(sum(own), divide.seconds * 1e6)
    with pytest.raises(ferrule.Error, match="missing"):
        profile.save_trace(tmp_path / "missing" / "trace.json")


def test_on_a_gpu(gpu):
    on_gpu = TensorType("float32", [1000], DeviceRef.from_device(gpu))
    model = InferenceSession(devices=[gpu]).load(Graph("negate", F.negative, [on_gpu]))
    (kernel,) = model.profile(Buffer(sample("float32", 1000), gpu)).kernels
    assert (kernel.bytes, kernel.launches) == (8000, 1)


def test_the_tool_changes_a_mutable_argument_once(tmp_path):
    def add_one(x):
        x[...] = x + 1

    build(add_one, BufferType("float32", [3])).save(tmp_path / "model.fer")
    np.save(tmp_path / "x.npy", np.zeros(3, np.float32))
    options = [
        "--profile",
        "--trace",
        "trace.json",
        "model.fer",
        "--input",
        "x.npy",
        "--updated",
        "y.npy",
    ]
    done = subprocess.run(
        [BUILD / "bin/ferrule-run", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert "GFLOP/s" in done.stderr
    assert "test_profile.py:" in done.stderr
    assert np.load(tmp_path / "y.npy").tolist() == [1, 1, 1]
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 1


@pytest.mark.cpu_only
def test_attention_counts_each_score_once():
    x = np.ones((3, 40, 16), "float32")
    model = build(lambda q, k, v: F.softmax(q @ k.mT) @ v, *[f32(*x.shape)] * 3)
    assert [each.operations for each in model.profile(x, x, x).kernels] == [4 * 3 * 40 * 40 * 16]
