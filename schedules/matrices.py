"""Schedules for products of matrices that are read as they lie, and their estimates."""

import math
from dataclasses import dataclass
from functools import lru_cache

from topi.core.attributes import ceil_div, power_below, round_up
from topi.core.matrices import Matrices, matrices_of
from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, Schedule, cast_objection
from topi.schedules.cost import L1_BYTES, Estimate, balanced, cheapest, tile_cycles
from topi.schedules.tiles import Tile, vector_unit

# Enough work items to balance a few threads, if the product is large enough to share.
_ITEMS = 8


@dataclass(frozen=True)
class MatrixSchedule(Schedule):
    """A work item is a patch of the result. A tile shrinks to fit a smaller matrix."""

    swap: bool = False  # the tile's rows come from the second operand
    patch_rows: int = 96
    patch_columns: int = 64

    def objection(self, workload: Workload) -> str | None:
        return "nothing is staged for a matrix product" if self.stage_data or self.stage_out else objection(workload)


def objection(workload: Workload) -> str | None:
    layouts = workload.data_layout, workload.kernel_layout, workload.out_layout
    if workload.space or any(layout.subordinate_axes for layout in layouts):
        return "it is not a dense layer in plain layouts"
    return cast_objection(workload)


@dataclass(frozen=True)
class MatrixPanels(MatrixSchedule):
    """Lanes are columns of the result."""

    block_depth: int = 256  # terms that are summed before the partial sums are put aside
    pack: bool = True  # copy the columns' operand to scratch, even if it could be read in place


@dataclass(frozen=True)
class MatrixDots(MatrixSchedule):
    """Lanes are terms of one sum, and a tile's vectors are columns of the result. Nothing is packed."""


def _cut(total: int, most: float, unit: int) -> int:
    """The size of about equal patches, in whole units; the last takes the remainder."""
    return max(unit, total // ceil_div(total, max(unit, int(most))) // unit * unit)


def _panels(m: Matrices, swap: bool) -> Estimate:
    unit, size = vector_unit(m.target), m.dtype.itemsize
    rows, columns, depth = m.rows.extent, m.columns.extent, max(1, m.depth.extent)
    tile, batch = unit.channel_tile, math.prod(loop.extent for loop in m.batch)
    if rows < tile.rows:
        tile = Tile(rows, min(8, power_below(tile.rows * tile.vectors // rows)), tile.vector_bytes)
    width = min(tile.width(m.dtype), power_below(columns))
    small = depth * m.depth.b * size <= L1_BYTES
    in_place = m.columns.b == 1 and m.b_dtype == m.dtype and (small or rows <= 2 * tile.rows)
    if in_place and not small:  # it streams from memory, which goes best a few long rows at a time
        block_depth, most_columns = 32, min(4096, max(512, columns * batch / 2))
    else:
        block_depth = balanced(depth, MOST_TERMS // 2)
        most_columns = min(1024, unit.l2_bytes / 2 / (block_depth * size), max(4 * width, columns * batch / _ITEMS))
    patch_columns = _cut(columns, most_columns, width)
    items = batch * max(1, columns // patch_columns)
    patch_rows = _cut(
        rows, min(unit.l2_bytes / (2 * patch_columns * size), max(16 * tile.rows, rows * items / _ITEMS)), tile.rows
    )
    vectors = ceil_div(width, tile.lanes(m.dtype))
    cycles = ceil_div(rows, tile.rows) * ceil_div(columns, width) * (depth * tile_cycles(tile.rows, vectors) + 30)
    packing = 0 if in_place else 0.25 if m.columns.b == 1 else 0.5
    cycles += round_up(columns, width) * depth * packing * max(1, rows // patch_rows)
    cycles += rows * depth * 0.5 * (m.depth.a != 1) * max(1, columns // patch_columns)
    cycles += rows * columns * 1.5 * (m.columns.out != 1)
    return Estimate(
        MatrixPanels(tile, False, False, swap, patch_rows, patch_columns, block_depth, not in_place), cycles
    )


def _dots(m: Matrices, swap: bool) -> Estimate:
    unit, rows, columns = vector_unit(m.target), m.rows.extent, m.columns.extent
    tile = Tile(min(rows, 3 if m.target.registers == 16 else 6), 8 if rows == 1 else 4, unit.channel_tile.vector_bytes)
    lanes, held = tile.lanes(m.dtype), L1_BYTES / 2 / (max(1, m.depth.extent) * m.dtype.itemsize)
    steps = ceil_div(m.depth.extent, min(lanes, power_below(max(1, m.depth.extent))))
    per_tile = 1.2 * steps * tile_cycles(tile.rows, min(columns, tile.vectors)) + 4 * tile.rows * tile.vectors + 20
    cycles = ceil_div(rows, tile.rows) * ceil_div(columns, tile.vectors) * per_tile
    patch = _cut(rows, max(8 * held, 12), tile.rows), _cut(columns, max(16, 8 * held), tile.vectors)
    return Estimate(MatrixDots(tile, False, False, swap, *patch), cycles)


def _both_ways(workload: Workload | TensorWorkload) -> list[tuple[Matrices, bool]]:
    matrices = matrices_of(workload)
    return [(matrices, False), (matrices.swapped(), True)]


def has_contiguous_sums(workload: Workload | TensorWorkload) -> bool:
    depth = matrices_of(workload).depth
    return depth.a == depth.b == 1 and depth.extent > 0


@lru_cache(maxsize=256)
def panels(workload: Workload | TensorWorkload) -> Estimate:
    return cheapest(_panels(*way) for way in _both_ways(workload))


@lru_cache(maxsize=256)
def dots(workload: Workload | TensorWorkload) -> Estimate:
    """The tile's rows come from the smaller operand, which then stays in cache while the larger streams by."""
    return _dots(*min(_both_ways(workload), key=lambda way: way[0].rows.extent))
