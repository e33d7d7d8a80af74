"""Vector copies that touch no byte outside their source and their target."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from topi.simd.emit import Builder, Memory, Value, loop, primitive, shuffle
from topi.simd.tile import shape_of
from topi.simd.types import INT

# Shuffles that stay within 16 bytes are the cheap ones on every vector unit.
_SHUFFLE_BYTES = 16


def _cover(builder: Builder, count: Value, lanes: int, move: Callable[[Value, int], None]) -> None:
    """Calls `move(start, width)` on pieces that cover [0, count), the last one overlapping."""
    done = builder.append_basic_block("cover.done")
    width = lanes
    while width:
        with builder.if_then(builder.icmp_signed(">=", count, INT(width))):
            last = builder.sub(count, INT(width))
            if width == lanes:
                with loop(builder, INT(0), last, width) as start:
                    move(start, width)
            elif width > 1:
                move(INT(0), width)
            move(last, width)
            builder.branch(done)
        width //= 2
    builder.branch(done)
    builder.position_at_end(done)


@primitive()
def copy_run(builder: Builder, tile: Any, source: Memory, target: Memory, count: Value) -> None:
    """target[:count] = source[:count]"""
    _cover(builder, count, shape_of(tile).lanes, lambda at, width: (target + at).store((source + at).load(width)))


@primitive()
def copy_alternate(builder: Builder, tile: Any, source: Memory, target: Memory, count: Value) -> None:
    """target[:count] = source[: 2 * count : 2]"""

    def move(at: Value, width: int) -> None:
        first = source + builder.mul(at, INT(2))
        # The second load starts one early, so that it ends on the last element that is wanted.
        picks = [2 * lane + (2 * lane >= width) for lane in range(width)]
        (target + at).store(shuffle(builder, first.load(width), (first + (width - 1)).load(width), picks))

    _cover(builder, count, shape_of(tile).lanes, move)


@primitive()
def copy_strided(
    builder: Builder, source: Memory, source_step: Value, target: Memory, target_step: Value, count: Value
) -> None:
    with loop(builder, INT(0), count) as index:
        (target + builder.mul(index, target_step)).store((source + builder.mul(index, source_step)).load())


@primitive()
def zero_run(builder: Builder, tile: Any, target: Memory, count: Value) -> None:
    """target[:count] = 0"""
    element = shape_of(tile).vector.element
    _cover(builder, count, shape_of(tile).lanes, lambda at, n: (target + at).store(ir.VectorType(element, n)(None)))


@primitive()
def transpose_square(
    builder: Builder, tile: Any, source: Memory, source_pitch: Value, target: Memory, target_pitch: Value
) -> None:
    """Transposes `lanes` rows of `lanes` elements.

    Narrow loads put the 16-byte pieces in place, so that every shuffle stays within a piece.
    """
    side = shape_of(tile).lanes
    piece = min(side, _SHUFFLE_BYTES * 8 // source.dtype.bitwidth)
    rows = [source + builder.mul(source_pitch, INT(row)) for row in range(side)]
    for column in range(0, side, piece):
        vectors = [_join(builder, [(row + column).load(piece) for row in rows[i::piece]]) for i in range(piece)]
        for _ in range(piece.bit_length() - 1):
            pairs = zip(vectors[: piece // 2], vectors[piece // 2 :], strict=True)
            vectors = [_interleave(builder, a, b, piece, half) for a, b in pairs for half in (0, 1)]
        for i, vector in enumerate(vectors):
            (target + builder.mul(target_pitch, INT(column + i))).store(vector)


def _join(builder: Builder, vectors: list[Value]) -> Value:
    while len(vectors) > 1:
        lanes = range(2 * vectors[0].type.count)
        vectors = [shuffle(builder, a, b, lanes) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def _interleave(builder: Builder, a: Value, b: Value, piece: int, half: int) -> Value:
    """Alternates the lanes of the lower or the upper halves of each piece of `a` and `b`."""
    count = a.type.count
    starts = range(half * piece // 2, count, piece)
    return shuffle(builder, a, b, [s + i + side for s in starts for i in range(piece // 2) for side in (0, count)])
