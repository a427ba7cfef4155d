"""Files that release 0.1 wrote keep loading. They are never written again; add others beside them.

model.fer is model.mlir compiled for x86-64-v3, with WEIGHT. model-gpu.fer is the same for sm_80.
"""

import platform

import numpy as np
import pytest

import ferrule
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from harness import ROOT, assert_near, compiles, sample

pytestmark = pytest.mark.cpu_only

STORED = ROOT / "test" / "stored"
WEIGHT = np.arange(12, dtype=np.float32).reshape(4, 3) / 8
X = sample("float32", 5000, 4)


def expected_steps():
    scores = np.exp(X.astype(float) @ WEIGHT)
    steps = scores / scores.sum(axis=1, keepdims=True)
    for row in range(1, len(steps)):
        steps[row] += steps[row - 1] / 2
    return steps


def check(model, path):
    def call(*indices):
        arrays = X, np.int64(indices), np.ones(3, np.float32)
        inputs = list(map(Buffer, arrays, model.input_devices))
        return [each.to_numpy() for each in (*model(*inputs), inputs[-1])]

    picked, count, total = call(8, -1)
    np.testing.assert_allclose(picked, expected_steps()[[8, -1]], rtol=2**-8)
    assert count == 8
    assert_near(total, 1 + expected_steps()[-1], "float32")
    with pytest.raises(ferrule.BoundsError, match="5000") as caught:
        call(5000)
    assert str(caught.value).startswith(f"{path}:35:")


def load_compiled(name):
    if platform.machine() != "x86_64":
        with pytest.raises(ferrule.UnsupportedError, match="compiled for x86_64"):
            InferenceSession().load(STORED / name)
        pytest.skip("its code is for x86-64, as the refusal says")
    with compiles(0):
        return InferenceSession().load(STORED / name)


def test_the_text_compiles():
    path = STORED / "model.mlir"
    check(InferenceSession().load(path, weights={"w": WEIGHT}), path)


def test_the_artifact_runs():
    check(load_compiled("model.fer"), "model.mlir")


def test_the_artifact_for_a_gpu_runs(gpu):
    if not gpu.architecture.startswith("sm_"):
        pytest.skip("its code is PTX")
    check(load_compiled("model-gpu.fer"), "model.mlir")
