"""ops.custom: hand-written kernels inside graphs."""

import gc

import numpy as np
import pytest

import ferrule
import ferrule.lang as fl
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import BufferType, Graph, TensorType, ops
from ferrule.tensor import Tensor
from harness import assert_near, assert_same, bfloat16, build, f32, sample
from launching import launch

m, n = fl.Dim("m"), fl.Dim("n")


def run(device, function, *arrays, **options):
    """The results, and the number of kernels that ran. Each size is a symbol of its own."""
    types = [
        TensorType(x.dtype, [f"_{i}_{axis}" for axis in range(x.ndim)], device)
        for i, x in enumerate(arrays)
    ]
    model = InferenceSession([device]).load(Graph("test", function, types), **options)
    inputs = [Buffer(x, device) for x in arrays]
    before = ferrule.stats()["launches"]
    results = [result.to_numpy() for result in model.execute(*inputs)]
    return results, ferrule.stats()["launches"] - before


@fl.op
def pow2_add(out: fl.Out, x: fl.In, y: fl.In):
    for i in fl.foreach(out):
        out[i] = x[i] ** 2 + y[i]


def test_foreach_fuses_with_its_neighbours(device):
    def function(x, y):
        (z,) = ops.custom(pow2_add, [ops.exp(x), y.T])
        return ops.custom(pow2_add, [z, x])[0].sum(axis=1)

    x, y = sample("float32", 5, 40), sample("float32", 40, 5)
    (result,), launches = run(device, function, x, y)
    assert_near(result, ((np.exp(2.0 * x.astype(float)) + y.T) ** 2 + x).sum(1), "float32", 32)
    assert launches == 1


@fl.op
def mixture(
    out: fl.Out[None, m, n],
    signs: fl.Out[fl.u8, m, n],
    x: fl.In[None, m, n],
    turned: fl.In[None, n, m + 1],
    table: fl.In[fl.u8],
    scale: float,
    shift: int,
    limit: fl.Const[int],
):
    for i, j in fl.foreach(out):
        step = turned[j, i + 1] - turned[j, i]
        looked_up = table[(i * j + shift) % len(table)]
        if x[i, j] > limit:
            signs[i, j] = looked_up // 3
            step *= turned[j, i]
        else:
            signs[i, j] = looked_up >> 1
        out[i, j] = step * scale + x[i, 0] + (i - j) // 2


@pytest.mark.parametrize("dtype", ["float32", bfloat16])
def test_a_fused_loop_gives_what_the_op_alone_gives(device, dtype, fusion):
    def function(x, turned, table):
        return ops.custom(mixture, [x, turned, table, 0.5, x.shape[0]], parameters={"limit": 0})

    arrays = sample(dtype, 6, 20), sample(dtype, 20, 7), sample("uint8", 11)
    expected = launch(device, mixture, arrays[0], np.zeros((6, 20), np.uint8), *arrays, 0.5, 6, 0)
    (out, signs), _ = run(device, function, *arrays, fusion=fusion)
    assert_near(out, expected[0], dtype)
    assert_same(signs, expected[1])
    empty = arrays[0][:, :0], arrays[1][:0], arrays[2][:0]
    assert run(device, function, *empty)[0][0].shape == (6, 0)


@fl.kernel
def push_kernel(stack: fl.InOut, top: fl.Out, x: fl.In, scale: float):
    i = fl.thread_idx.x
    old = stack[i]
    fl.barrier()
    stack[(i + 1) % len(stack)] = old * scale + x[i]
    top[i] = old


@fl.op
def push(stack: fl.InOut[fl.f32, n], top: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], scale: float = 1):
    fl.launch(push_kernel, grid=1, block=n)(stack, top, x, scale)


def test_launches_with_several_results_leave_their_operands_alone(device, fusion):
    def function(x):
        doubled = x * 2
        once, top = ops.custom(push, [doubled, doubled, 3.0])
        twice, _ = ops.custom(push, [once, x])
        return twice - 1, top, doubled

    x = sample("float32", 50)
    (twice, top, doubled), _ = run(device, function, x, fusion=fusion)
    assert_near(twice, np.roll(np.roll(8 * x, 1) + x, 1) - 1, "float32", scale=8)
    assert_same(top, 2 * x)
    assert_same(doubled, 2 * x)


@pytest.mark.cpu_only
def test_a_mutable_input_is_updated_in_place():
    def function(stack, x):
        stack[...], top = ops.custom(push, [stack, x])
        return top

    model = build(function, BufferType("float32", [4]), f32(4))
    stack, before = np.float32([1, 2, 3, 4]), ferrule.stats()["launches"]
    assert model(stack, np.ones(4, np.float32))[0].to_numpy().tolist() == [1, 2, 3, 4]
    assert stack.tolist() == [5, 2, 3, 4]
    assert ferrule.stats()["launches"] - before == 1


def test_inside_a_scan():
    def function(xs):
        return ops.scan(lambda h, x: tuple(ops.custom(push, [h, x])), ops.zeros_like(xs[0]), xs)

    xs, stack = sample("float32", 5, 8), np.zeros(8, np.float32)
    last, tops = ferrule.jit(function)(xs)
    for x, top in zip(xs, np.asarray(tops), strict=True):
        assert_same(top, stack)
        stack = np.roll(stack + x, 1)
    assert_same(np.asarray(last), stack)


@fl.op
def pairs(out: fl.Out[fl.i64, (n + 1) // 2], x: fl.In[fl.f32, n]):
    for i in fl.foreach(out):
        out[i] = 0
        for j in range(2 * i, min(2 * i + 2, n)):
            out[i] += int(x[j])


def test_result_types_come_from_the_annotations_or_the_caller(device):
    x = np.float32([1, 2, 3, 4, 5])
    assert run(device, lambda x: ops.custom(pairs, [x]), x)[0][0].tolist() == [3, 7, 5]
    wide = TensorType("float64", [5], device)
    (result,), _ = run(device, lambda x: ops.custom(pow2_add, [x, x], [wide]), x)
    assert_same(result, np.float64([2, 6, 12, 20, 30]))


def test_outside_a_graph():
    stack = Tensor([1.0, 2.0, 3.0])
    assert ops.custom(pairs, [stack])[0].tolist() == [3, 3]
    assert [x.tolist() for x in ops.custom(push, [stack, stack])] == [[6, 2, 4], [1, 2, 3]]
    assert stack.tolist() == [1, 2, 3]


def test_a_graph_with_kernels_prints_and_parses():
    graph = Graph("test", lambda x: ops.custom(push, [x, x])[0], [f32("k")])
    model = InferenceSession().load(Graph.parse(str(graph)))
    assert model(np.float32([1, 2]))[0].to_numpy().tolist() == [4, 2]


@fl.op
def peek(out: fl.Out, x: fl.In, at: fl.In):
    for i in fl.foreach(out):
        out[i] = x[at[i]]


def test_mistakes():
    def attempt(error, message, function, *types):
        with pytest.raises(error, match=rf"test_custom\.py:\d+:.*{message}"):
            Graph("test", function, types)

    both = lambda x, y: ops.custom(push, [x, y])  # noqa: E731
    attempt(ferrule.ShapeError, "'x' has size 4, but axis 0 of 'stack'", both, f32(3), f32(4))
    attempt(ferrule.ShapeError, "'x' has size b, but", both, f32("a"), f32("b"))
    attempt(ferrule.ShapeError, "must have rank 1", both, f32(3), f32(3, 1))
    attempt(ferrule.DTypeError, "must be float32", both, f32(3), TensorType("int8", [3]))
    attempt(ferrule.CompileError, "missing", lambda x: ops.custom(push, [x]), f32(3))
    attempt(ferrule.DTypeError, "needs a function", lambda x: ops.custom("push", [x]), f32(3))
    attempt(ferrule.ArgumentError, r"write ops\.custom", lambda x: pow2_add(x, x, x), f32(3))
    attempt(ferrule.ArgumentError, "1 TensorType", lambda x: ops.custom(pairs, [x], []), f32(3))

    x, y = np.zeros(3, np.float32), np.zeros(4, np.float32)
    for op in (push, pow2_add):
        model = build(lambda x, y, op=op: ops.custom(op, [x, y]), f32("_a"), f32("_b"))
        with pytest.raises(ferrule.ShapeError, match="has size 4, but axis 0 of"):
            model(x, y)
    with fl.check_bounds():
        model = build(lambda x, at: ops.custom(peek, [x, at]), f32(3), TensorType("int64", [3]))
    with pytest.raises(ferrule.BoundsError, match="index -1 is out of range for axis 0 of 'x'"):
        model(x, np.int64([0, -1, 2]))


@pytest.mark.parametrize("name", ["in", "None", "min", 'a "b" \\ é', "a.b"])
def test_a_size_may_have_any_name(name):
    size = fl.Dim(name)

    @fl.op
    def pad(out: fl.Out[fl.f32, size + 1], x: fl.In[fl.f32, size]):
        for i in fl.foreach(len(out)):
            out[i] = len(x)

    assert ops.custom(pad, [Tensor([1.0, 2.0])])[0].tolist() == [2, 2, 2]


@fl.kernel
def copy_sixth(out: fl.Out, x: fl.In):
    out[0] = x[5]


@fl.op
def read_sixth(out: fl.Out[fl.f32, 1], x: fl.In[fl.f32, n]):
    fl.launch(copy_sixth, grid=1, block=1)(out, x)


@pytest.mark.cpu_only
def test_jit_follows_the_checking_mode():
    sixth = ferrule.jit(lambda x: ops.custom(read_sixth, [x])[0])
    sixth(np.zeros(8, np.float32))
    sixth(np.zeros(7, np.float32))
    x = np.zeros(8, np.float32)[:4]
    with fl.check_bounds(), pytest.raises(ferrule.BoundsError, match="index 5"):
        sixth(x)


@fl.op
def apply_first(out: fl.Out[fl.f32, 1, 4], x: fl.In[fl.f32, 2, 2], functions: fl.Const):
    for _ in fl.foreach(1):
        out.flat[0:4] = functions[0](x.flat[0:4])


def test_functions_in_a_constant_tuple_are_told_apart(device):
    def times(factor):
        def function(x):
            return x * factor

        return function

    out, x = np.zeros((1, 4), np.float32), np.float32([[1, 2], [3, 4]])
    for factor in range(2, 7):
        gc.collect()  # so that the next function may get the last one's address
        assert_same(launch(device, apply_first, out, x, (times(factor),)), x.reshape(1, 4) * factor)
