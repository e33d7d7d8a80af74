"""The microkernel whose lanes span whole groups: depthwise convolution, and groups no wider than a vector."""

from functools import cache
from typing import Any

from topi.simd.emit import Builder, Cursor, Memory, Value, shuffle, splat
from topi.simd.products import UNROLL, Lookahead, Sums, Walk, each_segment, sum_by_size, trips
from topi.simd.tile import Offsets, makes_tile
from topi.simd.types import INT, TileType


@cache
def group_sums(inputs: int, outputs: int) -> Any:
    """`sum_segments` for groups of these channels. A segment is one tap, with `inputs` rows of weights.

    It reads the input channels of the real vectors' groups, and no others.
    """

    @makes_tile
    def sum_groups(
        builder: Builder,
        tile: TileType,
        rows: Value,
        vectors: Value,
        data: Memory,
        pixels: Offsets,
        weights: Memory,
        walk: Walk,
        lookahead: Lookahead,
    ) -> list[Value]:
        add_tap = _add_broadcasts if outputs == tile.lanes else _add_shuffles

        def emit(sums: Sums) -> None:
            starts = [(data + pixel).pinned() for pixel in pixels[: sums.rows]]
            with each_segment(builder, walk) as segment:
                add_tap(sums, starts, segment.data_at, weights + segment.weight_at, inputs, outputs)

        return sum_by_size(builder, tile, rows, vectors, emit, exact_vectors=True)

    return sum_groups


def _add_shuffles(sums: Sums, starts: list[Memory], at: Value, weights: Memory, inputs: int, outputs: int) -> None:
    """Loads the inputs of a vector's groups once, and spreads each group's j-th over that group's lanes."""
    lanes, width = sums.tile.lanes, sums.tile.lanes * sums.tile.vectors
    span = lanes // outputs * inputs
    for vector in range(sums.vectors):
        factors = [(weights + (j * width + vector * lanes)).load(lanes) for j in range(inputs)]
        for row, start in enumerate(starts):
            channels = (start + at + vector * span).load(span)
            for j, factor in enumerate(factors):
                picks = [lane // outputs * inputs + j for lane in range(lanes)]
                sums.add_product(row, vector, shuffle(sums.builder, channels, channels, picks), factor)


def _add_broadcasts(sums: Sums, starts: list[Memory], at: Value, weights: Memory, inputs: int, outputs: int) -> None:
    """A vector is one group, so its input is a broadcast load."""
    lanes, width = sums.tile.lanes, sums.tile.lanes * sums.tile.vectors
    cursor = Cursor(weights)

    def trip(first: Value, steps: int) -> None:
        for step in range(steps):
            for vector in range(sums.vectors):
                factor = (cursor.position + (step * width + vector * lanes)).load(lanes)
                for row, start in enumerate(starts):
                    channel = (start + first + (vector * inputs + step)).load()
                    sums.add_product(row, vector, splat(sums.builder, channel, lanes), factor)
        cursor.move_to(cursor.position + steps * width)

    if inputs <= 2 * UNROLL and sums.unroll > 1:
        trip(at, inputs)  # a loop of two trips costs a tenth of the time
    else:
        trips(sums, at, INT(inputs), trip)
