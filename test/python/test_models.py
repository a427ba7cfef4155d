"""Loading, describing and saving models."""

import doctest
import pickle
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import ferrule
import ferrule.functional as F
from ferrule.driver import CPU
from ferrule.engine import InferenceSession
from ferrule.graph import BufferType, Dim, Graph, TensorType
from ferrule.nn import Linear
from harness import assert_same, build, call, compiles, f32, floats, sample, script

load = InferenceSession(devices=[CPU()]).load


def test_a_model_describes_itself():
    types = [f32("n", 3), BufferType("int8", [2])]
    model = build(lambda x, _: F.concat([x, x]), *types)
    assert (model.input_types, model.input_devices) == (types, [CPU(), CPU()])
    assert model.output_types == [f32(2 * Dim("n"), 3)]


def test_compile_options_reach_the_compiler():
    x, launches = sample("float32", 100), []
    for fusion in (True, False):
        model = build(lambda x: abs(x * x + x), f32("n"), fusion=fusion, index_width=64)
        before = ferrule.stats()["launches"]
        model(x)
        launches.append(ferrule.stats()["launches"] - before)
    assert launches == [1, 3]
    assert "64" in model.explain_widths()


def test_a_large_array_is_one_weight_and_never_text():
    array = sample("float32", 100, 100)
    graph = Graph("g", lambda x: x @ array @ array + floats([1]), [f32(100)])
    assert len(str(graph)) < 2000
    assert list(load(graph).weight_types.values()) == [f32(100, 100)]


def test_importing_loads_nothing_slow():
    source = """
        import sys, numpy
        before = set(sys.modules)
        import ferrule
        print(*set(sys.modules) - before)
    """
    slow = {"ferrule._compiler", "ferrule._ir", "ferrule.lang", "ml_dtypes", "numpy.random"}
    slow |= {"hashlib", "json", "pathlib", "subprocess", "tempfile", "zipfile"}
    assert slow & set(script(source).split()) == set()


@pytest.mark.cpu_only
def test_a_saved_model_runs_without_the_compiler(tmp_path):
    layer, x, path = Linear(70, 3), sample("float32", 2, 70), tmp_path / "a b é.fer"
    compiled = layer.compile(f32("batch", 70))
    compiled.save(path)
    with compiles(0):
        assert_same(call(load(path), x)[0], compiled(x))
    source = """
        import sys, numpy as np, ferrule
        model = ferrule.engine.InferenceSession().load(sys.argv[1])
        print(model(np.zeros((1, 70), np.float32))[0].to_numpy()[0].tolist(), model)
        assert "LLVM" not in open("/proc/self/maps").read()
    """
    assert script(source, path).startswith(str(layer.bias.tolist()))


def test_printed_ir_loads_again(tmp_path):
    graph = Graph("total", lambda x: F.sum(x * 2, axis=1), [f32("batch", 3)])
    (tmp_path / "total.mlir").write_text(str(graph))
    parsed = Graph.parse(graph.to_text(locations=True))
    assert str(parsed) == str(graph)
    assert parsed.inputs[0].type == f32("batch", 3)
    assert call(load(tmp_path / "total.mlir"), floats([[1, 2, 3]]))[0].tolist() == [12]


def test_external_weights(tmp_path):
    with Graph("g", input_types=[f32(2)]) as graph:
        graph.add_weight("unused", f32(1))
        graph.output(graph.inputs[0] * graph.add_weight("scale", f32(2)))
    x = floats([1, 2])
    assert call(load(graph, weights={"scale": x, "unused": x[:1]}), x)[0].tolist() == [1, 4]

    model = load(graph)
    with pytest.raises(ferrule.Error, match="scale"):
        model(x)
    with pytest.raises(ferrule.ArgumentError, match="scael"):
        model.load_weights({"scael": x})
    with pytest.raises(ferrule.ShapeError, match="scale"):
        model.load_weights({"scale": x[:1]})
    save_file({"scale": 3 * x, "other": x}, tmp_path / "w.safetensors")
    model.load_weights(tmp_path / "w.safetensors")
    assert call(model, x)[0].tolist() == [3, 12]


def test_bad_files_are_named(tmp_path):
    model, path = build(F.negative, f32(2)), tmp_path / "m.fer"
    model.save(path)
    with pytest.raises(ferrule.ArgumentError, match="compiled already"):
        load(path, fusion=False)
    path.write_bytes(path.read_bytes()[:-100])
    for read in (load, model.load_weights):
        with pytest.raises(ferrule.FormatError, match=r"m\.fer"):
            read(path)
    for use, name in [(load, "x.fer"), (load, "x.mlir"), (model.save, "no/x.fer")]:
        with pytest.raises(ferrule.FileError, match=name):
            use(tmp_path / name)


def test_the_docstrings_examples():
    names = {"numpy": np, "TensorType": TensorType}
    modules = [module for name, module in sys.modules.items() if name.startswith("ferrule.")]
    results = [doctest.testmod(module, extraglobs=names) for module in modules]
    assert sum(each.attempted for each in results) > 0
    assert sum(each.failed for each in results) == 0


def test_a_model_pickles_with_its_weights():
    weight, x = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    data = pickle.dumps(build(lambda x: x + weight, f32(100)))
    with compiles(0):
        assert_same(call(pickle.loads(data), x)[0], x + weight)
