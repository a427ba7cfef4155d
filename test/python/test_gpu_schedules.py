"""Each GPU schedule, at sizes on both sides of its thresholds, and its memory traffic."""

import subprocess

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import BUILD, DEVICE
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType
from ferrule.simulator import count
from harness import assert_near, assert_same, exact, sample, type_of

simulated = pytest.mark.skipif(
    DEVICE != "cpu" and not DEVICE.startswith("sm_"), reason="only the simulator has counters"
)


def load(gpu, function, arrays, symbolic=False, **options):
    place = DeviceRef.from_device(gpu)
    types = [TensorType(x.dtype, type_of(x, symbolic).shape, place) for x in arrays]
    return InferenceSession(devices=[gpu]).load(Graph("test", function, types), **options)


def call(gpu, model, arrays):
    (result,) = model.execute(*(Buffer(x, gpu) for x in arrays))
    return result.to_numpy()


def softmax(xp, x, axis=-1):
    powers = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return powers / xp.sum(powers, axis=axis, keepdims=True)


def layer_norm(xp, x, scale):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) * scale


# A function, then sets of operand shapes. The first set is also compiled with symbolic sizes, and
# that model runs them all.
SCHEDULES = {
    "elementwise": (lambda xp, x: x * 2, [(1027,)], [(3,)], [(2048,)]),
    "broadcast": (lambda xp, x, y: x * y, [(37, 64), (64,)], [(37, 63), (63,)]),
    "offset slice": (lambda xp, x: x[1:] - x[:-1], [(1025,)]),
    "transpose": (lambda xp, x: x.T + 1, [(100, 70)], [(64, 32)], [(3, 50)]),
    "batched transpose": (lambda xp, x: xp.permute_dims(x, (2, 0, 1)), [(5, 33, 70)]),
    "whole sum": (lambda xp, x: xp.sum(x), [(1023,)], [(300_001,)], [(2,)]),
    "rows": (lambda xp, x: xp.sum(x, axis=1), [(300, 100)], [(300, 7)], [(131, 2500)]),
    "columns": (lambda xp, x: xp.sum(x, axis=0), [(300, 100)], [(9000, 12)], [(20, 33)]),
    "middle axis": (lambda xp, x: xp.max(x, axis=1), [(3, 200, 36)]),
    "outer axes": (lambda xp, x: xp.sum(x, axis=(0, 2)), [(9, 5, 40)], [(9, 5, 7)]),
    "argmax of rows": (lambda xp, x: xp.argmax(x, axis=1), [(140, 64)], [(3, 70_001)]),
    "argmin of columns": (lambda xp, x: xp.argmin(x, axis=0), [(500, 36)], [(20_000, 8)]),
    "softmax": (softmax, [(130, 1024)], [(130, 777)], [(2, 20_000)], [(300, 6)]),
    "softmax of one row": (softmax, [(200_001,)], [(9,)]),
    "softmax of columns": (lambda xp, x: softmax(xp, x, 0), [(100, 50)], [(3000, 8)]),
    "layer norm": (layer_norm, [(150, 768), (768,)]),
    "scan": (lambda xp, x: xp.cumsum(x, axis=1), [(130, 300)], [(130, 11)], [(2, 40_001)]),
    "long scan": (lambda xp, x: xp.cumsum(x, axis=0), [(70_001,)], [(100,)]),
    "scan of columns": (lambda xp, x: xp.cumsum(x, axis=0), [(100, 30)]),
    "selection": (lambda xp, x: x[x > 0], [(3000,)], [(40_000,)]),
    "product": (
        lambda xp, x, y: x @ y,
        [(70, 50), (50, 90)],
        [(64, 32), (32, 128)],
        [(2, 3072), (3072, 96)],
        [(1500, 9), (9, 1501)],
    ),
    "transposed products": (
        lambda xp, x, y, bias: xp.tanh(x.mT @ y.T + bias),
        [(3, 50, 70), (90, 50), (90,)],
        [(3, 700, 2), (30, 700), (30,)],
    ),
    "batched product": (lambda xp, x, y: x @ y, [(3, 40, 50), (3, 50, 30)]),
}


def check(gpu, model, function, arrays):
    expected = function(np, *map(exact, arrays))
    actual = call(gpu, model, arrays)
    dtype = arrays[0].dtype if expected.dtype == np.float64 else expected.dtype
    assert_near(actual, expected, dtype, ulps=256, scale=np.abs(expected).max())


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_matches_numpy(gpu, name):
    function, *cases = SCHEDULES[name]
    operands = [[sample("float32", *s, seed=i) for i, s in enumerate(case)] for case in cases]
    symbolic = load(gpu, lambda *x: function(F, *x), operands[0], symbolic=True)
    for arrays in operands:
        check(gpu, load(gpu, lambda *x: function(F, *x), arrays), function, arrays)
        check(gpu, symbolic, function, arrays)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "bfloat16", "float64"])
def test_every_size_of_element_crosses_between_threads(gpu, dtype):
    def everything(xp, x):
        found = [xp.argmax(x, axis=0), xp.argmin(x, axis=1), xp.argmax(x.reshape(-1))[None]]
        kept = [xp.max(x, axis=0), xp.min(x, axis=1), x.T.reshape(-1)]
        return xp.concat([y.astype("int64") for y in found + kept])

    x = sample(dtype, 144, 1040)
    actual = call(gpu, load(gpu, lambda x: everything(F, x), [x]), [x])
    assert_same(actual, everything(np, exact(x)))


def test_equal_rows_give_equal_sums(gpu):
    x = np.tile(sample("float32", 777), (200, 1))
    sums = call(gpu, load(gpu, lambda x: F.sum(x, axis=1), [x]), [x])
    assert len(set(sums)) == 1


def test_a_kernel_with_more_operands_than_a_launch_takes(gpu, tmp_path):
    numbers, buffer = range(600), "!kernel.buffer<600xi64>"
    on_gpu = f"{buffer} {{kernel.device = 0}}"
    places = [f"%i{n} = arith.constant {n} : index" for n in numbers]
    lines = [
        f"kernel.func @fill({', '.join(f'%v{n}: i64' for n in numbers)}, %y: {buffer}) {{",
        *places,
        *(f"kernel.store %v{n}, %y[%i{n}] : i64, {buffer}" for n in numbers),
        f"}} func.func @main(%x: {buffer}) -> ({on_gpu}) {{ %y = kernel.alloc : {buffer}",
        *places,
        *(f"%v{n} = kernel.load %x[%i{n}] : {buffer} -> i64" for n in numbers),
        f"kernel.launch @fill({', '.join(f'%v{n}' for n in numbers)}, %y)",
        f": {'i64, ' * len(numbers)} {buffer} return %y : {buffer} }}",
    ]
    (tmp_path / "wide.mlir").write_text("\n".join(lines))
    command = [BUILD / "bin/ferrule-compile", "wide.mlir", "-o", "wide.fer", "--target"]
    subprocess.run([*command, gpu.architecture], cwd=tmp_path, check=True)
    model = InferenceSession(devices=[gpu]).load(tmp_path / "wide.fer")
    x = sample("int64", 600)
    assert_same(model.execute(x)[0].to_numpy(), x)


@pytest.mark.parametrize("bad", [40, -41, 2**40])
def test_later_kernels_run_safely_after_a_failed_check(gpu, bad):
    arrays = [sample("float32", 40, 64), np.array([1, bad, 3] * 50)]
    model = load(gpu, lambda x, rows: F.softmax(x[rows] @ x.T), arrays)
    with pytest.raises(ferrule.Error, match=rf"schedules.py:\d+.*index {bad} is out of range"):
        call(gpu, model, arrays)
    arrays[1] %= 40
    check(gpu, model, lambda xp, x, rows: softmax(xp, x[rows] @ x.T), arrays)


@pytest.mark.parametrize("name", ["broadcast", "rows", "scan", "product"])
def test_narrow_and_wide_variants_agree(gpu, name):
    function, shapes, *_ = SCHEDULES[name]
    arrays = [sample("float32", *shape) for shape in shapes]
    for options in [{"narrow_bits": 16}, {"index_width": 64}]:
        model = load(gpu, lambda *x: function(F, *x), arrays, symbolic=True, **options)
        check(gpu, model, function, arrays)


TRAFFIC = {
    "elementwise": (lambda x: F.gelu(x) + 1, (100_003,)),
    "row sums": (lambda x: F.sum(x, axis=1), (512, 1024)),
    "column sums": (lambda x: F.sum(x, axis=0), (1024, 512)),
    "whole sum": (F.sum, (500_001,)),
    "softmax": (F.softmax, (256, 1024)),
    "normalisation": (lambda x: layer_norm(F, x, 2), (256, 768)),
    "transpose": (lambda x: x.T, (400, 560)),
}


@simulated
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "symbolic"])
@pytest.mark.parametrize("name", TRAFFIC)
def test_memory_is_touched_about_once(gpu, name, symbolic, dtype):
    function, shape = TRAFFIC[name]
    arrays = [sample(dtype, *shape)]
    model = load(gpu, function, arrays, symbolic)
    with count() as kernels:
        result = call(gpu, model, arrays)
    least = (arrays[0].nbytes + result.nbytes) / 32
    assert least <= sum(kernel.sectors for kernel in kernels) <= 1.1 * least
