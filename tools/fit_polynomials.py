#!/usr/bin/env python3
"""Derives the polynomials and constants of devices/codegen/math/coefficients.h. Needs mpmath.

    tools/fit_polynomials.py > devices/codegen/math/coefficients.h

Each polynomial minimises the largest relative error of the function that it is part of, by Lawson's
reweighted least squares. Coefficients are rounded to the dtype one at a time, lowest power first, and the
rest are fitted again, so that they make up for the rounding.
"""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 100
PRECISIONS = {"f32": 24, "f64": 53}
NODE_COUNT = 200
REWEIGHTINGS = 20
TWO_OVER_PI_BYTES = 152  # Enough to reduce the largest f64.


@dataclass(frozen=True)
class Fit:
    """`exact(x) = head(x) + factor(x) * P(x)`, or `P(x^2)` if `squared`, for x in `interval`."""

    name: str
    formula: str
    terms: tuple[int, int]  # For f32 and f64.
    interval: tuple[float, float]
    exact: Callable[[mp.mpf], mp.mpf]
    head: Callable[[mp.mpf], mp.mpf]
    factor: Callable[[mp.mpf], mp.mpf]
    squared: bool = True
    # What an error is measured against, if not `exact`.
    scale: Callable[[mp.mpf], mp.mpf] | None = None
    f32_end: float | None = None


def odd(name: str, terms: tuple[int, int], end: float) -> Fit:
    formula = f"{name}(x) = x + x^3 P(x^2)"
    return Fit(name, formula, terms, (0, end), getattr(mp, name), lambda x: x, lambda x: x**3)


def even(name: str, terms: tuple[int, int], end: float, exact: Callable[[mp.mpf], mp.mpf]) -> Fit:
    return Fit(name, f"{name}(x) = 1 + x^2 P(x^2)", terms, (0, end), exact, lambda _: 1, lambda x: x**2)


def near_identity(name: str, terms: tuple[int, int], interval: tuple[float, float]) -> Fit:
    formula = f"{name}(x) = x + x^2 P(x)"
    return Fit(name, formula, terms, interval, getattr(mp, name), lambda x: x, lambda x: x**2, squared=False)


# Each interval is a little wider than its range reduction would need in exact arithmetic.
FITS = [
    near_identity("expm1", (5, 10), (-0.3466, 0.3466)),
    odd("sinh", (3, 5), 0.3466),
    even("cosh", (3, 5), 0.3466, mp.cosh),
    even("x_coth", (2, 5), 0.1733, lambda x: x * mp.coth(x)),
    Fit(
        "erf",
        "erf(x) = 1 - exp(-x - x P(x))",
        (8, 23),
        (0, 6),
        exact=lambda x: -mp.log(mp.erfc(x)),
        head=lambda x: x,
        factor=lambda x: x,
        squared=False,
        scale=lambda x: mp.erf(x) / mp.erfc(x),
        f32_end=4,
    ),
    near_identity("log1p", (8, 20), (-0.2929, 0.4143)),
    Fit(
        "atanh",
        "atanh(x) = x + x^3 / 3 + x^5 P(x^2)",
        (3, 7),
        (0, 0.1716),
        exact=mp.atanh,
        head=lambda x: x + x**3 / 3,
        factor=lambda x: x**5,
    ),
    odd("sin", (3, 6), 0.792),
    even("cos", (4, 7), 0.792, mp.cos),
    odd("asin", (5, 12), 0.5),
    odd("atan", (8, 20), 1),
]

# Name, value and number of parts.
CONSTANTS = [
    ("ln2", mp.log(2), 2),
    ("log2_of_e", 1 / mp.log(2), 2),
    ("log10_of_e", 1 / mp.log(10), 2),
    ("log10_of_2", mp.log10(2), 2),
    ("half_pi", mp.pi / 2, 3),
    ("third", mp.mpf(1) / 3, 2),
]


@dataclass
class Node:
    """One point of a fit, whose error is `gain * (wanted - the terms not yet fixed)`."""

    powers: list[mp.mpf]
    wanted: mp.mpf
    gain: mp.mpf
    weight: mp.mpf = 1


def rounded(value: mp.mpf, precision: int) -> mp.mpf:
    with mp.workprec(precision):
        return +value


def nodes_of(fit: Fit, dtype: str, terms: int) -> list[Node]:
    start, end = fit.interval
    if dtype == "f32" and fit.f32_end is not None:
        end = fit.f32_end
    nodes = []
    for index in range(NODE_COUNT):
        x = start + (end - start) * mp.sin(mp.pi * (index + 0.5) / (2 * NODE_COUNT)) ** 2
        variable = x**2 if fit.squared else x
        wanted = (fit.exact(x) - fit.head(x)) / fit.factor(x)
        gain = fit.factor(x) / (fit.scale or fit.exact)(x)
        nodes.append(Node([variable**power for power in range(2 * terms)], wanted, gain))
    return nodes


def minimax(nodes: list[Node], powers: range) -> list[mp.mpf]:
    """The coefficients of `powers`. The nodes keep their weights, as a start for the next fit."""
    columns = list(zip(*(node.powers for node in nodes), strict=True))
    for _ in range(REWEIGHTINGS):
        weights = [node.weight * node.gain**2 for node in nodes]
        moments = [mp.fdot(weights, column) for column in columns]
        pulls = [weight * node.wanted for weight, node in zip(weights, nodes, strict=True)]
        gram = mp.matrix([[moments[row + column] for column in powers] for row in powers])
        solution = list(mp.lu_solve(gram, [mp.fdot(pulls, columns[power]) for power in powers]))
        errors = [abs(n.gain * (n.wanted - mp.fdot(solution, n.powers[powers.start :]))) for n in nodes]
        largest = max(errors)
        for node, error in zip(nodes, errors, strict=True):
            # The floor lets a node matter again after the extrema have moved.
            node.weight = max(node.weight * error / largest, 1e-6)
    return solution


def solve(fit: Fit, dtype: str, terms: int) -> tuple[list[mp.mpf], float]:
    """The coefficients, and the largest relative error that they leave."""
    nodes = nodes_of(fit, dtype, terms)
    coefficients = []
    for power in range(terms):
        coefficients.append(rounded(minimax(nodes, range(power, terms))[0], PRECISIONS[dtype]))
        for node in nodes:
            node.wanted -= coefficients[-1] * node.powers[power]
    return coefficients, float(max(abs(node.gain * node.wanted) for node in nodes))


def parts_of(value: mp.mpf, count: int, precision: int) -> list[mp.mpf]:
    parts: list[mp.mpf] = []
    for _ in range(count):
        parts.append(rounded(value - sum(parts), precision))
    return parts


def wrapped(text: str, hanging: int) -> str:
    indent = " " * 4
    return textwrap.fill(
        text, 110, initial_indent=indent, subsequent_indent=indent + " " * hanging, break_on_hyphens=False
    )


def declaration(name: str, comment: str, lists: Iterable[list[mp.mpf]]) -> str:
    rows = []
    for digits, numbers in zip((9, 17), lists, strict=True):
        rows.append(wrapped("{" + ", ".join(f"{float(x):.{digits}g}" for x in numbers) + "},", 1))
    return "\n".join([f"/// {comment}", f"inline constexpr Numbers {name} = {{", *rows, "};"])


def declarations() -> Iterable[str]:
    for fit in FITS:
        solved = [solve(fit, dtype, terms) for dtype, terms in zip(PRECISIONS, fit.terms, strict=True)]
        errors = " and ".join(f"{error:.1e}" for _, error in solved)
        end = f"{fit.f32_end} or {fit.interval[1]}" if fit.f32_end else fit.interval[1]
        comment = f"{fit.formula} on [{fit.interval[0]}, {end}], within {errors}."
        yield declaration(fit.name, comment, [coefficients for coefficients, _ in solved])
    for name, value, count in CONSTANTS:
        parts = [parts_of(value, count, precision) for precision in PRECISIONS.values()]
        yield declaration(name, f"Parts that add up to {mp.nstr(value, 6)}...", parts)
    with mp.workprec(8 * TWO_OVER_PI_BYTES + 64):
        digits = int(mp.ldexp(2 / mp.pi, 8 * TWO_OVER_PI_BYTES)).to_bytes(TWO_OVER_PI_BYTES, "big")
    yield (
        "/// The fraction of 2 / pi in base 256.\n"
        f"inline constexpr std::array<std::uint8_t, {len(digits)}> two_over_pi = {{\n"
        + wrapped(" ".join(f"{digit:#04x}," for digit in digits), 0)
        + "\n};"
    )


HEADER = """\
#pragma once

// Written by tools/fit_polynomials.py. Polynomials start at the constant term, and errors are relative.

#include <array>
#include <cstdint>

#include "devices/codegen/math/polynomial.h"

// clang-format off
namespace frit::codegen::coefficients {"""

FOOTER = """\
}  // namespace frit::codegen::coefficients
// clang-format on"""

if __name__ == "__main__":
    print(HEADER, *declarations(), FOOTER, sep="\n\n")
