#!/usr/bin/env python3
"""Fit the approximations of lib/targets/math and print its coefficients.c.

    tools/fit_polynomials.py > lib/targets/math/coefficients.c

Each fit is a least-squares problem on Chebyshev nodes whose weights are moved towards the worst
errors (Lawson's iteration), which approaches the minimax solution. Needs mpmath.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mpmath import mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

mp.dps = 80
ITERATIONS = 30

Real = Any  # mpmath's numbers have no annotations
Function = Callable[[Real], Real]


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    precision: int
    max_exponent: int
    erf_limit: float  # erf rounds to 1 from a little below here
    erf_terms: tuple[int, int]


FORMATS = (Format("f32", 32, 24, 127, 3.93, (5, 4)), Format("f64", 64, 53, 1023, 5.93, (12, 12)))


@dataclass(frozen=True)
class Fit:
    """`function(x)` is close to `head(x) + factor(x) * P(x ** step)`, in relative terms."""

    name: str
    function: Function
    head: Function
    factor: Function
    step: int
    interval: tuple[float, float]
    terms: tuple[int, int]  # of P, for each format


def one(_: Real) -> Real:
    return mp.one


def power(n: int) -> Function:
    return lambda x: x**n


def log_ratio(s: Real) -> Real:
    return 2 * mp.atanh(s)


# The intervals leave room for range reductions that round the wrong way.
FITS = (
    Fit("exp", mp.exp, one, power(1), 1, (-0.3467, 0.3467), (5, 11)),
    Fit("expm1", mp.expm1, power(1), power(2), 1, (-0.3467, 0.3467), (5, 11)),
    Fit("x_coth", lambda x: x * mp.coth(x), one, power(2), 2, (0, 0.1734), (2, 5)),
    Fit("sinh", mp.sinh, power(1), power(3), 2, (0, 1), (3, 7)),
    Fit("log1p", mp.log1p, power(1), power(2), 1, (-0.2929, 0.4143), (8, 20)),
    Fit("log_ratio", log_ratio, lambda s: 2 * s + 2 * s**3 / 3, power(5), 2, (0, 0.1716), (3, 7)),
    Fit("sin", mp.sin, power(1), power(3), 2, (0, 0.81), (3, 6)),
    Fit("cos", mp.cos, one, power(2), 2, (0, 0.81), (4, 7)),
    Fit("asin", mp.asin, power(1), power(3), 2, (0, 0.5), (5, 12)),
    Fit("atan", mp.atan, power(1), power(3), 2, (0, 1), (8, 20)),
)


def rounded(value: Real, precision: int) -> Real:
    with mp.workprec(precision):
        return +value


def nodes(low: float, high: float, unknowns: int) -> list[Real]:
    count = 12 * unknowns
    return [low + (high - low) * mp.sinpi((i + mp.mpf(0.5)) / count / 2) ** 2 for i in range(count)]


def minimax(
    rows: Sequence[Sequence[Real]],
    targets: Sequence[Real],
    scales_of: Callable[[Sequence[Real] | None], Sequence[Real]],
    precision: int,
) -> list[Real]:
    """Find the floats `c` that make the largest `(row . c - target) / scale` small."""
    columns = list(zip(*rows, strict=True))
    weights = [mp.one] * len(rows)
    scales = scales_of(None)
    for iteration in range(ITERATIONS):
        factors = [w / s**2 for w, s in zip(weights, scales, strict=True)]
        weighted = [[f * v for f, v in zip(factors, column, strict=True)] for column in columns]
        gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in weighted])
        moments = mp.matrix([mp.fdot(left, targets) for left in weighted])
        solution = list(mp.lu_solve(gram, moments))
        scales = scales_of(solution)
        if iteration >= ITERATIONS // 5:  # a rational fit's scales have to settle first
            weights = [
                w * abs((mp.fdot(row, solution) - target) / scale)
                for w, row, target, scale in zip(weights, rows, targets, scales, strict=True)
            ]
    # Round one coefficient at a time, so that the later ones make up for its error.
    result = []
    for i in range(len(columns)):
        result.append(rounded(mp.lu_solve(gram[i:, i:], moments[i:, 0])[0], precision))
        moments -= gram[:, i] * result[-1]
    return result


def fit_polynomial(fit: Fit, terms: int, precision: int) -> list[Real]:
    points = nodes(*fit.interval, terms)
    rows = [[fit.factor(x) * x ** (fit.step * k) for k in range(terms)] for x in points]
    values = [fit.function(x) for x in points]
    targets = [value - fit.head(x) for x, value in zip(points, values, strict=True)]
    return minimax(rows, targets, lambda _: values, precision)


def fit_erf(form: Format) -> tuple[list[Real], list[Real]]:
    """Fit P and Q in erf(x) = 1 - (1 - u / 4) ** 4, where u = x P(x) / Q(x)."""
    # Starting both well above a power of two makes their rounding errors count for less.
    start = mp.mpf(1.625)
    top, bottom = form.erf_terms
    points = nodes(0, form.erf_limit, top + bottom)
    values = [4 * (1 - mp.erfc(x) ** 0.25) for x in points]
    # The change in u that makes a given relative error in erf.
    tolerances = [mp.erf(x) / (mp.erfc(x) + 2.0**-form.precision) ** 0.75 for x in points]
    # Multiplied out, the equation is linear: x P - u (Q - start) = u start.
    rows = [
        [x ** (k + 1) for k in range(top)] + [-u * x ** (k + 1) for k in range(bottom)]
        for x, u in zip(points, values, strict=True)
    ]

    def scales_of(solution: Sequence[Real] | None) -> list[Real]:
        if solution is None:
            return tolerances
        highest_first = [*reversed(solution[top:]), start]
        return [t * mp.polyval(highest_first, x) for t, x in zip(tolerances, points, strict=True)]

    solution = minimax(rows, [u * start for u in values], scales_of, form.precision)
    return solution[:top], [start, *solution[top:]]


def split(value: Real, parts: int, precision: int) -> list[Real]:
    """Write `value` as a sum of floats of falling size."""
    result: list[Real] = []
    for _ in range(parts):
        result.append(rounded(value - sum(result), precision))
    return result


def turn_digits(form: Format) -> list[Real]:
    """The digits of 1 / (2 pi) in base 2 ** precision, each as a fraction of the base."""
    # The largest float's integer part, the worst cancellation, and the bits of the result.
    needed = form.max_exponent + 1 + (form.bits + 4) + form.precision
    base = 2**form.precision
    with mp.workprec(2 * needed):
        count = -(-needed // form.precision)
        return [mp.floor(mp.frac(base**k / (2 * mp.pi)) * base) / base for k in range(count)]


def literal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_format(index: int, form: Format) -> None:
    lists = {fit.name: fit_polynomial(fit, fit.terms[index], form.precision) for fit in FITS}
    lists["erf_top"], lists["erf_bottom"] = fit_erf(form)
    lists["turn_digits"] = turn_digits(form)
    constants = {
        "ln2": mp.ln2,
        "log2_e": 1 / mp.ln2,
        "log10_e": 1 / mp.ln10,
        "log10_2": mp.ln2 / mp.ln10,
        "half_pi": mp.pi / 2,
        "two_thirds": mp.mpf(2) / 3,
    }
    print(f"\nconst fr_float_format fr_format_{form.name} = {{")
    print(f"    .bits = {form.bits},")
    print(f"    .fraction_bits = {form.precision - 1},")
    print(f"    .bias = {form.max_exponent},")
    print(f"    .erf_limit = {form.erf_limit},")
    for name, value in constants.items():
        print(f"    .{name} = {{{', '.join(map(literal, split(value, 3, form.precision)))}}},")
    for name, values in lists.items():
        print(f"    .{name} = {{{len(values)}, {{")
        for start in range(0, len(values), 3):
            print(f"        {', '.join(map(literal, values[start : start + 3]))},")
        print("    }},")
    print("};")


def main() -> None:
    print("// Written by tools/fit_polynomials.py; do not edit.")
    print('#include "lib/targets/math/coefficients.h"\n\n// clang-format off')
    for index, form in enumerate(FORMATS):
        print_format(index, form)


if __name__ == "__main__":
    main()
