"""Weights that a model has packed are not held a second time."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ferrule
from ferrule.driver import load_safetensors
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from harness import build, call, f32, sample, script

pytestmark = pytest.mark.cpu_only

X, WEIGHT = sample("float32", 8, 2048), sample("float32", 2048, 4096, seed=1)


def mapping_of(buffer):
    """The name of the file that holds a Buffer, and the resident bytes of that mapping."""
    address, name = buffer.to_numpy().ctypes.data, None
    for words in map(str.split, Path("/proc/self/smaps").read_text().splitlines()):
        if "-" in words[0]:
            start, end = (int(each, 16) for each in words[0].split("-"))
            name = " ".join(words[5:]) if start <= address < end else None
        elif name is not None and words[0] == "Rss:":
            return name, 1024 * int(words[1])


def assert_multiplies(model, weight=WEIGHT):
    np.testing.assert_allclose(call(model, X)[0], X @ weight, rtol=1e-3, atol=1e-2)


def write_safetensors(path, skew):
    table = {"w": {"dtype": "F32", "shape": WEIGHT.shape, "data_offsets": [0, WEIGHT.nbytes]}}
    text = json.dumps(table).encode().ljust(120 + skew)
    path.write_bytes(len(text).to_bytes(8, "little") + text + WEIGHT.tobytes())
    return path


def multiplying_by(weight):
    with Graph("product", input_types=[TensorType(X.dtype, X.shape)]) as graph:
        graph.output(graph.inputs[0] @ graph.add_weight("w", TensorType(X.dtype, WEIGHT.shape)))
    return InferenceSession().load(graph, weights={"w": weight})


@pytest.mark.parametrize("skew", [0, 3])
def test_a_mapped_weight_leaves_memory_once_it_is_packed(tmp_path, skew):
    weight = load_safetensors(write_safetensors(tmp_path / "w.safetensors", skew))["w"]
    np.testing.assert_array_equal(weight.to_numpy(), WEIGHT)
    name, resident = mapping_of(weight)
    if skew and not name:
        pytest.skip("the folder for temporary files is not on a disk with room")
    assert resident >= WEIGHT.nbytes
    assert_multiplies(multiplying_by(weight))
    assert mapping_of(weight)[1] == 0
    np.testing.assert_array_equal(weight.to_numpy(), WEIGHT)


def test_a_misaligned_weight_is_copied_to_memory_where_there_is_no_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    weight = load_safetensors(write_safetensors(tmp_path / "w.safetensors", 3))["w"]
    assert mapping_of(weight)[0] == ""
    assert_multiplies(multiplying_by(weight))
    np.testing.assert_array_equal(weight.to_numpy(), WEIGHT)


def test_a_limit_on_the_size_of_files_does_not_end_a_process_that_loads_weights(tmp_path):
    source = """
        import resource, signal, sys
        from ferrule.driver import load_safetensors

        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # as in a C program
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
        print(load_safetensors(sys.argv[1])["w"].to_numpy()[-1, -1])
    """
    printed = script(source, write_safetensors(tmp_path / "w.safetensors", 3))
    assert np.float32(printed) == WEIGHT[-1, -1]


def resident_code(library):
    regions = re.findall(
        rf"r-xp .*/{library}.*\n(?:.*\n)*?Rss: *(\d+)", Path("/proc/self/smaps").read_text()
    )
    return sum(map(int, regions))


def test_the_compilers_code_makes_room_for_large_weights_and_comes_back():
    build(lambda x: x @ x, f32(8, 8))
    before = resident_code("libferrule.so")
    model = multiplying_by(WEIGHT)
    assert resident_code("libferrule.so") < before / 2
    assert_multiplies(model)
    assert_multiplies(multiplying_by(-WEIGHT), -WEIGHT)


def write_onnx(path, weight=WEIGHT, opset=18):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : {opset}]>'
        "g (float[8, 2048] x) => (float[8, 4096] y) { p = MatMul(x, w) y = Mul(p, one) }"
    )
    arrays = {"one": np.ones(4096, np.float32), "w": weight}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, k) for k, x in arrays.items())
    onnx.save(model, path)
    return path


def test_an_onnx_files_weights_are_mapped_but_survive_a_new_export(tmp_path):
    path = write_onnx(tmp_path / "net.onnx")
    graph = pytest.importorskip("ferrule.onnx").load(path)
    write_onnx(path, -WEIGHT)
    model = InferenceSession().load(graph)
    assert_multiplies(model)
    name, resident = mapping_of(graph._trace.captures.weights["w"].snapshot)
    assert (name.endswith("(deleted)"), resident) == (True, 0)
    model.save(tmp_path / "net.fer")
    assert_multiplies(InferenceSession().load(tmp_path / "net.fer"))
    assert_multiplies(InferenceSession().load(path), -WEIGHT)


def test_an_onnx_files_weights_do_not_take_the_last_of_a_disk(tmp_path, monkeypatch):
    path, usage = write_onnx(tmp_path / "net.onnx"), shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2 * WEIGHT.nbytes))
    graph = pytest.importorskip("ferrule.onnx").load(path)
    assert "(deleted)" not in mapping_of(graph._trace.captures.weights["w"].snapshot)[0]
    assert_multiplies(InferenceSession().load(graph))


def test_a_large_onnx_file_that_cannot_be_mapped_is_read_whole(tmp_path, monkeypatch):
    path = write_onnx(tmp_path / "net.onnx", opset=9)
    assert_multiplies(InferenceSession().load(path))
    write_onnx(path)
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        graph = ferrule.onnx.load(path)
    assert_multiplies(InferenceSession().load(graph))
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ferrule.FormatError, match="truncated or damaged"):
        InferenceSession().load(path)
