"""The register tile of the traced kernels. It is always whole."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from topi.simd.products import UNROLL
from topi.simd.trace import Cells, Cursor, Variable, steps
from topi.simd.values import Values, constant, multiply_add


class Sums:
    def __init__(self, rows: int, vectors: int, lanes: int, dtype: np.dtype) -> None:
        self.lanes = lanes
        self.rows = [[Variable(constant(0, dtype, lanes)) for _ in range(vectors)] for _ in range(rows)]
        self.slots = {(r, v): total for r, row in enumerate(self.rows) for v, total in enumerate(row)}

    def add_product(self, row: Callable[[int], Values], column: Callable[[int], Values]) -> None:
        """Holds the shorter side in registers, and streams the other."""
        row, column = cache(row), cache(column)
        for r, v in sorted(self.slots, key=lambda slot: slot[len(self.rows) < len(self.rows[0])]):
            self.slots[r, v].set(multiply_add(column(v), row(r), self.slots[r, v].get()))

    def add_products(
        self, rows: list[Cells], row_step: int, panel: Cells, step: Any, depth: Values, ahead: Callable[[Values], None]
    ) -> None:
        """Step k multiplies each `row[k * row_step]` by the vectors at `panel + k * step`.

        `ahead(k)` is called at every `UNROLL` steps, to prefetch.
        """
        rows, position = [row.pinned() for row in rows], Cursor(panel)

        def add(scalars: list[Cells], k: int, vectors: Cells) -> None:
            self.add_product(lambda r: scalars[r][k * row_step], lambda v: (vectors + v * self.lanes).load(self.lanes))

        for start, stop, count in [(0, depth & -UNROLL, UNROLL), (depth & -UNROLL, depth, 1)]:
            for first in steps(start, stop, count, pinned=True):
                if count > 1:
                    ahead(first)
                for k in range(count):
                    add([row + first * row_step for row in rows], k, position.get() + k * step)
                position.set(position.get() + count * step)

    def add(self, cells: Callable[[int, int], Cells]) -> None:
        for slot, total in self.slots.items():
            total.set(total.get() + cells(*slot).load(self.lanes))

    def store(self, cells: Callable[[int, int], Cells]) -> None:
        for slot, total in self.slots.items():
            cells(*slot).store(total.get())
