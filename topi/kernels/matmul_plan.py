"""The jobs of `batch_matmul`, and of a `dense` whose weight is not packed."""

import math
from dataclasses import dataclass

import numpy as np

from topi.core.activation import Activation
from topi.core.arrays import Array, dense
from topi.core.attributes import power_below, round_up
from topi.core.dtypes import type_range, value_range
from topi.core.matrices import Matrices, matrices_of
from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.kernels.epilogue import activation_parameters
from topi.kernels.launch import TensorRun, run_jobs
from topi.kernels.loops import merged
from topi.kernels.matmul import Plan, Product, matmul_dots, matmul_panels
from topi.kernels.patches import grid
from topi.kernels.problem import Planned, Problem, lay_out_scratch
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.conv import MOST_TERMS
from topi.schedules.matrices import MatrixDots, MatrixPanels, MatrixSchedule

_ITEM_PRODUCTS = 1 << 18


def _job(m: Matrices, schedule: MatrixSchedule, finishes: bool = False, activation: Activation | None = None) -> Job:
    m, tile, tables = m.swapped() if schedule.swap else m, schedule.tile, Tables()
    rows, depth, size = min(tile.rows, m.rows.extent), m.depth.extent, m.dtype.itemsize
    if isinstance(schedule, MatrixDots):
        lanes = power_below(min(tile.lanes(m.dtype), depth))
        width = vectors = power_below(min(tile.vectors, m.columns.extent))
    else:
        width = power_below(min(tile.width(m.dtype), m.columns.extent))
        lanes = min(width, tile.lanes(m.dtype))
        vectors = width // lanes
    ending = schedule.swap, m.columns.out != 1, finishes, activation.kind if activation else ""
    product = Product(m.a_dtype, m.b_dtype, m.dtype, m.out_dtype, rows, vectors, lanes, *ending)
    patch = max(rows, schedule.patch_rows), max(width, schedule.patch_columns)
    cut = grid([0] * 4, [m.columns, m.rows, *merged(m.batch)], patch, _ITEM_PRODUCTS // max(1, depth), tables)
    block, room = 1, {"rows_at": 0, "panels_at": 0, "partial_at": 0}
    if isinstance(schedule, MatrixPanels):
        block = max(1, min(depth, max(8, min(schedule.block_depth, MOST_TERMS // 2))))
        packs_rows = "" if m.depth.a == 1 and m.a_dtype == m.dtype else "contiguous" if m.rows.a == 1 else "gathered"
        side = min(8, lanes, 32 // size)
        packs_columns: int | None = 0 if m.columns.b == 1 else side if m.depth.b == 1 and depth >= side else 1
        if not (schedule.pack or packs_columns or m.b_dtype != m.dtype):
            packs_columns = None
        longest = block + depth % block
        columns = round_up(cut.patch_columns + cut.columns % cut.patch_columns, width)
        room["rows_at"], room["panels_at"] = (
            rows * longest * size,
            columns * longest * size * (packs_columns is not None),
        )
        room["partial_at"] = (
            round_up(cut.patch_rows + cut.rows % cut.patch_rows, rows) * columns * size * (depth > longest)
        )
        kernel = matmul_panels(product, packs_rows, packs_columns)
    else:
        kernel = matmul_dots(product)
    offsets, scratch = lay_out_scratch(schedule, **room)
    parameters = activation_parameters(activation, m.dtype, tables)
    plan = Plan(tables.add(cut), depth, m.depth.a, m.depth.b, block, parameters, **offsets)
    cells = math.prod(loop.extent for loop in m.batch) * m.columns.extent * (depth + 8)
    return Job(kernel, plan, tables, cut.items, cells * (m.rows.extent + 4) / 16, scratch)


@dataclass(frozen=True)
class _Unpacked:
    def __call__(self, workload: Workload, weight: Array) -> Array:
        return dense(weight, workload.dtype)


def dense_plan(problem: Problem, schedule: MatrixSchedule) -> Planned:
    workload = problem.workload
    return Planned(_Unpacked(), [_job(matrices_of(workload), schedule, True, workload.activation)])


def _escape(m: Matrices, a: tuple[int, int], b: tuple[int, int]) -> tuple[int, np.dtype] | None:
    """A value that a sum of elements in these ranges could reach, and the type that does not hold it."""
    corners = [m.depth.extent * x * y for x in a for y in b]
    for dtype in (dtype for dtype in (m.dtype, m.out_dtype) if dtype.kind != "f"):
        least, most = type_range(dtype)
        if min(corners) < least or max(corners) > most:
            return (max(corners) if max(corners) > most else min(corners)), dtype
    return None


def batch_matmul(workload: TensorWorkload, schedule: MatrixSchedule) -> TensorRun:
    m = matrices_of(workload)
    multiply = run_jobs(workload, [_job(m, schedule)])
    if m.dtype.kind == "f" or not _escape(m, type_range(m.a_dtype), type_range(m.b_dtype)):
        return multiply

    def guarded(a: Array, b: Array, out: Array) -> None:
        if escape := _escape(m, value_range(a), value_range(b)):
            remedy = "convert a or b to float64" if escape[1] == np.int64 else "pass out_dtype='int64'"
            raise ValueError(f"batch_matmul: a sum could reach {escape[0]}, which {escape[1]} cannot hold; {remedy}")
        multiply(a, b, out)

    return guarded
