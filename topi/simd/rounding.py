"""From int32 sums to 8-bit results, with the same bits on every CPU."""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from topi.core.quantization import ROUNDINGS
from topi.simd.arithmetic import clamp
from topi.simd.emit import Builder, Memory, Registers, Value, join, primitive, shuffle, splat
from topi.simd.types import INT, TileType

_EVEN, _UPWARD = ROUNDINGS.index("even"), ROUNDINGS.index("upward")
# Adding this to a small float32 rounds it to the nearest even integer, and leaves that in the low bits.
_ROUNDER = 1.5 * 2**23


@primitive(lambda tile, *_: TileType(np.dtype(np.int8), tile.lanes, tile.rows, tile.vectors))
def requantize(
    builder: Builder, tile: Registers, multipliers: Value, bounds: Value, rounding: Value, zero_point: Value
) -> list[Value]:
    """The low bytes of round(clip(float32(tile) * multipliers)) + zero_point.

    `multipliers` and `bounds` are addresses of float32s: one for each column, and two whole numbers.
    Clipping to whole numbers before rounding is the same as clipping after it.
    """
    shape, lanes = tile.type, tile.type.lanes
    floats = ir.VectorType(ir.FloatType(), lanes)
    columns, limits = (Memory.at(builder, address, types.float32) for address in (multipliers, bounds))
    low, high = (splat(builder, (limits + end).load(), lanes) for end in (0, 1))
    cells = []
    for row, vector in shape.slots:
        scaled = builder.fmul(builder.sitofp(tile[row, vector], floats), (columns + vector * lanes).load(lanes))
        cells.append(cgutils.alloca_once_value(builder, clamp(builder, scaled, low, high)))
    rounder = floats([_ROUNDER] * lanes)
    with builder.if_then(builder.icmp_signed("!=", rounding, INT(_EVEN)), likely=False):
        upward = builder.icmp_signed("==", rounding, INT(_UPWARD))
        for cell in cells:
            builder.store(_settle_tie(builder, builder.load(cell), rounder, upward), cell)
    rounded = [builder.bitcast(builder.fadd(builder.load(cell), rounder), shape.vector) for cell in cells]
    results = []
    # Four vectors narrow to one in fewer shuffles than they take one by one.
    for first in range(0, len(rounded), 4):
        some = rounded[first : first + 4]
        joined = join(builder, some + some[-1:] * (4 - len(some)))
        narrow = builder.trunc(joined, ir.VectorType(ir.IntType(8), 4 * lanes))
        narrow = builder.add(narrow, splat(builder, builder.trunc(zero_point, ir.IntType(8)), 4 * lanes))
        results += [shuffle(builder, narrow, narrow, range(i * lanes, (i + 1) * lanes)) for i in range(len(some))]
    return results


def _settle_tie(builder: Builder, value: Value, rounder: Value, upward: Value) -> Value:
    """Moves a value that lies halfway to the integer that the rounding mode wants."""
    half, zero = value.type([0.5] * value.type.count), value.type(None)
    away = builder.select(builder.fcmp_ordered("<", value, zero), builder.fsub(zero, half), half)
    wanted = builder.select(upward, half, away)
    excess = builder.fsub(value, builder.fsub(builder.fadd(value, rounder), rounder))
    return builder.select(builder.fcmp_ordered("==", excess, wanted), builder.fadd(value, wanted), value)
