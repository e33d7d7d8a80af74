"""The schedules and the estimates of the matrix-product kernels."""

import math
from functools import lru_cache

from topi.core.attributes import ceil_div, floor_power_of_two, round_up
from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS
from topi.schedules.cost.common import TILE_CYCLES, Estimate, balanced, best_tile, cheapest, step_cycles
from topi.schedules.matrices import MatrixDots, MatrixPanels
from topi.schedules.matrix_loops import Matrices, matrices_of
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile

_ITEMS = 8  # This many work items balance a few threads.
_LEAST_TILES_DOWN, _LEAST_TILES_ACROSS = 16, 4  # A patch is not cut below this size for the sake of the threads.
_MOST_COLUMNS = 1024  # A patch has at most this many columns, unless b streams from memory.
_STREAMED_DEPTH = 32  # Streaming b from memory goes best this many rows at a time.
_LEAST_STREAMED_COLUMNS, _MOST_STREAMED_COLUMNS = 512, 4096  # The streamed rows are this long.
_PACK_CYCLES, _STRIDED_PACK_CYCLES = 0.25, 0.5  # Copying one contiguous or strided element to scratch costs this much.
_DOT_SLOWDOWN = 1.2  # A step of dot products takes this much longer than a step of a panel.
_DOT_TILE_CYCLES = 20  # Starting a tile of dot products costs this much.
_REDUCE_CYCLES = 4  # Adding up the lanes of one accumulator costs this much.
_DOT_PATCH_L1S = 4  # Each operand of a patch of dot products takes this many times the size of L1.
_LEAST_DOT_ROWS, _LEAST_DOT_COLUMNS = 12, 16  # Long sums do not cut such a patch below this size.


def _patch_size(total: int, most: float, unit: int) -> int:
    """Return the size of nearly equal patches, in whole units. The last patch takes the remainder."""
    return max(unit, total // ceil_div(total, max(unit, int(most))) // unit * unit)


def _panels(m: Matrices, swap: bool) -> Estimate:
    """Also try the slim tile, which wastes less on an edge."""
    cpu = cpu_model(m.target)
    may_be_slim = m.rows.extent >= cpu.slim_tile.rows and "x86" in m.target.keys  # It was measured only there.
    tiles = [cpu.channel_tile, cpu.slim_tile] if may_be_slim else [cpu.channel_tile]
    return best_tile(*[_with_tile(m, swap, tile) for tile in dict.fromkeys(tiles)])


def _with_tile(m: Matrices, swap: bool, tile: Tile) -> Estimate:
    cpu, itemsize = cpu_model(m.target), m.dtype.itemsize
    rows, columns, depth = m.rows.extent, m.columns.extent, max(1, m.depth.extent)
    batch = math.prod(loop.extent for loop in m.batch)
    if rows < tile.rows:  # Spend the spare registers on a wider tile.
        vectors = min(cpu.row_tile.vectors, floor_power_of_two(tile.rows * tile.vectors // rows))
        tile = Tile(rows, vectors, tile.vector_bytes)
    width = min(tile.width(m.dtype), floor_power_of_two(columns))
    # Packing b does not pay if it fits in L1, or if at most two tiles read it.
    small = depth * m.depth.b * itemsize <= cpu.l1_bytes
    in_place = m.has_vectors_of_b and (small or rows <= 2 * tile.rows)
    if in_place and not small:
        block_depth = _STREAMED_DEPTH
        most_columns = min(_MOST_STREAMED_COLUMNS, max(_LEAST_STREAMED_COLUMNS, columns * batch / 2))
    else:  # A block of b takes at most half of L2, and so do the partial sums of a patch.
        block_depth = balanced(depth, MOST_TERMS // 2)
        shared_columns = max(_LEAST_TILES_ACROSS * width, columns * batch / _ITEMS)
        most_columns = min(_MOST_COLUMNS, cpu.l2_bytes / 2 / (block_depth * itemsize), shared_columns)
    patch_columns = _patch_size(columns, most_columns, width)
    patches_across = max(1, columns // patch_columns)
    shared_rows = max(_LEAST_TILES_DOWN * tile.rows, rows * batch * patches_across / _ITEMS)
    # A sum of one block leaves nothing to keep in cache, and taller patches pack b less often.
    cached_rows = cpu.l2_bytes / (2 * patch_columns * itemsize) if depth > block_depth else rows
    patch_rows = _patch_size(rows, min(cached_rows, shared_rows), tile.rows)
    step = step_cycles(cpu, tile.rows, ceil_div(width, tile.lanes(m.dtype)))
    cycles = ceil_div(rows, tile.rows) * ceil_div(columns, width) * (depth * step + TILE_CYCLES)
    if not in_place:
        per_element = _PACK_CYCLES if m.columns.b == 1 else _STRIDED_PACK_CYCLES
        cycles += round_up(columns, width) * depth * per_element * max(1, rows // patch_rows)
    if m.depth.a != 1:
        cycles += rows * depth * _STRIDED_PACK_CYCLES * patches_across
    if m.columns.out != 1:
        cycles += rows * columns * cpu.gather_cycles
    schedule = MatrixPanels(tile, False, False, swap, patch_rows, patch_columns, block_depth, pack=not in_place)
    return Estimate(schedule, cycles)


def _dots(m: Matrices, swap: bool) -> Estimate:
    cpu, rows, columns = cpu_model(m.target), m.rows.extent, m.columns.extent
    # With one row, a wider tile only adds streams from memory, which was up to 7% slower on an AMD EPYC.
    tile = cpu.dot_tile
    tile, depth = Tile(min(rows, tile.rows), tile.vectors, tile.vector_bytes), max(1, m.depth.extent)
    steps = ceil_div(m.depth.extent, min(tile.lanes(m.dtype), floor_power_of_two(depth)))
    sums = _DOT_SLOWDOWN * steps * step_cycles(cpu, tile.rows, min(columns, tile.vectors))
    per_tile = sums + _REDUCE_CYCLES * tile.rows * tile.vectors + _DOT_TILE_CYCLES
    cycles = ceil_div(rows, tile.rows) * ceil_div(columns, tile.vectors) * per_tile
    cached_rows = _DOT_PATCH_L1S * cpu.l1_bytes / (depth * m.dtype.itemsize)
    patch_rows = _patch_size(rows, max(_LEAST_DOT_ROWS, cached_rows), tile.rows)
    patch_columns = _patch_size(columns, max(_LEAST_DOT_COLUMNS, cached_rows), tile.vectors)
    return Estimate(MatrixDots(tile, swap=swap, patch_rows=patch_rows, patch_columns=patch_columns), cycles)


def has_contiguous_sums(workload: Workload | TensorWorkload) -> bool:
    depth = matrices_of(workload).depth
    return depth.a == depth.b == 1 and depth.extent > 0


@lru_cache(maxsize=256)
def panels(workload: Workload | TensorWorkload) -> Estimate:
    matrices = matrices_of(workload)
    return cheapest([_panels(matrices, swap=False), _panels(matrices.swapped(), swap=True)])


def _smaller_rows_dots(matrices: Matrices) -> Estimate:
    """Take the tile's rows from the smaller operand, which then stays in cache while the larger one streams by."""
    swap = matrices.columns.extent < matrices.rows.extent
    return _dots(matrices.swapped() if swap else matrices, swap)


@lru_cache(maxsize=256)
def dots(workload: Workload | TensorWorkload) -> Estimate:
    return _smaller_rows_dots(matrices_of(workload))


def fastest(matrices: Matrices) -> Estimate:
    """Choose between the two kernels, for a product that is one step of another operator."""
    options = [_panels(matrices, swap=False), _panels(matrices.swapped(), swap=True)]
    return cheapest([*options, _smaller_rows_dots(matrices)] if matrices.depth.a == matrices.depth.b == 1 else options)
