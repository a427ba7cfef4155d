"""Folds each exact elementwise op on awkward values with ferrule-opt, and compares with NumPy."""

import itertools
import re
import subprocess

import numpy as np

TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i64": np.int64,
    "ui8": np.uint8,
    "ui64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}
FOLD_LIMIT = 64


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        some = [0.0, -0.0, 0.1, 1, -1.5, 2.5, -7, 255.5, info.max / 2, info.smallest_subnormal]
        return np.array([*some, np.inf, -np.inf, np.nan], dtype)
    info = np.iinfo(dtype)
    some = [0, 1, 2, 7, info.bits - 1, info.bits, info.max]
    return np.array(some + ([-1, -2, -7, info.min] if info.min else [info.max - 1]), dtype)


def trunc_divide(x, y):
    return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


def power(x, y):
    def one(base, exponent):
        if exponent < 0:
            return base ** (exponent % 2) if abs(base) == 1 else 0
        return pow(base, exponent, 2**64)

    pairs = zip(x.tolist(), y.tolist(), strict=True)
    return np.array([one(*pair) % 2**64 for pair in pairs], np.uint64).astype(x.dtype)


def cast(x, dtype):
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    info = np.iinfo(dtype)
    clamped = [0 if v != v else int(min(max(v, info.min), info.max)) for v in x.tolist()]
    return np.array(clamped, dtype)


# For each set of NumPy's dtype kinds, the ops that take them.
UNARY = {
    "biuf": "abs signbit isnan isinf isfinite",
    "iuf": "negative sign",
    "f": "floor ceil trunc round",
    "biu": "bitwise_invert",
}
BINARY = {
    "biuf": "add multiply maximum minimum equal not_equal less less_equal greater greater_equal",
    "iuf": "subtract floor_divide trunc_divide remainder fmod",
    "f": "divide copysign hypot",
    "biu": "bitwise_and bitwise_or bitwise_xor",
    "iu": "pow bitwise_left_shift bitwise_right_shift",
}
REFERENCES = {"trunc_divide": trunc_divide, "pow": power}


def cases():
    for dtype in NAMES:
        values = edge_values(dtype)
        for target in NAMES:
            yield "cast", [values], cast(values, target)
        if dtype.kind == "f":  # the roots of negative numbers are left to run time
            yield "sqrt", [abs(values)], np.sqrt(abs(values))
        pairs = np.array(list(itertools.product(values, values)), dtype)
        chunks = [list(pairs[i : i + FOLD_LIMIT].T) for i in range(0, len(pairs), FOLD_LIMIT)]
        for table, inputs in [(UNARY, [[values]]), (BINARY, chunks)]:
            names = " ".join(ops for kinds, ops in table.items() if dtype.kind in kinds).split()
            for name, operands in itertools.product(names, inputs):
                # float16 is computed in float32, and rounded once.
                wide = [x.astype(np.float32) if dtype == np.float16 else x for x in operands]
                result = (REFERENCES.get(name) or getattr(np, name))(*wide)
                yield name, operands, result if result.dtype == bool else result.astype(dtype)


def type_of(x):
    return f"tensor<{len(x)}x{NAMES[x.dtype]}>"


def function(index, name, operands, result):
    lines = [f"func.func @f{index}() -> {type_of(result)} {{"]
    for i, x in enumerate(operands):
        items = map(hex, x.view(f"u{x.itemsize}")) if x.dtype.kind == "f" else map(str, x)
        lines.append(f"%{i} = graph.constant dense<[{', '.join(items).lower()}]> : {type_of(x)}")
    uses = ", ".join(f"%{i}" for i in range(len(operands)))
    types = ", ".join(map(type_of, operands))
    lines.append(f"%r = graph.{name} {uses} : {types} -> {type_of(result)}")
    return "\n".join([*lines, f"return %r : {type_of(result)} }}"])


def read_element(text, dtype):
    if text.startswith("0x"):
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)
    return {"b": lambda word: word == "true", "f": float}.get(dtype.kind, int)(text)


def agrees(name, got, want):
    if want.dtype.kind != "f":
        return got == want
    if name == "hypot":
        return np.isclose(got, want, rtol=np.finfo(want.dtype).eps, atol=0, equal_nan=True)
    # Which zero NumPy's maximum and minimum pick depends on the machine.
    same_sign = (np.signbit(got) == np.signbit(want)) | (name in ("maximum", "minimum"))
    return (got == want) & same_sign | np.isnan(got) & np.isnan(want)


def main():
    with np.errstate(all="ignore"):
        all_cases = list(cases())
    source = "\n".join(function(i, *case) for i, case in enumerate(all_cases))
    output = subprocess.check_output(["ferrule-opt", "--graph-simplify"], input=source, text=True)
    wrong = []
    for (name, operands, want), body in zip(all_cases, output.split("func.func")[1:], strict=True):
        assert body.count("graph.") == 1, f"not folded: {body}"
        items = re.search(r"dense<\[?(.*?)\]?>", body).group(1).split(", ")
        got = np.resize(
            np.array([read_element(t, want.dtype) for t in items], want.dtype), len(want)
        )
        for i in np.flatnonzero(~agrees(name, got, want)):
            wrong.append(f"{name}{[x[i] for x in operands]} gave {got[i]!r}, not {want[i]!r}")
    assert not wrong, "\n".join(wrong)


main()
