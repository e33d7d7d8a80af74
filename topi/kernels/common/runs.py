"""Copying, clearing and prefetching runs of elements. A copy touches no byte outside its source and its target."""

from collections.abc import Callable
from typing import Any

from topi.runtime.memory import CACHE_LINE
from topi.simd.primitive import primitive
from topi.simd.trace import Pointer, if_else, loop
from topi.simd.types import TileType
from topi.simd.values import Values, constant


def cover(count: Values, width: int, move: Callable[[Any, int], None], is_widest: bool = True) -> None:
    """Call `move(start, lanes)` on the widest pieces that fit in [0, count). The last overlaps the one before."""
    with if_else(count >= width) as (fits, too_short):
        with fits:
            if is_widest:
                for start in loop(0, count - width, width):
                    move(start, width)
            elif width > 1:
                move(0, width)
            move(count - width, width)
        with too_short:
            if width > 1:
                cover(count, width // 2, move, is_widest=False)


@primitive()
def copy_run(tile: TileType, source: Pointer, target: Pointer, count: Values) -> None:
    """Do `target[:count] = source[:count]`, with vectors of the tile's size."""
    cover(count, tile.lanes, lambda at, lanes: (target + at).store((source + at).load(lanes)))


@primitive()
def copy_alternate(tile: TileType, source: Pointer, target: Pointer, count: Values) -> None:
    """Do `target[:count] = source[: 2 * count : 2]`."""

    def move(at: Any, lanes: int) -> None:
        first = source + at * 2
        # The second load starts one early, so that it ends on the last element that is wanted.
        wanted = [index if index < lanes else index + 1 for index in range(0, 2 * lanes, 2)]
        (target + at).store(first.load(lanes).shuffle(wanted, (first + (lanes - 1)).load(lanes)))

    cover(count, tile.lanes, move)


@primitive()
def copy_strided(source: Pointer, source_step: Any, target: Pointer, target_step: Any, count: Values) -> None:
    for index in loop(0, count):
        (target + index * target_step).store(source[index * source_step])


@primitive()
def zero_run(tile: TileType, target: Pointer, count: Values) -> None:
    cover(count, tile.lanes, lambda at, lanes: (target + at).store(constant(0, tile.dtype, lanes)))


@primitive()
def prefetch_run(start: Pointer, count: Values) -> None:
    for index in loop(0, count, CACHE_LINE // start.dtype.itemsize):
        (start + index).prefetch()
