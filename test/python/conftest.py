import os

import pytest

import devices
from ferrule import _eager
from ferrule.driver import CPU, Accelerator, accelerator_count

# Tests count compilations. Those of the cache give it a folder of their own.
os.environ["FERRULE_CACHE_SIZE"] = "0"
devices.find_gpus()


def pytest_report_header():
    return f"FERRULE_TEST_DEVICE={devices.DEVICE}"


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu_only: skipped when the tests are run on a GPU")


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def fusion(request):
    return request.param


@pytest.fixture
def gpu(monkeypatch):
    """For a test that places its own tensors."""
    monkeypatch.setattr(_eager, "_cache", {})
    device = Accelerator()
    yield device
    # A fault in work that nobody waited for belongs to this test.
    device.synchronize()


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Each of the two, for a test that places its own tensors."""
    return CPU() if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture
def other_gpu(gpu):
    if accelerator_count() < 2:
        pytest.skip("there is only one GPU")
    return Accelerator(1)


@pytest.fixture(autouse=True)
def _on_the_chosen_device(request, monkeypatch):
    if devices.DEVICE == "cpu" or {"gpu", "device"} & set(request.fixturenames):
        return
    if request.node.get_closest_marker("cpu_only"):
        pytest.skip("it tests the CPU itself")
    devices.redirect_to_gpu(monkeypatch)
