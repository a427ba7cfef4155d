"""Files as people have them. Those of ferrule-run are in test/tools/ferrule-run."""

import json
import pickle
import struct

import numpy as np
import pytest
from safetensors.numpy import save_file

import ferrule
from ferrule.driver import load_safetensors
from ferrule.engine import InferenceSession
from ferrule.graph import Graph
from ferrule.nn import Linear
from harness import assert_same, bfloat16, call, f32, floats, python

ODD = 'it\'s a "wéird" 名前 \\ {0} %s'
WEIGHTS = {ODD: floats([[1, 2], [3, 4]]), "layer 0/b": floats([10, 20])}
LFS = b"version https://git-lfs.github.com/spec/v1\n"
X, Y = floats([1, 1]), floats([14, 26])


@pytest.fixture(scope="module")
def graph():
    with Graph(ODD, input_types=[f32(2)]) as graph:
        w, b = (graph.add_weight(name, f32(*x.shape)) for name, x in WEIGHTS.items())
        graph.output(graph.inputs[0] @ w + b)
    return graph


@pytest.fixture
def model(graph):
    return InferenceSession().load(graph)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / ODD).mkdir()
    return tmp_path / ODD


def write_shards(folder, encoding="utf-8", **moved):
    shards = {name: f"modèle {i} of 2.safetensors" for i, name in enumerate(WEIGHTS, 1)}
    for name, shard in shards.items():
        # A model hub's cache has links to files with other names.
        save_file({name: WEIGHTS[name]}, blob := folder.parent / f"blob{len(name)}")
        (folder / shard).symlink_to(blob)
    index = folder / "model.safetensors.index.json"
    text = json.dumps({"metadata": {"total_size": 24}, "weight_map": shards | moved}, indent=2)
    index.write_text(f"\n {text}", encoding, newline="\r\n")
    return index


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_shards_load_by_their_index_or_their_folder(graph, folder, encoding):
    for path in (write_shards(folder, encoding), folder):
        assert_same(call(InferenceSession().load(graph, weights=path), X)[0], Y)
    assert list(load_safetensors(folder)) == list(WEIGHTS)


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("absent.safetensors", "index.json: cannot open .*absent.safetensors: No such file"),
        ("modèle 1 of 2.safetensors", "puts 'other' in modèle 1 of 2.safetensors, which does not"),
        ("../blob9", "the shard of 'other' must be the name of a file beside the index"),
        ("model.safetensors.index.json", "not a safetensors file"),
    ],
)
def test_a_wrong_index_names_the_cause(folder, shard, message):
    with pytest.raises(ferrule.Error, match=message):
        load_safetensors(write_shards(folder, other=shard))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_files_load_in_any_layout(model, folder, save):
    arrays = {name: np.asfortranarray(x.astype(">f4")) for name, x in WEIGHTS.items()}
    save(folder / "w.npz", **arrays, unused=np.array([{}]))
    model.load_weights(folder / "w.npz")
    assert_same(call(model, X)[0], Y)


def test_a_module_loads_an_npz_file(folder):
    layer = Linear(2, 2)
    np.savez(folder / "w.npz", weight=WEIGHTS[ODD].T, bias=WEIGHTS["layer 0/b"])
    layer.load_state_dict(folder / "w.npz")
    assert_same(np.asarray(layer.compile(f32(2))(X)), Y)


def test_a_module_that_is_not_strict_reads_only_its_own(folder):
    layer = Linear(2, 2)
    np.savez(folder / "w.npz", bias=floats([1.5, 2]).astype(bfloat16), config=np.array([{}]))
    layer.load_state_dict(folder / "w.npz", strict=False)
    assert layer.bias.tolist() == [1.5, 2]


def stored(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def test_an_unused_tensor_may_have_any_dtype(model, folder):
    entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}
    header = {"layer 0/b": entry, "scale": entry | {"dtype": "F8_E4M3", "shape": [8]}}
    (folder / "w").write_bytes(stored(header, bytes(8)))
    model.load_weights(WEIGHTS)
    model.load_weights(folder / "w")
    assert_same(call(model, X)[0], floats([4, 6]))


def test_a_rank_past_the_limit_names_the_tensor(tmp_path):
    header = {"b": {"dtype": "U8", "shape": [1] * 17, "data_offsets": [0, 1]}}
    (tmp_path / "w").write_bytes(stored(header, b"1"))
    with pytest.raises(ferrule.ShapeError, match="tensor 'b': it has more than 16 axes"):
        load_safetensors(tmp_path / "w")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("w.bin", b"PK\3\4" + bytes(60), "a zip archive, such as .* a PyTorch checkpoint"),
        ("w.pt", pickle.dumps({}, 2), "a pickle"),
        ("w.npy", b"\x93NUMPY\1\0", "a .npy file"),
        ("w.gguf", b"GGUF\3\0\0\0", "a GGUF file"),
        ("w.safetensors", b"<!DOCTYPE html>", "a web page"),
        ("w.safetensors", LFS, "a Git LFS pointer"),
        ("w.npz", LFS, "a Git LFS pointer"),
        ("index.json", '{"weight_map": {}}'.encode("utf-16"), "text in UTF-16"),
        ("w.safetensors", b"", "it is empty"),
        ("w.safetensors", struct.pack("<Q", 10**8 + 1) + b"{", "at most 100000000"),
        ("w.safetensors", stored({"a": json.loads("[" * 65 + "]" * 65)}), "at most 64 deep"),
        ("w.safetensors", stored({"model.b": {}}), "none of the weights.* like 'model.b'"),
        ("config.json", b'{"layers": 12}', "no index of shards"),
        ("w.npz", b"PK\3\4 cut short", "cannot be read as an .npz file"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_other_files_are_named_for_what_they_are(model, tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ferrule.Error, match=f"{name}.*{message}"):
        model.load_weights(tmp_path / name)


@pytest.mark.parametrize("name", ["model.fer", "model.mlir"])
def test_a_model_that_was_not_fetched(tmp_path, name):
    (tmp_path / name).write_bytes(LFS)
    with pytest.raises(ferrule.FormatError, match=f"{name}.*a Git LFS pointer"):
        InferenceSession().load(tmp_path / name)


def test_saving_follows_links_that_lead_nowhere_yet(model, folder):
    model.load_weights(WEIGHTS)
    (folder / "first").symlink_to("second")
    (folder / "second").symlink_to(folder / "model.fer")
    model.save(folder / "first")
    assert (folder / "first").is_symlink()
    assert_same(call(InferenceSession().load(folder / "model.fer"), X)[0], Y)
    (folder / "loop").symlink_to("loop")
    with pytest.raises(ferrule.FileError, match="symbolic links"):
        model.save(folder / "loop")


def test_a_folder_without_weights_says_what_it_lacks(model, folder):
    with pytest.raises(ferrule.FileError, match=r"has neither model\.safetensors nor"):
        model.load_weights(folder)


def test_odd_names_survive_text_and_artifacts(graph, folder):
    text, artifact = folder / f"{ODD}.mlir", folder / f"{ODD}.fer"
    text.write_text(graph.to_text(locations=True), "utf-8-sig", newline="\r\n")
    InferenceSession().load(text, weights=WEIGHTS).save(artifact)
    model = InferenceSession().load(artifact)
    assert (model.name, set(model.weight_types)) == (ODD, set(WEIGHTS))
    assert_same(call(model, X)[0], Y)


KERNEL_FILE = """\
import numpy as np
import ferrule.lang as fl

@fl.op
def doublé(out: fl.Out, x: fl.In):
    '''Twice x: 二倍.'''
    for i in fl.foreach(out):
        out[i] = 2 * \\
            x[i]

@fl.op
def wrong(out: fl.Out, x: fl.In):
    é = 1; out[0] = unknown

x, out = np.ones(2, "f"), np.zeros(2, "f")
doublé(out, x)
print(out)
try:
    wrong(out, x)
except Exception as error:
    print(error)
"""


@pytest.mark.cpu_only
def test_a_kernel_file_from_windows(folder):
    (path := folder / "kérnels 1.py").write_text(KERNEL_FILE, "utf-8-sig", newline="\r\n")
    result, message, line, caret = python("-X", "utf8", path).stdout.splitlines()
    assert result == "[2. 2.]"
    assert message.startswith(f"{path}:13:") and message.endswith("'unknown' is not defined")
    assert caret.index("^") == line.index("unknown")
