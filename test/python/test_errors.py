"""A mistake raises from the line that makes it, and names the op, the rule and the values."""

import builtins
import re
import sys
import textwrap

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import Dim, Graph, TensorType
from ferrule.nn import Linear, Module
from ferrule.tensor import Tensor
from harness import build, call, f32, floats, python, sample

# x is float32 [4, 8], y is float32 [6, 2] and i is uint8 [3].
MISTAKES = [
    ("x @ y", "Shape", "matmul.*8.*6"),
    ("x + y", "Shape", "add.*4.*8.*6.*2"),
    ("x.reshape(5, 5)", "Shape", "reshape.*32.*25"),
    ("x.reshape(-1, -1)", "Shape", "reshape"),
    ("x.reshape(2**70)", "Shape", "64 bits"),
    ("x.reshape([1] * 17)", "Shape", "17.*16"),
    ("x.reshape(2.0, 16)", "DType", "integer.*2.0"),
    ("x.sum(2)", "Shape", "sum.*2"),
    ("x.sum((0, 0))", "Shape", "sum.*0"),
    ("x.sum('a')", "DType", "axis.*'a'"),
    ("x.transpose(0, 0)", "Shape", "transpose"),
    ("x.squeeze(0)", "Shape", "squeeze.*4"),
    ("x.astype('complex64')", "DType", "complex64"),
    ("x & x", "DType", "bitwise_and.*float32"),
    ("x + np.ones(8, complex)", "DType", "complex128"),
    ("i + 300", "DType", "300.*uint8"),
    ("i + 2**64", "DType", "65 bits"),
    ("x[4]", "Bounds", "4.*4"),
    ("x[0, 0, 0]", "(Bounds|Shape)", "3"),
    ("x[::0]", "(Argument|Shape)", "step"),
    ("x[1.5]", "DType", "1.5"),
    ("x[x]", "DType", "float32"),
    ("x[0] = y[0]", "Shape", "2.*8|8.*2"),
    ("F.add(x)", "Argument", "add.*2.*1"),
    ("F.add(x, 'a')", "DType", "'a'"),
    ("F.add(x, None)", "DType", "None"),
    ("F.concat([x, y])", "Shape", "concat.*8.*2"),
    ("F.concat([])", "(Argument|Shape)", "concat"),
    ("F.split(x, 3)", "Shape", "split.*4.*3"),
    ("F.split(x, 0)", "Shape", "split.*0"),
    ("F.pad(x, -2)", "Shape", "pad.*-2"),
    ("F.pad(x, [1, 2, 3])", "Shape", "pad"),
    ("F.broadcast_to(x, (4, 9))", "Shape", "broadcast.*8.*9"),
    ("F.softmax(x, 3)", "Shape", "softmax.*3"),
    ("F.gelu(x, approximate='fast')", "Argument", "gelu.*fast"),
    ("F.take(x, x)", "DType", "take.*float32"),
    ("F.tril(i)", "Shape", "tril"),
    ("F.zeros((2, -3))", "Shape", "-3"),
    ("F.arange(0.0, 1.0, 0.0)", "Shape", "arange"),
    ("Linear(3, 2)(x)", "Shape", "matmul.*8.*3"),
]


def attempt(statement, kind, pattern, x, y, i):
    code = compile(f"\n\n{statement}", "user's file.py", "exec")
    with pytest.raises(ferrule.Error) as caught:
        exec(code, {"F": F, "np": np, "Linear": Linear, "x": x, "y": y, "i": i})
    assert re.match(rf"user's file.py:3:\d+: [^\n]*({pattern})", str(caught.value))
    assert str(caught.value).count("file.py") == 1
    assert re.fullmatch(f"{kind}Error", type(caught.value).__name__)


@pytest.mark.parametrize(("statement", "kind", "pattern"), MISTAKES)
def test_in_a_graph(statement, kind, pattern):
    with Graph("g", input_types=[f32(4, 8), f32(6, 2), TensorType("uint8", [3])]) as graph:
        attempt(statement, kind, pattern, *graph.inputs)
        graph.output(graph.inputs[0] + 1)
    assert "graph.add" in str(graph)


@pytest.mark.parametrize(("statement", "kind", "pattern"), MISTAKES)
def test_outside_a_graph(statement, kind, pattern):
    arrays = sample("float32", 4, 8), sample("float32", 6, 2), sample("uint8", 3)
    attempt(statement, kind, pattern, *map(Tensor, arrays))


@pytest.mark.parametrize(
    "statement", ["bool(x[0] > 0)", "float(x[0])", "np.asarray(x)", "list(x)", "range(x.shape[0])"]
)
def test_python_cannot_read_a_traced_value(statement):
    with pytest.raises(ferrule.TraceError, match=r"^<string>:1:"):
        build(lambda x: eval(statement, {"np": np, "x": x}), f32("n"))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python records columns from 3.11")
def test_ops_carry_the_line_and_column_through_compositions():
    function = eval(compile("\nlambda x: 1 + F.softmax(x)", "net.py", "eval"))
    text = Graph("g", function, [f32(3)]).to_text(locations=True)
    assert set(re.findall(r'"net.py":(\d+:\d+)', text)) == {"2:11", "2:15"}
    assert "ferrule/_" not in text


def test_a_run_time_failure_names_the_line_of_its_op():
    function = eval(compile("lambda x, i: (\n  x + 1,\n  x[i] * 2)", "net.py", "eval"))
    with pytest.raises(ferrule.BoundsError, match=r"^net.py:3:"):
        build(function, f32(3), TensorType("int64", ())).execute(floats([1, 2, 3]), 5)


@pytest.mark.cpu_only
def test_arguments_are_checked():
    model = build(lambda left, right: left + right, f32("n", 2), f32("n", 2))
    good = np.ones((3, 2), np.float32)
    for arguments, kind, pattern in [
        ((good,), ferrule.ArgumentError, "2.*1"),
        ((good, good, "extra"), ferrule.ArgumentError, "2.*3"),
        ((good, good.astype(float)), ferrule.DTypeError, "right.*float(32.*64|64.*32)"),
        ((good, good[0]), ferrule.ShapeError, "right"),
        ((good, good[:2]), ferrule.ShapeError, "2.*3|3.*2"),
        ((good, good.astype(complex)), ferrule.DTypeError, "argument 1.*complex"),
        ((good, good.reshape([1] * 17 + [6])), ferrule.ShapeError, "rank 18"),
        ((None, good), ferrule.DTypeError, "argument 0.*NoneType"),
    ]:
        with pytest.raises(kind, match=pattern):
            model.execute(*arguments)
    for entry in (model, model.execute):
        with pytest.raises(ferrule.ArgumentError, match="positional"):
            entry(good, right=good)
    assert call(model, good, good)[0].sum() == 12


def test_a_number_must_fit_its_argument():
    model = build(lambda x: x, TensorType("int8", ()))
    assert model(-128)[0].item() == -128
    for number in (128, 1.0, 2**80):
        with pytest.raises(ferrule.DTypeError, match=r"int8.*cannot hold"):
            model(number)


def test_a_value_belongs_to_one_graph():
    (x,) = Graph("first", input_types=[f32(2)]).inputs
    with pytest.raises(ferrule.ArgumentError, match=r"'first'.*'second'"):
        Graph("second", lambda y: x + y, [f32(2)])
    with pytest.raises(ferrule.TraceError, match="outside its graph"):
        x + 1


def test_a_graph_is_finished_exactly_once():
    with Graph("g", input_types=[f32(2)]) as graph:
        with pytest.raises(ferrule.ArgumentError, match="output"):
            InferenceSession().load(graph)
        graph.output(*graph.inputs)
        with pytest.raises(ferrule.Error, match="finished"):
            graph.inputs[0] + 1


def test_named_sizes_do_not_broadcast():
    with pytest.raises(ferrule.ShapeError, match=r"rows.*columns"):
        Graph("g", F.add, [f32("rows"), f32("columns")])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: f32(-1),
        lambda: f32(None),
        lambda: Dim(""),
        lambda: Graph("a\0b"),
        lambda: Graph("g", input_types=[(2, 3)]),
        lambda: Graph("g", input_types=f32(2)),
        lambda: Graph("g", [f32(2)]),
        lambda: Graph("g", input_types=[f32(2**40, 2**40)]),
        lambda: Graph.parse("not IR"),
        lambda: Tensor([[1], [2, 3]]),
        lambda: Buffer.zeros((-1,), "int8"),
        lambda: Buffer.zeros((2**50,), "int8"),
        lambda: Module().compile(),
        lambda: InferenceSession().load(3),
        lambda: build(F.negative, f32(2), target="no such processor"),
        lambda: build(F.negative, f32(2), index_width=48),
        lambda: build(F.negative, f32(2), narrow_bits=7),
    ],
)
def test_bad_declarations_raise_our_errors(mistake):
    with pytest.raises(ferrule.Error) as caught:
        mistake()
    assert not isinstance(caught.value, ferrule.InternalError)


def test_a_failed_allocation_is_an_error():
    model = build(lambda n: F.zeros(F.bind_size(n)), TensorType("int64", ()))
    with pytest.raises(ferrule.OutOfMemoryError):
        model(2**55)
    assert model(2)[0].shape == (2,)


def test_without_a_gpu_the_error_gives_the_reason():
    source = """
        from ferrule.driver import DeviceSpec, accelerator_count, load_devices
        print(accelerator_count())
        load_devices([DeviceSpec.accelerator(0)])
    """
    result = python("-c", textwrap.dedent(source), status=1)
    assert result.stdout == "0\n"
    assert re.search("DeviceError: .*no GPU was found.*\nCUDA: .*\nHIP: ", result.stderr)


def test_each_error_is_also_a_builtin():
    pairs = {"Shape": "Value", "DType": "Type", "Bounds": "Index", "File": "OS"}
    for ours, theirs in pairs.items():
        assert issubclass(getattr(ferrule, f"{ours}Error"), getattr(builtins, f"{theirs}Error"))
