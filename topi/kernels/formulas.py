"""What is computed for each element, by the elementwise kernel and by every other kernel's last step.

A formula is a traced function of its operands and then of its numbers, all of one type.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from topi.simd.trace import Cells
from topi.simd.values import FLOAT32, INT32, Values, larger, multiply_add, rint, smaller, sqrt, where

Formula = Callable[..., Values]


def add(a: Values, b: Values) -> Values:
    return a + b


def _keeping_nan(choose: Formula) -> Formula:
    def formula(a: Values, b: Values) -> Values:
        chosen = choose(a, b)  # which is right if b is NaN
        if a.dtype.kind != "f":
            return chosen
        bits = np.dtype(f"i{a.dtype.itemsize}")
        return (chosen.view(bits) | -(a != a).to(bits)).view(a.dtype)  # all ones is a NaN

    return formula


maximum, minimum = _keeping_nan(larger), _keeping_nan(smaller)


def identity_of(formula: Formula, dtype: np.dtype) -> Any:
    """What `add`, `maximum` or `minimum` starts from."""
    if formula is add:
        return 0
    least, most = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return most if formula is minimum else least


def clip(x: Values, low: Any, high: Any) -> Values:
    """NaN fails both comparisons, so it passes through."""
    return smaller(high, larger(low, x))


@cache
def _exp_series(degree: int) -> list[Any]:
    """Of (exp(r) - 1) / r for |r| <= ln(2) / 2. Chebyshev's points save two terms of Taylor's."""
    reach = math.log(2) / 2
    exact = np.polynomial.Polynomial([1 / math.factorial(power + 1) for power in range(16)])
    series = np.polynomial.Chebyshev.interpolate(exact, degree, [-reach, reach])
    return series.convert(kind=np.polynomial.Polynomial).coef.tolist()


def exp_nonpositive(x: Values) -> Values:
    """exp(x) for x <= 0, to a few units in the last place. Results below the least normal number may become 0."""
    single = x.dtype == FLOAT32
    fraction_bits, bias = (23, 127) if single else (52, 1023)
    x = larger(-bias * math.log(2), x)  # where the scale below is 0
    # Adding this rounds to an integer n, and leaves n + bias in the lowest bits.
    rounder = 1.5 * 2**fraction_bits + bias
    shifted = multiply_add(x, 1 / math.log(2), rounder)
    n = shifted - rounder
    # ln 2 in two parts, the first so short that its product with n is exact.
    rest = multiply_add(n, 2.1219444005469057e-4, multiply_add(n, -0.693359375, x))
    terms = [1, *_exp_series(4)] if single else [1 / math.factorial(power) for power in range(14)]
    series: Any = terms[-1]
    for term in terms[-2::-1]:
        series = multiply_add(series, rest, term)
    scale = (shifted.view(np.dtype(f"i{x.dtype.itemsize}")) << fraction_bits).view(x.dtype)
    return series * scale


def log(x: Values) -> Values:
    """For a normal, positive x, or NaN."""
    fraction_bits, terms = (23, 5) if x.dtype == FLOAT32 else (52, 11)
    bits = np.dtype(f"i{x.dtype.itemsize}")
    # x = m * 2**power, with m within a factor of sqrt(2) of 1.
    exponent = (x * math.sqrt(2)).view(bits) >> fraction_bits
    power = exponent - (np.finfo(x.dtype).maxexp - 1)
    m = (x.view(bits) - (power << fraction_bits)).view(x.dtype)
    z = (m - 1) / (m + 1)
    series: Any = 2 / (2 * terms - 1)
    for term in reversed(range(terms - 1)):
        series = multiply_add(series, z * z, 2 / (2 * term + 1))
    return multiply_add(power.to(INT32).to(x.dtype), math.log(2), series * z) + x * 0


def log1p(x: Values) -> Values:
    near = x + 1
    return log(near) + (x - (near - 1)) / near


def sigmoid(x: Values) -> Values:
    decay = exp_nonpositive(-abs(x))  # which cannot overflow
    return where(x < 0, decay, 1) / (decay + 1)


def rounded(x: Values, rounding: str) -> Values:
    nearest = rint(x)
    if rounding == "even":
        return nearest
    half = 0.5 if rounding == "upward" else where(x < 0, x * 0 - 0.5, 0.5)
    return where(x - nearest == half, x + half, nearest)


def _single(x: Values) -> Values:
    return x.to(FLOAT32)


ACTIVATIONS: dict[str, Formula] = {
    "clip": clip,
    "leaky_relu": lambda x, slope: where(x < 0, x * slope, x),
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "hardswish": lambda x: x * (clip(x + 3, 0, 6) * (1 / 6)),
}
FORMULAS: dict[str, Formula] = {
    "identity": lambda x: x,
    "add": add,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "maximum": maximum,
    "minimum": minimum,
    "norm_scale": lambda gamma, variance, epsilon: gamma / sqrt(variance + epsilon),
    "batch_norm": lambda x, mean, scale, beta: multiply_add(x - mean, scale, beta),
    # These give float32, as `topi.qnn` defines. Their operands may be float64, which holds any int32.
    "quantize": lambda x, scale: where(x == x, _single(x) / _single(scale), 0),
    "rescale": lambda x, zero, factor: _single(x - zero) * _single(factor),
    "rescaled_add": lambda a, b, a_zero, a_factor, b_zero, b_factor: (a - a_zero) * a_factor + (b - b_zero) * b_factor,
}


def arity(formula: Formula) -> int:
    return formula.__code__.co_argcount


def activator(kind: str, parameters: Values, dtype: np.dtype) -> Callable[[Values], Values]:
    """An activation with the parameters at an address; the identity if `kind` is empty."""
    formula = ACTIVATIONS[kind] if kind else FORMULAS["identity"]
    numbers = [Cells(parameters, dtype)[index] for index in range(arity(formula) - 1)]
    return lambda values: formula(values, *numbers)
