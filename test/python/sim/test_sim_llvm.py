"""LLVM compiles the same functions for the simulator and for this machine. They must agree."""

import ctypes
import functools
import itertools
import re
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from simulated import INPUTS, fresh_device, run_tool

LLC, CLANG = shutil.which("llc-22"), shutil.which("clang-22")
pytestmark = [
    pytest.mark.skipif(not (LLC and CLANG), reason="needs llc-22 and clang-22"),
    pytest.mark.filterwarnings("ignore:invalid value"),
]

COUNT = 512
INTEGERS = {f"i{bits}": np.dtype(f"u{bits // 8}") for bits in (8, 16, 32, 64)}
FLOATS = {"half": "f2", "bfloat": ml_dtypes.bfloat16, "float": "f4", "double": "f8"}
DTYPES = INTEGERS | {name: np.dtype(dtype) for name, dtype in FLOATS.items()}
# Not every C library has this, which LLVM calls on the host.
NARROW_TO_BF16 = """
define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %nan = fcmp uno float %x, %x
  %chosen = select i1 %nan, i32 32767, i32 %rounded
  %short = trunc i32 %chosen to i16
  %r = bitcast i16 %short to bfloat
  ret bfloat %r
}
"""


def integer_bodies(t, bits):
    """IR that makes %r from %a, %b and %c, with nothing undefined. #N is a constant, and P the
    type of a comparison.
    """
    call = {name: f"call {t} @llvm.{name}" for name in ("abs", "ctlz", "cttz", "fshl", "fshr")}
    for op in ("add", "sub", "mul", "and", "or", "xor"):
        yield f"%r = {op} {t} %a, %b"
    for op in ("shl", "lshr", "ashr"):
        yield f"%n = and {t} %b, #{bits - 1}\n%r = {op} {t} %a, %n"
        yield f"%n = {op} {t} %a, #3\n%r = ashr {t} %n, #2"
    for op in ("udiv", "urem", "sdiv", "srem"):
        yield f"%m = and {t} %b, #-4\n%n = or {t} %m, #2\n%r = {op} {t} %a, %n"
        yield f"%r = {op} {t} %a, #7"
    for op in ("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"):
        yield f"%r = call {t} @llvm.{op}({t} %a, {t} %b)"
    for op in ("ctpop", "bitreverse", "bswap")[: 3 if bits > 8 else 2]:
        yield f"%r = call {t} @llvm.{op}({t} %a)"
    for op in ("abs", "ctlz", "cttz"):
        yield f"%r = {call[op]}({t} %a, i1 false)"
    for op in ("fshl", "fshr"):
        yield f"%r = {call[op]}({t} %a, {t} %b, {t} %c)"
    for test in ("eq", "ne", "slt", "sge", "ult", "ugt"):
        yield f"%p = icmp {test} {t} %a, %b\n%r = select P %p, {t} %b, {t} %c"
    yield f"%m = mul {t} %a, %b\n%r = add {t} %m, %c"
    yield f"%m = lshr {t} %a, #3\n%r = and {t} %m, #15"
    for op in ("and", "or", "xor", "add"):
        yield (
            f"%p = icmp slt {t} %a, %b\n%q = trunc {t} %c to P\n%s = {op} P %p, %q\n"
            f"%r = sext P %s to {t}"
        )


def wide_bodies(t, bits):
    for extend, op in itertools.product(("sext", "zext"), ("mul", "add", "sub")):
        wide = f"i{2 * bits}"
        yield (
            f"%x = {extend} {t} %a to {wide}\n%y = {extend} {t} %b to {wide}\n"
            f"%z = {op} {wide} %x, %y\n%h = lshr {wide} %z, {bits - 1}\n"
            f"%r = trunc {wide} %h to {t}"
        )


def float_bodies(t, element):
    for op in ("fadd", "fsub", "fmul", "fdiv"):
        yield f"%r = {op} {t} %a, %b"
    yield f"%r = fneg {t} %a"
    for op in ("sqrt", "fabs", "floor", "ceil", "trunc", "roundeven", "round"):
        yield f"%r = call {t} @llvm.{op}({t} %a)"
    for op in ("minimum", "maximum", "copysign"):
        yield f"%r = call {t} @llvm.{op}({t} %a, {t} %b)"
    for op in ("minnum", "maxnum"):
        # The sign of a zero is left open.
        yield f"%m = call {t} @llvm.{op}({t} %a, {t} %b)\n%r = fadd {t} %m, zeroinitializer"
    if element in ("float", "double"):
        yield f"%r = call {t} @llvm.fma({t} %a, {t} %b, {t} %c)"
    for test in ("oeq", "one", "olt", "oge", "ord", "uno", "ueq", "une", "ule", "ugt"):
        yield f"%p = fcmp {test} {t} %a, %b\n%r = select P %p, {t} %b, {t} %c"


def conversion(source, target):
    wider = DTYPES[target].itemsize > DTYPES[source].itemsize
    if source in INTEGERS and target in INTEGERS:
        return ["sext", "zext"] if wider else ["trunc"]
    if source in INTEGERS:
        # Where the host goes through float, it rounds twice.
        return [] if target == "bfloat" and source in ("i32", "i64") else ["sitofp", "uitofp"]
    if target in INTEGERS:
        return ["fptosi.sat", "fptoui.sat"]
    if (source, target) in (("half", "bfloat"), ("bfloat", "half"), ("double", "bfloat")):
        return []
    return ["fpext"] if wider else ["fptrunc"]


def vector(element, lanes):
    return element if lanes == 1 else f"<{lanes} x {element}>"


def make_cases():
    """Tuples of the operands' element, the result's element, lanes and body."""
    for element, dtype in DTYPES.items():
        bits = 8 * dtype.itemsize
        for lanes in {1, 32 // bits or 1, 2 if element == "float" else 1}:
            t = vector(element, lanes)
            bodies = float_bodies(t, element) if element in FLOATS else integer_bodies(t, bits)
            for body in bodies:
                body = re.sub(r"#(-?\d+)", rf"splat({element} \1)" if lanes > 1 else r"\1", body)
                body = body.replace(" P", f" {vector('i1', lanes)}")
                yield element, element, lanes, body
        if element in INTEGERS:
            yield from ((element, element, 1, body) for body in wide_bodies(element, bits))
        lanes = 256 // bits
        t, picks = vector(element, lanes), [i * 7 % (2 * lanes) for i in range(lanes)]
        order = f"<{lanes} x i32> <{', '.join(f'i32 {i}' for i in picks)}>"
        yield element, element, lanes, f"%r = shufflevector {t} %a, {t} %b, {order}"
    for (source, target), lanes in itertools.product(itertools.permutations(DTYPES, 2), (1, 2)):
        s, t = vector(source, lanes), vector(target, lanes)
        for op in conversion(source, target):
            text = f"call {t} @llvm.{op}({s} %a)" if "sat" in op else f"{op} {s} %a to {t}"
            yield source, target, lanes, f"%r = {text}"


CASES = list(make_cases())


def function_text(index, start, end):
    source, target, lanes, body = CASES[index]
    s, t = vector(source, lanes), vector(target, lanes)
    loads = "".join(
        f"%{x}.at = getelementptr {s}, ptr %{x}s, i32 %i\n%{x} = load {s}, ptr %{x}.at\n"
        for x in "abc"
    )
    store = f"%r.at = getelementptr {t}, ptr %rs, i32 %i\nstore {t} %r, ptr %r.at\n"
    header = f"void @f{index}(ptr %as, ptr %bs, ptr %cs, ptr %rs)"
    return f"{header} {{\n{start}{loads}{body}\n{store}{end}}}\n"


@functools.cache
def operands(element, lanes):
    dtype = DTYPES[element]
    rng, count, bits = np.random.default_rng(1), COUNT * lanes, 8 * dtype.itemsize
    if element in INTEGERS:
        half = 1 << (bits - 1)
        edges = np.array([0, 1, 2, 3, bits, half - 1, half, half + 1, 2 * half - 1], dtype)
    else:
        info = ml_dtypes.finfo(dtype)
        edges = [
            0,
            -0.0,
            1,
            -1,
            0.5,
            2.5,
            np.inf,
            -np.inf,
            np.nan,
            info.max,
            info.smallest_subnormal,
        ]
        edges = np.array(edges, dtype)
    made = []
    for _ in "abc":
        values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
        if element in FLOATS:
            values[values != values] = np.nan
            values[::2] = (rng.standard_normal(count // 2) * 100).astype(dtype)
        values[: count // 2] = rng.choice(edges, count // 2)
        made.append(values)
    return made


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    start = "entry:\nbr label %loop\nloop:\n%i = phi i32 [0, %entry], [%next, %loop]\n"
    end = (
        f"%next = add i32 %i, 1\n%more = icmp ult i32 %next, {COUNT}\n"
        "br i1 %more, label %loop, label %done\ndone:\nret void\n"
    )
    text = "".join("define " + function_text(i, start, end) for i in range(len(CASES)))
    # NumPy's arrays are not aligned as vectors would be.
    text = re.sub(r"(ptr %.\.at)\n", r"\1, align 1\n", text) + NARROW_TO_BF16
    path = str(Path(tmp_path_factory.mktemp("host"), "host.so"))
    run_tool(CLANG, "-shared", "-fPIC", "-w", "-o", path, "-x", "ir", "-", "-lm", text=text)
    library, results = ctypes.CDLL(path), []
    for index, (source, target, lanes, _) in enumerate(CASES):
        results.append(np.zeros(COUNT * lanes, DTYPES[target]))
        arrays = (*operands(source, lanes), results[-1])
        library[f"f{index}"](*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
    return results


@pytest.mark.parametrize(("target", "version"), [("sm_80", 70), ("sm_90a", 80), ("sm_120", 88)])
def test_every_operation_at_every_width(expected, target, version):
    start = "%i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    text = "".join(
        "define ptx_kernel " + function_text(i, start, "ret void\n") for i in range(len(CASES))
    )
    options = ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={target}", f"-mattr=+ptx{version}"]
    ptx = run_tool(LLC, *options, text=text)
    assert target != "sm_120" or "ld.global.v4.b64" in ptx
    gpu = fresh_device(target)
    module, wrong = gpu.load(ptx), []
    for index, (source, _, lanes, body) in enumerate(CASES):
        want = expected[index]
        got, bits = np.zeros_like(want), f"u{want.itemsize}"
        gpu.run(gpu.function(module, f"f{index}"), *operands(source, lanes), got, block=COUNT)
        differs = (got.view(bits) != want.view(bits)) & ((got == got) | (want == want))
        for at in np.flatnonzero(differs)[:1]:
            given = [values[at] for values in operands(source, lanes)]
            wrong.append(f"f{index}: {body!r} of {given} gives {got[at]}, not {want[at]}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    "options", ["-O0 -g -march=sm_80", "-O2 -march=sm_90a", "-O2 -g -march=sm_120"]
)
def test_a_program_with_calls_and_variables(tmp_path, options):
    common = [CLANG, "-w", "-ffp-contract=off", INPUTS / "program.c", "-o"]
    run_tool(*common, tmp_path / "host.so", "-shared", "-fPIC")
    compute = ctypes.CDLL(tmp_path / "host.so").compute
    compute.restype = ctypes.c_uint64
    ptx = run_tool(
        *common,
        "-",
        "-S",
        "--target=nvptx64-nvidia-cuda",
        "--cuda-feature=+ptx88",
        *options.split(),
    )
    results = np.zeros(100, "u8")
    fresh_device(options.split("=")[1]).run(ptx, results, block=100)
    assert results.tolist() == [compute(t, ctypes.byref(ctypes.c_uint64())) for t in range(100)]
