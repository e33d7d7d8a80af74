"""A threaded copy between any two sets of strides."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from topi.core.attributes import ceil_div
from topi.core.target import Target
from topi.kernels.loops import ONCE, Loop, locate, simplified
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.memory import Tables
from topi.runtime.pool import Call
from topi.runtime.threads import Job
from topi.simd.copy import copy_run, copy_strided, transpose_square
from topi.simd.memory import elements, read, shift
from topi.simd.types import Address, Pointer, TileType

RUNS, SQUARES, ELEMENTS = range(3)
# A patch's source and target fit in L1 together, so each cache line is fetched once.
PATCH_BYTES = 8192
ITEM_BYTES = 32768
# Wider squares would need more registers, and gain nothing once memory is the limit.
MOST_SIDE = 8


class Plan(NamedTuple):
    """Patches of `rows` by `columns` cells. Columns are the target's innermost axis."""

    method: int
    source_at: int
    target_at: int
    rows: int
    source_row: int
    target_row: int
    columns: int
    source_column: int
    target_column: int
    patch_rows: int
    patch_columns: int
    row_patches: int
    column_patches: int
    outer_loops: Address
    patches: int
    item_patches: int
    addend: int


@helper
def _as_it_is(source: Pointer, plan: Plan) -> Pointer:
    return source


@helper
def _shifted(source: Pointer, plan: Plan) -> tuple[Pointer, int]:
    return source, plan.addend


@variants()
def strided_copy(vector: TileType, narrow: TileType | None) -> Callable[..., None]:
    """With a `narrow` type, the source is such integers, and they are shifted on the way."""
    side, source_type, reader = vector.lanes, narrow or vector, _shifted if narrow else _as_it_is
    transposes = side <= MOST_SIDE

    def copy(call_address: Address, item: int, scratch: Address) -> None:
        call = read(Call, call_address, 0)
        plan = read(Plan, call.plan, 0)
        for patch in range(item * plan.item_patches, min((item + 1) * plan.item_patches, plan.patches)):
            source_at, target_at = locate(plan.outer_loops, patch // (plan.row_patches * plan.column_patches))
            top = patch // plan.column_patches % plan.row_patches * plan.patch_rows
            left = patch % plan.column_patches * plan.patch_columns
            # The last patch takes the remainder, so none is smaller than a square.
            rows = plan.patch_rows if top + 2 * plan.patch_rows <= plan.rows else plan.rows - top
            columns = plan.patch_columns if left + 2 * plan.patch_columns <= plan.columns else plan.columns - left
            source_at += plan.source_at + top * plan.source_row + left * plan.source_column
            target_at += plan.target_at + top * plan.target_row + left * plan.target_column
            source = shift(elements(source_type, call.data), source_at)
            target = shift(elements(vector, call.out), target_at)
            if transposes and plan.method == SQUARES:
                for row in range(0, rows, side):
                    y = min(row, rows - side)
                    for column in range(0, columns, side):
                        x = min(column, columns - side)
                        square, into = shift(source, y + x * plan.source_column), shift(target, y * plan.target_row + x)
                        transpose_square(vector, reader(square, plan), plan.source_column, into, plan.target_row)
            else:
                for row in range(rows):
                    run, into = shift(source, row * plan.source_row), shift(target, row * plan.target_row)
                    if plan.method == RUNS:
                        copy_run(vector, reader(run, plan), into, columns)
                    else:
                        copy_strided(reader(run, plan), plan.source_column, into, plan.target_column, columns)

    return copy


def copy_job(
    loops: Sequence[Loop],
    source_at: int,
    target_at: int,
    itemsize: int,
    target: Target,
    narrow: np.dtype | None = None,
    addend: int = 0,
) -> Job:
    """A job that copies the cells of a loop nest. It moves bits, so any type of this size will do.

    With `narrow`, it reads integers of that type, widens them and adds `addend`.
    """
    outer = simplified(loops) or [ONCE]
    columns = outer.pop(0)
    side = min(MOST_SIDE, min(32, target.vector_bytes) // itemsize)
    rows = min(outer, key=lambda loop: abs(loop.source_step), default=ONCE)
    if columns[1:] == (1, 1) and columns.extent >= 4:
        side = min(32, target.vector_bytes) // itemsize
        # The first loop that is long enough to repay a patch's set-up.
        method, rows = RUNS, max(outer, key=lambda loop: min(loop.extent, 16), default=ONCE)
    elif columns.target_step == rows.source_step == 1 and min(rows.extent, columns.extent) >= min(side, 4):
        method, side = SQUARES, side if min(rows.extent, columns.extent) >= side else 4
    else:
        method = ELEMENTS
    if outer:
        outer.remove(rows)
    if method == ELEMENTS and columns.extent < min(rows.extent, 8):
        rows, columns = columns, rows  # the inner loop should be the long one

    cells = PATCH_BYTES // itemsize
    patch_columns = min(columns.extent, cells if method == RUNS else max(64, cells // rows.extent // side * side))
    patch_rows = min(rows.extent, max(1 if method == RUNS else side, cells // patch_columns // side * side))
    row_patches, column_patches = rows.extent // patch_rows, columns.extent // patch_columns
    planes = math.prod(loop.extent for loop in outer)
    patches = planes * row_patches * column_patches
    item_patches = max(1, ITEM_BYTES // (patch_rows * patch_columns * itemsize))
    tables = Tables()
    plan = Plan(
        method,
        source_at,
        target_at,
        *rows,
        *columns,
        patch_rows,
        patch_columns,
        row_patches,
        column_patches,
        tables.add(outer),
        patches,
        item_patches,
        addend,
    )
    # Floats, because x86 has the better shuffles for them; no arithmetic touches the bits.
    vector = TileType(np.dtype(f"f{itemsize}" if itemsize >= 4 else f"i{itemsize}"), side)
    cycles = planes * rows.extent * columns.extent * itemsize / 8
    return Job(
        strided_copy(vector, None if narrow is None else TileType(narrow, side)),
        plan,
        tables,
        ceil_div(patches, item_patches),
        cycles,
    )
