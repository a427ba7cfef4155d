"""Mistakes in kernels and launches: each is reported at its line."""

import importlib.util
import re
import runpy
import textwrap

import numpy as np
import pytest

import ferrule
import ferrule.lang as fl
from harness import floats, script
from launching import launch

PRELUDE = """
import math
import numpy as np
import ferrule.lang as fl

m, n = fl.Dim("m"), fl.Dim("n")
TABLE, LISTED = np.ones(4), [1, 2]

@fl.kernel
def copy(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n]):
    out[0] = x[0]

@fl.kernel
def takes(out: fl.Out[None, 4], count: int, const: fl.Const[int]):
    out[0] = fl.warp_sum(count + const)

def endless(x):
    return endless(x)

def bump(total):
    total[0] += 1

def sometimes(x):
    if x > 0:
        return x
"""

IN_OP = """
@fl.op
def op(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], ints: fl.In[fl.i16, n], other: fl.In[None, m],
       square: fl.In):
{}
"""

IN_KERNEL = """
@fl.kernel
def kernel(out: fl.Out, x: fl.In, ints: fl.InOut, square: fl.In):
    i = fl.thread_idx.x
{}

@fl.op
def op(out: fl.Out, x: fl.In, ints: fl.InOut, other: fl.In, square: fl.In):
    fl.launch(kernel, grid=1, block=1)(out, x, ints, square)
"""


def check_refused(folder, frame, source, message):
    """The line that the error must quote ends with `#`, unless there is only one."""
    path = folder / "mistake.py"
    text = PRELUDE + frame.format(textwrap.indent(source, "    "))
    path.write_text(text)
    spec = importlib.util.spec_from_file_location("mistake", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    x = np.zeros(4, np.float32)
    with pytest.raises(ferrule.CompileError, match=re.escape(message)) as caught:
        module.op(x.copy(), x, np.zeros(4, np.int16), x, np.zeros((4, 4), np.float32))
    line = next((each for each in source.splitlines() if each.endswith("#")), source).strip()
    number = [each.strip() for each in text.splitlines()].index(line) + 1
    assert f"{path}:{number}:" in str(caught.value)
    assert f"\n    {line}\n" in str(caught.value) or "in this call of" in str(caught.value)


LAUNCH = "fl.launch(copy, grid=1, block=1)"
TAKES = "fl.launch(takes, grid=1, block=32)"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"{LAUNCH}(out)", "copy(out, x) is given 1 arguments"),
        (f"{LAUNCH}(out, ints)", "copy: 'x' must be float32, but is given int16"),
        (f"{LAUNCH}(out, square)", "'x' must have rank 1, but is given rank 2"),
        (f"{LAUNCH}(out, other)", "axis 0 of 'x' has size m, but axis 0 of 'out' has size n"),
        (f"{LAUNCH}(x, out)", "copy may write to 'out', but is given 'x', which is only an input"),
        (f"{LAUNCH}(square.flat, x)", "is given 'square', which is only an input"),
        (f"{LAUNCH}(out, square.T)", "dense row-major layout"),
        (f"{LAUNCH}(out, x[::2])", "belongs in a kernel or an fl.foreach loop"),
        (f"{LAUNCH}(out, 1.0)", "the parameter 'x' of copy is an array, but is given 1.0"),
        (f"{LAUNCH}", "does nothing until it is called"),
        (f"{TAKES}(fl.empty(fl.f32, 5), 1, 1)", "'out' has size 5, but must have size 4"),
        (f"{TAKES}(out, 0.5, 1)", "'count' of takes is int, but is given float"),
        (f"{TAKES}(out, x, 1)", "is a number, but is given the array 'x'"),
        (f"{TAKES}(out, 1, n)", "is an fl.Const, but is given a run-time int"),
        (f"{TAKES}(out, 1, 'one')", "the constant 'const' must be int, not 'one'"),
        ("fl.launch(takes, grid=1, block=48)(fl.empty(fl.f32, 4), 1, 1)", "multiple of 32"),
        ("fl.launch(copy, grid=-1, block=1)(out, x)", "0 or more blocks along x, not -1"),
        ("fl.launch(copy, grid=1, block=0)(out, x)", "1 to 1024 threads along x, not 0"),
        ("fl.launch(copy, grid=1, block=(64, 64))(out, x)", "at most 1024 threads, not 4096"),
        ("fl.launch(copy, grid=n / 32, block=32)(out, x)", "grid must be an integer"),
        ("fl.launch(copy, grid=(1, 1, 1, 1), block=1)(out, x)", "a grid has 1 to 3 sizes"),
        ("fl.launch(endless, grid=1, block=1)(out, x)", "decorate endless with @fl.kernel"),
        ("copy(out, x)", "start a kernel with fl.launch"),
        ("out[0] = 1", "belongs in a kernel or an fl.foreach loop, not in the body of an op"),
        ("y = x + 1", "operators take numbers, not the array 'x'"),
        ("i = fl.thread_idx.x", "fl.thread_idx belongs in a kernel"),
        ("return out", "returns nothing: write to an fl.Out parameter"),
        ("assert x.ndim == 2, f'the rank is {x.ndim}'", "the rank is 1"),
        ("for i in fl.foreach(out):\n    x[i] = 0 #", "'x' is only an input"),
        ("for i in fl.foreach(out):\n    out[i] = square[i] #", "'square' has rank 2"),
        ("for i in fl.foreach(out): #\n    break", "none can stop the others"),
        ("for i in fl.foreach(out):\n    fl.barrier() #", "not in an fl.foreach loop"),
        ("t = 0\nfor i in fl.foreach(x):\n    t += x[i] #", "combine values with fl.atomic_add"),
        ("@fl.kernel\ndef inner(): #\n    out[0] = 1", "pass it what it needs"),
    ],
)
def test_in_an_op(tmp_path, source, message):
    check_refused(tmp_path, IN_OP, source, message)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x[i] = 1", "'x' is only an input: to write to it, declare it Out or InOut"),
        ("fl.atomic_add(x, i, 1)", "'x' is only an input"),
        ("fl.atomic_add(ints, i, 1)", "needs numbers of 32 or 64 bits, not int16"),
        ("fl.atomic_add(out[i], 1, 1)", "write fl.atomic_add(array, index, value)"),
        ("out[i] = TABLE[i]", "'TABLE' is a ndarray, which exists only on the host"),
        ("out[i] = LISTED[0]", "use numbers or a tuple of them"),
        ("out[i] = n", "the size n has no value here"),
        ("out[i] = np.exp(x[i])", "np.exp runs only on the host"),
        ("out[i] = math.gamma(x[i])", "this use of gamma needs constants"),
        ("out[i] = square[i][0]", "give them all in one subscript"),
        ("out[i / 2] = 0", "an index must be an integer, not a run-time float32"),
        ("ints[i] = x[i]", "convert it with fl.i16(...)"),
        ("ints[i] = 70000", "70000 does not fit int16"),
        ("out[i] = x[i] & 1", "bitwise_and does not take float32"),
        ("out[i] = fl.exp(x[i], 2)", "exp takes 1 arguments, but is given 2"),
        ("out[i] = x[0:2]", "store it to a slice"),
        ("out[0:3] = x[0:2]", "the vectors' lengths differ: 2 and 3"),
        ("v = x[i:2 * i]", "write start:start + 4"),
        ("s = fl.shared(fl.f32, len(x))", "must be constants: use fl.Const"),
        ("s = fl.shared(fl.f32, 4)\ns[4] = 0 #", "index 4 is out of range for axis 0 of 's'"),
        ("if i:\n    y = 1\nout[i] = y #", "'y' is assigned in only one branch"),
        ("for j in range(i):\n    y = 1\nout[i] = y #", "'y' is first assigned in a loop"),
        ("y = x if i else out", "only numbers can"),
        ("out[i] = missing", "'missing' is not defined"),
        ("out[i] = endless(i)", "endless calls itself"),
        ("out[i] = sometimes(i)", "returns a value on some paths only"),
        ("for j in range(0, i, 0): pass", "the step of a range must not be 0"),
        ("for y in x: pass", "loop over a range, and index it"),
        ("if x[0:2] > 0: pass", "use any or all"),
        ("raise ValueError", "write assert condition"),
        ("y = {1: 2}", "a dict is not supported: use a tuple"),
        ("y = lambda: 1", "define a helper function with def"),
        ("try: pass #\nfinally: pass", "test with if"),
        ("while i: pass #\nelse: pass", "set a flag before break"),
        ("print(x)", "show its elements or its shape"),
        ("y = fl.empty(fl.f32, 1)", "fl.empty belongs in the body of an op, not in a kernel"),
    ],
)
def test_in_a_kernel(tmp_path, source, message):
    check_refused(tmp_path, IN_KERNEL, source, message)


def test_definitions_and_calls_from_python():
    def bare(out):
        pass

    def only_reads(x: fl.In):
        pass

    with pytest.raises(ferrule.CompileError, match="annotate the parameter 'out' of bare"):
        fl.kernel(bare)
    with pytest.raises(ferrule.CompileError, match=r"needs an fl\.Out or fl\.InOut"):
        fl.op(only_reads)
    with pytest.raises(ferrule.CompileError, match=r"write fl\.In\[dtype, size"):
        fl.In[4]
    with pytest.raises(ferrule.CompileError, match=r"start it from an fl\.op"):
        fl.kernel(only_reads)(floats([1]))
    with pytest.raises(ferrule.CompileError, match="works only inside"):
        fl.barrier()
    with pytest.raises(ferrule.ArgumentError, match=r"has the constants \[\]"):
        shifted[{"shift": 1}]
    source = "import ferrule.lang as fl\ndef f(x: fl.Out): pass\nexec('def g(): pass')\n"
    catch = "try: fl.op(g)\nexcept TypeError as error: print(error)"
    assert "define it in a file" in script(source + catch)


n = fl.Dim("n", max=1000)


@fl.kernel
def shift_kernel(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], shift: int):
    i = fl.thread_idx.x
    staged = fl.shared(fl.f32, 8)
    staged[i] = x[i + shift]
    fl.atomic_exchange(out, i, staged[i])


@fl.op
def shifted(out: fl.Out, x: fl.In, threads: int, shift: int):
    assert shift < 100, f"a shift of {shift} is too {{far}}"
    fl.launch(shift_kernel, grid=1, block=threads)(out, x, shift)


@fl.op
def differences(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n + 1], weights: fl.In):
    for i in fl.foreach(n):
        out[i] = (x[i + 1] - x[i]) * weights[i]


def line_with(text):
    with open(__file__) as file:
        return next(number for number, line in enumerate(file, 1) if line.strip().startswith(text))


def test_what_only_a_run_can_tell(device):
    x = floats(range(10))
    for arguments, text, message in [
        ((x[:3], x, 1, 0), "fl.launch(shift_", "'x' has size 10, but axis 0 of 'out' has size 3"),
        ((x, x, 2000, 0), "fl.launch(shift_", "1 to 1024 threads along x, not 2000"),
        ((x, x, 1, 100), "assert shift <", "a shift of 100 is too {far}"),
    ]:
        with pytest.raises(ferrule.ShapeError, match=f":{line_with(text)}:.*{re.escape(message)}"):
            launch(device, shifted, *arguments)
    with pytest.raises(ferrule.ShapeError, match="'x' has size 10, but must have size 11"):
        launch(device, differences, x, x, x)
    with pytest.raises(ferrule.BoundsError, match="index 8 is out of range for axis 0 of 'weig"):
        launch(device, differences, x[:9], x, x[:5])
    with pytest.raises(ferrule.ShapeError, match="size 1001, above its bound 1000"):
        launch(device, differences, x.repeat(101)[:1001], x.repeat(101)[:1002], x)
    with pytest.raises(ferrule.DTypeError, match=r"'x'.*float32.*float64"):
        launch(device, differences, x[:9], x.astype(float), x)
    assert launch(device, differences, x[:9], x * x, x * 0 + 1).tolist() == [*range(1, 19, 2)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a = [0, 0]\nb = a\nb[0] = i #\nout[0] = a[0]", "'b' shares its list with 'a'"),
        ("a = [0, 0]\nb = a\na[0] = i #\nout[0] = b[0]", "'a' shares its list with 'b'"),
        ("a = b = [0, 0]\nb[0] = i #\nout[0] = a[0]", "'b' shares its list with 'a'"),
        ("a = [[0], [1]]\nfor row in a:\n    row[0] = i #", "'row' shares its list with 'a'"),
        ("bump([i])", "'total' shares its list with the caller"),
    ],
)
def test_a_list_is_not_changed_behind_another_name(tmp_path, source, message):
    check_refused(tmp_path, IN_KERNEL, source, message)


def test_a_copy_of_a_list_may_change(device):
    def bumped(given):
        given = list(given)
        given[0] += 1
        return given

    @fl.op
    def op(out: fl.Out, x: fl.In):
        for i in fl.foreach(out):
            rows = [[x[i]], [1.0]]
            row = rows[0]
            first = bumped(row)[0]
            rows[0][0] *= 10
            out[i] = first + rows[0][0]

    x = floats(range(3))
    assert launch(device, op, x, x).tolist() == [1, 12, 23]


def test_the_checking_mode(device):
    x, line = floats(range(10)), line_with("staged[i] = ")
    with fl.check_bounds():
        for threads, shift, message in [
            (8, 3, "index 10 is out of range for axis 0 of 'x', of size 10"),
            (1, -1, "index -1 is out of range for axis 0 of 'x'"),
            (9, 0, "index 8 is out of range for axis 0 of 'staged', of size 8"),
        ]:
            with pytest.raises(ferrule.BoundsError, match=f":{line}:.*{message}"):
                launch(device, shifted, x, x, threads, shift)
        assert launch(device, shifted, x, x, 8, 2).tolist() == [*range(2, 10), 8, 9]


def test_a_host_array_for_an_op_on_a_gpu(gpu):
    x = floats(range(10))
    with pytest.raises(ferrule.DeviceError, match=r"'x'.*cpu.*gpu:0|'x'.*gpu:0.*cpu"):
        shifted(ferrule.driver.Buffer(x, gpu), x, 1, 0)
    assert launch(gpu, shifted, x, x, 1, 5)[0] == 5


def test_importing_the_language_loads_neither_torch_nor_the_compiler():
    source = "import sys, ferrule.lang; print({'torch', 'ferrule._compiler'} & sys.modules.keys())"
    assert script(source) == "set()\n"


def test_helpers_that_are_nested_too_deep(tmp_path):
    lines = ["import ferrule.lang as fl", "def h0(x): return x"]
    lines += [f"def h{i}(x): return h{i - 1}(x)" for i in range(1, 25)]
    lines += ["@fl.op", "def op(out: fl.Out):", "    for i in fl.foreach(1): out[i] = h24(i)"]
    (tmp_path / "deep.py").write_text("\n".join(lines))
    with pytest.raises(ferrule.CompileError, match="helpers may be nested 24 deep at most"):
        runpy.run_path(str(tmp_path / "deep.py"))["op"](floats([0]))
