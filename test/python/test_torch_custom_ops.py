"""CustomOpLibrary."""

import functools
import pickle
from pathlib import Path

import pytest
import torch

import ferrule
from ferrule.torch import CustomOpLibrary
from harness import compiles, script

pytestmark = pytest.mark.cpu_only

FOLDER = Path(__file__).with_name("custom_ops")
STRICT = functools.partial(ferrule.torch.backend, options={"strict": True})


def remember(ctx, inputs, output):
    ctx.save_for_backward(inputs[0])


@pytest.fixture(scope="module")
def lib():
    library = CustomOpLibrary(FOLDER)
    library.pow2_add.register_autograd(
        lambda ctx, grad: (2 * ctx.saved_tensors[0] * grad, grad), setup_context=remember
    )
    return library


def test_it_writes_to_its_first_argument(lib):
    x, result = torch.arange(10.0), torch.zeros(10)
    version, address = result._version, result.data_ptr()
    lib.add_const[{"const": 10}](result, x)
    assert result.tolist() == list(range(10, 20))
    assert result._version > version and result.data_ptr() == address
    lib.add_const(result, x, 3)
    assert result[0] == 3
    lib.add_seven(x=x, out=result)
    assert result[0] == 7
    with torch.inference_mode():
        assert lib.add_const.functional(x + 1, const=1)[0] == 2


def test_a_hundred_sizes_cause_one_compilation(lib):
    with compiles(1):
        for size in range(100):
            x, result = torch.arange(float(size)), torch.empty(size)
            lib.add_const[{"const": -5}](result, x)
            assert torch.equal(result, x - 5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int8])
def test_dtypes_and_ranks(lib, dtype):
    for shape in [(), (2, 3, 4)]:
        x = torch.randint(-9, 9, shape).to(dtype)
        torch.testing.assert_close(lib.pow2_add.functional(x, x), x * x + x, rtol=0, atol=0)


def test_several_outputs_scalars_and_defaults(lib):
    x, total = torch.tensor([4, 1, 2]), torch.ones(1, dtype=torch.float64)
    out, new_total = lib.steps.functional(total, x)
    assert (out.tolist(), new_total.item(), total.item()) == ([-3, 1], -1, 1)
    with compiles(1):
        for scale in (2.0, 0.5):
            lib.steps[{"mode": "absolute"}](out, total, x, scale)
    assert (out.tolist(), total.item()) == ([1.5, 0.5], 11)


def test_ops_from_ir(lib):
    x, sums = torch.arange(6.0).reshape(2, 3), torch.empty(3)
    lib.row_sums(sums, x.T)
    assert sums.tolist() == [3, 5, 7]
    assert lib.row_sums.functional(x).tolist() == [3, 12]
    flags = torch.tensor([0, 5], dtype=torch.int32)
    lib.invert(flags)
    assert flags.tolist() == [-1, -6]


def test_strided_and_overlapping_tensors(lib):
    x = torch.arange(6.0).reshape(2, 3)
    whole = torch.zeros(3, 4)
    lib.pow2_add(whole[:, ::2], x.T, torch.ones(1).expand(3, 2))
    assert whole.tolist() == [[1, 0, 10, 0], [2, 0, 17, 0], [5, 0, 26, 0]]
    for size in (6, 1_000_000):
        x = torch.arange(size)
        lib.add_flipped(x, x)
        assert (x == size - 1).all()
    x = torch.arange(101.0)
    lib.add_const(x[1:], x[:-1], 10)
    assert x.tolist() == [0, *range(10, 110)]
    assert lib.add_seven.functional(torch.ones(2)._neg_view()).tolist() == [6, 6]
    with pytest.raises(ferrule.ArgumentError, match="out"):
        lib.add_seven(torch.zeros(1).expand(3), torch.zeros(3))


def test_contiguous_tensors_are_not_copied(lib):
    """A copy would be written back only if the call succeeded."""
    dense, strided = torch.zeros(4), torch.zeros(8)[::2]
    for out in (dense, strided):
        with pytest.raises(ferrule.ShapeError, match="too late"):
            lib.fill_then_fail(out)
    assert (dense.tolist(), strided.tolist()) == ([1] * 4, [0] * 4)


def test_opcheck(lib):
    x, y = torch.randn(5), torch.randn(5)
    total = torch.zeros(1, dtype=torch.float64)
    for op, arguments in [
        (lib.add_const.overload, (torch.zeros(5), x, 10)),
        (lib.steps.overload, (torch.zeros(4, dtype=torch.float64), total, x, 2.0, "signed")),
        (lib.steps.functional_overload, (total, x, 2.0, "signed")),
        (lib.row_sums.overload, (torch.zeros(2), torch.randn(2, 3))),
        (lib.pow2_add.functional_overload, (x.clone().requires_grad_(), y.requires_grad_())),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}


def test_gradients_through_both_forms(lib):
    def writing(x, y):
        out = torch.empty_like(x)
        lib.pow2_add(out, x, y=y)
        return out

    inputs = [torch.randn(4, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(lib.pow2_add.functional, inputs)
    assert torch.autograd.gradcheck(writing, inputs)
    torch.compile(writing, backend="aot_eager", fullgraph=True)(*inputs).sum().backward()
    torch.testing.assert_close(inputs[0].grad, 2 * inputs[0].detach())


@pytest.mark.parametrize("backend", ["aot_eager", STRICT], ids=["aot_eager", "ferrule"])
def test_inside_torch_compile_with_no_graph_break(lib, backend):
    def function(x, total):
        result = torch.empty_like(x)
        lib.add_const[{"const": 10}](result, x * 2)
        lib.add_flipped(result, x)
        out = torch.empty(len(x) - 1, dtype=torch.float64)
        lib.steps(out, total, lib.pow2_add.functional(result, x))
        return out + 1

    torch._dynamo.reset()
    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    for size in (5, 9):
        x, totals = torch.arange(float(size)), torch.zeros(2, 1, dtype=torch.float64)
        with torch._dynamo.config.patch(error_on_recompile=size > 5):
            result = compiled(x, total := totals[0].clone())
        torch.testing.assert_close((result, total), (function(x, totals[1]), totals[1]))


def test_with_ferrules_back_end_it_fuses_and_writes_to_views(lib):
    def fused(x):
        out = torch.empty_like(x)
        lib.pow2_add(out, x.exp(), x)
        return out.sum(1)

    def into_view(x):
        whole = x + 1
        lib.add_seven(whole[1], x[0])
        return whole

    x = torch.randn(3, 5)
    compiled = torch.compile(fused, backend=STRICT)
    torch.testing.assert_close(compiled(x), fused(x))
    before = ferrule.stats()["launches"]
    compiled(x)
    assert ferrule.stats()["launches"] - before == 1
    with pytest.warns(ferrule.torch.FallbackWarning):
        assert torch.equal(torch.compile(into_view, backend=ferrule.torch.backend)(x), into_view(x))


def test_ahead_of_time(lib, tmp_path):
    path = tmp_path / "ops.fer"
    constants = {"const": [1, -2], "mode": ["signed", "a) -> [b # c"]}
    with compiles(1):
        lib.save(path, dtypes=[torch.float32, torch.int64], ranks=[1, 2], constants=constants)
    source = """
        import sys, torch, ferrule
        from ferrule.torch import CustomOpLibrary
        lib = CustomOpLibrary(sys.argv[1])
        x, out = torch.tensor([4.0, 1.0]), torch.empty(2)
        lib.add_const[{"const": -2}](out, x)
        total = torch.zeros(1, dtype=torch.float64)
        print(out.tolist(), lib.pow2_add.functional(x.long()[None], x.long()[None]).tolist())
        print(lib.steps.functional(total, x)[0].tolist(), lib.row_sums.functional(x[None]).tolist())
        print(lib.steps.functional(total, x, 2.0, mode="a) -> [b # c")[0].tolist())
        try:
            lib.pow2_add.functional(x.double(), x.double())
        except ferrule.UnsupportedError as error:
            print("float64 1" in str(error) and "int64 2" in str(error))
        print("ferrule._compiler" in sys.modules)
    """
    expected = ["[2.0, -1.0] [[20, 2]]", "[-3.0] [5.0]", "[6.0]", "True", "False"]
    assert script(source, path).splitlines() == expected


def test_ahead_of_time_for_gpus(tmp_path, gpu):
    path = tmp_path / "ops.fer"
    library = CustomOpLibrary(FOLDER / "basic.py")
    library.save(path, constants={"const": [3]}, target=f"{gpu.architecture},gfx942")
    entry = next(x for x in ferrule.engine.Model._entry_names(path.read_bytes()) if "Const" in x)
    x = ferrule.driver.Buffer(torch.ones(40), gpu)
    out = x.copy()
    ferrule.engine.InferenceSession([gpu]).load(path, entry=entry)(out, x)
    assert out.to_numpy().tolist() == [4] * 40


def test_a_library_pickles(lib):
    assert pickle.loads(pickle.dumps(lib)).add_seven.functional(torch.ones(1)) == 8


def test_mistakes(lib, tmp_path):
    x = torch.zeros(3)
    with pytest.raises(ferrule.ShapeError, match=r"basic\.py:\d+.*'n' is 4 .*but 3"):
        lib.add_seven(torch.zeros(4), x)
    with pytest.raises(ferrule.ShapeError, match="'y' has size 2, but axis 0 of 'out' has size 3"):
        lib.pow2_add(x.clone(), x, x[:2])
    with pytest.raises(ferrule.DTypeError, match="float64"):
        lib.add_seven(x.clone(), x.double())
    with pytest.raises(ferrule.DTypeError, match=r"'x' has the dtype torch\.complex64"):
        lib.add_seven(x.clone(), x.cfloat())
    with pytest.raises(ferrule.ArgumentError, match="has the constants"):
        lib.add_const[{"constant": 1}]
    with pytest.raises(AttributeError, match=r"no op 'missing'; it has .*add_const"):
        lib.missing()
    with pytest.raises(ferrule.ArgumentError, match="list the values of add_const's 'const'"):
        lib.save(tmp_path / "ops.fer")
    with pytest.raises(ferrule.FileError, match="cannot read"):
        CustomOpLibrary(tmp_path / "absent.py")
    with pytest.raises(ferrule.ArgumentError, match="has no op"):
        CustomOpLibrary(tmp_path)
    (tmp_path / "bad.mlir").write_text("func.func @f() {\n  nonsense\n}")
    with pytest.raises(ferrule.CompileError, match=r"bad\.mlir:2:3: .*\n    nonsense"):
        CustomOpLibrary(tmp_path)
