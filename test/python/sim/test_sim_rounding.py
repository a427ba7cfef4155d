"""Rounding modes, flushing and saturation, against exact rational arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from simulated import fresh_device, kernel

pytestmark = pytest.mark.filterwarnings("ignore:invalid value", "ignore:overflow")

COUNT = 256
MODES = ["rn", "rz", "rm", "rp"]
DTYPES = {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8"}
DTYPES |= {"s32": "i4", "s64": "i8", "u64": "u8", "u32": "u4", "s16": "i2", "u16": "u2"}
TO_INTEGER = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def apply(instruction, result, *operands, target="sm_90a"):
    """Runs `instruction d, a, b...` on each element."""
    out = np.zeros(len(operands[0]), DTYPES.get(result, result))
    body, registers = "", []
    for index, (name, array) in enumerate(zip("dabc", (out, *operands), strict=False)):
        registers.append(f"%{ {2: 'h', 4: 'r', 8: 'x'}[array.itemsize] }{index + 1}")
        body += f"mad.wide.u32 %{name}, %t, {array.itemsize}, %{name};"
        body += f"ld.global.b{8 * array.itemsize} {registers[-1]}, [%{name}];"
    body += f"{instruction} {', '.join(registers)};"
    body += f"st.global.b{8 * out.itemsize} [%d], {registers[0]};"
    fresh_device(target).run(kernel(body, target=target), *operands, out, block=len(out))
    return out


def rounded(exact, name, mode):
    info = ml_dtypes.finfo(DTYPES[name])
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    value, sign = abs(TO_INTEGER[mode](exact / unit) * unit), -1.0 if exact < 0 else 1.0
    if value > Fraction(float(info.max)):
        overflows = mode in ("rn", "rm" if exact < 0 else "rp")
        value = math.inf if overflows else info.max
    return sign * float(value)


def samples(name, seed):
    """Finite and not zero: half of them anywhere in the range, and half close together."""
    rng, dtype = np.random.default_rng(seed), np.dtype(DTYPES[name])
    values = np.frombuffer(rng.bytes(COUNT * dtype.itemsize), dtype).copy()
    if name[0] in "su":
        return values >> rng.integers(0, 8 * dtype.itemsize, COUNT).astype(dtype)
    values[::2] = rng.standard_normal(COUNT // 2).astype(dtype)
    values[::16] = ml_dtypes.finfo(dtype).smallest_subnormal * rng.integers(1, 9, COUNT // 16)
    values[~np.isfinite(values) | (values == 0)] = 3
    return values


def exact_values(array):
    return [Fraction(x if isinstance(x, int) else float(x)) for x in array.tolist()]


def assert_same(got, want):
    want = np.array(want, got.dtype)
    np.testing.assert_array_equal(got.astype("f8"), want.astype("f8"))
    np.testing.assert_array_equal(np.signbit(got[got == got]), np.signbit(want[want == want]))


def square_root(x):
    """Exact, or else strictly between two values of any format."""
    scaled = x * 4**700
    root = math.isqrt(int(scaled))
    return Fraction(2 * root + (root * root != scaled), 2**701)


OPERATIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "fma": lambda a, b, c: a * b + c,
    "rcp": lambda a: 1 / a,
    "sqrt": square_root,
}


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_arithmetic_rounds_once(name):
    half = name.endswith("16")
    for operation in ["add", "sub", "mul", "fma"] if half else OPERATIONS:
        function = OPERATIONS[operation]
        operands = [samples(name, seed) for seed in range(function.__code__.co_argcount)]
        operands[0] = abs(operands[0]) if operation == "sqrt" else operands[0]
        exact = list(map(function, *map(exact_values, operands)))
        for mode in MODES[: 1 if half else 4]:
            zero = -0.0 if mode == "rm" else 0.0
            want = [rounded(x, name, mode) if x else zero for x in exact]
            assert_same(apply(f"{operation}.{mode}.{name}", name, *operands), want)


@pytest.mark.parametrize("mode", MODES)
def test_conversions_to_floats(mode):
    narrowings = [("f64", "f32"), ("f64", "f16"), ("f64", "bf16"), ("f32", "f16"), ("f32", "bf16")]
    from_integers = [(s, t) for s in ("s32", "s64", "u64") for t in ("f16", "bf16", "f32", "f64")]
    for source, target in narrowings + from_integers:
        values = samples(source, 5)
        want = [rounded(x, target, mode) for x in exact_values(values)]
        assert_same(apply(f"cvt.{mode}.{target}.{source}", target, values), want)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("target", ["s16", "u16", "s32", "u32", "s64", "u64"])
def test_conversions_to_integers_saturate(mode, target):
    info = np.iinfo(DTYPES[target])
    values = np.concatenate([samples("f32", 6), np.arange(-4, 4, 0.5, dtype="f4")])
    want = [min(max(TO_INTEGER[mode](x), info.min), info.max) for x in exact_values(values)]
    assert apply(f"cvt.{mode}i.{target}.f32", target, values).tolist() == want


TINY, NORMAL, INF, NAN = 1e-40, 2.0**-126, math.inf, math.nan


@pytest.mark.parametrize(
    ("instruction", "operands", "want"),
    [
        ("add.ftz.f32", [[TINY, -TINY, 1.5 * NORMAL], [NORMAL, -TINY, -NORMAL]], [NORMAL, -0.0, 0]),
        ("mul.ftz.f32", [[-NORMAL, TINY], [0.5, 1e30]], [-0.0, 0]),
        ("add.sat.f32", [[0.5, 0.75, -1, NAN], [0.25, 0.75, 0, 0]], [0.75, 1, 0, 0]),
        ("sub.rm.f32", [[1, INF], [1, 1]], [-0.0, INF]),
        ("min.f32", [[0, -0.0, NAN, 1, NAN], [-0.0, 0, 2, NAN, NAN]], [-0.0, -0.0, 2, 1, NAN]),
        ("max.NaN.f32", [[0, -0.0, NAN, 1], [-0.0, 0, 2, NAN]], [0, 0, NAN, NAN]),
        ("max.ftz.f32", [[TINY], [-1]], [0]),
        ("max.xorsign.abs.f32", [[-3, -3], [2, -2]], [-3, 3]),
        ("copysign.f32", [[-1, 0], [2, -5]], [-2, 5]),
        ("cvt.rpi.ftz.f32.f32", [[TINY, 1.5]], [0, 2]),
        ("ex2.approx.ftz.f32", [[3, -130, -INF]], [8, 0, 0]),
        ("lg2.approx.f32", [[8, 0, -1]], [3, -INF, NAN]),
        ("rsqrt.approx.f32", [[4, -0.0]], [0.5, -INF]),
        ("cvt.rna.tf32.f32", [[1 + 2.0**-11, -1 - 2.0**-11]], [1 + 2.0**-10, -1 - 2.0**-10]),
        ("cvt.rn.satfinite.f16.f32", [[1e9, -INF, NAN]], [65504, -65504, NAN]),
        ("cvt.rn.relu.bf16.f32", [[-2, 2, NAN]], [0, 2, NAN]),
    ],
)
def test_modifiers(instruction, operands, want):
    result = instruction.split(".")[-2] if "16.f32" in instruction else "f32"
    assert_same(apply(instruction, result, *(np.array(x, "f4") for x in operands)), want)


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
def test_eight_bit_floats(name):
    dtype = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}[name]
    every = np.arange(256, dtype="u1")
    widened = apply(f"cvt.rn.f16x2.{name}x2", "u4", every.view("u2"))
    assert_same(widened.view("f2"), every.view(dtype).astype("f2"))
    values, most = samples("f32", 7) * 4, float(ml_dtypes.finfo(dtype).max)
    narrowed = apply(
        f"cvt.rn.satfinite.{name}x2.f32", "u2", values[1::2].copy(), values[::2].copy()
    )
    assert_same(narrowed.view(dtype), values.clip(-most, most).astype(dtype))


def test_sums_of_mixed_precision():
    a, b, c = samples("bf16", 1), samples("bf16", 2), samples("f32", 3)
    exact = map(OPERATIONS["fma"], *map(exact_values, (a, b, c)))
    got = apply("fma.rz.f32.bf16", "f32", a, b, c, target="sm_100")
    assert_same(got, [rounded(x, "f32", "rz") for x in exact])
    assert_same(apply("sub.rn.f32.bf16", "f32", a, c, target="sm_100"), a.astype("f4") - c)
