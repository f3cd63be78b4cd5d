#!/usr/bin/env python3
"""Fits the polynomials of codegen/llvm/vector_math.cpp, and prints codegen/llvm/coefficients.h.

Usage: scripts/fit_coefficients.py > codegen/llvm/coefficients.h
"""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, getcontext
from itertools import count, groupby

getcontext().prec = 60

Function = Callable[[Decimal], Decimal]
Rounding = Callable[[Decimal], float]

GRID_POINTS = 1000
EXCHANGES = 12
ERF_LIMIT = 4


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


def log_ratio(s: Decimal) -> Decimal:
    return ((1 + s) / (1 - s)).ln()


def to_f32(x: Decimal) -> float:
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def evaluate(coefficients: Sequence[Decimal], x: Decimal) -> Decimal:
    return sum((c * x**n for n, c in enumerate(coefficients)), Decimal(0))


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
    print_fit("kPowLog2", LOG2, 5, float)
    print_fit("kPowExp2", EXP2, 6, float)
    print_fit("kErfF32", ERF, 8, to_f32)
    print("/// From here on, erf rounds to 1 in f32.")
    print(f"inline constexpr double kErfLimit = {ERF_LIMIT};")
    print("// clang-format on")
    print("\n}  // namespace kiln::cpu")


if __name__ == "__main__":
    main()
