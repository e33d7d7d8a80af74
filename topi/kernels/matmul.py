"""Products of matrices that are read as they lie, with no packed copy made beforehand.

A tile at an edge moves inward to overlap its neighbour, so every tile is whole.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from topi.kernels.formulas import activator
from topi.kernels.outer_products import Sums
from topi.kernels.patches import Patch, cover, each_patch
from topi.kernels.transpose import transposed
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.runtime.threads import traced_kernel
from topi.schedules.conv import MOST_TERMS
from topi.simd.trace import Cells, Variable, read, steps, when
from topi.simd.types import Address
from topi.simd.values import INT32, Values, constant, gathered, smaller, where

A, B, BIAS, OUT = range(4)  # the views of a patch


class Product(NamedTuple):
    """What both kernels are compiled for."""

    a: np.dtype
    b: np.dtype
    sums: np.dtype
    out: np.dtype
    rows: int
    vectors: int
    lanes: int
    swapped: bool  # a is the call's weight
    scatters: bool  # a tile's columns are apart in the result
    finishes: bool  # with a bias, and a residual if the call has one
    activation: str

    def __str__(self) -> str:
        return "_".join(str(int(field) if isinstance(field, bool) else field) for field in self)


class Plan(NamedTuple):
    grid: Address
    depth: int
    a_step: int  # along the depth
    b_step: int
    block_depth: int
    parameters: Address  # of the activation
    # Byte offsets in a thread's scratch.
    rows_at: int
    panels_at: int
    partial_at: int


class _Operands:
    """One patch of a call."""

    def __init__(self, product: Product, call: Call, plan: Any, patch: Patch) -> None:
        self.product, self.call, self.plan, self.patch = product, call, plan, patch
        a, b = (call.weight, call.data) if product.swapped else (call.data, call.weight)
        self.a, self.b = Cells(a, product.a) + patch.starts[A], Cells(b, product.b) + patch.starts[B]

    def write(self, sums: list[list[Values]], top: Values, left: Values) -> None:
        product, call, patch, lanes = self.product, self.call, self.patch, sums[0][0].lanes
        step = patch.column_steps[OUT] if product.scatters else None

        def cells(address: Any, dtype: np.dtype, view: int, row: int, vector: int) -> Cells:
            column = (left + vector * lanes) * (1 if view == OUT and not product.scatters else patch.column_steps[view])
            return Cells(address, dtype) + (patch.starts[view] + (top + row) * patch.row_steps[view] + column)

        slots = {(r, v): Variable(values) for r, row in enumerate(sums) for v, values in enumerate(row)}
        if product.finishes:
            for slot, total in slots.items():
                bias = cells(call.bias, product.sums, BIAS, *slot)
                total.set(total.get() + bias.load(1 if product.swapped else lanes))
            with when(call.residual != 0):  # type: ignore[arg-type]
                for slot, total in slots.items():
                    total.set(total.get() + cells(call.residual, product.sums, OUT, *slot).load(lanes, step))
        activate = activator(product.activation, self.plan.parameters, product.sums)
        for slot, total in slots.items():
            cells(call.out, product.out, OUT, *slot).store(activate(total.get()), step)


def _blocks(total: Values, size: Any) -> Iterator[tuple[Values, Values]]:
    """The start and the length of each block. The last takes the remainder."""
    count = where(total < size, 1, total // size)
    for index in steps(0, count):
        yield index * size, where(index + 1 < count, size, total - index * size)


def _pack_panels(on: _Operands, source: Cells, depth: Values, panels: Cells, side: int) -> None:
    """`side` is 0 if the columns are contiguous, 1 to gather them, or else that of the squares to transpose."""
    product, pitch, width = on.product, on.patch.column_steps[B], on.product.vectors * on.product.lanes
    if side < 2:
        for k in steps(0, depth):
            for at in steps(0, on.patch.columns, width):
                row = source + (k * on.plan.b_step + smaller(at, on.patch.columns - width) * pitch)
                (panels + (at * depth + k * width)).store(row.load(width, pitch if side else None))
        return
    for at in steps(0, on.patch.columns, width):
        for column in steps(0, width, side):
            corner = source + (smaller(at, on.patch.columns - width) + column) * pitch
            for k in cover(depth, side):

                def load(x: int, y: int, lanes: int, square: Cells = corner + k) -> Values:
                    return (square + (x * pitch + y)).load(lanes).to(product.sums)

                for y, values in enumerate(transposed(load, side, product.sums.itemsize)):
                    (panels + (at * depth + (k + y) * width + column)).store(values)


def _prefetcher(rows: list[Cells]) -> Callable[[Values], None]:
    def prefetch(at: Values) -> None:
        for row in rows:
            (row + at).prefetch()

    return prefetch


@variants()
def matmul_panels(product: Product, packs_rows: str, packs_columns: int | None) -> Callable[..., None]:
    """`packs_rows` is "", "contiguous" or "gathered". `packs_columns` is the side for `_pack_panels`, or None."""
    height, width = product.rows, product.vectors * product.lanes

    def sweep(on: _Operands, top: Values, first: Values, depth: Values, scratch: Values) -> None:
        """One block of the sums of one row of tiles."""
        plan, patch, left_edge = on.plan, on.patch, on.patch.columns - width
        row, pitch = smaller(top, patch.rows - height), patch.row_steps[A]
        source, staged = on.a + (row * pitch + first * plan.a_step), Cells(scratch + plan.rows_at, product.sums)
        if packs_rows:
            for k in steps(0, depth):
                (staged + k * height).store(
                    (source + k * plan.a_step).load(height, pitch if packs_rows == "gathered" else None)
                )
        rows = [staged + r if packs_rows else source + r * pitch for r in range(height)]
        for at in steps(0, patch.columns, width):
            left = smaller(at, left_edge)
            if packs_columns is None:
                panel, step = on.b + (left + first * plan.b_step), plan.b_step
            else:
                panel, step = Cells(scratch + plan.panels_at, product.sums) + at * depth, width
            # The first few panels each fetch two of the next tile's rows.
            ahead = [source + (height + smaller(at // width * 2 + r, height - 1)) * pitch for r in range(2)]
            sums = Sums(height, product.vectors, product.lanes, product.sums)
            sums.add_products(
                rows,
                height if packs_rows else 1,
                panel,
                step,
                depth,
                _prefetcher(ahead * (not packs_rows and height > 2)),
            )
            partial = Cells(scratch + plan.partial_at, product.sums) + (
                top * (patch.columns + width - 1 & -width) + at * height
            )

            def cells(r: int, v: int, partial: Cells = partial) -> Cells:
                return partial + (r * width + v * product.lanes)

            with when(first > 0):
                sums.add(cells)
            with when(first + depth < plan.depth):
                sums.store(cells)
            with when(first + depth == plan.depth):
                on.write([[total.get() for total in row] for row in sums.rows], row, left)

    def multiply(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        for patch in each_patch(plan.grid, item, 4):
            on = _Operands(product, call, plan, patch)
            for first, depth in _blocks(plan.depth, plan.block_depth):
                if packs_columns is not None:
                    panels = Cells(scratch + plan.panels_at, product.sums)
                    _pack_panels(on, on.b + first * plan.b_step, depth, panels, packs_columns)
                for top in steps(0, patch.rows, height):
                    sweep(on, top, first, depth, scratch)

    return traced_kernel(multiply)


@variants()
def matmul_dots(product: Product) -> Callable[..., None]:
    lanes = product.lanes

    def dot_tile(on: _Operands, top: Values, left: Values) -> list[list[Values]]:
        rows = [on.a + (top + r) * on.patch.row_steps[A] for r in range(product.rows)]
        columns = [on.b + (left + v) * on.patch.column_steps[B] for v in range(product.vectors)]
        totals = [Variable(constant(0, product.sums, product.vectors)) for _ in rows]

        def add(sums: Sums, at: Values, counts: Any = None) -> None:
            def load(cells: Cells) -> Values:
                values = (cells + at).load(lanes).to(product.sums)
                return values if counts is None else where(counts, values, 0)

            sums.add_product(lambda r: load(rows[r]), lambda v: load(columns[v]))

        for first, depth in _blocks(on.plan.depth, lanes * MOST_TERMS // 2):
            sums, rest = Sums(product.rows, product.vectors, lanes, product.sums), depth & lanes - 1
            for k in steps(first, first + depth - rest, lanes):
                add(sums, k)
            with when(rest > 0):
                add(sums, first + depth - lanes, constant(range(lanes), INT32) >= (lanes - rest).to(INT32))
            for total, row in zip(totals, sums.rows, strict=True):
                total.set(total.get() + gathered([each.get().folded(Values.__add__) for each in row]))
        return [[total.get()] for total in totals]

    def multiply(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        for patch in each_patch(plan.grid, item, 4):
            on = _Operands(product, call, plan, patch)
            for left in cover(patch.columns, product.vectors):
                for top in cover(patch.rows, product.rows):
                    on.write(dot_tile(on, top, left), top, left)

    return traced_kernel(multiply)
