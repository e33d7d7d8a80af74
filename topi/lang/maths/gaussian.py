"""The error function, and the tail of the normal distribution."""

import math

import numpy as np

from topi.lang.maths.approximation import needs_fused_multiply_add, polynomial, power_of_two
from topi.lang.maths.exponentials import LN2, LN2_PIECES, expm1_of_reduced, expm1_series
from topi.simd.values import FLOAT32, Values, copysign, larger, multiply_add, smaller, where

# These are minimax coefficients of -log(erfc(a)) / a, for a up to the point where erf rounds to 1 in float32.
_ERF_REACH = 3.95
_LOG_ERFC = [1.1283792, 0.63661647, 0.102814406, -0.01932171, 0.00020570707, 0.0012517528, -0.00038100278, 4.0708208e-5]
# This is Taylor's series of erf(x) / x in x**2. It is long enough for float64 while |x| < 1.
_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)]

# The normal distribution's tail beyond a is exp(-a**2 / 2) times a function g(a) that changes slowly.
# For float32, 1 / g(a) is sqrt(2 pi) a plus a minimax fraction, whose rounding errors fade as a grows. Both of its
# polynomials start just below a power of two, where rounding loses the least.
_TAIL_NUMERATOR = [3.5, 1.587902882805, 0.39652200672, 0.041282444363, 4.911264e-06]
_TAIL_DENOMINATOR = [1.75, 1.590952065524, 0.683756866261, 0.156588265468, 0.016554958071]
# For float64, this is Chebyshev's approximation of (a + 4) * g(a), as a polynomial in (a - 4) / (a + 4).
_TAIL_CENTRE = 4
_TAIL_SERIES = [
    0.7552851304157515, -0.6078966419718921, 0.38713740074221453, -0.18652185795965726, 0.06039657489093656,
    -0.007540188966726791, -0.003479692367393595, 0.0016308184575887011, 0.00013334431240964574,
    -0.000231094935169459, -1.9082584797734333e-06, 3.5144686053003464e-05, 7.166663245221031e-07,
    -5.9201733230161025e-06, -6.296965605815823e-07, 1.0215540371961016e-06, 2.7180452962592834e-07,
    -1.549649174224745e-07, -8.540841815685125e-08, 1.3280797787310328e-08, 1.961961086135556e-08,
    1.91827702037334e-09, -2.5220994578780736e-09, -7.262419810409579e-10,
]  # fmt: skip


def _bell(a: Values) -> tuple[Values, Values]:
    """Return e and a power of two, where exp(-a**2 / 2) is 1 + e times that power.

    A multiply-add takes the square, whose rounding error would otherwise be magnified.
    """
    n, scale = power_of_two(a * a, -0.5 / LN2)
    high, low = LN2_PIECES[a.dtype]
    rest = multiply_add(n, 2 * low, multiply_add(a, a, n * (2 * high)))
    series = [term * (-0.5) ** power for power, term in enumerate(expm1_series(a.dtype), 1)]
    return polynomial(rest, series) * rest, scale


def _tail_times(a: Values, factor: Values) -> Values:
    """Return `factor` times the chance that a normal variable exceeds `a`, which `_limited` has given."""
    excess, scale = _bell(a)
    if a.dtype == FLOAT32:
        denominator = polynomial(a, _TAIL_DENOMINATOR)
        above = factor * denominator
        below = multiply_add(a * denominator, math.sqrt(2 * math.pi), polynomial(a, _TAIL_NUMERATOR))
    else:
        below = a + _TAIL_CENTRE
        above = factor * polynomial((a - _TAIL_CENTRE) / below, _TAIL_SERIES)
    return multiply_add(above, excess, above) / below * scale


def _limited(a: Values) -> Values:
    """Limit a size to the one at which `_bell` gives 0."""
    return smaller(math.sqrt(2 * (np.finfo(a.dtype).maxexp - 1) * LN2), a)


@needs_fused_multiply_add
def erf(x: Values) -> Values:
    if x.dtype != FLOAT32:
        a = _limited(abs(x) * math.sqrt(2))
        return where(abs(x) < 1, x * polynomial(x * x, _ERF_SERIES), copysign(1 - _tail_times(a, a * 0 + 2), x))
    a = smaller(_ERF_REACH, abs(x))
    slope = polynomial(a, [-term for term in _LOG_ERFC])
    n, scale = power_of_two(a * slope, 1 / LN2)
    return copysign(expm1_of_reduced(multiply_add(a, slope, n * -LN2), scale), x)


@needs_fused_multiply_add
def gelu(x: Values) -> Values:
    """Return x times the normal distribution function. Unlike 1 + erf, the tail keeps its digits for a negative x."""
    a = _limited(abs(x))
    return larger(-0.0, x) - _tail_times(a, a)
