"""The examples of hand-written kernels: on the CPU and the simulator."""

import runpy
import sys

import numpy as np
import pytest
import torch

import ferrule
from devices import settings_for
from harness import ROOT, compiles, python
from launching import launch

EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize("chip", [None, "sm_90a"])
def test_add_const_and_matmul(chip):
    settings, where = (settings_for(chip), "Accelerator") if chip else (None, "CPU")
    *lines, last = python(EXAMPLES / "add_const.py", env=settings).stdout.splitlines()
    vector, matrix = "[10.0, 11.0, 12.0, 13.0, 14.0]", "[[10.0, 11.0, 12.0], [13.0, 14.0, 15.0]]"
    assert [line.partition(": ")[2] for line in lines] == [vector, vector, matrix, matrix]
    assert last.startswith(f"100 more sizes took 0 compilations on {where}")
    for name in ("tiled_matmul.py", "tensor_core_matmul.py"):
        assert "matches NumPy" in python(EXAMPLES / name, env=settings).stdout


def test_inductor_puts_pow2_add_in(capsys):
    example, before = runpy.run_path(str(EXAMPLES / "pow2_add.py")), ferrule.stats()["launches"]
    example["main"]()
    assert capsys.readouterr().out.startswith(f"matches eager PyTorch, after {before + 2} launches")


@pytest.fixture(scope="module")
def splat_kernels():
    return runpy.run_path(str(EXAMPLES / "splat_kernels.py"))


def test_splatting_and_its_gradient_match_pytorch(device, splat_kernels):
    random = np.random.default_rng(0)
    low, high = [-5, -5, 0.05, -0.04, 0.05, -1, -1, -1], [45, 25, 0.4, 0.04, 0.4, 1, 1, 1]
    gaussians = random.uniform(low, high, (260, 8)).astype(np.float32)
    gaussians[0, :5] = 20, 10, 0.01, 0, 0.01  # wider than a warp
    background, upstream = random.random((2, 20, 40, 3), np.float32)

    exact = torch.tensor(gaussians, dtype=torch.float64, requires_grad=True)
    x, y, a, b, c = exact[:, :5].T
    dx, dy = torch.arange(40)[:, None] - x, torch.arange(20)[:, None, None] - y
    heights = torch.exp(-(a * dx * dx + c * dy * dy) / 2 - b * dx * dy) - np.exp(-4.5)
    image = heights.relu() @ exact[:, 5:] + torch.tensor(background)
    image.backward(torch.tensor(upstream))

    drawn = launch(device, splat_kernels["draw"], upstream * 0, gaussians, background)
    np.testing.assert_allclose(drawn, image.detach(), atol=1e-4)
    gradient = launch(device, splat_kernels["draw_backward"], gaussians * 0, gaussians, upstream)
    np.testing.assert_allclose(gradient, exact.grad, rtol=1e-4, atol=2e-3)


def test_splat_fits_an_image(tmp_path, monkeypatch, capsys):
    from PIL import Image

    options = "--size", "40", "--rounds", "3", "--steps", "25"
    monkeypatch.setattr(sys, "argv", ["splat.py", str(tmp_path / "fit.png"), *options])
    with compiles(2):
        runpy.run_path(str(EXAMPLES / "splat.py"), run_name="__main__")
    counts = [int(line.split()[0]) for line in capsys.readouterr().out.splitlines()[:3]]
    assert len(set(counts)) == 3
    target, fitted = np.split(np.asarray(Image.open(tmp_path / "fit.png")) / 255, 2, axis=1)
    assert np.mean((target - fitted) ** 2) < target.var(axis=(0, 1)).mean() / 10
