"""The exponential, the logarithm, and the functions that are built on them."""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from topi.lang.maths.approximation import (
    bits_of,
    economized,
    lane_by_lane,
    less_multiple,
    needs_fused_multiply_add,
    patched,
    pieces,
    polynomial,
    power_of_two,
)
from topi.lang.maths.basic import clamp
from topi.simd.trace import Variable, loop
from topi.simd.values import (
    FLOAT32,
    FLOAT64,
    INT32,
    Values,
    constant,
    copysign,
    larger,
    multiply_add,
    rint,
    shift_right_signed,
    sqrt,
    where,
)

LN2 = math.log(2)
_EXACT_LN2 = Fraction("0.6931471805599453094172321214581765680755")
# The first piece leaves room for the digits of any exponent of the type.
LN2_PIECES = {FLOAT32: pieces(_EXACT_LN2, 15, 24), FLOAT64: pieces(_EXACT_LN2, 40, 53)}
_ROOT_OF_HALF = math.sqrt(0.5)
# Beyond this, exp(-x) is lost beside 1 in both types.
_NEGLIGIBLE_DECAY = 40
# Taking half of a float32's bits from this gives its inverse square root to within 3.5%.
_RSQRT_GUESS = 0x5F3759DF
# These are minimax coefficients of (tanh(r) / r - 1) / r**2 in r**2, for |r| <= ln(2) / 4.
_TANH_FLOAT32 = [-0.3333127708818895, 0.13110838600903127]


@cache
def _expm1_series(terms: int) -> list[Any]:
    """Return the coefficients of (exp(r) - 1) / r for |r| <= ln(2) / 2. The first is exactly 1."""
    series = [1 / math.factorial(power + 2) for power in range(16)]
    return [1, *(economized(series, terms - 2, -LN2 / 2, LN2 / 2) if terms < 10 else series[: terms - 1])]


def expm1_series(dtype: np.dtype) -> list[Any]:
    """Return `_expm1_series` with enough terms for half a unit in the last place."""
    return _expm1_series(6 if dtype == FLOAT32 else 13)


def exp_series(dtype: np.dtype) -> list[Any]:
    """Return the coefficients of exp(r) for |r| <= ln(2) / 2, which are good to two units in the last place."""
    if dtype != FLOAT32:
        return [1, *_expm1_series(13)]
    return [1, *economized([1 / math.factorial(power + 1) for power in range(16)], 4, -LN2 / 2, LN2 / 2)]


def _reduced(x: Values, extra: int = 0) -> tuple[Values, Values]:
    """Return r and 2**(n + extra), where exp(x) = exp(r) * 2**n and |r| <= ln(2) / 2."""
    n, scale = power_of_two(x, 1 / LN2, extra)
    return less_multiple(x, n, LN2_PIECES[x.dtype]), scale


def _reach(dtype: np.dtype) -> float:
    """Return the largest argument whose scale `_reduced` gives, as an infinity. At its negative the scale is 0."""
    return (np.finfo(dtype).maxexp - 1) * LN2


def exp_nonpositive(x: Values) -> Values:
    """Return exp(x) for x <= 0, to a few units in the last place. A subnormal result may become 0."""
    rest, scale = _reduced(larger(-_reach(x.dtype), x))
    return polynomial(rest, exp_series(x.dtype)) * scale


def exp2_nonpositive(x: Values) -> Values:
    """Return 2**x as `exp_nonpositive` would. It takes three multiplications fewer."""
    x = larger(1 - np.finfo(x.dtype).maxexp, x)
    n, scale = power_of_two(x, 1)
    return polynomial(x - n, [term * LN2**power for power, term in enumerate(exp_series(x.dtype))]) * scale


def _exp_at_the_ends(x: Values) -> Values:
    """Return exp(x) where that is nearly too small or too large for a normal float. It is scaled in two steps."""
    room, limit = 64, _reach(x.dtype) + 60 * LN2
    x, down = clamp(x, -limit, limit), x < 0
    (rest, lowered), (_, raised) = _reduced(x, -room), _reduced(x, room)
    scaled = polynomial(rest, exp_series(x.dtype)) * where(down, raised, lowered)
    return scaled * where(down, constant(2.0**-room, x.dtype), 2.0**room)


@needs_fused_multiply_add
def exp(x: Values) -> Values:
    rest, scale = _reduced(x)
    usual = polynomial(rest, exp_series(x.dtype)) * scale
    return patched(usual, abs(x) > _reach(x.dtype) - 1, lambda: _exp_at_the_ends(x))


def expm1_of_reduced(rest: Values, scale: Values) -> Values:
    """Return exp(rest) * scale - 1. Subtracting 1 - scale, and not adding its negative, keeps the sign of a zero."""
    return multiply_add(polynomial(rest, expm1_series(rest.dtype)), rest * scale, -(1 - scale))


@needs_fused_multiply_add
def expm1(x: Values) -> Values:
    usual = expm1_of_reduced(*_reduced(larger(-_NEGLIGIBLE_DECAY, x)))
    return patched(usual, x > _reach(x.dtype) - 1, lambda: _exp_at_the_ends(x))


def _exponent(x: Values) -> Values:
    """Return the integer n for which x / 2**n is within a factor of sqrt(2) of 1."""
    return shift_right_signed(bits_of(x) - bits_of(constant(_ROOT_OF_HALF, x.dtype)), np.finfo(x.dtype).nmant)


def _over_power_of_two(x: Values, exponent: Values) -> Values:
    return (bits_of(x) - (exponent << np.finfo(x.dtype).nmant)).view(x.dtype)


def _log_of_parts(fraction: Values, exponent: Values, terms: int = 0) -> Values:
    """Return log((1 + fraction) * 2**exponent), by the series of 2 atanh(z) for z = fraction / (2 + fraction)."""
    series = [2 / (2 * power + 3) for power in range(12)]
    terms = terms or (3 if fraction.dtype == FLOAT32 else 10)
    largest_square = ((1 - _ROOT_OF_HALF) / (1 + _ROOT_OF_HALF)) ** 2
    z = fraction / (fraction + 2)
    tail = polynomial(z * z, economized(series, terms - 1, 0, largest_square) if terms < 10 else series[:terms])
    # The first term, 2z, equals fraction - z * fraction, in which the division's error counts for less.
    near_one = multiply_add(z, multiply_add(z * z, tail, -fraction), fraction)
    return multiply_add((-exponent).to(INT32).to(z.dtype), -LN2, near_one)  # The two signs keep that of a zero.


def _log_of_normal(x: Values, extra: Any = 0, terms: int = 0) -> Values:
    exponent = _exponent(x)
    return _log_of_parts(_over_power_of_two(x, exponent) - 1, exponent + extra, terms)


def _is_positive_normal(x: Values, largest: Any = math.inf) -> Values:
    """It is one comparison: the sum moves the range of the wanted bits to the bottom of the signed integers."""
    bits = bits_of(x)
    least, end = (int(np.array(limit, x.dtype).view(bits.dtype)) for limit in (np.finfo(x.dtype).tiny, largest))
    lowest = np.iinfo(bits.dtype).min
    return bits + (-lowest - least) < lowest + (end - least)


def _log_of_any(x: Values) -> Values:
    lift = np.finfo(x.dtype).nmant + 1
    is_small = x < 1
    scaled = _log_of_normal(where(is_small, x * 2.0**lift, x), is_small.to(bits_of(x).dtype) * -lift)
    return where(x == 0, -math.inf, where(x < 0, math.nan, where(x < math.inf, scaled, x)))


def log(x: Values) -> Values:
    return patched(_log_of_normal(x), ~_is_positive_normal(x), lambda: _log_of_any(x))


def log1p(x: Values) -> Values:
    """Return log(1 + x). The sum gives only the exponent, since it rounds off the last digits of x."""
    near, exponent = x + 1, _exponent(x + 1)
    scale = _over_power_of_two(constant(1, x.dtype), exponent)
    usual = _log_of_parts(multiply_add(x, scale, -(1 - scale)), exponent)
    return patched(usual, ~_is_positive_normal(near, 2.0**100), lambda: _log_of_any(near))


def _one_plus_decay(x: Values) -> Values:
    """Return 1 + exp(-x). It is infinite where its reciprocal would be subnormal."""
    rest, scale = _reduced(clamp(-x, -_reach(x.dtype), _reach(x.dtype) + LN2))
    return multiply_add(polynomial(rest, exp_series(x.dtype)), scale, 1)


def sigmoid(x: Values) -> Values:
    return 1 / _one_plus_decay(x)


def silu(x: Values) -> Values:
    return x / _one_plus_decay(x)


@needs_fused_multiply_add
def mish(x: Values) -> Values:
    """Use tanh(log(1 + e)) = n / (n + 2), where n = e (e + 2). The fraction is 1 long before e = exp(x) overflows."""
    rest, scale = _reduced(clamp(x, -_reach(x.dtype), _NEGLIGIBLE_DECAY / 2))
    growth = polynomial(rest, [1, *expm1_series(x.dtype)]) * scale
    n = multiply_add(growth, growth, growth + growth)
    return x * (n / (n + 2))


@needs_fused_multiply_add
def tanh(x: Values) -> Values:
    x = clamp(x, -_NEGLIGIBLE_DECAY / 2, _NEGLIGIBLE_DECAY / 2)
    if x.dtype != FLOAT32:
        decay = expm1_of_reduced(*_reduced(abs(x) * -2))
        return copysign(decay / (decay + 2), x)
    # With x = r + n ln(2) / 2, the second part's tanh is (2**n - 1) / (2**n + 1). The addition formula joins the two.
    n, scale = power_of_two(x, 2 / LN2)
    rest = multiply_add(n, -LN2 / 2, x)
    of_rest, below, above = rest * polynomial(rest * rest, [1, *_TANH_FLOAT32]), 1 - scale, 1 + scale
    return multiply_add(above, of_rest, -below) / multiply_add(-below, of_rest, above)


def rsqrt(x: Values) -> Values:
    """Return 1 / sqrt(x). In float32, refining a guess from the bits is quicker than a root and a division."""
    if x.dtype != FLOAT32:
        return 1 / sqrt(x)
    guess = (_RSQRT_GUESS - (bits_of(x) >> 1)).view(FLOAT32)
    guess = guess * multiply_add(x * guess * -0.5, guess, 1.5)
    error = multiply_add(-(x * guess), guess, 1)
    usual = multiply_add(guess * error, multiply_add(error, 3 / 8, 0.5), guess)
    return patched(usual, ~_is_positive_normal(x), lambda: 1 / sqrt(x))


def _integer_power(base: Values, exponent: Values) -> Values:
    """Raise to a power that is not negative, by squaring. The result wraps, as NumPy's does."""
    result, square, bits = Variable(constant(1, base.dtype, base.lanes)), Variable(base), Variable(exponent)
    for _ in loop(0, 8 * base.dtype.itemsize):
        result.set(where((bits.get() & 1) != 0, result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        bits.set(bits.get() >> 1)
    return result.get()


def _positive_power(base: Values, exponent: Values) -> Values:
    """Return base**exponent for float32, by way of float64. The series are only as long as float32 needs."""
    beyond_float32 = 110
    logarithm = _log_of_normal(base.to(FLOAT64), terms=4) * exponent.to(FLOAT64)
    logarithm = clamp(logarithm, -beyond_float32, beyond_float32)
    n, scale = power_of_two(logarithm, 1 / LN2)
    return (polynomial(multiply_add(n, -LN2, logarithm), [1, *_expm1_series(6)]) * scale).to(FLOAT32)


def power(base: Values, exponent: Values) -> Values:
    if base.dtype.kind != "f":
        return _integer_power(base, exponent)
    if base.dtype == FLOAT64:
        return lane_by_lane("pow", base, exponent)
    size = abs(base)
    magnitude = _positive_power(size, exponent)

    def with_special_cases() -> Values:
        """Follow C's `pow` for a base that is not positive, and for infinities and NaN."""
        is_whole = rint(exponent) == exponent
        is_odd = is_whole & (rint(exponent * 0.5) != exponent * 0.5)
        extreme = where((size == 0) ^ (exponent > 0), constant(math.inf, FLOAT32), 0)
        result = where((size == 0) | (size == math.inf), extreme, magnitude)
        result = where((size == 1) & is_whole, 1, result)
        result = where(is_odd, copysign(result, base), result)
        has_no_root = (base < 0) & (size < math.inf) & ~is_whole
        result = where(has_no_root | (base != base) | (exponent != exponent), math.nan, result)
        return where((exponent == 0) | (base == 1), 1, result)

    is_usual = (base > 0) & (size + abs(exponent) < math.inf)
    return patched(magnitude, ~is_usual, with_special_cases)
