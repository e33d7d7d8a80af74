"""The microkernel whose lanes span whole groups: depthwise convolution, and groups no wider than a vector."""

from functools import cache
from typing import Any

from topi.simd.emit import Cursor, Memory, Value, shuffle, splat
from topi.simd.products import UNROLL, Sums, Walk, Weights, each_segment, pixel_sums, trips
from topi.simd.types import INT, Multiplier


@cache
def group_sums(multiplier: Multiplier, inputs: int, outputs: int) -> Any:
    """For groups of `inputs` elements and `outputs` lanes. A segment is one tap, with `inputs` rows of weights.

    It reads the inputs of the real vectors' groups, and no others.
    """

    def walk_taps(sums: Sums, starts: list[Memory], weights: Weights, walk: Walk) -> None:
        add_tap = _add_broadcasts if outputs == sums.tile.lanes else _add_shuffles
        with each_segment(sums.builder, walk) as segment:
            add_tap(sums, starts, segment.data_at, weights.packed + segment.weight_at, inputs, outputs)

    return pixel_sums(walk_taps, multiplier, exact_vectors=True)


def _add_shuffles(sums: Sums, starts: list[Memory], at: Value, weights: Memory, inputs: int, outputs: int) -> None:
    """Loads the inputs of a vector's groups once, and spreads each group's j-th over that group's lanes."""
    lanes, width = sums.tile.lanes, sums.tile.lanes * sums.tile.vectors
    span = lanes // outputs * inputs
    for vector in range(sums.vectors):
        factors = [sums.load(weights + (j * width + vector * lanes), lanes) for j in range(inputs)]
        for row, start in enumerate(starts):
            channels = sums.load(start + at + vector * span, span)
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
                factor = sums.load(cursor.position + (step * width + vector * lanes), lanes)
                for row, start in enumerate(starts):
                    channel = sums.load(start + first + (vector * inputs + step))
                    sums.add_product(row, vector, splat(sums.builder, channel, lanes), factor)
        cursor.move_to(cursor.position + steps * width)

    if inputs <= 2 * UNROLL and sums.unroll > 1:
        trip(at, inputs)  # a loop of two trips costs a tenth of the time
    else:
        trips(sums, at, INT(inputs), trip)
