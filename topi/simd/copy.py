"""Vector copies that touch no byte outside their source and their target."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from topi.simd.emit import Builder, Memory, Value, loop, primitive, shuffle
from topi.simd.tile import shape_of
from topi.simd.types import INT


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
