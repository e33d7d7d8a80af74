"""Copying a box whose source and target are contiguous along different loops."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from topi.core.target import Target
from topi.kernels.boxes import Box
from topi.kernels.patches import Patch, cover, each_patch, grid
from topi.runtime.jit import variants
from topi.runtime.memory import Tables
from topi.runtime.pool import Call
from topi.runtime.threads import Job, traced_kernel
from topi.simd.trace import Cells, read
from topi.simd.types import Address
from topi.simd.values import Values, joined

# Shuffles that stay within 16 bytes are the cheap ones on every vector unit.
_SHUFFLE_BYTES = 16
# Wider vectors would need more registers, and gain nothing once memory is the limit.
_VECTOR_BYTES = 32
# A patch's source and target fit in L1 together, so each cache line is fetched once.
PATCH_BYTES = 16 << 10
# Rows that are a multiple of this apart crowd into one set of the cache.
_L1_PERIOD = 4096
ITEM_BYTES = 32 << 10


class Block(NamedTuple):
    """What a step moves. The target is contiguous along the columns, and the source along the rows."""

    rows: int
    columns: int
    side: int  # of its squares; 0 if the shorter side is whole, and so one array is contiguous throughout
    downward: bool = False  # from one step to the next, in place of rightward

    def __str__(self) -> str:
        return "x".join(map(str, self))


class Plan(NamedTuple):
    grid: Address
    addend: int


def _interleave(a: Values, b: Values, piece: int, half: int) -> Values:
    """Alternates the lanes of the lower or the upper halves of each piece of `a` and `b`."""
    starts = range(half * piece // 2, a.lanes, piece)
    return a.pick([start + i + side for start in starts for i in range(piece // 2) for side in (0, a.lanes)], b)


def transposed(load: Callable[[int, int, int], Values], side: int, itemsize: int) -> list[Values]:
    """The columns of a square, from `load(row, column, lanes)`.

    Narrow loads put the 16-byte pieces in place, so that every shuffle stays within a piece.
    """
    piece, columns = min(side, _SHUFFLE_BYTES // itemsize), []
    for column in range(0, side, piece):
        vectors = [joined([load(row, column, piece) for row in range(first, side, piece)]) for first in range(piece)]
        for _ in range(piece.bit_length() - 1):
            pairs = zip(vectors[: piece // 2], vectors[piece // 2 :], strict=True)
            vectors = [_interleave(a, b, piece, half) for a, b in pairs for half in (0, 1)]
        columns += vectors
    return columns


def _move(block: Block, load: Callable[[Any, int], Values], source_pitch: Values, out: Cells, pitch: Values) -> None:
    rows, columns, side, _ = block
    if side:
        for top in range(0, rows, side):
            for left in range(0, columns, side):

                def square(x: int, y: int, lanes: int, top: int = top, left: int = left) -> Values:
                    return load((left + x) * source_pitch + (top + y), lanes)

                for y, values in enumerate(transposed(square, side, out.dtype.itemsize)):
                    (out + (top + y) * pitch + left).store(values)
    elif columns < rows:
        planes = [load(x * source_pitch, rows) for x in range(columns)]
        planes += planes[-1:] * (-columns % (1 << (columns - 1).bit_length()))
        out.store(joined(planes).pick([x * rows + y for y in range(rows) for x in range(columns)]))
    else:
        pixels = load(0, rows * columns)
        for y in range(rows):
            (out + y * pitch).store(pixels.pick(range(y, rows * columns, rows)))


def _corners(patch: Patch, block: Block) -> Iterator[tuple[Values, Values]]:
    if block.downward:
        return ((top, left) for left in cover(patch.columns, block.columns) for top in cover(patch.rows, block.rows))
    return ((top, left) for top in cover(patch.rows, block.rows) for left in cover(patch.columns, block.columns))


@variants()
def transpose(block: Block, source: np.dtype, target: np.dtype, shifts: bool) -> Callable[..., None]:
    def move_patches(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        for patch in each_patch(plan.grid, item, 2):
            source_pitch, pitch = patch.column_steps[0], patch.row_steps[1]
            for top, left in _corners(patch, block):
                cells = Cells(call.data, source) + (patch.starts[0] + top + left * source_pitch)

                def load(at: Any, lanes: int, cells: Cells = cells) -> Values:
                    values = (cells + at).load(lanes).to(target)
                    return values + plan.addend.to(target) if shifts else values

                out = Cells(call.out, target) + (patch.starts[1] + top * pitch + left)
                _move(block, load, source_pitch, out, pitch)

    return traced_kernel(move_patches)


def transpose_job(box: Box, source: np.dtype, target: np.dtype, addend: int, isa: Target) -> Job | None:
    """None if the box is no transposition that vectors could do."""
    columns, *outer = box.loops
    rows = next((loop for loop in outer if loop[1] == 1), None)
    if rows is None or columns[2] != 1:
        return None
    outer.remove(rows)
    lanes, shorter = min(_VECTOR_BYTES, isa.vector_bytes) // target.itemsize, min(rows[0], columns[0])
    crowded_source, crowded_target = (pitch * target.itemsize % _L1_PERIOD == 0 for pitch in (columns[1], rows[2]))
    if columns[0] == rows[2] < min(8, lanes) <= lanes <= rows[0]:
        block = Block(lanes, columns[0], 0)
    elif rows[0] == columns[1] < min(8, lanes) <= lanes <= columns[0]:
        block = Block(rows[0], lanes, 0)
    elif shorter >= min(4, lanes):
        side = min(8 if shorter >= 8 else 4, lanes)
        # Two squares use up a line of the source, but crowded rows must be no more than the cache has ways.
        squares = 1 if crowded_source or crowded_target else min(2, rows[0] // side)
        block = Block(squares * side, side, side, crowded_source)
    else:
        return None
    cells = PATCH_BYTES // target.itemsize
    # A patch takes whole pixels of a channels-last source, so that it is read in order.
    fewest = 16 if abs(columns[1]) < rows[2] and not crowded_target else 64
    patch_columns = min(columns[0], max(fewest, block.columns, cells // rows[0] // block.columns * block.columns))
    patch = max(1, cells // patch_columns // block.rows) * block.rows, patch_columns
    tables = Tables()
    cut = grid(box.starts, [columns, rows, *outer], patch, ITEM_BYTES // target.itemsize, tables)
    kernel = transpose(block, source, target, bool(addend))
    return Job(kernel, Plan(tables.add(cut), addend), tables, cut.items, box.cells * target.itemsize / 8)
