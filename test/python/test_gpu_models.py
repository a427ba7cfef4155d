"""Graphs, jit, modules and eager ops whose tensors are placed on a GPU."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import BUILD, settings_for
from ferrule.driver import CPU, Buffer
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import BufferType, DeviceRef, Graph, TensorType, ops
from ferrule.nn import Linear
from ferrule.tensor import Tensor, default_device
from harness import ROOT, assert_near, build, compiles, f32, floats, python, sample, script
from test_gpt2 import gpt2, numpy_logits, small_model
from test_gpu_buffers import Foreign, query, view_on_gpu


def on(device, *shape, dtype="float32"):
    return TensorType(dtype, shape, device)


def values(*results):
    return [np.asarray(each).tolist() for each in results]


def launches():
    return ferrule.stats()["launches"]


@pytest.mark.parametrize("chip", ["sm_86", "sm_90a", "gfx942"])
def test_the_examples(chip):
    source = """
        import runpy, sys
        for name in ("mlp", "sum", "add"):
            runpy.run_path(f"{sys.argv[1]}/{name}.py", run_name="__main__")
    """
    output = script(source, ROOT / "examples", env=settings_for(chip))
    assert "\nbfloat16 on gpu:0: matches NumPy" in output
    assert "on gpu:0" in output.partition("graph.sum")[2]
    assert output.endswith("= 523776.0\n[11. 22. 33. 44.] on gpu:0\n")


@pytest.mark.parametrize("choice", ["uuid", "prefix", "mig", "blocking", "none"])
def test_the_drivers_own_settings(choice):
    env = settings_for("sm_86", "sm_90a")
    uuid = json.loads(query("--json", env=env))["gpus"][1]["uuid"]
    visible = {"uuid": uuid, "prefix": uuid[:12], "mig": f"MIG{uuid[3:]}", "none": ""}
    env |= {"CUDA_VISIBLE_DEVICES": visible.get(choice, "1")}
    env |= {"CUDA_LAUNCH_BLOCKING": str(int(choice == "blocking"))}
    source = """
        import runpy, sys
        from ferrule.driver import Accelerator, accelerator_count
        print([Accelerator(i).architecture for i in range(accelerator_count())])
        runpy.run_path(sys.argv[1], run_name="__main__")
    """
    found, total = script(source, ROOT / "examples" / "add.py", env=env).splitlines()
    expected = ("[]", "cpu:0") if choice == "none" else ("['sm_90a']", "gpu:0")
    assert (found, total) == (expected[0], f"[11. 22. 33. 44.] on {expected[1]}")


@pytest.mark.parametrize("dtype, tolerance", [("float32", 1e-4), ("bfloat16", 0.15)])
def test_a_small_gpt2(dtype, tolerance, tmp_path, gpu, other_gpu):
    weights, tokens = small_model(tmp_path, vocab_size=50), list(range(3, 39, 3))
    expected = numpy_logits(weights, tokens, 3)
    device = gpu if dtype == "bfloat16" else other_gpu
    with default_device(device), ferrule.tensor.default_dtype(dtype), compiles(1):
        decoder = gpt2.Decoder(gpt2.GPT2.from_folder(tmp_path))
        logits = [decoder.feed(part) for part in (tokens[:7], tokens[7:8], tokens[8:])]
    assert decoder.compiled.model.output_types[0].device == DeviceRef.from_device(device)
    assert logits[0].dtype == dtype
    actual = np.concatenate(logits).astype(np.float64)
    np.testing.assert_allclose(actual, expected[[6, 7, 11]], rtol=0, atol=tolerance)


def test_an_argument_on_the_wrong_device_is_refused(gpu, other_gpu):
    model = build(lambda left, right: left + right, on(gpu, 2), on(gpu, 2))
    assert model.input_devices == [gpu, gpu]
    x, before = Buffer(floats([1, 2]), gpu), launches()
    for wrong, name in [(floats([3, 4]), "cpu"), (x.to(CPU()), "cpu"), (x.to(other_gpu), "gpu:1")]:
        message = rf"'right'.* on device {name}, but must be on gpu:0.*\.to\(device\)"
        with pytest.raises(ferrule.DeviceError, match=message):
            model(x, wrong)
    with pytest.raises(ferrule.DeviceError, match="on device gpu:0, but must be on cpu"):
        build(F.negative, f32(2))(Foreign(x))
    assert launches() == before
    assert values(*model(x, x)) == [[2, 4]]


def test_mixing_devices_fails_when_the_op_is_built(gpu, other_gpu):
    x = Tensor(floats([1, 2]), device=gpu)
    for other in (CPU(), other_gpu):
        message = r"test_gpu_models.py.*add.*different devices"
        with pytest.raises(ferrule.DeviceError, match=message):
            Graph("g", F.add, [on(gpu, 2), on(other, 2)])
        with pytest.raises(ferrule.DeviceError, match=message):
            x + x.to(other)


def test_an_index_out_of_range_leaves_the_gpu_usable(gpu):
    model = build(lambda x, i: x[i], on(gpu, 3), on(gpu, "n", dtype="int64"))
    x = Buffer(floats([10, 20, 30]), gpu)
    for index in (3, -4):
        with pytest.raises(ferrule.BoundsError, match=rf"test_gpu_models.py.*{index}.* 3"):
            model(x, Buffer(np.array([0, index]), gpu))
        assert values(*model(x, Buffer(np.array([0, -1, -3]), gpu))) == [[10, 30, 10]]


def test_an_empty_batch_launches_nothing(gpu):
    model = build(lambda x: F.relu(x @ np.ones((4, 3), np.float32)), on(gpu, "n", 4))
    for rows in (0, 5, 0):
        before = launches()
        (y,) = model(Buffer(np.ones((rows, 4), np.float32), gpu))
        assert (y.shape, launches() > before) == ((rows, 3), rows > 0)
        assert (y.to_numpy() == 4).all()


def test_strided_and_misaligned_memory_of_another_library(gpu):
    double = build(lambda x: x * 2, on(gpu, 1024))
    base = Buffer(np.arange(1030, dtype=np.float32), gpu)
    for offset in (0, 1):
        (y,) = double(view_on_gpu(base, [1024], [1], offset))
        assert values(y) == [list(range(2 * offset, 2048 + 2 * offset, 2))]
    x, out = Buffer(floats([[0, 1, 2], [3, 4, 5]]), gpu), Buffer.zeros((2, 3), "float32", gpu)
    increment = build(lambda x: x + 1, on(gpu, 3, 2))
    assert values(*increment(view_on_gpu(x, (3, 2), (1, 3)))) == [[[1, 4], [2, 5], [3, 6]]]
    increment(view_on_gpu(x, (3, 2), (1, 3)), out=view_on_gpu(out, (3, 2), (1, 3)))
    assert values(out) == [[[1, 2, 3], [4, 5, 6]]]


def test_a_callers_stream(gpu):
    model = build(lambda x, scale: (x * scale, x + 1), on(gpu, 2), on(gpu))
    x, out = Foreign(Buffer(floats([1, 2]), gpu)), Buffer.zeros([2], "float32", gpu)
    supplied, allocated = model._execute_on(0, (x, 3.0), [Foreign(out), None])
    assert (x.streams, supplied) == ([-1], None)
    assert values(out, allocated) == [[3, 6], [2, 3]]


def test_one_graph_on_three_devices(gpu, other_gpu, fusion):
    def travel(x):
        y = x.to(gpu) * floats([1, 10])
        return y, (ops.transfer_to(y + 1, other_gpu) * 2).to(CPU()) + x

    near, far = build(travel, f32(2), fusion=fusion)(floats([1, 2]))
    assert (near.device, far.device) == (gpu, CPU())
    assert values(near, far) == [[1, 20], [5, 44]]


def test_the_chosen_code_suits_a_gpu_that_holds_only_temporaries(gpu, other_gpu):
    def travel(x, y):
        return (x.to(gpu) * 2).to(CPU()), y + 1

    targets = f"{other_gpu.architecture},{gpu.architecture}"
    model = build(travel, f32(2), on(other_gpu, 2), target=targets)
    x = floats([1, 2])
    assert values(*model(x, Buffer(x, other_gpu))) == [[2, 4], [2, 3]]


def test_what_has_no_device_follows_the_tensors(gpu):
    big = np.arange(100, dtype=np.float32)

    def function(x, scale):
        y = x[[2, 0]] * scale + F.arange(2, dtype="float32") + x.shape[0]
        return y, F.where(x > [0, 5, 0], F.exp(0.0), F.zeros_like(x)), x[:1] + big

    x = Tensor(floats([1, 2, 3]), device=gpu)
    expected = [[9, 6], [1, 0, 1], (big + 1).tolist()]
    with default_device(gpu):
        for results in (function(x, 2.0), ferrule.jit(function)(x, 2.0)):
            assert {str(each.device) for each in results} == {"gpu:0"}
            assert values(*results) == expected


def test_a_loop_outside_a_graph(gpu):
    rows = Tensor(floats([[1, 2], [3, 4]]), device=gpu)
    last, before = F.scan(lambda total, row: (total + row, total), floats([0, 10]), rows)
    assert (last.device, values(last, before)) == (rows.device, [[4, 16], [[0, 10], [1, 12]]])


def test_eager_tensors(gpu):
    with default_device(gpu):
        x = Tensor.ones([2, 2]) + Tensor.constant([0.0, 1.0])
        assert (x.dtype, x.device) == (DType.bfloat16, DeviceRef.GPU(0))
        assert Tensor.zeros([2], device=CPU()).dtype == DType.float32
    x[0] = x[1, ::-1]
    x[:, 0] = np.array([7, 8])
    assert values(x, x.to(CPU()) * 2) == [[[7, 1], [8, 2]], [[14, 2], [16, 4]]]
    assert float(x.sum()) == 18


def test_jit_compiles_once_for_each_device(gpu):
    def add_in_place(x, step):
        x[...] = x + step

    function = ferrule.jit(add_in_place)
    here, there = floats([1, 2]), Buffer(floats([1, 2]), gpu)
    with compiles(2):
        for step in (1.0, 0.5):
            function(here, step)
            function(there, step)
    assert values(here, there) == [[2.5, 3.5]] * 2


def test_modules(gpu, tmp_path):
    layer, x = Linear(3, 2).to(gpu), sample("float32", 4, 3)
    state = {"weight": sample("float32", 2, 3), "bias": floats([1, 2])}
    compiled = layer.compile(on(gpu, "n", 3))
    layer.load_state_dict(state)
    assert layer.weight.device == DeviceRef.GPU(0)
    compiled.save(tmp_path / "layer.fer")
    loaded = InferenceSession(devices=[gpu]).load(tmp_path / "layer.fer")
    placed = Tensor(x, device=gpu)
    for y in (layer(placed), compiled(placed), *loaded(placed), layer.to(CPU())(x)):
        assert_near(y, x @ state["weight"].T + state["bias"], "float32")


def test_threads_share_a_model(gpu):
    def count(total, step):
        total[...] = total + step

    model = build(count, BufferType("int32", [64], gpu), on(gpu, dtype="int32"))

    def work(step):
        total = Buffer.zeros([64], "int32", gpu)
        for _ in range(20):
            model(total, step)
        return set(total.to_numpy().tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {20}, {40}, {60}]


def test_compiling_for_gpus_that_are_not_here(tmp_path):
    source = """
        import sys, numpy as np, ferrule
        from ferrule.engine import InferenceSession
        from ferrule.graph import DeviceRef, Graph, TensorType
        def error_of(action):
            try:
                action()
            except ferrule.DeviceError as error:
                print(str(error).splitlines()[0])
        vector = TensorType("float32", [100], DeviceRef.GPU())
        graph = Graph("main", lambda x: x + np.arange(100, dtype=np.float32), [vector])
        load = InferenceSession().load
        model = load(graph, target="sm_80,sm_90a,gfx1100")
        model.save(sys.argv[1])
        error_of(lambda: model(0))
        error_of(lambda: load(graph))
        error_of(lambda: load(sys.argv[1]))
    """
    errors = script(source, tmp_path / "m.fer").splitlines()
    assert ["no GPU was found" in line for line in errors] == [True] * 3
    np.save(tmp_path / "x.npy", np.ones(100, np.float32))

    def run(*options, env=None):
        command = [BUILD / "bin" / "ferrule-run", "m.fer", *options]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert "main(x: float32[100] on gpu:0) -> (float32[100] on gpu:0)" in run("--signature").stdout
    for chip in ("sm_80", "sm_89", "sm_90a", "sm_100", "sm_120", "gfx1100"):
        assert not run("--input", "x.npy", "-o", f"{chip}.npy", env=settings_for(chip)).stderr
        assert np.load(tmp_path / f"{chip}.npy").tolist() == list(range(1, 101))
    refusal = run("--input", "x.npy", env=settings_for("gfx942")).stderr
    assert re.findall(r"code for (\w+) does not", refusal) == ["sm_80", "sm_90a", "gfx1100"]
    assert "compile the model with the target gfx942" in refusal


@pytest.mark.parametrize(
    "chip, driver, message",
    [
        ("sm_86", 11010, "[0, 1, 2, 3, 4]"),
        (
            "sm_90a",
            11080,
            "PTX 8.0, which needs a driver for CUDA 12.0, but this one supports CUDA 11.8",
        ),
    ],
)
def test_an_old_driver(chip, driver, message):
    source = "import ferrule.functional as F; print(F.arange(5).tolist())"
    env = settings_for(chip) | {"FERRULE_SIM_DRIVER": str(driver)}
    result = python("-c", source, env=env, status=int("PTX" in message))
    assert message in result.stdout + result.stderr
