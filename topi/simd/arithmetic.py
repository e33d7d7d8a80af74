"""Lane-by-lane arithmetic on tiles. Nothing here assumes that values are finite."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from topi.simd.emit import Builder, Registers, Value, is_float, multiply_add, primitive, splat


def _lanewise(operation: Callable[..., Value], builder: Builder, tile: Registers, *others: Any) -> list[Value]:
    """Applies `operation` to each vector. The other operands are like tiles, or scalars."""
    operands = [
        other.vectors if isinstance(other, Registers) else [_spread(builder, other, tile)] * len(tile.vectors)
        for other in others
    ]
    return [operation(*vectors) for vectors in zip(tile.vectors, *operands, strict=True)]


def _spread(builder: Builder, scalar: Value, tile: Registers) -> Value:
    # Python's float constants arrive as doubles.
    element = tile.type.vector.element
    return splat(builder, scalar if scalar.type == element else builder.fptrunc(scalar, element), tile.type.lanes)


def _less(builder: Builder, a: Value, b: Value) -> Value:
    return builder.fcmp_ordered("<", a, b) if is_float(a) else builder.icmp_signed("<", a, b)


def clamp(builder: Builder, x: Value, low: Value, high: Value) -> Value:
    """NaN fails both comparisons, so it passes through."""
    x = builder.select(_less(builder, x, low), low, x)
    return builder.select(_less(builder, high, x), high, x)


_like_first = primitive(lambda tile, *_: tile)


@_like_first
def add(builder: Builder, tile: Registers, other: Any) -> list[Value]:
    return _lanewise(builder.fadd if is_float(tile.vectors[0]) else builder.add, builder, tile, other)


@_like_first
def multiply(builder: Builder, tile: Registers, other: Any) -> list[Value]:
    return _lanewise(builder.fmul if is_float(tile.vectors[0]) else builder.mul, builder, tile, other)


@_like_first
def divide(builder: Builder, tile: Registers, other: Any) -> list[Value]:
    return _lanewise(builder.fdiv, builder, tile, other)


@_like_first
def clip(builder: Builder, tile: Registers, low: Any, high: Any) -> list[Value]:
    return _lanewise(lambda *vectors: clamp(builder, *vectors), builder, tile, low, high)


@_like_first
def where_negative(builder: Builder, tile: Registers, negative: Any, otherwise: Any) -> list[Value]:
    def choose(x: Value, a: Value, b: Value) -> Value:
        return builder.select(_less(builder, x, x.type(None)), a, b)

    return _lanewise(choose, builder, tile, negative, otherwise)


@_like_first
def exp_nonpositive(builder: Builder, tile: Registers) -> list[Value]:
    """exp(x) for x <= 0, to a few units in the last place. Subnormal results become 0."""
    bits = tile.type.dtype.bitwidth
    # The degree leaves a Taylor remainder below half an ulp on |r| <= ln(2) / 2.
    fraction_bits, bias, degree = (23, 127, 7) if bits == 32 else (52, 1023, 13)
    integers = ir.VectorType(ir.IntType(bits), tile.type.lanes)

    def constant(value: float) -> Value:
        return tile.type.vector([value] * tile.type.lanes)

    def exp(x: Value) -> Value:
        # Adding this rounds to an integer n, and leaves n + bias in the lowest bits.
        rounder = constant(1.5 * 2**fraction_bits + bias)
        shifted = multiply_add(builder, x, constant(1 / math.log(2)), rounder)
        n = builder.fsub(shifted, rounder)
        # ln 2 in two parts, the first so short that its product with n is exact.
        rest = multiply_add(builder, n, constant(-0.693359375), x)
        rest = multiply_add(builder, n, constant(2.1219444005469057e-4), rest)
        series = constant(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = multiply_add(builder, series, rest, constant(1 / math.factorial(power)))
        scale = builder.shl(builder.bitcast(shifted, integers), integers([fraction_bits] * integers.count))
        result = builder.fmul(series, builder.bitcast(scale, x.type))
        return builder.select(_less(builder, x, constant((1 - bias) * math.log(2))), x.type(None), result)

    return _lanewise(exp, builder, tile)
