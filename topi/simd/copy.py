"""Vector copies that touch no byte outside their source and their target."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir

from topi.simd.emit import Builder, Memory, Value, join, loop, primitive, shuffle, splat
from topi.simd.tile import shape_of
from topi.simd.types import INT, element_type

# Shuffles that stay within 16 bytes are the cheap ones on every vector unit.
_SHUFFLE_BYTES = 16


class _Converted(NamedTuple):
    """A source whose integers are widened to the target's type, and have `addend` added."""

    memory: Memory
    addend: Value
    element: ir.Type

    def __add__(self, offset: Any) -> Any:
        return self._replace(memory=self.memory + offset)

    def load(self, lanes: int | None = None) -> Value:
        builder = self.memory.builder
        addend = builder.trunc(self.addend, self.element)
        return builder.add(self.memory.load_as(self.element, lanes), splat(builder, addend, lanes) if lanes else addend)


def _reader(source: Any, target: Memory) -> Any:
    """`copy_run`, `copy_strided` and `transpose_square` take a pointer, or a pointer and an addend."""
    return source if isinstance(source, Memory) else _Converted(source[0], source[1], element_type(target.dtype))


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
    source = _reader(source, target)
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
    source = _reader(source, target)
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
    side, source = shape_of(tile).lanes, _reader(source, target)
    piece = min(side, _SHUFFLE_BYTES * 8 // target.dtype.bitwidth)
    rows = [source + builder.mul(source_pitch, INT(row)) for row in range(side)]
    for column in range(0, side, piece):
        vectors = [join(builder, [(row + column).load(piece) for row in rows[i::piece]]) for i in range(piece)]
        for _ in range(piece.bit_length() - 1):
            pairs = zip(vectors[: piece // 2], vectors[piece // 2 :], strict=True)
            vectors = [_interleave(builder, a, b, piece, half) for a, b in pairs for half in (0, 1)]
        for i, vector in enumerate(vectors):
            (target + builder.mul(target_pitch, INT(column + i))).store(vector)


def _interleave(builder: Builder, a: Value, b: Value, piece: int, half: int) -> Value:
    """Alternates the lanes of the lower or the upper halves of each piece of `a` and `b`."""
    count = a.type.count
    starts = range(half * piece // 2, count, piece)
    return shuffle(builder, a, b, [s + i + side for s in starts for i in range(piece // 2) for side in (0, count)])
