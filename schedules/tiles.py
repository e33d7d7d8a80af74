"""Register tiles and cache sizes: a row of numbers for each kind of vector unit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topi.core.attributes import integer
from topi.core.target import Target


@dataclass(frozen=True)
class Tile:
    """`rows` by `vectors` accumulators, each a vector of `vector_bytes`."""

    rows: int
    vectors: int
    vector_bytes: int

    def __post_init__(self) -> None:
        for name, largest in [("rows", 16), ("vectors", 16), ("vector_bytes", 64)]:
            object.__setattr__(self, name, integer(f"a tile's {name}", getattr(self, name), 1, largest))
        if self.vector_bytes not in (16, 32, 64) or self.rows * self.vectors > 32:
            raise ValueError(f"{self} must have at most 32 vectors, each of 16, 32 or 64 bytes")

    def lanes(self, dtype: np.dtype) -> int:
        return self.vector_bytes // dtype.itemsize

    def width(self, dtype: np.dtype) -> int:
        return self.vectors * self.lanes(dtype)


class VectorUnit(NamedTuple):
    channel_tile: Tile  # rows are pixels
    wide_tile: Tile  # the same, with fewer rows and more vectors
    narrow_tile: Tile  # the same, for at most one vector of output channels
    shuffle_tile: Tile  # the same, leaving registers for a small group's weights and shuffled inputs
    pixel_tiles: tuple[Tile, ...]  # rows are output channels; by rising number of rows
    chunk_bytes: int  # weights that stay in cache while a strip of tiles uses them
    l2_bytes: int  # a core's share, on the smaller CPUs that have this unit


def _unit(vector_bytes: int, vectors: int, pixel: list[tuple[int, int]], chunk_kb: int, l2_kb: int) -> VectorUnit:
    # Each row of pixels takes a general register, which is what limits them to 6 or 8.
    tiles = [
        Tile(*shape, vector_bytes) for shape in [(6, vectors), (4, vectors * 3 // 2), (8, 1), (4, vectors), *pixel]
    ]
    return VectorUnit(tiles[0], tiles[1], tiles[2], tiles[3], tuple(tiles[4:]), chunk_kb << 10, l2_kb << 10)


# A tile needs 8 accumulators to hide the latency of two FMA units, registers for its shorter side,
# and at most one load for each FMA. Keyed by (vector bytes, registers).
_UNITS = {
    (64, 32): _unit(64, 4, [(1, 8), (2, 6), (4, 4), (6, 4)], 144, 1024),
    (32, 16): _unit(32, 2, [(1, 8), (2, 6), (3, 4), (4, 3), (6, 2)], 72, 512),
    (16, 32): _unit(16, 4, [(1, 8), (2, 8), (4, 4), (8, 3)], 72, 512),
    (16, 16): _unit(16, 2, [(1, 8), (2, 4), (4, 2)], 36, 256),
}


def vector_unit(target: Target) -> VectorUnit:
    return _UNITS[target.vector_bytes, target.registers]
