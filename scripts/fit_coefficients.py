#!/usr/bin/env python3
"""Fits the polynomials of the CPU's math functions, and prints codegen/llvm/coefficients.h.

Usage: scripts/fit_coefficients.py > codegen/llvm/coefficients.h
"""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, getcontext
from fractions import Fraction
from itertools import count, groupby

getcontext().prec = 60

Function = Callable[[Decimal], Decimal]
Rounding = Callable[[Decimal], float]

GRID_POINTS = 1000
EXCHANGES = 12
ERF_LIMIT = 4
ERFC_LIMITS = {"F32": "10.25", "F64": "27.5"}


def series(first: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """Sums a series whose term n is ratio(n) times the one before."""
    total = term = first
    for n in count(1):
        term *= ratio(n)
        if total + term == total:
            break
        total += term
    return total


LN2 = Decimal(2).ln()
PI = series(Decimal(2), lambda n: Decimal(n) / (2 * n + 1))


def sin(x: Decimal) -> Decimal:
    return series(x, lambda n: -x * x / (2 * n * (2 * n + 1)))


def atan(x: Decimal) -> Decimal:
    """Euler's series, which converges quickly at 1 too."""
    return series(x / (1 + x * x), lambda n: 2 * n * x * x / ((2 * n + 1) * (1 + x * x)))


def erf(x: Decimal) -> Decimal:
    return series(x, lambda n: 2 * x * x / (2 * n + 1)) * 2 / PI.sqrt() / (x * x).exp()


def scaled_erfc(x: Decimal) -> Decimal:
    """erfc(x) e^(x^2), by Laplace's continued fraction where 1 - erf(x) would cancel."""
    if x < 5:
        return (1 - erf(x)) * (x * x).exp()
    tail = x
    for n in range(200, 0, -1):
        tail = x + n / (2 * tail)
    return 1 / (tail * PI.sqrt())


def bernoulli(last: int) -> list[Fraction]:
    numbers = [Fraction(1)]
    for m in range(1, last + 1):
        numbers.append(-sum(math.comb(m + 1, k) * numbers[k] for k in range(m)) / Fraction(m + 1))
    return numbers


STIRLING = [
    Decimal(b.numerator) / (b.denominator * n * (n - 1))
    for n, b in enumerate(bernoulli(40))
    if n > 0 and n % 2 == 0
]


def lgamma(x: Decimal) -> Decimal:
    """Stirling's series, after moving x up to where it converges."""
    product = Decimal(1)
    while x < 40:
        product *= x
        x += 1
    leading = (x - Decimal("0.5")) * x.ln() - x + (2 * PI).ln() / 2
    return leading + evaluate(STIRLING, 1 / (x * x)) / x - product.ln()


def log_ratio(s: Decimal) -> Decimal:
    return ((1 + s) / (1 - s)).ln()


def to_f32(x: Decimal) -> float:
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def evaluate(coefficients: Sequence[Decimal], x: Decimal) -> Decimal:
    total = Decimal(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """Gauss-Jordan elimination. The last column is the right-hand side."""
    for column in range(len(rows)):
        _, best = max((abs(rows[n][column]), n) for n in range(column, len(rows)))
        rows[column], rows[best] = rows[best], rows[column]
        pivot = [value / rows[column][column] for value in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[column] = pivot
    return [row[-1] for row in rows]


@dataclass(frozen=True)
class Problem:
    """Asks for the p with the least greatest |p(x) - target(x)| * weight(x) from low to high."""

    formula: str
    target: Function
    weight: Function
    low: Decimal
    high: Decimal
    # Exact coefficients that the table has before p's.
    leading: tuple[float, ...] = ()


def remez(problem: Problem, terms: int, rounding: Rounding) -> tuple[list[float], Decimal]:
    """The rounded coefficients, lowest first, and the weighted error that they leave."""
    middle, radius = (problem.high + problem.low) / 2, (problem.high - problem.low) / 2
    angles = (math.pi * (n + 0.5) / GRID_POINTS for n in range(GRID_POINTS))
    grid = [middle - radius * Decimal(math.cos(angle)) for angle in angles]
    points = [(x, problem.target(x), problem.weight(x)) for x in grid]

    def errors(coefficients: Sequence[Decimal]) -> list[Decimal]:
        return [(evaluate(coefficients, x) - y) * weight for x, y, weight in points]

    reference = [(2 * n + 1) * GRID_POINTS // (2 * terms + 3) for n in range(terms + 1)]
    for _ in range(EXCHANGES):
        rows = [
            [*(x**power for power in range(terms)), (-1) ** n / weight, y]
            for n, (x, y, weight) in enumerate(points[place] for place in reference)
        ]
        coefficients = solve(rows)[:terms]
        runs = groupby(enumerate(errors(coefficients)), key=lambda item: item[1] > 0)
        peaks = [max((abs(error), place) for place, error in run) for _, run in runs]
        while len(peaks) > terms + 1:
            peaks.pop(0 if peaks[0] < peaks[-1] else -1)
        reference = [place for _, place in peaks]
    rounded = [rounding(c) for c in coefficients]
    return rounded, max(map(abs, errors([Decimal(c) for c in rounded])))


def exponential(base: str, log_base: Decimal) -> Problem:
    radius = LN2 / log_base * Decimal("0.5001")
    return Problem(
        f"{base}^x = p(x)",
        lambda x: ((x * log_base).exp() - 1) / x,
        lambda x: abs(x) / (x * log_base).exp(),
        -radius,
        radius,
        leading=(1.0,),
    )


EXP = exponential("e", Decimal(1))
EXP2 = exponential("2", LN2)
EXPM1 = Problem(
    "e^x - 1 = x + x^2 p(x)",
    lambda x: (x.exp() - 1 - x) / (x * x),
    lambda x: x * x / abs(x.exp() - 1),
    EXP.low,
    EXP.high,
)
LOG = Problem(
    "log((1 + s) / (1 - s)) = 2 s + s^3 p(s^2)",
    lambda z: (log_ratio(z.sqrt()) / z.sqrt() - 2) / z,
    lambda z: z * z.sqrt() / log_ratio(z.sqrt()),
    Decimal(0),
    (3 - 2 * Decimal(2).sqrt()) ** 2,
)
LOG2 = Problem(
    "log2((1 + s) / (1 - s)) = s p(s^2)",
    lambda z: log_ratio(z.sqrt()) / LN2 / z.sqrt(),
    lambda z: z.sqrt() * LN2 / log_ratio(z.sqrt()),
    LOG.low,
    LOG.high,
)
ERF = Problem(
    "erf(x) = 1 - e^(x p(x))",
    lambda x: (1 - erf(x)).ln() / x,
    lambda x: x * (1 - erf(x)) / erf(x),
    Decimal(0),
    Decimal(ERF_LIMIT),
)
ATAN = Problem(
    "atan(x) = x + x^3 p(x^2)",
    lambda z: (atan(z.sqrt()) / z.sqrt() - 1) / z,
    lambda z: z * z.sqrt() / atan(z.sqrt()),
    Decimal(0),
    Decimal(1),
)
ASIN = Problem(
    "asin(x) = x + x^3 p(x^2)",
    lambda z: (atan((z / (1 - z)).sqrt()) / z.sqrt() - 1) / z,
    lambda z: z,
    Decimal(0),
    Decimal("0.25"),
)
CBRT = Problem(
    "cbrt(1 + x) = p(x)",
    lambda x: ((1 + x).ln() / 3).exp(),
    lambda x: (-(1 + x).ln() / 3).exp(),
    Decimal("0.5").sqrt() - 1,
    Decimal(2).sqrt() - 1,
)


def lgamma_factor(u: Decimal) -> Decimal:
    x = Decimal("1.5") * (1 + u) / (1 - u)
    return lgamma(x) / ((x - 1) * (x - 2))


def stirling_rest(z: Decimal) -> Decimal:
    x = 1 / z.sqrt()
    return (lgamma(x) - (x - Decimal("0.5")) * (x.ln() - 1) - ((2 * PI).ln() - 1) / 2) * x


LGAMMA = Problem(
    "lgamma(x) = (x - 1) (x - 2) (1/2 + p((x - 3/2) / (x + 3/2)))",
    lambda u: lgamma_factor(u) - Decimal("0.5"),
    lambda u: 1 / lgamma_factor(u),
    Decimal("-0.5"),
    Decimal(5) / 11,
)
LGAMMA_LARGE = Problem(
    "lgamma(x) = (x - 1/2) (log(x) - 1) + (log(2 pi) - 1) / 2 + p(1 / x^2) / x",
    stirling_rest,
    lambda z: z.sqrt() / lgamma(1 / z.sqrt()),
    Decimal(0),
    Decimal(1) / 16,
)


def complementary_error(limit: str) -> Problem:
    def target(t: Decimal) -> Decimal:
        u = t + Decimal("0.5")
        x = 3 * u / (1 - u)
        return (scaled_erfc(x) * (1 + x)).ln() / u

    return Problem(
        "erfc(x) = e^(u p(u - 1/2) - x^2) / (1 + x) for u = x / (x + 3)",
        target,
        lambda t: t + Decimal("0.5"),
        Decimal("-0.5"),
        Decimal(limit) / (Decimal(limit) + 3) - Decimal("0.5"),
    )


def tangent(margin: str) -> Problem:
    def tan(x: Decimal) -> Decimal:
        return sin(x) / sin(PI / 2 - x)

    return Problem(
        "tan(x) = x + x^3 p(x^2)",
        lambda z: (tan(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: z * z.sqrt() / tan(z.sqrt()),
        Decimal(0),
        (PI / 4 + Decimal(margin)) ** 2,
    )


def sine(margin: str) -> Problem:
    """The margin is for a large angle's multiple of pi, which a rounded 1 / pi may misjudge."""
    return Problem(
        "sin(x) = x + x^3 p(x^2)",
        lambda z: (sin(z.sqrt()) / z.sqrt() - 1) / z,
        lambda z: z * z.sqrt() / sin(z.sqrt()),
        Decimal(0),
        (PI / 2 + Decimal(margin)) ** 2,
    )


def print_table(name: str, comment: str, values: Sequence[float]) -> None:
    print(f"/// {comment}\ninline constexpr std::array {name} = {{")
    for value in values:
        fraction, exponent = value.hex().split("p")
        print(f"    {fraction.rstrip('0').rstrip('.')}p{exponent},")
    print("};")


def print_fit(name: str, problem: Problem, terms: int, rounding: Rounding) -> None:
    coefficients, error = remez(problem, terms, rounding)
    comment = f"{problem.formula}, with a relative error of {error:.1e}."
    print_table(name, comment, [*problem.leading, *coefficients])


def print_parts(name: str, value: Decimal, lengths: Sequence[int]) -> None:
    """Splits a constant into parts with these numbers of significant bits."""
    parts = []
    for length in lengths:
        unit = Decimal(2) ** (math.frexp(value)[1] - length)
        parts.append(float(round(value / unit) * unit))
        value -= Decimal(parts[-1])
    bits = " + ".join(map(str, lengths))
    print_table(name, f"A sum of parts with {bits} bits.", parts)


def main() -> None:
    print("// Generated by scripts/fit_coefficients.py. Polynomials start at their constant term.")
    print("#pragma once\n\n#include <array>\n\nnamespace kiln::cpu {\n")
    print("// clang-format off")
    # A short first part has an exact product with a small whole number, fused or not.
    print_parts("kLn2F32", LN2, [16, 24])
    print_parts("kLn2F64", LN2, [42, 53])
    print_parts("kPiF32", PI, [24, 24, 24])
    print_parts("kPiF64", PI, [53, 53, 53])
    print_parts("kPiUnfused", PI, [32, 53])
    print_parts("kLog10Of2F32", LN2 / Decimal(10).ln(), [16, 24])
    print_parts("kLog10Of2F64", LN2 / Decimal(10).ln(), [42, 53])
    print_fit("kExpF32", EXP, 5, to_f32)
    print_fit("kExpF64", EXP, 11, float)
    print_fit("kExp2F32", EXP2, 5, to_f32)
    print_fit("kExp2F64", EXP2, 11, float)
    print_fit("kExpm1F32", EXPM1, 5, to_f32)
    print_fit("kExpm1F64", EXPM1, 11, float)
    print_fit("kLogF32", LOG, 3, to_f32)
    print_fit("kLogF64", LOG, 7, float)
    # With these margins the rounding errors leave the peak at exactly 1, as the tests check.
    print_fit("kSinF32", sine("0.065"), 4, to_f32)
    print_fit("kSinUnfused", sine("0.06"), 4, to_f32)
    print_fit("kSinF64", sine("1e-6"), 8, float)
    print_fit("kAtanF32", ATAN, 8, to_f32)
    print_fit("kAtanF64", ATAN, 20, float)
    print_fit("kTanF32", tangent("0.01"), 6, to_f32)
    print_fit("kTanF64", tangent("1e-6"), 15, float)
    print_fit("kAsinF32", ASIN, 5, to_f32)
    print_fit("kAsinF64", ASIN, 12, float)
    print_fit("kCbrtF32", CBRT, 5, to_f32)
    print_fit("kCbrtF64", CBRT, 11, float)
    print_fit("kLgammaF32", LGAMMA, 12, to_f32)
    print_fit("kLgammaF64", LGAMMA, 27, float)
    print_fit("kStirlingF32", LGAMMA_LARGE, 3, to_f32)
    print_fit("kStirlingF64", LGAMMA_LARGE, 8, float)
    print_fit("kErfcF32", complementary_error(ERFC_LIMITS["F32"]), 10, to_f32)
    print_fit("kErfcF64", complementary_error(ERFC_LIMITS["F64"]), 25, float)
    print_fit("kPowLog2", LOG2, 5, float)
    print_fit("kPowExp2", EXP2, 6, float)
    print_fit("kErfF32", ERF, 8, to_f32)
    print("/// From here on, erf rounds to 1 in f32.")
    print(f"inline constexpr double kErfLimit = {ERF_LIMIT};")
    print("/// From here on, erfc rounds to 0.")
    for name, limit in ERFC_LIMITS.items():
        print(f"inline constexpr double kErfcLimit{name} = {limit};")
    print("// clang-format on")
    print("\n}  // namespace kiln::cpu")


if __name__ == "__main__":
    main()
