"""Derives the constants of compiler/kernel/math/, and prints them as a header.

usage: fit_polynomials.py | clang-format-22 --assume-filename=a.h \
           > compiler/kernel/math/coefficients.h
"""

import functools
import itertools
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, getcontext, localcontext

Function = Callable[[Decimal], Decimal]
GRID_POINTS = 800
TWO_OVER_PI_WORDS = 40

getcontext().prec = 90


def series(first: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum whose k-th term is the one before it times `ratio(k)`."""
    total = term = first
    for k in itertools.count(1):
        term *= ratio(k)
        if total + term == total:
            break
        total += term
    return total


def atan(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x * (2 * k - 1) / (2 * k + 1))


def sin(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x: Decimal) -> Decimal:
    return series(Decimal(1), lambda k: -x * x / (2 * k * (2 * k - 1)))


def pi() -> Decimal:
    return 16 * atan(Decimal(1) / 5) - 4 * atan(Decimal(1) / 239)


PI = pi()
LN2 = Decimal(2).ln()


def erf(x: Decimal) -> Decimal:
    return series(2 * x / PI.sqrt(), lambda k: -x * x * (2 * k - 1) / (k * (2 * k + 1)))


def log_ratio(z: Decimal) -> Decimal:
    """log((1 + s) / (1 - s)) / s, where z is the square of s."""
    s = z.sqrt()
    return ((1 + s) / (1 - s)).ln() / s


@functools.cache
def erf_root(z: Decimal) -> Decimal:
    """The u below 1 for which u (3 - u^2) / 2 = erf(sqrt(z)), by Newton's method."""
    goal, u = erf(z.sqrt()), Decimal(0)
    for _ in range(30):
        u -= (u * (3 - u * u) - 2 * goal) / (3 - 3 * u * u)
    return u


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `target`. An error in P, times `weight`, is one in the final result."""

    name: str
    formula: str
    low: float
    high: float
    target: Function
    weight: Function
    terms: dict[str, int]  # by type


def solve(matrix: Sequence[Sequence[Decimal]], right: Sequence[Decimal]) -> list[Decimal]:
    rows = [[*row, value] for row, value in zip(matrix, right, strict=True)]
    for column in range(len(rows)):
        _, best = max((abs(rows[i][column]), i) for i in range(column, len(rows)))
        rows[column], rows[best] = rows[best], rows[column]
        pivot = [value / rows[column][column] for value in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[column] = pivot
    return [row[-1] for row in rows]


def dot(a: Sequence[Decimal], b: Sequence[Decimal]) -> Decimal:
    return sum((x * y for x, y in zip(a, b, strict=True)), Decimal(0))


def alternating_peaks(errors: Sequence[Decimal], count: int) -> list[int]:
    runs = itertools.groupby(range(len(errors)), lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(basis: Sequence[Sequence[Decimal]], targets: Sequence[Decimal]) -> list[Decimal]:
    """The combination of the columns whose largest distance from `targets` is least."""
    count = len(basis[0]) + 1
    points = [(2 * i + 1) * len(targets) // (2 * count) for i in range(count)]
    while True:
        matrix = [[*basis[point], Decimal((-1) ** i)] for i, point in enumerate(points)]
        *coefficients, level = solve(matrix, [targets[point] for point in points])
        errors = [dot(row, coefficients) - y for row, y in zip(basis, targets, strict=True)]
        if max(map(abs, errors)) <= abs(level) * Decimal("1.001"):
            return coefficients
        points = alternating_peaks(errors, count)


def nearest(value: Decimal, dtype: str) -> float:
    code = "f" if dtype == "f32" else "d"
    return float(struct.unpack(code, struct.pack(code, float(value)))[0])


def round_in_turn(
    exact: Sequence[Decimal], basis: Sequence[Sequence[Decimal]], dtype: str
) -> list[float]:
    """After each rounding, the higher terms make up for it by least squares."""
    columns = list(zip(*basis, strict=True))
    gram = [[dot(a, b) for b in columns] for a in columns]
    values = list(exact)
    for k in range(len(values)):
        lost = values[k] - Decimal(nearest(values[k], dtype))
        later = gram[k + 1 :]
        changes = solve([row[k + 1 :] for row in later], [row[k] * lost for row in later])
        for i, change in enumerate(changes, k + 1):
            values[i] += change
    return [nearest(value, dtype) for value in values]


def fit_polynomial(fit: Fit, dtype: str) -> tuple[list[float], float]:
    """The coefficients from the constant upwards, and their largest weighted error."""
    angles = [math.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    grid = [Decimal(fit.low + (fit.high - fit.low) * (1 - math.cos(a)) / 2) for a in angles]
    weights = [abs(fit.weight(x)) for x in grid]
    basis = [
        [w * x**k for k in range(fit.terms[dtype])] for x, w in zip(grid, weights, strict=True)
    ]
    targets = [w * fit.target(x) for x, w in zip(grid, weights, strict=True)]
    coefficients = round_in_turn(remez(basis, targets), basis, dtype)
    rounded = [Decimal(value) for value in coefficients]
    error = max(abs(dot(row, rounded) - y) for row, y in zip(basis, targets, strict=True))
    return coefficients, float(error)


FITS = [
    Fit("Exp", "exp(r) = 1 + r P(r)", -0.6932, 0.6932,
        lambda r: (r.exp() - 1) / r, lambda r: r / r.exp(), {"f32": 7, "f64": 13}),
    Fit("Expm1", "expm1(r) = r + r^2 P(r)", -0.3466, 0.3466,
        lambda r: (r.exp() - 1 - r) / r**2, lambda r: r**2 / (r.exp() - 1), {"f32": 5, "f64": 11}),
    Fit("HalfExpm1", "expm1(2 r) / 2 = r + r^2 P(r)", -0.1733, 0.1733,
        lambda r: (((2 * r).exp() - 1) / 2 - r) / r**2,
        lambda r: 2 * r**2 / ((2 * r).exp() - 1), {"f32": 5, "f64": 10}),
    Fit("Log1p", "log1p(f) = f + f^2 P(f)", -0.2929, 0.4143,
        lambda f: ((1 + f).ln() - f) / f**2, lambda f: f**2 / (1 + f).ln(), {"f32": 8}),
    Fit("LogRatio", "log((1 + s) / (1 - s)) = 2 s + s z P(z), z = s^2", 0, 0.02944,
        lambda z: (log_ratio(z) - 2) / z, lambda z: z / 2, {"f64": 7}),
    Fit("LongLogRatio", "log((1 + s) / (1 - s)) = 2 s + s z (2 / 3 + z P(z)), z = s^2", 0, 0.02944,
        lambda z: (log_ratio(z) - 2 - 2 * z / 3) / z**2, lambda z: z**2 / 2, {"f64": 7}),
    Fit("ShortLogRatio", "log((1 + s) / (1 - s)) = s P(z), z = s^2", 0, 0.02944,
        log_ratio, lambda z: 1 / log_ratio(z), {"f64": 5}),
    Fit("ShortExp", "exp(r) = 1 + r P(r)", -0.6932, 0.6932,
        lambda r: (r.exp() - 1) / r, lambda r: r / r.exp(), {"f64": 8}),
    Fit("Sin", "sin(r) = r + r z P(z), z = r^2", 0, 0.617,
        lambda z: (sin(z.sqrt()) / z.sqrt() - 1) / z, lambda z: z, {"f32": 3, "f64": 6}),
    Fit("Cos", "cos(r) = 1 + z P(z), z = r^2", 0, 0.617,
        lambda z: (cos(z.sqrt()) - 1) / z, lambda z: z, {"f32": 4, "f64": 7}),
    Fit("Atan", "atan(t) = t + t z P(z), z = t^2", 0, 0.25,
        lambda z: (atan(z.sqrt()) / z.sqrt() - 1) / z, lambda z: z, {"f32": 5, "f64": 12}),
    Fit("Erf", "erf(x) = x + x P(z), z = x^2", 0, 1,
        lambda z: erf(z.sqrt()) / z.sqrt() - 1, lambda z: z.sqrt() / erf(z.sqrt()), {"f64": 12}),
    Fit("LogErfc", "erf(1 + t) = 1 - exp(P(t))", 0, 5,
        lambda t: (1 - erf(1 + t)).ln(), lambda t: 1 - erf(1 + t), {"f64": 17}),
    Fit("ErfRoot", "erf(x) = u (3 - u^2) / 2, u = x P(z), z = x^2", 0, 15.21,
        lambda z: erf_root(z) / z.sqrt(),
        lambda z: z.sqrt() * 3 * (1 - erf_root(z) ** 2) / (2 * erf(z.sqrt())), {"f32": 9}),
]  # fmt: skip


def split(value: Decimal, bits: int, parts: int) -> list[float]:
    """Parts that add up to `value`. All but the last have at most that many bits."""
    if parts == 1:
        return [float(value)]
    unit = Decimal(2) ** (math.frexp(value)[1] - bits)
    head = int(value / unit) * unit
    return [float(head), *split(value - head, bits, parts - 1)]


def two_over_pi_words() -> list[int]:
    bits = 32 * (TWO_OVER_PI_WORDS - 1)
    with localcontext(prec=bits):
        digits = int(2 ** (bits + 1) / pi())
    return [(digits >> shift) % 2**64 for shift in range(bits, -1, -32)]


def print_array(comment: str, name: str, values: Sequence[float]) -> None:
    numbers = ", ".join(map(repr, values))
    print(f"/// {comment}\ninline constexpr std::array k{name} = {{{numbers}}};\n")


def main() -> None:
    print("// Printed by tools/fit_polynomials.py. Polynomials start with their constant term.")
    print("#pragma once\n\n#include <array>\n#include <cstdint>\n\nnamespace brz::kir {\n")
    for fit in FITS:
        for dtype in fit.terms:
            coefficients, error = fit_polynomial(fit, dtype)
            comment = f"{fit.formula} on [{fit.low}, {fit.high}], within {error:.1e}."
            print_array(comment, fit.name + dtype.upper(), coefficients)
    for name, meaning, value, bits, parts in [
        ("Ln2F32", "log(2)", LN2, 16, 2),
        ("Ln2F64", "log(2)", LN2, 42, 2),
        ("HalfPiF32", "pi / 2", PI / 2, 22, 2),
        ("HalfPiF64", "pi / 2", PI / 2, 51, 2),
        ("HalfPiInTwo", "pi / 2", PI / 2, 33, 2),
        ("HalfPiInFour", "pi / 2", PI / 2, 33, 4),
        ("TwoThirds", "2 / 3", Decimal(2) / 3, 53, 2),
    ]:
        comment = f"{meaning} as a sum. Each part but the last has at most {bits} bits."
        print_array(comment, name, split(value, bits, parts))
    words = ", ".join(f"0x{word:016X}" for word in two_over_pi_words())
    print("/// The bits of 2 / pi after 64 zeros. Word i holds the 64 that start at bit 32 i.")
    print(f"inline constexpr std::array<uint64_t, {TWO_OVER_PI_WORDS}> kTwoOverPi = {{{words}}};")
    print("\n}  // namespace brz::kir")


if __name__ == "__main__":
    main()
