"""The microkernels: sums of outer products, held in a register tile.

Each returns a tile of which only the first `rows` rows and `vectors` vectors mean anything. It may
read the operands of all the others too, so those must be addressable: row offsets repeat the last
real one, and the vector operand is padded to a whole tile. The order of summation is the order of
the walk, whatever the tile's size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from topi.simd.dots import dot
from topi.simd.emit import I32, Builder, Cursor, Memory, Value, loop, multiply_add, opaque, splat
from topi.simd.tile import Offsets, makes_tile
from topi.simd.types import INT, Multiplier, TileType

# Enough steps a trip to hide the loop's own instructions on a core that issues four a cycle.
UNROLL = 4
_PLAIN = Multiplier()


class Segment(NamedTuple):
    """Kernel taps whose channels lie one after another, both in the data and in the weights."""

    data_at: int
    weight_at: int
    taps: int


SEGMENT_BYTES = 8 * len(Segment._fields)


class Walk(NamedTuple):
    """For each segment, `taps * depth` consecutive steps."""

    segments: int  # the address of a table of `Segment`
    segment_count: int
    depth: int  # the channels of a tap


class Lookahead(NamedTuple):
    """The weights that a tile prefetches for later tiles: bytes from its own, and bytes a step."""

    start: int
    step: int


def lookahead_step(size: int, steps: float) -> int:
    """Spreads `size` bytes over `steps` steps, at no more than a cache line in each unrolled trip."""
    return min(math.ceil(size / max(steps, 1)), 64 // UNROLL)


def _prefetcher(weights: Memory, lookahead: Lookahead) -> Callable[[int], None]:
    builder = weights.builder
    ahead = Cursor(weights.view(types.int8) + lookahead.start)

    def prefetch(steps: int) -> None:
        ahead.position.prefetch()
        ahead.move_to(ahead.position + builder.mul(lookahead.step, INT(steps)))

    return prefetch


class Sums:
    """The accumulators of the top left `rows` by `vectors` of a tile."""

    def __init__(
        self,
        builder: Builder,
        tile: TileType,
        cells: Sequence[Value],
        rows: int,
        vectors: int,
        multiplier: Multiplier = _PLAIN,
    ) -> None:
        self.builder, self.tile, self.cells, self.multiplier = builder, tile, cells, multiplier
        self.rows, self.vectors = rows, vectors

    @property
    def unroll(self) -> int:
        """Small edge tiles wait on the latency of their sums, so unrolling them only costs compile time."""
        return UNROLL if 3 * self.rows * self.vectors > 2 * len(self.cells) else 1

    def load(self, source: Memory, lanes: int | None = None) -> Value:
        return source.load_as(self.tile.vector.element, lanes)

    def add_product(self, row: int, vector: int, data: Value, weights: Value) -> None:
        builder, cell = self.builder, self.cells[row * self.tile.vectors + vector]
        name, most_lanes, _ = self.multiplier
        operands = data, weights, builder.load(cell)
        total = dot(builder, name, most_lanes, *operands) if name else multiply_add(builder, *operands)
        builder.store(opaque(builder, total) if self.tile.lanes <= most_lanes else total, cell)

    def add_outer_product(self, scalars: Sequence[Memory], vectors: Memory) -> None:
        """sums[r, :] += scalars[r][0] * vectors[:]"""
        lanes = self.tile.lanes
        slots = [(row, vector) for row in range(self.rows) for vector in range(self.vectors)]
        if self.rows < self.vectors:
            slots.sort(key=lambda slot: slot[1])  # keep the shorter side in registers, and stream the other
        rows: dict[int, Value] = {}
        columns: dict[int, Value] = {}
        for row, vector in slots:
            if vector not in columns:
                columns[vector] = (vectors + vector * lanes).load(lanes)
            if row not in rows:
                rows[row] = splat(self.builder, scalars[row].load(), lanes)
            self.add_product(row, vector, rows[row], columns[vector])


def sum_by_size(
    builder: Builder,
    tile: TileType,
    rows: Value,
    vectors: Value,
    emit: Callable[[Sums], None],
    multiplier: Multiplier = _PLAIN,
    *,
    exact_vectors: bool = False,
) -> list[Value]:
    """Emits a loop nest for each size of edge tile, and runs the smallest that covers the real one.

    `exact_vectors` is for a microkernel that must not read the operands of vectors past the real ones.
    """
    cells = [cgutils.alloca_once(builder, tile.vector) for _ in tile.slots]
    for cell in cells:
        builder.store(tile.vector(None), cell)
    sizes = {(r, tile.vectors) for r in range(1, tile.rows + 1)}
    sizes |= {(tile.rows, v) for v in range(1, tile.vectors + 1)}
    done = builder.append_basic_block("sums.done")
    blocks = {size: builder.append_basic_block("sums") for size in sorted(sizes)}
    key = builder.add(builder.mul(rows, INT(tile.vectors)), vectors)
    switch = builder.switch(key, blocks[tile.rows, tile.vectors])
    for r, v in tile.slots:
        fitting = [size for size in blocks if size[0] > r and (size[1] == v + 1 if exact_vectors else size[1] > v)]
        covering = min(fitting, key=lambda size: size[0] * size[1])
        switch.add_case(INT((r + 1) * tile.vectors + v + 1), blocks[covering])
    for size, block in blocks.items():
        builder.position_at_end(block)
        emit(Sums(builder, tile, cells, *size, multiplier))
        builder.branch(done)
    builder.position_at_end(done)
    return [builder.load(cell) for cell in cells]


def trips(sums: Sums, start: Value, count: Value, trip: Callable[[Value, int], None]) -> None:
    """Covers `count` steps with `trip(first, steps)`, unrolled as far as they go."""
    builder = sums.builder
    stop = builder.add(start, count)
    if sums.unroll > 1:
        unrolled = builder.add(start, builder.and_(count, INT(-sums.unroll)))
        with loop(builder, start, unrolled, sums.unroll, pinned=True) as first:
            trip(first, sums.unroll)
        start = unrolled
    with loop(builder, start, stop, pinned=True) as first:
        trip(first, 1)


@contextmanager
def each_segment(builder: Builder, walk: Walk) -> Iterator[Segment]:
    end = builder.add(walk.segments, builder.mul(walk.segment_count, INT(SEGMENT_BYTES)))
    with loop(builder, walk.segments, end, SEGMENT_BYTES, pinned=True) as address:
        yield Memory.at(builder, address).row(Segment, INT(0))


class _Ones(Memory):
    """Stands in for packed weights whose every byte is 1."""

    def load(self, lanes: int | None = None) -> Value:
        return splat(self.builder, I32(0x01010101), lanes or 1)


class Weights(NamedTuple):
    """What a microkernel with pixels in its rows multiplies them by."""

    packed: Any  # a pointer to the rows that the walk's segments index
    zeros: Any  # a pointer to minus each column's zero point, if the multiplier has `offset_weights`
    lookahead: Lookahead


# emit(sums, a pointer for each row, weights, walk)
WalkEmitter = Callable[[Sums, list[Memory], Weights, Walk], None]


def pixel_sums(emit_walk: WalkEmitter, multiplier: Multiplier, exact_vectors: bool = False) -> Any:
    """Makes a microkernel whose rows are pixels and whose lanes are output channels."""

    @makes_tile
    def sum_pixels(
        builder: Builder,
        tile: TileType,
        rows: Value,
        vectors: Value,
        data: Memory,
        pixels: Offsets,
        weights: Weights,
        walk: Walk,
    ) -> list[Value]:
        def total(weights: Weights, vectors: Value) -> list[Value]:
            def emit(sums: Sums) -> None:
                emit_walk(sums, [(data + pixel).pinned() for pixel in pixels[: sums.rows]], weights, walk)

            return sum_by_size(builder, tile, rows, vectors, emit, multiplier, exact_vectors=exact_vectors)

        if not multiplier.offset_weights:
            return total(weights, vectors)
        # A zero point multiplies the sum of the data, which is the product with weights of 1.
        # Unless lanes span groups, that sum is the same in every vector.
        inputs = total(
            weights._replace(packed=_Ones(builder, weights.packed.pointer, weights.packed.dtype)),
            vectors if exact_vectors else INT(1),
        )
        zeros = [(weights.zeros + v * tile.lanes).load(tile.lanes) for v in range(tile.vectors)]
        return [
            multiply_add(builder, inputs[r * tile.vectors + v * exact_vectors], zeros[v], sums)
            for (r, v), sums in zip(tile.slots, total(weights, vectors), strict=True)
        ]

    return sum_pixels


def _walk_channels(sums: Sums, starts: list[Memory], weights: Weights, walk: Walk) -> None:
    builder, width = sums.builder, sums.tile.vectors * sums.tile.lanes
    prefetch, row = _prefetcher(weights.packed, weights.lookahead), Cursor(weights.packed)

    def trip(first: Value, steps: int) -> None:
        prefetch(steps)
        for step in range(steps):
            sums.add_outer_product([start + first + step for start in starts], row.position + step * width)
        row.move_to(row.position + steps * width)

    with each_segment(builder, walk) as segment:
        row.move_to(weights.packed + segment.weight_at)
        trips(sums, segment.data_at, builder.mul(segment.taps, walk.depth), trip)


@cache
def channel_sums(multiplier: Multiplier) -> Any:
    """Every lane is of one group. A step takes one element of each pixel, and one row of packed weights."""
    return pixel_sums(_walk_channels, multiplier)


@makes_tile
def sum_taps(
    builder: Builder,
    tile: TileType,
    rows: Value,
    vectors: Value,
    weights: Memory,
    filters: Offsets,
    data: Memory,
    taps: Memory,
    count: Value,
    lookahead: Lookahead,
) -> list[Value]:
    """Rows are output channels and lanes are pixels. Step k takes each filter's k-th weight and `data[taps[k]:]`."""
    prefetch = _prefetcher(weights, lookahead)

    def emit(sums: Sums) -> None:
        starts = [(weights + offset).pinned() for offset in filters[: sums.rows]]
        cells, offsets = data.pinned(), taps.pinned()

        def trip(first: Value, steps: int) -> None:
            prefetch(steps)
            for step in range(steps):
                sums.add_outer_product([w + first + step for w in starts], cells + (offsets + first + step).load())

        trips(sums, INT(0), count, trip)

    return sum_by_size(builder, tile, rows, vectors, emit)
