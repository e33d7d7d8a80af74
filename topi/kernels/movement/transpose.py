"""Copying a box whose source and result are contiguous along different loops."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topi.core.target import Target
from topi.kernels.common.boxes import Box
from topi.kernels.common.patches import Patch, make_grid, overlapping_starts, patches_of
from topi.runtime.jit import variants
from topi.runtime.memory import CACHE_LINE, Tables
from topi.runtime.threads import Job, UnaryCall, traced_kernel
from topi.simd.memory import read
from topi.simd.trace import Pointer, held_type
from topi.simd.types import Address
from topi.simd.values import Values, concatenate

# Shuffles that stay within 16 bytes are the cheap ones on every vector unit.
_SHUFFLE_BYTES = 16
# Wider vectors would need more registers, and gain nothing once memory is the limit.
_VECTOR_BYTES = 32
# A patch reads runs of the source that are long enough to be prefetched, and stays in L2.
PATCH_BYTES = 64 << 10
_PATCH_COLUMNS = 64
# Rows that are a multiple of this apart crowd into one set of the cache.
_L1_PERIOD = 4096
ITEM_BYTES = 32 << 10


class Block(NamedTuple):
    """What a step moves. The result is contiguous along the columns, and the source along the rows."""

    rows: int
    columns: int
    side: int  # of the squares that it transposes; 0 if it spans the shorter side, and is moved by one shuffle
    downward: bool = False  # whether the next step lies below this one, and not to its right


class Plan(NamedTuple):
    grid: Address
    addend: int


def interleave(a: Values, b: Values, piece: int, half: int) -> Values:
    """Alternate the lanes of the lower or the upper halves of each piece of `a` and `b`."""
    starts = range(half * piece // 2, a.lanes, piece)
    return a.shuffle([start + i + side for start in starts for i in range(piece // 2) for side in (0, a.lanes)], b)


def transposed(load: Callable[[int, int, int], Values], side: int, itemsize: int) -> list[Values]:
    """Return the columns of a square, which is read with `load(row, column, lanes)`.

    Narrow loads put the 16-byte pieces in place, so that every shuffle stays within a piece.
    """
    piece, columns = min(side, _SHUFFLE_BYTES // itemsize), []
    for column in range(0, side, piece):
        vectors = [
            concatenate([load(row, column, piece) for row in range(first, side, piece)]) for first in range(piece)
        ]
        for _ in range(piece.bit_length() - 1):
            pairs = zip(vectors[: piece // 2], vectors[piece // 2 :], strict=True)
            vectors = [interleave(a, b, piece, half) for a, b in pairs for half in (0, 1)]
        columns += vectors
    return columns


def _move(block: Block, load: Callable[[Any, int], Values], source_pitch: Values, out: Pointer, pitch: Values) -> None:
    rows, columns, side, _ = block
    if side:
        for top in range(0, rows, side):
            for left in range(0, columns, side):

                def square(x: int, y: int, lanes: int, top: int = top, left: int = left) -> Values:
                    return load((left + x) * source_pitch + (top + y), lanes)

                for y, values in enumerate(transposed(square, side, held_type(out.dtype).itemsize)):
                    (out + (top + y) * pitch + left).store(values)
    elif columns < rows:
        planes = [load(x * source_pitch, rows) for x in range(columns)]
        planes += planes[-1:] * (-columns % (1 << (columns - 1).bit_length()))
        out.store(concatenate(planes).shuffle([x * rows + y for y in range(rows) for x in range(columns)]))
    else:
        pixels = load(0, rows * columns)
        for y in range(rows):
            (out + y * pitch).store(pixels.shuffle(range(y, rows * columns, rows)))


def _corners(patch: Patch, block: Block) -> Iterator[tuple[Values, Values]]:
    tops = partial(overlapping_starts, patch.rows, block.rows)
    lefts = partial(overlapping_starts, patch.columns, block.columns)
    if block.downward:
        return ((top, left) for left in lefts() for top in tops())
    return ((top, left) for top in tops() for left in lefts())


@variants()
def transpose(block: Block, source: np.dtype, result: np.dtype, shifts: bool) -> Callable[..., None]:
    def move_patches(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(UnaryCall, call_address)
        plan = read(Plan, call.plan)
        for patch in patches_of(plan.grid, item, 2):
            source_pitch, pitch = patch.column_steps[0], patch.row_steps[1]
            for top, left in _corners(patch, block):
                corner = Pointer(call.data, source) + (patch.starts[0] + top + left * source_pitch)

                def load(at: Any, lanes: int, corner: Pointer = corner) -> Values:
                    values = (corner + at).load(lanes).to(held_type(result))
                    return values + plan.addend.to(result) if shifts else values

                out = Pointer(call.out, result) + (patch.starts[1] + top * pitch + left)
                _move(block, load, source_pitch, out, pitch)

    return traced_kernel(move_patches)


def _squares(rows: int, columns: int, lanes: int, source_pitch: int, result_pitch: int) -> Block:
    """Choose a block of squares, so that a cache line is used up before others in its set push it out."""
    side = min(8 if min(rows, columns) >= 8 else 4, lanes)
    if source_pitch % (_L1_PERIOD // 2) == 0:
        return Block(side, side, side, downward=True)
    if result_pitch % _L1_PERIOD == 0:
        # A flat block fills its lines of the result at once, but it comes back to each line of the source more often.
        is_flat = side == 8 and columns >= 16 and source_pitch % (_L1_PERIOD // 16)
        return Block(4, 16, 4) if is_flat else Block(side, side, side)
    # Two squares use up a line: one of the result if its rows are short, and else one of the source.
    if columns <= _PATCH_COLUMNS and result_pitch % CACHE_LINE == 0:
        return Block(side, min(2, columns // side) * side, side, downward=True)
    return Block(min(2, rows // side) * side, side, side)


def transpose_job(box: Box, source: np.dtype, result: np.dtype, addend: int, target: Target) -> Job | None:
    """Return the job that transposes a box, or None if the box is not a transposition that vectors can do."""
    columns, *outer = box.loops
    rows = next((loop for loop in outer if loop[1] == 1), None)
    if rows is None or columns[2] != 1:
        return None
    outer.remove(rows)
    lanes = min(_VECTOR_BYTES, target.vector_bytes) // held_type(result).itemsize
    pitches = columns[1] * result.itemsize, rows[2] * result.itemsize
    if columns[0] == rows[2] < min(8, lanes) <= lanes <= rows[0]:
        block = Block(lanes, columns[0], 0)
    elif rows[0] == columns[1] < min(8, lanes) <= lanes <= columns[0]:
        block = Block(rows[0], lanes, 0)
    elif min(rows[0], columns[0]) >= min(4, lanes):
        block = _squares(rows[0], columns[0], lanes, *pitches)
    else:
        return None
    elements, fewest = PATCH_BYTES // result.itemsize, _PATCH_COLUMNS
    if pitches[1] % _L1_PERIOD == 0 and block.rows >= block.columns:
        # Each row is then in a page of its own, where only a long run gets prefetched, and few rows fit the cache.
        elements, fewest = elements // 4, 4 * fewest
    patch_columns = min(columns[0], max(fewest, elements // rows[0] // block.columns * block.columns))
    patch = max(1, elements // patch_columns // block.rows) * block.rows, patch_columns
    tables = Tables()
    grid = make_grid(box.starts, [columns, rows, *outer], patch, ITEM_BYTES // result.itemsize, tables)
    kernel = transpose(block, source, result, bool(addend))
    return Job(kernel, Plan(tables.add(grid), addend), tables, grid.items, box.size * result.itemsize / 8)
