"""The register tile, and the record of tiles and cost constants that each target fills in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topi.core.attributes import ceil_div, integer

VECTOR_BYTES = (64, 32, 16)
# These dot products take more than one instruction, and so as long as this many multiply-adds.
_DOT_COSTS: dict[str | None, float] = {"vpmaddwd": 4 / 3, "vpmaddubsw": 2, "widening": 2, "portable": 8}


@dataclass(frozen=True)
class Tile:
    """A block of `rows` by `vectors` accumulators, each a vector register of `vector_bytes`."""

    rows: int
    vectors: int
    vector_bytes: int

    def __post_init__(self) -> None:
        for name, largest in [("rows", 16), ("vectors", 16), ("vector_bytes", 64)]:
            object.__setattr__(self, name, integer(f"a tile's {name}", getattr(self, name), 1, largest))
        if self.vector_bytes not in VECTOR_BYTES or self.rows * self.vectors > 32:
            raise ValueError(f"{self} must have at most 32 vectors, each of 16, 32 or 64 bytes")

    def lanes(self, dtype: np.dtype) -> int:
        return self.vector_bytes // dtype.itemsize

    def width(self, dtype: np.dtype) -> int:
        return self.vectors * self.lanes(dtype)


class CpuModel(NamedTuple):
    """All that the cost model knows of a target. `x86.py`, `arm_cpu.py` and `generic.py` give the values."""

    channel_tile: Tile  # The usual tile: its rows are pixels, and its lanes are output channels.
    wide_tile: Tile  # It replaces the usual tile where that would leave the last panel of channels partly empty.
    slim_tile: Tile  # It does the same for a requantised layer, whose epilogue costs as much for a partial panel.
    narrow_tile: Tile  # It serves layers with at most one vector of output channels, and the sliding-rows kernel.
    row_tile: Tile  # It serves a matrix product of a single row.
    shuffle_tile: Tile  # It leaves registers free for a small group's weights and shuffled inputs.
    dot_tile: Tile  # Each accumulator holds one dot product of a matrix multiplication.
    packed_tile: Tile  # It serves spatial packing, whose pixels are loaded as whole vectors.
    paired_tiles: tuple[Tile, ...]  # They serve vpmaddubsw, if the CPU has it. The fewest vectors come first.
    pixel_tiles: tuple[Tile, ...]  # Rows are output channels and lanes are pixels. The fewest rows come first.
    chunk_bytes: int  # This many bytes of weights stay in cache while a strip of tiles uses them.
    block_bytes: int  # A block of Winograd's squares has this many bytes, unless its weights need a longer one.
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int
    fma_latency: int
    fmas_per_cycle: int
    loads_per_cycle: int
    row_cycles: float
    launch_cycles: int
    item_cycles: int
    copy_cycles_per_byte: float
    transpose_cycles_per_byte: float
    gather_cycles: float
    l3_bytes_per_cycle: float
    memory_bytes_per_cycle: float
    wide_shuffle_cycles: float = 0  # A shuffle across 64 bytes delays a multiply-add by this much.

    def cycles_per_product(self, dot: str | None) -> float:
        """Return the cycles that one vector's multiply-add takes, or one of this dot product."""
        return _DOT_COSTS.get(dot, 1) / self.fmas_per_cycle


def staggered(elements: int) -> int:
    """Round 32-bit elements up to an odd number of cache lines, so that consecutive rows use different cache sets."""
    return (ceil_div(elements, 16) | 1) * 16
