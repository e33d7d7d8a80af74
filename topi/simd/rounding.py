"""From int32 sums to 8-bit results, with the same bits on every CPU."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from topi.core.quantization import ROUNDINGS
from topi.simd.emit import I32, Builder, Memory, Registers, Value, call, join, opaque, primitive, shuffle, splat
from topi.simd.types import INT, TileType

_EVEN, _UPWARD = ROUNDINGS.index("even"), ROUNDINGS.index("upward")
_I8, _I16 = ir.IntType(8), ir.IntType(16)
# Adding this to a small float32 rounds it to the nearest even integer, and leaves that in the low bits.
_ROUNDER = 1.5 * 2**23


@cache
def requantizer(avx2: bool) -> Any:
    """`avx2` says that the tile's vectors are AVX2's, and that its instructions may be used."""

    @primitive(lambda tile, *_: TileType(np.dtype(np.int8), tile.lanes, tile.rows, tile.vectors))
    def requantize(
        builder: Builder, tile: Registers, multipliers: Value, bounds: Value, rounding: Value, zero_point: Value
    ) -> list[Value]:
        """The low bytes of round(clip(float32(tile) * multipliers)) + zero_point.

        `multipliers` and `bounds` are addresses of float32s: one for each column, and two whole numbers.
        Clipping to whole numbers before rounding is the same as clipping after it.
        """
        lanes = tile.type.lanes
        floats = ir.VectorType(ir.FloatType(), lanes)
        columns, limits = (Memory.at(builder, address, types.float32) for address in (multipliers, bounds))
        low, high = (splat(builder, (limits + end).load(), lanes) for end in (0, 1))
        cells = []
        for row, vector in tile.type.slots:
            scaled = builder.fmul(builder.sitofp(tile[row, vector], floats), (columns + vector * lanes).load(lanes))
            cells.append(cgutils.alloca_once_value(builder, _clamp(builder, scaled, low, high)))
        with builder.if_then(builder.icmp_signed("!=", rounding, INT(_EVEN)), likely=False):
            upward = builder.icmp_signed("==", rounding, INT(_UPWARD))
            for cell in cells:
                builder.store(_settle_tie(builder, builder.load(cell), upward), cell)
        results = []
        for first in range(0, len(cells), 4):  # four vectors' bytes fill one
            some = [builder.load(cell) for cell in cells[first : first + 4]]
            narrow = (_round_to_bytes_avx2 if avx2 else _round_to_bytes)(builder, some + some[-1:] * (4 - len(some)))
            narrow = builder.add(narrow, splat(builder, builder.trunc(zero_point, _I8), 4 * lanes))
            results += [shuffle(builder, narrow, narrow, range(i * lanes, (i + 1) * lanes)) for i in range(len(some))]
        return results

    return requantize


def _constant(like: Value, value: float) -> Value:
    return like.type([value] * like.type.count)


def _clamp(builder: Builder, value: Value, low: Value, high: Value) -> Value:
    value = builder.select(builder.fcmp_ordered("<", value, low), low, value)
    return builder.select(builder.fcmp_ordered("<", high, value), high, value)


def _settle_tie(builder: Builder, value: Value, upward: Value) -> Value:
    """Moves a value that lies halfway to the integer that the rounding mode wants."""
    half, rounder = _constant(value, 0.5), _constant(value, _ROUNDER)
    away = builder.select(builder.fcmp_ordered("<", value, value.type(None)), _constant(value, -0.5), half)
    wanted = builder.select(upward, half, away)
    excess = builder.fsub(value, builder.fsub(builder.fadd(value, rounder), rounder))
    return builder.select(builder.fcmp_ordered("==", excess, wanted), builder.fadd(value, wanted), value)


def _round_to_bytes(builder: Builder, vectors: list[Value]) -> Value:
    rounded = join(builder, [builder.fadd(vector, _constant(vector, _ROUNDER)) for vector in vectors])
    count = rounded.type.count
    return builder.trunc(builder.bitcast(rounded, ir.VectorType(I32, count)), ir.VectorType(_I8, count))


def _round_to_bytes_avx2(builder: Builder, vectors: list[Value]) -> Value:
    """AVX2 packs within 16-byte halves. LLVM reorders after every pack; once at the end is enough."""
    words = [call(builder, "llvm.x86.avx.cvt.ps2dq.256", ir.VectorType(I32, 8), [vector]) for vector in vectors]
    halves = [call(builder, "llvm.x86.avx2.packssdw", ir.VectorType(_I16, 16), pair) for pair in (words[:2], words[2:])]
    low_bytes = [builder.and_(half, _constant(half, 255)) for half in halves]
    packed = opaque(builder, call(builder, "llvm.x86.avx2.packuswb", ir.VectorType(_I8, 32), low_bytes))
    return shuffle(
        builder, packed, packed, [4 * v + 16 * half + i for v in range(4) for half in (0, 1) for i in range(4)]
    )
