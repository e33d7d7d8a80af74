"""A loop of nothing but products, to measure what a core can do."""

from typing import Any

from numba.core import cgutils

from topi.simd.emit import Builder, Memory, Value, loop, opaque
from topi.simd.products import Sums
from topi.simd.tile import makes_tile
from topi.simd.types import INT, Multiplier, TileType


def repeated_products(multiplier: Multiplier) -> Any:
    @makes_tile
    def accumulate(builder: Builder, tile: TileType, source: Memory, steps: Value) -> list[Value]:
        cells = [cgutils.alloca_once_value(builder, tile.vector(None)) for _ in tile.slots]
        sums, operand = (
            Sums(builder, tile, cells, tile.rows, 1, multiplier),
            cgutils.alloca_once_value(builder, source.load(tile.lanes)),
        )
        with loop(builder, INT(0), steps):
            for row in range(tile.rows):
                # Hidden anew each time, or the optimiser would compute the one product once.
                value = opaque(builder, builder.load(operand))
                builder.store(value, operand)
                sums.add_product(row, 0, value, value)
        return [builder.load(cell) for cell in cells]

    return accumulate
