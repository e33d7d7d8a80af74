"""The primitives of the language, each beside the traced function that computes it.

They take a formula's own values, and numbers. Those that `__all__` leaves out are written as Python's operators.
"""

import functools
import inspect
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from topi.lang.formulas import CONSTANT, PRIMITIVES, Primitive
from topi.lang.maths import basic, exponentials, gaussian, trigonometry
from topi.lang.terms import Term, apply, simple_power
from topi.simd import values

__all__ = [
    "abs", "ceil", "clip", "copysign", "cos", "erf", "exp", "expm1", "floor", "floor_divide", "fmod", "gelu", "isinf",
    "isnan", "log", "log1p", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mish",
    "mod", "multiply_add", "power", "round", "rsqrt", "sigmoid", "sign", "silu", "sin", "sqrt", "tanh", "trunc",
    "where",
]  # fmt: skip

F = TypeVar("F", bound=Callable[..., Term])
Value = Term | float


def primitive(compute: Callable[..., values.Values], **fields: Any) -> Callable[[F], F]:
    """Return the decorator that defines a primitive. The function needs no body. `fields` are those of `Primitive`."""

    def define(function: F) -> Any:
        name, signature = function.__name__, inspect.signature(function)
        PRIMITIVES[name] = Primitive(compute, len(signature.parameters), **fields)
        return functools.wraps(function)(lambda *given, **named: apply(name, *signature.bind(*given, **named).args))

    return define


_of_floats = functools.partial(primitive, needs_floats=True)
_test = functools.partial(primitive, gives_condition=True)


def _as_silu(a: Term, b: Term) -> Term | None:
    gated = (x for x, gate in itertools.permutations([a, b]) if gate.step == "sigmoid" and gate.operands[0] is x)
    return next(map(silu, gated), None)


def _as_simple_power(base: Term, exponent: Term) -> Term | None:
    simple = simple_power(*exponent.operands) if exponent.step == CONSTANT else None
    return simple(base) if simple else None


@primitive(lambda x: x)
def positive(x: Value) -> Term:
    """Return +x, which turns a condition into 0 or 1."""


@primitive(operator.neg)
def negative(x: Value) -> Term:
    """Return -x."""


@primitive(operator.add)
def add(a: Value, b: Value) -> Term:
    """Return a + b."""


@primitive(operator.sub)
def subtract(a: Value, b: Value) -> Term:
    """Return a - b."""


@primitive(operator.mul, simplified=_as_silu)
def multiply(a: Value, b: Value) -> Term:
    """Return a * b."""


@_of_floats(operator.truediv, cycles=4)
def divide(a: Value, b: Value) -> Term:
    """Return a / b."""


@_test(operator.eq)
def equal(a: Value, b: Value) -> Term:
    """Return a == b."""


@_test(operator.ne)
def not_equal(a: Value, b: Value) -> Term:
    """Return a != b."""


@_test(operator.lt)
def less(a: Value, b: Value) -> Term:
    """Return a < b."""


@_test(operator.le)
def less_equal(a: Value, b: Value) -> Term:
    """Return a <= b."""


@primitive(basic.absolute)
def abs(x: Value) -> Term:
    """Return the absolute value, as Python's `abs` does."""


@primitive(basic.sign)
def sign(x: Value) -> Term:
    """Return -1, 0 or 1, or NaN for NaN."""


@_of_floats(values.copysign, cycles=1)
def copysign(magnitude: Value, sign: Value) -> Term:
    """Return the first operand with the sign of the second."""


@primitive(basic.of_floats(values.floor))
def floor(x: Value) -> Term:
    """Round down."""


@primitive(basic.of_floats(values.ceil))
def ceil(x: Value) -> Term:
    """Round up."""


@primitive(basic.of_floats(values.trunc))
def trunc(x: Value) -> Term:
    """Round toward zero."""


@primitive(basic.of_floats(values.rint))
def round(x: Value) -> Term:
    """Round to the nearest whole number, and a tie to the even one."""


@primitive(basic.floor_divide, cycles=25)
def floor_divide(a: Value, b: Value) -> Term:
    """Return a // b."""


@primitive(basic.mod, cycles=15)
def mod(a: Value, b: Value) -> Term:
    """Return a % b, which has the sign of `b`."""


@primitive(basic.fmod, cycles=15)
def fmod(a: Value, b: Value) -> Term:
    """Return the remainder that has the sign of `a`."""


@primitive(basic.maximum)
def maximum(a: Value, b: Value) -> Term:
    """Return the larger operand, or NaN if either is NaN."""


@primitive(basic.minimum)
def minimum(a: Value, b: Value) -> Term:
    """Return the smaller operand, or NaN if either is NaN."""


@primitive(basic.clamp)
def clip(x: Value, low: Value, high: Value) -> Term:
    """Hold x between two bounds. NaN passes through, and a bound that is NaN is ignored."""


@primitive(values.multiply_add)
def multiply_add(a: Value, b: Value, addend: Value) -> Term:
    """Return a * b + addend, in one instruction that rounds once if the CPU has one."""


@_of_floats(exponentials.power, cycles=40, simplified=_as_simple_power)
def power(base: Value, exponent: Value) -> Term:
    """Return base ** exponent."""


@_of_floats(values.sqrt, cycles=5)
def sqrt(x: Value) -> Term:
    """Return the square root."""


@_of_floats(exponentials.rsqrt, cycles=6)
def rsqrt(x: Value) -> Term:
    """Return 1 / sqrt(x)."""


@_of_floats(exponentials.exp, cycles=6)
def exp(x: Value) -> Term:
    """Return e ** x."""


@_of_floats(exponentials.expm1, cycles=7)
def expm1(x: Value) -> Term:
    """Return exp(x) - 1, with all its digits near 0."""


@_of_floats(exponentials.log, cycles=8)
def log(x: Value) -> Term:
    """Return the natural logarithm."""


@_of_floats(exponentials.log1p, cycles=9)
def log1p(x: Value) -> Term:
    """Return log(1 + x), with all its digits near 0."""


@_of_floats(trigonometry.sin, cycles=7)
def sin(x: Value) -> Term:
    """Return the sine of an angle in radians."""


@_of_floats(trigonometry.cos, cycles=7)
def cos(x: Value) -> Term:
    """Return the cosine of an angle in radians."""


@_of_floats(exponentials.tanh, cycles=7)
def tanh(x: Value) -> Term:
    """Return the hyperbolic tangent."""


@_of_floats(exponentials.sigmoid, cycles=7)
def sigmoid(x: Value) -> Term:
    """Return 1 / (1 + exp(-x))."""


@_of_floats(exponentials.silu, cycles=7)
def silu(x: Value) -> Term:
    """Return x * sigmoid(x)."""


@_of_floats(exponentials.mish, cycles=10)
def mish(x: Value) -> Term:
    """Return x * tanh(log(1 + exp(x)))."""


@_of_floats(gaussian.erf, cycles=11)
def erf(x: Value) -> Term:
    """Return the error function."""


@_of_floats(gaussian.gelu, cycles=14)
def gelu(x: Value) -> Term:
    """Return x times the chance that a standard normal variable is below x."""


def isnan(x: Value) -> Term:
    """Return whether x is NaN."""
    return not_equal(x, x)


@_test(basic.is_infinite)
def isinf(x: Value) -> Term:
    """Return whether x is infinite."""


@_test(operator.and_, conditions=2)
def logical_and(a: Value, b: Value) -> Term:
    """Return whether both are true. A number is true unless it is 0."""


@_test(operator.or_, conditions=2)
def logical_or(a: Value, b: Value) -> Term:
    """Return whether either is true."""


@_test(operator.xor, conditions=2)
def logical_xor(a: Value, b: Value) -> Term:
    """Return whether exactly one is true."""


@_test(operator.invert, conditions=1)
def logical_not(x: Value) -> Term:
    """Return whether x is false."""


@primitive(values.where, conditions=1)
def where(condition: Value, a: Value, b: Value) -> Term:
    """Return `a` where the condition is true, and `b` elsewhere. Both are computed."""
