"""Cutting a box into patches of rows by columns, and walking them in a traced kernel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from topi.core.attributes import ceil_div
from topi.kernels.loops import Steps
from topi.runtime.memory import Tables
from topi.simd.trace import Cells, Variable, read, steps
from topi.simd.types import Address
from topi.simd.values import Values, smaller, where


class Grid(NamedTuple):
    """The last patch along each side takes the remainder, so none is smaller than the others."""

    rows: int
    columns: int
    patch_rows: int
    patch_columns: int
    row_patches: int
    column_patches: int
    near_trips: int  # of the outer loops, which are made before the next patch of rows
    patches: int
    item_patches: int
    starts: Address  # for each view
    loops: Address  # a table of `Steps`: the columns', the rows', and then the outer loops
    loop_count: int

    @property
    def items(self) -> int:
        return ceil_div(self.patches, self.item_patches)


def grid(
    starts: Sequence[int], loops: Sequence[Steps], patch: tuple[int, int], item_cells: int, tables: Tables
) -> Grid:
    """`loops` are the columns, the rows and then any others. `patch` is the rows and columns to aim for."""
    columns, rows = loops[0][0], loops[1][0]
    patch_rows, patch_columns = max(1, min(rows, patch[0])), max(1, min(columns, patch[1]))
    counts = rows // patch_rows, columns // patch_columns
    patches = math.prod([*counts, *[loop[0] for loop in loops[2:]]])
    item_patches = max(1, item_cells // (patch_rows * patch_columns))
    # A loop that steps less far than the rows in some view finds there the lines that they have just brought in.
    near = len(loops) > 2 and any(0 < abs(a) < abs(b) for a, b in zip(loops[2][1:], loops[1][1:], strict=True))
    sizes = rows, columns, patch_rows, patch_columns, *counts, loops[2][0] if near else 1, patches, item_patches
    return Grid(*sizes, tables.add(starts), tables.add(loops), len(loops))


def once(views: int) -> Steps:
    return (1, *[0] * views)


def with_long_rows(columns: Steps, others: Sequence[Steps]) -> list[Steps]:
    """Loops for `grid`. The rows are the first that is long enough to repay a patch's set-up."""
    others = list(others) or [once(len(columns) - 1)]
    rows = others.pop(max(range(len(others)), key=lambda index: min(others[index][0], 512 // columns[0])))
    return [columns, rows, *others]


class Patch(NamedTuple):
    """The lists have an entry for each view."""

    rows: Values
    columns: Values
    starts: list[Values]
    row_steps: list[Values]
    column_steps: list[Values]


def trip_offsets(loops: Values, count: Values, trip: Values, views: int) -> list[Values]:
    """The offset in each view of one trip through a table of `count` loops, innermost first."""
    rest, offsets = Variable(trip), [Variable(0) for _ in range(views)]
    for level in steps(0, count):
        loop = Cells(loops) + level * (views + 1)
        for view, offset in enumerate(offsets):
            offset.set(offset.get() + rest.get() % loop[0] * loop[1 + view])
        rest.set(rest.get() // loop[0])
    return [offset.get() for offset in offsets]


def each_patch(table: Values, item: Values, views: int) -> Iterator[Patch]:
    cut, width = read(Grid, table), views + 1
    column_steps, row_steps = ([Cells(cut.loops)[at + view] for view in range(views)] for at in (1, width + 1))
    for index in steps(item * cut.item_patches, smaller((item + 1) * cut.item_patches, cut.patches)):
        left, above = index % cut.column_patches * cut.patch_columns, index // cut.column_patches
        near, far = above % cut.near_trips, above // cut.near_trips
        top, trip = far % cut.row_patches * cut.patch_rows, far // cut.row_patches * cut.near_trips + near
        outer = trip_offsets(cut.loops + 16 * width, cut.loop_count - 2, trip, views)
        yield Patch(
            where(top + 2 * cut.patch_rows <= cut.rows, cut.patch_rows, cut.rows - top),
            where(left + 2 * cut.patch_columns <= cut.columns, cut.patch_columns, cut.columns - left),
            [Cells(cut.starts)[v] + outer[v] + top * row_steps[v] + left * column_steps[v] for v in range(views)],
            row_steps,
            column_steps,
        )


def widest(length: int, lanes: int, most: int, overhead: float = 0.5) -> int:
    """The power of two, up to `most`, whose pieces cover `length` soonest. The last piece overlaps the one before.

    `overhead` is a piece's fixed cost, in the time of one vector.
    """
    widths = [1 << power for power in range(min(length, most).bit_length())]
    return min(widths, key=lambda width: (ceil_div(length, width) * (max(1, width / lanes) + overhead), width))


def cover(length: Any, width: int) -> Iterator[Values]:
    """The starts of pieces that cover `length`, which is at least `width`."""
    for start in steps(0, length, width):
        yield start if width == 1 else smaller(start, length - width)


def update(length: Any, width: int, compute: Callable[[Any], Values], store: Callable[[Any, Values], None]) -> None:
    """`cover` for a result that replaces its input: the last piece is computed first, and stored last."""
    last = compute(length - width)
    for start in steps(0, length - width, width):
        store(start, compute(start))
    store(length - width, last)
