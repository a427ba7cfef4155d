"""Symbolic sizes that are negative, differ or grow in ONNX models, against ONNX Runtime."""

import numpy as np
import pytest

import ferrule
from ferrule.engine import InferenceSession
from harness import call, compiles, floats
from test_onnx import check, model_of, normal


@pytest.mark.parametrize("op", ["Div", "Mod<fmod = 1>"])
def test_a_negative_size_is_divided_towards_zero(op):
    model = model_of(f"""g (float[n] x, float[m] z) => (float[?] y)
            <int64[1] three = {{3}}, int64[1] end = {{99}}> {{
        a = Shape(x)  b = Shape(z)  gap = Sub(a, b)  start = {op}(gap, three)
        y = Slice(x, start, end)
    }}""")
    check(model, *[(normal(6), normal(m)) for m in (1, 7, 10)])


def test_a_backward_slice_starts_within_a_symbolic_size():
    model = model_of("""g (float[n] x) => (float[?] y)
            <int64[1] start = {-5}, int64[1] end = {-99}, int64[1] step = {-1}> {
        y = Slice(x, start, end, , step)
    }""")
    check(model, *[[normal(n)] for n in (7, 5, 3, 0)])


def test_branches_whose_symbolic_sizes_differ():
    model = model_of("""g (float[n] x, float[m] past, bool cached) => (float[?] y) {
        y = If<then_branch = a () => (float[?] p) { p = Concat<axis = 0>(past, x) },
               else_branch = b () => (float[?] q) { q = Neg(x) }>(cached)
    }""")
    calls = [(normal(n), normal(2), cached) for n in (3, 4) for cached in (True, False)]
    check(model, *calls, compilations=2)


ON_DATA = """g (float[1, 1, h, 4] x) => (float[?, ?, ?, ?] y) <float zero = {0}> {
    total = ReduceSum<keepdims = 0>(x)  positive = Greater(total, zero)
    y = If<then_branch = a () => (float[?, ?, ?, ?] p) { p = %s },
           else_branch = b () => (float[?, ?, ?, ?] q) { minus = Neg(x)  q = %s }>(positive)
}"""


def test_a_branch_on_data_is_specialised_on_sizes():
    resize = 'Resize<mode = "linear">(%s, , scales)'
    model = model_of(ON_DATA % (resize % "x", resize % "minus"), scales=floats([1, 1, 1.5, 1.5]))
    x = abs(normal(1, 1, 4, 4))
    check(model, [x], [-x])


def test_a_mistake_in_a_branch_is_not_called_unsupported():
    with pytest.raises(ferrule.ShapeError, match=r"graph\.add"):
        ferrule.onnx.load(model_of(ON_DATA % ("Add(x, w)", "Neg(x)"), w=normal(3)))
    with pytest.raises(ferrule.UnsupportedError, match="branches whose sizes differ"):
        ferrule.onnx.load(model_of(ON_DATA % ("Concat<axis = 3>(x, x)", "Neg(x)")))


def test_a_state_of_symbolic_size_that_grows():
    model = model_of("""g (float[n] x) => (float[?] y) <int64 limit = {3}, bool go = {1}> {
        y = Loop<body = step (int64 i, bool on, float[?] h) => (bool more, float[?] next) {
            more = Identity(on)  next = Concat<axis = 0>(h, x)
        }>(limit, go, x)
    }""")
    check(model, [normal(2)], [normal(5)])


def test_a_specialised_model_refuses_a_wrong_shape_and_stays_symbolic():
    text = "g (float[n, 3] x, int64[1] axes) => (float[?, ?] y) { y = ReduceSum(x, axes) }"
    model, axes = InferenceSession().load(ferrule.onnx.load(model_of(text))), np.int64([0])
    with compiles(1):
        with pytest.raises(ferrule.ShapeError, match=r"'x' must have the shape \[n, 3\], not"):
            call(model, normal(2, 4), axes)
        for n in (2, 5):
            assert call(model, np.ones((n, 3), np.float32), axes)[0].tolist() == [[n] * 3]
