"""ferrule.ir: modules for those who write passes."""

import doctest
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule
from ferrule import ir
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType, ops

TEXT = """\
func.func @f(%x: tensor<2x3xf32>) -> tensor<2xf32> {
  %same = graph.reshape %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %sums = graph.sum %same axes = [1] : tensor<2x3xf32> -> tensor<2xf32>
  return %sums : tensor<2xf32>
}
"""


def names(module):
    return [op.name for op in module.walk()]


def test_the_example_in_the_docstring():
    assert doctest.testmod(ir) == (0, 2)


def test_walking():
    module = ir.Module.parse(TEXT, "f.mlir")
    _, function, reshape, total, end = module.walk()
    assert names(function) == ["func.func", "graph.reshape", "graph.sum", "func.return"]
    assert list(module.walk("graph.sum")) == [total]
    assert (module.parent, function.parent, total.parent) == (None, module, function)
    assert total.location == ("f.mlir", 3, 11)

    ((body,),) = function.regions
    assert body.operations == [reshape, total, end]
    assert body.arguments == reshape.operands
    assert (body.arguments[0].producer, total.operands[0].producer) == (None, reshape)
    assert reshape.results[0].users == [total]
    assert repr(total.results[0]) == "<Value %1: tensor<2xf32>>"
    assert str(total) == "%1 = graph.sum %0 axes = [1] : tensor<2x3xf32> -> tensor<2xf32>"


def test_attributes_become_python_values():
    module = ir.Module.parse(
        """module attributes {a.flag, a.no = false, a.wide = 18446744073709551615 : ui64,
        a.ints = array<i64: 1, -2>, a.all = [-1 : i8, 0.5 : f16, "é", {type = f32}]} {}"""
    )
    assert module.attributes == {
        "a.flag": True,
        "a.no": False,
        "a.wide": 2**64 - 1,
        "a.ints": [1, -2],
        "a.all": [-1, 0.5, "é", {"type": "f32"}],
    }


def test_each_form_parses_back(tmp_path):
    module = ir.Module.parse(TEXT, "f.mlir")
    assert '"graph.sum"' in module.to_text(generic=True)
    assert '"f.mlir":3:11' in module.to_text(locations=True)
    (tmp_path / "f.mlirbc").write_bytes(module.to_bytecode())
    assert str(ir.Module.load(tmp_path / "f.mlirbc")) == str(module)
    assert str(ir.Module.parse(module.to_text(generic=True))) == str(module)


@pytest.mark.parametrize("pipeline", ["graph-simplify", "builtin.module(func.func(canonicalize))"])
def test_running_leaves_the_original(pipeline):
    module = ir.Module.parse(TEXT)
    assert "graph.reshape" not in names(module.run(pipeline))
    assert "graph.reshape" in names(module)


def test_an_op_outlives_its_module():
    (total,) = ir.Module.parse(TEXT).run("cse").walk("graph.sum")
    gc.collect()
    assert total.attributes == {"axes": [1]}


def test_threads_share_a_module():
    module = ir.Module.parse(TEXT)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: str(module.run("lower-to-kernel")), range(8)))) == 1


def test_from_a_graph_and_back():
    graph = Graph("g", lambda x: ops.exp(x * 1), input_types=[TensorType("float32", ("n",))])
    module = ir.Module.from_graph(graph).run("graph-simplify")
    assert next(module.walk("graph.exp")).location.file == __file__
    x = np.arange(3, dtype=np.float32)
    (y,) = InferenceSession().load(module.to_graph()).execute(x)
    np.testing.assert_allclose(y.to_numpy(), np.exp(x), rtol=1e-6)


def test_verifying():
    wrong = TEXT.replace("axes = [1]", "axes = [2]")
    with pytest.raises(ferrule.FormatError, match=r"f\.mlir:3:11: graph\.sum"):
        ir.Module.parse(wrong, "f.mlir")
    module = ir.Module.parse(wrong, "f.mlir", verify=False)
    next(module.walk("graph.reshape")).verify()
    for use in (module.verify, lambda: module.run("cse")):
        with pytest.raises(ferrule.FormatError, match=r"f\.mlir:3:11: graph\.sum"):
            use()


def test_a_failing_pass_is_named():
    module = ir.Module.parse(TEXT.replace("%same = ", "%c = arith.constant 1 : i8\n%same = "), "f")
    with pytest.raises(ir.PassError, match=r"f:2:8: arith\.constant.*--graph-bind-sizes") as caught:
        module.run("graph-simplify")
    assert pickle.loads(pickle.dumps(caught.value)).pass_name == "graph-bind-sizes"


def test_bad_arguments(tmp_path):
    with pytest.raises(ferrule.ArgumentError, match="no-such-pass"):
        ir.Module.parse("").run("no-such-pass")
    with pytest.raises(ferrule.ArgumentError, match="not a pipeline"):
        ir.Module.parse("").run(["cse"])
    with pytest.raises(ferrule.DTypeError, match="str or bytes"):
        ir.Module.parse(3)
    with pytest.raises(ferrule.DTypeError, match=r"comes from Module\.parse"):
        ir.Module(TEXT, 1)
    with pytest.raises(ferrule.FileError, match="absent"):
        ir.Module.load(tmp_path / "absent")
