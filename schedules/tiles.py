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
    pixel_tiles: tuple[Tile, ...]  # rows are output channels; by rising number of rows
    chunk_bytes: int  # weights that stay in cache while a strip of tiles uses them
    l2_bytes: int  # a core's share, on the smaller CPUs that have this unit


def _unit(vector_bytes: int, channel: tuple, pixel: list[tuple], chunk_kb: int, l2_kb: int) -> VectorUnit:
    pixel_tiles = tuple(Tile(rows, vectors, vector_bytes) for rows, vectors in pixel)
    return VectorUnit(Tile(channel[0], channel[1], vector_bytes), pixel_tiles, chunk_kb << 10, l2_kb << 10)


# A tile needs 8 accumulators to hide the latency of two FMA units, registers for its shorter side,
# and at most one load for each FMA. Keyed by (vector bytes, registers).
_UNITS = {
    (64, 32): _unit(64, (6, 4), [(1, 8), (2, 6), (4, 4), (6, 4)], 144, 1024),
    (32, 16): _unit(32, (6, 2), [(1, 8), (2, 6), (4, 3), (6, 2)], 72, 512),
    (16, 32): _unit(16, (6, 4), [(1, 8), (2, 8), (4, 4), (8, 3)], 72, 512),
    (16, 16): _unit(16, (6, 2), [(1, 8), (2, 4), (4, 2)], 36, 256),
}


def vector_unit(target: Target) -> VectorUnit:
    return _UNITS[target.vector_bytes, target.registers]
