"""Derives the library's polynomials: `python3 fit.py > polynomials.cl`. Needs mpmath."""

import math
import struct
import textwrap

from mpmath import asin, atan, atanh, cbrt, cos, erf, erfc, exp, expm1, log1p, lu_solve, matrix, mp, mpf
from mpmath import pi, polyval, sin, sinh, sqrt

mp.dps = 60
SAMPLES = 600


def quadratic(tail):
    """P in `f(v) = v + v^2 P(v)`, and what turns its error into the relative error of f."""
    return lambda v: ((tail(v) - v) / v**2, abs(v**2 / tail(v)))


def odd(f):
    """P in `f(x) = x + x^3 P(x^2)`."""
    return lambda v: ((f(sqrt(v)) / sqrt(v) - 1) / v, v * sqrt(v) / f(sqrt(v)))


def whole(f):
    return lambda v: (f(v), 1 / f(v))


def cosine(v):
    return (cos(sqrt(v)) - 1 + v / 2) / v**2, v**2 / cos(sqrt(v))


def area(v):
    ratio = atanh(sqrt(v)) / sqrt(v)
    return 2 * (ratio - 1 - v / 3) / v**2, v**2 / (2 * ratio)


# Name, what it approximates, target, interval of v, and the number of coefficients for float and double.
POLYNOMIALS = [
    ("expm1", "expm1(v) = v + v^2 P(v)", quadratic(expm1), (-0.347, 0.347), 5, 10),
    ("log1p", "log1p(v) = v + v^2 P(v)", quadratic(log1p), (-0.293, 0.4143), 8, None),
    ("atanh", "2 atanh(x) = 2 x + 2/3 x^3 + x^5 P(v), v = x^2", area, (0, 0.02944), 2, 7),
    ("sin", "sin(x) = x + x^3 P(v), v = x^2", odd(sin), (0, 0.63), 3, 6),
    ("cos", "cos(x) = 1 - x^2 / 2 + x^4 P(v), v = x^2", cosine, (0, 0.63), 3, 6),
    ("asin", "asin(x) = x + x^3 P(v), v = x^2", odd(asin), (0, 0.25), 5, 12),
    ("atan", "atan(x) = x + x^3 P(v), v = x^2", odd(atan), (0, 1), 8, 19),
    ("sinh", "sinh(x) = x + x^3 P(v), v = x^2", odd(sinh), (0, 1), 3, 7),
    ("cbrt", "cbrt(v) = P(v)", whole(cbrt), (0.25, 2), 5, 5),
    ("erf", "erf(x) = x P(v), v = x^2", whole(lambda v: erf(sqrt(v)) / sqrt(v)), (0, 1), 6, None),
]


def grid(low, high):
    low, high = mpf(low), mpf(high)
    return [low + (high - low) * (1 - cos(pi * (i + 0.5) / SAMPLES)) / 2 for i in range(SAMPLES)]


def peaks(errors, count):
    """The index of the largest error in each run of one sign."""
    found = []
    for i, error in enumerate(errors):
        if not found or (error > 0) != (errors[found[-1]] > 0):
            found.append(i)
        elif abs(error) > abs(errors[found[-1]]):
            found[-1] = i
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def remez(target, interval, above, below=0):
    """The minimax P / (1 + v Q), where P has `above` coefficients and Q has `below`, and its worst error."""
    points = [(v, *target(v)) for v in grid(*interval)]
    count = above + below + 1
    reference = [SAMPLES * (2 * i + 1) // (2 * count) for i in range(count)]
    q = [1]
    for _ in range(30):
        rows = [
            [v**k for k in range(above)]
            + [-f * v ** (k + 1) for k in range(below)]
            + [(-1) ** i * polyval(q[::-1], v) / weight]
            for i, (v, f, weight) in enumerate(points[at] for at in reference)
        ]
        solution = list(lu_solve(matrix(rows), matrix([points[at][1] for at in reference])))
        p, q = solution[:above], [1] + solution[above:-1]
        errors = [(polyval(p[::-1], v) / polyval(q[::-1], v) - f) * weight for v, f, weight in points]
        reference = peaks(errors, count)
    return p, q, max(map(abs, errors))


def literal(value, kind):
    if kind == "double":
        return float(value).hex()
    digits, exponent = struct.unpack("f", struct.pack("f", value))[0].hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}f"


def define(name, kind, coefficients):
    first, *rest = [literal(value, kind) for value in reversed(coefficients)]
    print(f"HELPER {kind} {name}({kind} v) {{\n    {kind} p = {first};")
    for value in rest[:-1]:
        print(f"    p = fma(p, v, {value});")
    print(f"    return fma(p, v, {rest[-1]});\n}}")


def describe(formula, interval, error):
    text = f"{formula}, for v in [{interval[0]}, {interval[1]}]. Relative error 2^{math.log2(error):.1f}."
    print("\n" + textwrap.fill(text, 110, initial_indent="// ", subsequent_indent="// "))


print("// Written by fit.py. Each polynomial has the least worst relative error in the function that it")
print("// serves, by the Remez exchange. The errors are those before the coefficients are rounded.")
for name, formula, target, interval, *counts in POLYNOMIALS:
    for kind, count in zip(["float", "double"], counts):
        if count:
            p, _, error = remez(target, interval, count)
            describe(formula, interval, error)
            define(f"{name}_polynomial", kind, p)

# Dividing by the value at 0 keeps erfc(0) at 1, at the cost of at most twice the error.
p, q, error = remez(whole(lambda v: erfc(v) * exp(v * v)), (0, 10.1), 4, 5)
describe("erfc(v) exp(v^2) = P(v) / Q(v)", (0, 10.1), error + abs(p[0] - 1))
define("erfc_numerator", "float", [value / p[0] for value in p])
define("erfc_denominator", "float", q)
