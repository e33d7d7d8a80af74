"""The jobs of `batch_matmul`, and of a `dense` whose weight is not packed."""

import math

import numpy as np

from topi.core.activation import Activation
from topi.core.arrays import Array
from topi.core.attributes import floor_power_of_two, round_up
from topi.core.dtypes import type_range, value_range
from topi.core.tensor import TensorWorkload
from topi.kernels.common.epilogue import activation_parameters
from topi.kernels.common.launch import TensorRun
from topi.kernels.common.loops import merged
from topi.kernels.common.patches import make_grid
from topi.kernels.common.scratch import lay_out_scratch
from topi.kernels.gemm.matmul import PACKED_TILES, VIEWS, Plan, Product, matmul_dots, matmul_panels
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.conv import MOST_TERMS
from topi.schedules.matrices import MatrixDots, MatrixPanels, MatrixSchedule
from topi.schedules.matrix_loops import Matrices, matrices_of

_READING_ROWS = 4  # Reading b takes as long as multiplying this many rows by it.
_ITEM_PRODUCTS = 1 << 18
# A panel is transposed in squares of at most this many lanes, and at most this many bytes a row.
_SQUARE_LANES, _SQUARE_BYTES = 8, 32
_LEAST_BLOCK_DEPTH = 8


def _tile_shape(m: Matrices, schedule: MatrixSchedule) -> tuple[int, int, int]:
    """Return the rows, vectors and lanes of the schedule's tile, cut down to fit the matrices."""
    tile, rows = schedule.tile, min(schedule.tile.rows, m.rows.extent)
    if isinstance(schedule, MatrixDots):
        lanes = floor_power_of_two(min(tile.lanes(m.dtype), m.depth.extent))
        return rows, floor_power_of_two(min(tile.vectors, m.columns.extent)), lanes
    width = floor_power_of_two(min(tile.width(m.dtype), m.columns.extent))
    lanes = min(width, tile.lanes(m.dtype))
    return rows, width // lanes, lanes


def _packing(m: Matrices, schedule: MatrixPanels, lanes: int) -> tuple[str, int | None]:
    """Return the `packs_rows` and `packs_columns` of `matmul_panels`."""
    packs_rows = "contiguous" if m.rows.a == 1 else "gathered"
    if m.depth.a == 1 and m.a_dtype == m.dtype:
        packs_rows = ""
    if m.columns.b == 1:
        return packs_rows, 0 if schedule.pack or not m.has_vectors_of_b else None
    side = min(_SQUARE_LANES, lanes, _SQUARE_BYTES // m.dtype.itemsize)
    return packs_rows, side if m.depth.b == 1 and m.depth.extent >= side else 1


def matmul_job(
    m: Matrices, schedule: MatrixSchedule, is_dense: bool = False, activation: Activation | None = None
) -> Job:
    m = m.swapped() if schedule.swap else m
    tables, depth, itemsize = Tables(), m.depth.extent, m.dtype.itemsize
    rows, vectors, lanes = _tile_shape(m, schedule)
    width = vectors if isinstance(schedule, MatrixDots) else vectors * lanes
    options = schedule.swap, m.columns.out != 1, is_dense, activation.kind if activation else ""
    product = Product(m.a_dtype, m.b_dtype, m.dtype, m.out_dtype, rows, vectors, lanes, *options)
    patch = max(rows, schedule.patch_rows), max(width, schedule.patch_columns)
    item_results = _ITEM_PRODUCTS * m.rows.extent // (max(1, depth) * (m.rows.extent + _READING_ROWS))
    grid = make_grid([0] * VIEWS, [m.columns, m.rows, *merged(m.batch)], patch, item_results, tables)
    block, rows_bytes, panels_bytes, partial_bytes = 1, 0, 0, 0
    if isinstance(schedule, MatrixPanels):
        block = max(1, min(depth, max(_LEAST_BLOCK_DEPTH, min(schedule.block_depth, MOST_TERMS // 2))))
        packs_rows, packs_columns = _packing(m, schedule, lanes)
        # The last block and the last patch take the remainder, so they are the largest.
        longest = block + depth % block
        columns = round_up(grid.patch_columns + grid.columns % grid.patch_columns, width)
        rows_bytes = PACKED_TILES * rows * longest * itemsize if packs_rows else 0
        if packs_columns is not None:
            panels_bytes = columns * longest * itemsize
        if depth > longest:
            partial_bytes = round_up(grid.patch_rows + grid.rows % grid.patch_rows, rows) * columns * itemsize
        kernel = matmul_panels(product, packs_rows, packs_columns)
    else:
        kernel = matmul_dots(product)
    offsets, scratch = lay_out_scratch(schedule, rows_at=rows_bytes, panels_at=panels_bytes, partial_at=partial_bytes)
    parameters = activation_parameters(activation, m.dtype, tables)
    plan = Plan(tables.add(grid), depth, m.depth.a, m.depth.b, block, parameters, **offsets)
    row_products = math.prod(loop.extent for loop in m.batch) * m.columns.extent * (depth + 8)
    return Job(kernel, plan, tables, grid.items, row_products * (m.rows.extent + _READING_ROWS) / 16, scratch)


def _overflow(m: Matrices, a: tuple[int, int], b: tuple[int, int]) -> tuple[int, np.dtype] | None:
    """Return a value that a sum of elements in these ranges could reach, and the type that cannot hold it."""
    corners = [m.depth.extent * x * y for x in a for y in b]
    for dtype in (dtype for dtype in (m.dtype, m.out_dtype) if dtype.kind != "f"):
        least, most = type_range(dtype)
        if min(corners) < least or max(corners) > most:
            return (max(corners) if max(corners) > most else min(corners)), dtype
    return None


def batch_matmul(workload: TensorWorkload, schedule: MatrixSchedule) -> TensorRun:
    m = matrices_of(workload)
    multiply = matmul_job(m, schedule).run
    if m.dtype.kind == "f" or not _overflow(m, type_range(m.a_dtype), type_range(m.b_dtype)):
        return multiply

    def guarded(a: Array, b: Array, out: Array) -> None:
        if overflow := _overflow(m, value_range(a), value_range(b)):
            remedy = "convert a or b to float64" if overflow[1] == np.int64 else "pass out_dtype='int64'"
            raise ValueError(
                f"{workload.op}: a sum could reach {overflow[0]}, which {overflow[1]} cannot hold; {remedy}"
            )
        multiply(a, b, out)

    return guarded
