"""A work item of the direct filter kernels: a band of one plane of the result, and the rows of data that it reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import native
from topi.kernels.filter.lines import ABSENT, CONSTANT_COUNT, AxisPlan, Call, Constants, Types, read_row, write_row
from topi.simd.memory import address_of, read
from topi.simd.trace import Pointer, Variable, if_else, loop, when
from topi.simd.types import Address
from topi.simd.values import Values, constant, larger, smaller, where


class Plan(NamedTuple):
    axes: Address  # across, down, and then the outer axes from the innermost
    axis_count: int
    band_width: int
    band_height: int
    bands_across: int
    bands_down: int
    channels: int
    halo: int  # A row of a band reads this many more elements than it has.
    planes: int
    ring_rows: int  # This many rows of each plane are kept at once.
    pitch: int  # of every row in scratch, in elements
    entries: int  # in each of the reader's two tables
    tap_starts: Address  # for each row of the window, its first tap
    tap_offsets: Address
    # If the last pass can make its border from its own row, the first pass reads any row in place, on into what lies
    # beside it. It stays between these offsets in the data, which are otherwise both 0.
    readable_start: int
    readable_stop: int
    levels: int  # of a box's sums along the row
    planes_at: int  # These are offsets in scratch.
    tables_at: int
    staged_at: int
    ring_at: int
    ring_table_at: int
    columns_at: int
    suffixes_at: int
    buffer_at: int


class Band:
    """One work item, in traced code."""

    def __init__(self, types: Types, call_address: Values, item: Values, scratch: Values) -> None:
        self.types, self.scratch = types, scratch
        self.call = call = read(Call, call_address)
        self.plan = plan = read(Plan, call.plan)
        self.constants = Constants.read(Pointer(call.weights, types.sums))
        self.weights = Pointer(call.weights, types.sums) + CONSTANT_COUNT
        self.across, self.down = (read(AxisPlan, plan.axes, index) for index in (0, 1))
        self.left = item % plan.bands_across * plan.band_width
        self.top = item // plan.bands_across % plan.bands_down * plan.band_height
        self.width = smaller(plan.band_width, self.across.out_size - self.left)
        self.height = smaller(plan.band_height, self.down.out_size - self.top)
        self.first_column = self.left - self.across.before  # the position in the data of a staged row's start
        out_at = self._list_planes(item // (plan.bands_across * plan.bands_down))
        corner = out_at + self.top * self.down.out_step + self.left * self.across.out_step
        self._out = Pointer(call.out, types.out) + corner

    def buffer(self, offset: Values) -> Pointer:
        return Pointer(self.scratch + offset, self.types.sums)

    def _list_planes(self, plane: Values) -> Values:
        """Note the offset of each plane that the window covers, and return that of the result's plane."""
        offsets = Pointer(self.scratch + self.plan.planes_at)
        offsets.store(constant(0))
        rest, count, out_at = Variable(plane), Variable(1), Variable(0)
        for number in loop(2, self.plan.axis_count):
            axis = read(AxisPlan, self.plan.axes, number)
            index = rest.get() % axis.out_size
            for turn in loop(0, axis.taps):
                tap = axis.taps - 1 - turn  # The first tap overwrites what the others read, so it comes last.
                for at in loop(0, count.get()):
                    (offsets + (tap * count.get() + at)).store(axis.offset(index - axis.before + tap, offsets[at]))
            out_at.set(out_at.get() + index * axis.out_step)
            rest.set(rest.get() // axis.out_size)
            count.set(count.get() * axis.taps)
        return out_at.get()

    def row_offset(self, row: Values, plane: Any = 0) -> Values:
        """Return the offset of one of the band's input rows in the data, or `ABSENT`."""
        return self.down.offset(self.top - self.down.before + row, Pointer(self.scratch + self.plan.planes_at)[plane])

    def next_inputs(self, row: Values, tile_rows: int) -> Pointer:
        """Return the row of data that first becomes needed one tile below a row of the result. It may not exist."""
        offset = self.row_offset(row + self.down.taps + (tile_rows - 1), self.plan.planes - 1)
        return Pointer(self.call.data, native(self.types.data)) + (offset + self.first_column)

    def results(self, row: Values) -> Pointer:
        return self._out + row * self.down.out_step

    def store(self, tile: Sequence[Sequence[Values]], row: Values, column: Values) -> None:
        """Store the part of a tile of sums that lies within the band."""
        types, lanes, width = self.types, self.types.lanes, len(tile[0]) * self.types.lanes
        pitch, step = self.down.out_step, self.across.out_step
        corner = self.results(row) + column * step
        rows, columns = smaller(self.height - row, len(tile)), smaller(self.width - column, width)
        slots = [(y, x * lanes, sums) for y, vectors in enumerate(tile) for x, sums in enumerate(vectors)]
        with if_else((rows == len(tile)) & (columns == width) & (step == 1), likely=True) as (is_whole, is_partial):
            with is_whole:
                for y, x, sums in slots:
                    (corner + (y * pitch + x)).store(types.result(sums, self.constants))
            with is_partial:
                buffer = self.buffer(self.plan.buffer_at)
                for y, x, sums in slots:
                    (buffer + (y * width + x)).store(sums)
                for each in loop(0, rows):
                    write_row(types, self.constants, buffer + each * width, corner + each * pitch, step, columns)


class Reader:
    """Gives tiles the rows of the data. A tile reads them in place if it can, and otherwise from a staged copy.

    So there are two tables of the rows' addresses, and of a contiguous row only the ends are staged.
    """

    def __init__(self, band: Band, dtype: np.dtype, columns: Values, tile_width: int, halo: Any, fill: Values) -> None:
        """Tiles of `tile_width` cover `columns` elements, and each reads `halo` more."""
        self._band, self.dtype, self._halo, self._fill = band, dtype, halo, fill.to(dtype)
        self._tables = Pointer(band.scratch + band.plan.tables_at)
        self._end = (columns + (tile_width - 1)) // tile_width * tile_width
        start = (larger(-band.first_column, 0) + (tile_width - 1)) // tile_width * tile_width
        stop = smaller(larger(band.across.size - band.first_column - halo, 0) // tile_width * tile_width, self._end)
        reads_in_place = (band.across.step == 1) & (start < stop) & (dtype == band.types.data)
        self._start, self._stop = where(reads_in_place, start, 0), where(reads_in_place, stop, 0)

    def fetch(self, entry: Values, slot: Values, offset: Values) -> None:
        """Enter the row at `offset` in the tables. It stays valid until its slot is used again."""
        band, first = self._band, self._band.first_column
        staged = Pointer(band.scratch + band.plan.staged_at, self.dtype) + slot * band.plan.pitch
        in_place = Pointer(band.call.data, native(band.types.data)) + (offset + first)
        plan, is_absent = band.plan, offset == ABSENT
        is_readable = (offset + first >= plan.readable_start) & (offset + first + self._end <= plan.readable_stop)
        needs_ends = is_absent | ~is_readable
        (self._tables + entry).store(where(is_absent, address_of(staged), address_of(in_place)))
        (self._tables + (plan.entries + entry)).store(where(needs_ends, address_of(staged), address_of(in_place)))
        left_end = where(is_absent, self._stop, self._start)
        for side in loop(0, where(needs_ends, 2, 0)):
            start, stop = where(side == 0, 0, self._stop), where(side == 0, left_end, self._end)
            with when(start < stop):
                positions = first + start, first + stop + self._halo
                read_row(band.types, band.across, band.call.data, offset, staged + -first, *positions, self._fill)

    def table(self, column: Values) -> Pointer:
        """Return the addresses of the rows for the tile at a column."""
        return self._tables + where((self._start <= column) & (column < self._stop), 0, self._band.plan.entries)
