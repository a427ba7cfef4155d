"""A small kit, made and run as the full one is."""

import json
import os
import shutil
import zipfile

import pytest

from devices import settings_for
from harness import ROOT, python, script

pytestmark = pytest.mark.cpu_only


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    made, only = tmp_path_factory.mktemp("made"), "mlp or out_of_range or half_floats_accumulate"
    maker = ROOT / "tools" / "gpu_kit" / "make.py"
    options = "--targets", "sm_80,gfx942", "--rehearsal", "--only", f"{only} or gpt2"
    python(maker, "--output", made, *options)
    return made.rename(made.with_name("moved"))


@pytest.mark.parametrize("chip", ["sm_90a", "gfx942"])
def test_it_passes(kit, chip, tmp_path):
    report = tmp_path / "report.json"
    options = "--no-torch", "--seconds", 0, "--report", report
    python("-E", kit / "check.py", *options, env=settings_for(chip))
    outcome = json.loads(report.read_text())
    assert outcome["passed"] >= 5
    assert (outcome["failed"], outcome["gpus"][0]["architecture"]) == ({}, chip)
    assert list(outcome["times"]) == ["mlp call float32", "mlp call bfloat16"]
    decoding = outcome["goals"]["gpt2 decoding bfloat16"]
    assert (list(decoding["ferrule"]), outcome["finished"]) == (["default", "no graphs"], True)
    assert "missing" in decoding["rivals"]["torch.compile"]


def test_tilings_are_tried_apart_and_a_hang_loses_nothing(tmp_path):
    maker, report = ROOT / "tools" / "gpu_kit" / "make.py", tmp_path / "report.json"
    options = "--targets", "sm_90a", "--rehearsal", "--only", "attention and not attention"
    python(maker, "--output", tmp_path, *options)
    check = tmp_path / "check.py", "--seconds", 0, "--report", report, "--parts", "goals"
    python(*check, "variants", "wgmma", env=settings_for("sm_90a"))
    outcome = json.loads(report.read_text())
    (goal,) = outcome["goals"].values()
    assert {"default", "mma-128x64-w8"} < set(goal["ferrule"])
    assert goal["ferrule"][goal["best"]] == min(goal["ferrule"].values())

    python(*check, "variants", "--patience", 0, env=settings_for("sm_90a"), status=1)
    outcome = json.loads(report.read_text())
    assert ["it hung" in why for why in outcome["failed"].values()] == [True]
    assert [list(goal["ferrule"]) for goal in outcome["goals"].values()] == [["default"]]


def test_wgmma_is_tried_on_transposed_batches(tmp_path):
    maker, report = ROOT / "tools" / "gpu_kit" / "make.py", tmp_path / "report.json"
    options = "--targets", "sm_90a", "--rehearsal", "--only", "flipped_matmul"
    python(maker, "--output", tmp_path, *options)
    check = tmp_path / "check.py", "--seconds", 0, "--report", report, "--parts", "goals", "wgmma"
    python(*check, env=settings_for("sm_90a"))
    outcome = json.loads(report.read_text())
    assert outcome["wgmma"] == "passed"
    assert "wgmma-128x256x64-w8x1-s4" in outcome["goals"].popitem()[1]["ferrule"]


def test_its_custom_ops_need_only_its_own_package(kit):
    settings = {**os.environ, "PYTHONPATH": str(kit / "python")}
    python(kit / "custom_ops.py", kit / "ops-cpu.fer", "cpu", env=settings)


def test_pytorch_has_a_counterpart_of_each_benchmark():
    source = """
        import sys, unittest.mock
        sys.path += sys.argv[1:]
        from goals import ROWS
        from rivals import torch_functions
        from workloads import OPERATORS
        timed = {*ROWS, *(work.function for work in OPERATORS)}
        print(timed ^ set(torch_functions(unittest.mock.Mock())))
    """
    assert script(source, ROOT / "tools" / "gpu_kit", ROOT / "tools" / "bench") == "set()\n"


def test_it_holds_no_compiler(kit):
    for path in (*kit.glob("bin/*"), *kit.glob("lib/*"), *kit.rglob("*.abi3.so")):
        # A library that is needed has a string of its own. The cache's key names their paths.
        assert not any(name in path.read_bytes() for name in (b"\0libLLVM", b"\0libMLIR")), path


def test_a_wrong_value_or_no_gpu_fails(kit, tmp_path):
    assert "no GPU was found" in python(kit / "check.py", status=1).stdout
    damaged = shutil.copytree(kit, tmp_path / "kit")
    with (
        zipfile.ZipFile(kit / "cases.zip") as old,
        zipfile.ZipFile(damaged / "cases.zip", "w") as new,
    ):
        target = json.loads(old.read("index.json"))["benchmarks"][0]["expected"]["file"]
        for name in old.namelist():
            new.writestr(name, old.read(name)[:-4] + bytes(4) if name == target else old.read(name))
    output = python(
        damaged / "check.py",
        "--seconds",
        0,
        "--parts",
        "benchmarks",
        env=settings_for("sm_86"),
        status=1,
    ).stdout
    assert "FAILED mlp call float32: 1 of 50 differ; element 49 is" in output
