import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import save_file

import ferrule
import ferrule.functional as F
from ferrule.driver import load_safetensors
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from ferrule.nn import Embedding, LayerNorm, Linear, Module, Sequential
from ferrule.tensor import Tensor, default_dtype
from harness import assert_near, assert_same, compiles, exact, f32, floats, sample


class Net(Module):
    def __init__(self):
        self.embed = Embedding(11, 6)
        self.body = Sequential(LayerNorm(6), Linear(6, 9), F.relu)
        self.heads = [Linear(9, 2, bias=False)]
        self.scale = Tensor([2.0, 3.0])

    def forward(self, tokens):
        hidden = self.body(self.embed(tokens))
        return {"scores": self.heads[0](hidden) * self.scale, "hidden": hidden}


def reference(state, tokens):
    w = {name: exact(value) for name, value in state.items()}
    x = w["embed.weight"][tokens]
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    x = x * w["body.0.weight"] + w["body.0.bias"]
    x = np.maximum(x @ w["body.1.weight"].T + w["body.1.bias"], 0)
    return x @ w["heads.0.weight"].T * w["scale"]


def random_state(module, seed):
    return {name: sample("float32", *x.shape, seed=seed) for name, x in module.named_parameters()}


TOKENS = np.array([[3, 0, 10], [7, 7, 1]])
TOKENS_TYPE = TensorType("int64", ("batch", "seq"))


def test_eager_compiled_and_jitted_agree_and_follow_new_weights():
    net = Net()
    callers = [net, net.compile(TOKENS_TYPE), ferrule.jit(net)]
    for caller in callers:
        assert_near(caller(TOKENS)["scores"], reference(net.state_dict(), TOKENS), "float32", 64)
    state = random_state(net, 1)
    with compiles(0):
        net.load_state_dict(state)
        for caller in callers:
            assert_near(caller(TOKENS)["scores"], reference(state, TOKENS), "float32", 64, 10)
    assert set(callers[1].model.weight_types) == set(state)


def test_a_graph_gets_the_weights_of_when_it_is_loaded():
    layer = Linear(2, 1, bias=False)
    graph = Graph("g", layer, [f32(2)])
    layer.load_state_dict({"weight": [[1, 2]]})
    assert InferenceSession().load(graph)(floats([3, 4]))[0].item() == 11


def test_parameters_start_random_and_compile_nothing():
    with compiles(0), default_dtype("bfloat16"):
        np.random.seed(0)
        first, second = Linear(100, 50), Linear(100, 50)
        np.random.seed(0)
        again = Linear(100, 50)
        weight = np.asarray(first.weight)
    assert (weight.shape, weight.dtype.name) == ((50, 100), "bfloat16")
    assert 0.05 < exact(weight).std() < 0.065
    assert_same(again.weight, weight)
    assert (exact(second.weight) != exact(weight)).mean() > 0.9


def test_loaded_parameters_are_never_initialised_or_copied():
    stored = np.ones((2000, 1000), np.float32)
    stored.flags.writeable = False
    F.negative(floats(1))  # loads the compiler
    tracemalloc.start()
    layer = Linear(1000, 2000, bias=False)
    compiled = layer.compile(f32(1000))
    repr(layer), layer.state_dict()
    layer.load_state_dict({"weight": stored})
    result = compiled(stored[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.tolist() == [1000] * 2000
    assert peak < stored.nbytes / 4
    assert np.shares_memory(layer.weight.to_numpy(), stored)


def test_writable_arrays_are_copied_and_state_dicts_are_snapshots():
    layer, weight = Linear(2, 1, bias=False), np.array([[1.0, 2.0]])
    initial = layer.state_dict()
    layer.load_state_dict({"weight": weight})
    loaded = layer.state_dict()
    weight[:] = 0
    assert_same(layer.weight, floats([[1, 2]]))
    layer.load_state_dict(initial)
    assert loaded["weight"].tolist() == [[1, 2]] != layer.weight.tolist()
    with pytest.raises(ferrule.Error, match="read-only"):
        layer.weight[0] = 1


def test_a_bad_state_changes_nothing():
    layer = Linear(2, 1)
    good = {"weight": floats([[1, 2]]), "bias": floats([3])}
    layer.load_state_dict(good)
    other = floats([[5, 6]])
    for state, kind, pattern in [
        ({"weight": other}, ferrule.ArgumentError, r"missing \['bias'\]"),
        ({**good, "weight": other, "typo": other}, ferrule.ArgumentError, "unknown.*typo"),
        ({"weight": other, "bias": other}, ferrule.ShapeError, r"bias.*\[1\].*\[1, 2\]"),
        ({"weight": other, "bias": np.array([1])}, ferrule.DTypeError, "bias.*int64"),
    ]:
        with pytest.raises(kind, match=pattern):
            layer.load_state_dict(state)
        assert layer.weight.tolist() == [[1, 2]]
    layer.load_state_dict({"weight": other, "typo": other}, strict=False)
    assert layer.weight.tolist() == [[5, 6]]


def test_a_shared_parameter_is_one_weight():
    model = Sequential(Embedding(5, 3), Linear(3, 5, bias=False))
    model[1].weight, model[1].owner = model[0].weight, model
    compiled, table = model.compile(TensorType("int64", [1])), np.arange(15.0).reshape(5, 3)
    model.load_state_dict({"1.weight": table})
    assert list(compiled.model.weight_types) == ["0.weight"]
    assert compiled(np.array([1])).tolist() == [(table @ table[1]).tolist()]


def test_loading_a_safetensors_file(tmp_path):
    net, path = Net(), tmp_path / "größe 'a'.safetensors"
    state = random_state(net, 2)
    save_file(state, path)
    assert all(buffer.read_only for buffer in load_safetensors(path).values())
    net.load_state_dict(path)
    assert_near(net.compile(TOKENS_TYPE)(TOKENS)["scores"], reference(state, TOKENS), "f", 64, 10)


def test_repr():
    assert repr(Net()).splitlines() == [
        "Net(",
        "  scale=float32[2]",
        "  (embed): Embedding(vocab_size=11, dim=6)",
        "  (body): Sequential(",
        "    (0): LayerNorm(dim=6, eps=1e-05)",
        "    (1): Linear(in_dim=6, out_dim=9, bias=True)",
        "  )",
        "  (heads.0): Linear(in_dim=9, out_dim=2, bias=False)",
        ")",
    ]


def test_parameters_that_do_not_fit_in_memory():
    with pytest.raises(ferrule.OutOfMemoryError, match="a parameter's first values"):
        Linear(2**24, 2**24, bias=False).weight.to_numpy()


def test_integers_that_do_not_fit_a_parameter():
    module = Module()
    module.codes = Tensor(np.int8([0, 0]))
    module.load_state_dict({"codes": np.array([-5, 100])})
    with pytest.raises(ferrule.DTypeError, match="codes has values outside int8"):
        module.load_state_dict({"codes": np.array([200, 300])})
    assert module.codes.tolist() == [-5, 100]
