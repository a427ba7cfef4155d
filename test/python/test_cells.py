"""The recurrent cells, against PyTorch's."""

import numpy as np
import pytest

import ferrule
from ferrule import nn
from harness import assert_near, build, exact, f32, sample

torch = pytest.importorskip("torch")

CELLS = [
    ("RNNCell", {}),
    ("RNNCell", {"nonlinearity": "relu", "bias": False}),
    ("GRUCell", {}),
    ("GRUCell", {"bias": False}),
    ("LSTMCell", {}),
]


def pair(name, options, dtype="float32"):
    ours = getattr(nn, name)(3, 5, dtype=dtype, **options)
    theirs = getattr(torch.nn, name)(3, 5, dtype=torch.float64, **options)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    theirs.load_state_dict({key: torch.tensor(exact(x)) for key, x in ours.state_dict().items()})
    return ours, theirs.requires_grad_(False)


def last_state(cell, rows):
    state = None
    for row in rows:
        state = cell(row, state)
    return state if isinstance(state, tuple) else (state,)


def check(function, name, options, shape, dtype="float32", scale=1.0):
    ours, theirs = pair(name, options, dtype)
    x = sample(dtype, *shape)
    expected = last_state(theirs, torch.tensor(exact(x)))
    for actual, wanted in zip(function(ours, x), expected, strict=True):
        assert_near(actual, wanted.numpy(), dtype, scale=scale)


def compiled(cell, x):
    return ferrule.jit(lambda rows: last_state(cell, rows))(x)


@pytest.mark.parametrize(("name", "options"), CELLS)
@pytest.mark.parametrize("shape", [(20, 4, 3), (2, 3)], ids=["batched", "unbatched"])
def test_a_compiled_sequence_matches(name, options, shape):
    check(compiled, name, options, shape)


@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
def test_steps_outside_a_graph_match(name):
    check(last_state, name, {}, (2, 4, 3))


@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
def test_bfloat16_stays_bfloat16(name):
    check(compiled, name, {}, (2, 4, 3), "bfloat16", scale=2.0)


def test_initial_values_are_within_pytorchs_bound():
    weights = np.asarray(nn.GRUCell(50, 16).weight_ih)
    assert weights.shape == (48, 50)
    assert 0.24 < abs(weights).max() <= 0.25


def test_mistakes_are_reported():
    with pytest.raises(ferrule.ArgumentError, match="'tanh' or 'relu', not 'gelu'"):
        nn.RNNCell(3, 5, nonlinearity="gelu")
    with pytest.raises(ferrule.DTypeError, match=r"pair \(h, c\)"):
        build(nn.LSTMCell(3, 5), f32(2, 3), f32(2, 5))
    with pytest.raises(ferrule.ShapeError, match=r"state is \[5\], but the input needs \[2, 5\]"):
        build(nn.GRUCell(3, 5), f32(2, 3), f32(5))
    with pytest.raises(ferrule.ShapeError, match=r"4.*3"):
        build(nn.RNNCell(3, 5), f32(2, 4))
