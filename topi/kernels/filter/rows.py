"""The direct filter kernels. A vector's lanes are neighbours in a row, and the weights are broadcast.

A tile is several rows of the result, so each vector that it loads serves all of them. Each pass prefetches rows
that a later one reads or writes, since arithmetic and memory would otherwise take turns.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from topi.kernels.filter.bands import Band, Reader
from topi.kernels.filter.lines import ABSENT, Types, fill_margins, fill_run, repeat_margins
from topi.runtime.jit import variants
from topi.runtime.memory import CACHE_LINE
from topi.runtime.threads import traced_kernel
from topi.schedules.filters import BOX_RADIX
from topi.simd.memory import address_of
from topi.simd.products import high_product
from topi.simd.trace import Pointer, Variable, if_else, loop, when
from topi.simd.values import Values, constant, multiply_add, where

DEPTH, HEIGHT, WIDTH = range(3)


class Variant(NamedTuple):
    types: Types
    staged: np.dtype  # The first pass loads this type.
    rows: int  # of the tile that goes down the window
    vectors: int
    row_vectors: int  # of the tiles that have a single row
    is_box: bool = False
    rounds_passes: bool = False  # whether each pass's sums become the result's integers before the next reads them
    has_depth: bool = False
    side: int = 0  # of a small square window, whose loops are unrolled; or 0
    gaps: tuple[int, ...] = ()  # the weights of such a window that are no taps


class _Sums:
    """A tile of accumulators."""

    def __init__(self, types: Types, rows: int, vectors: int) -> None:
        self._types = types
        zero = constant(-0.0, types.sums, types.lanes)  # Adding to this zero changes nothing, so LLVM leaves it out.
        self._cells = [[Variable(zero) for _ in range(vectors)] for _ in range(rows)]

    def add(self, source: Pointer, weights: Mapping[int, Values | None]) -> None:
        """Add the vectors at `source` to some rows, each time with that row's weight. None stands for 1."""
        lanes = self._types.lanes
        for vector in range(len(self._cells[0])):
            loaded = (source + vector * lanes).load(lanes).to(self._types.sums)
            for row, weight in weights.items():
                cell = self._cells[row][vector]
                cell.set(loaded + cell.get() if weight is None else multiply_add(loaded, weight, cell.get()))

    def get(self) -> list[list[Values]]:
        return [[cell.get() for cell in row] for row in self._cells]


def _over(start: Any, stop: Any) -> Iterable[Any]:
    """Loop over a range. It is unrolled if both ends are known while tracing."""
    return range(start, stop) if type(start) is type(stop) is int else loop(start, stop)


def _down_the_window(tile_rows: int, height: Any) -> Iterator[tuple[Any, range]]:
    """Yield each row of the data that a tile reads, and the tile's rows that tap it. `height` is at least one less."""
    for row in range(tile_rows - 1):
        yield row, range(row + 1)
    for each in _over(tile_rows - 1, height):
        yield each, range(tile_rows)
    for row in range(1, tile_rows):
        yield height + (row - 1), range(row, tile_rows)


def _tile_tops(band: Band, tile_rows: int, fetch: Callable[[Values], None]) -> Iterator[Values]:
    """Loop over the first row of each tile, once the rows that it reads have been fetched."""
    for top in loop(0, band.height, tile_rows):
        for row in loop(where(top == 0, 0, top + band.down.taps - 1), top + band.down.taps + (tile_rows - 1)):
            fetch(row)
        yield top


def _store_vectors(target: Pointer, vectors: list[Values]) -> None:
    for index, values in enumerate(vectors):
        (target + index * values.lanes).store(values)


def _prefetch(rows: Iterable[Pointer], column: Values, count: int) -> None:
    for row in rows:
        for at in range(0, count, CACHE_LINE // row.dtype.itemsize):
            (row + (column + at)).prefetch()


def _taps(band: Band, side: int, window_row: Any) -> Iterator[tuple[Any, Values]]:
    """Loop over the taps of one row of the window, and yield each one's index and its offset along the row."""
    if side:
        return ((window_row * side + tap, tap * band.plan.channels) for tap in range(side))
    starts, offsets = Pointer(band.plan.tap_starts), Pointer(band.plan.tap_offsets)
    return ((tap, offsets[tap]) for tap in loop(starts[window_row], starts[window_row + 1]))


@variants()
def filter_rows(variant: Variant) -> Callable[..., None]:
    """Build the kernel that sums every tap. With a tile of one row, the rows of the window may have different taps."""
    types, side, tile_width = variant.types, variant.side, variant.vectors * variant.types.lanes

    def is_tap(index: Any) -> bool:
        return not side or index not in variant.gaps

    def filter_band(call: Values, item: Values, scratch: Values) -> None:
        band = Band(types, call, item, scratch)
        plan, height, width = band.plan, side or band.down.taps, side or band.across.taps
        reader = Reader(band, variant.staged, band.width, tile_width, plan.halo, band.constants.fills[WIDTH])
        plane_entries = plan.band_height + height + variant.rows

        def fetch(row: Values) -> None:
            for plane in loop(0, plan.planes):
                slot = plane * plan.ring_rows + row % plan.ring_rows
                reader.fetch(plane * plane_entries + row, slot, band.row_offset(row, plane))

        for top in _tile_tops(band, variant.rows, fetch):
            coming = [band.next_inputs(top + y, variant.rows) for y in range(variant.rows)]
            coming += [band.results(top + (variant.rows + y)) for y in range(variant.rows)]
            for column in loop(0, band.width, tile_width):
                _prefetch(coming, column, tile_width)
                sums, table = _Sums(types, variant.rows, variant.vectors), reader.table(column) + top
                for plane in _over(0, 1 if side else plan.planes):
                    for row, tile_rows in _down_the_window(variant.rows, height):
                        source, first = Pointer(table[plane * plane_entries + row], reader.dtype) + column, tile_rows[0]
                        for tap, offset in _taps(band, side, plane * height + row - first):
                            own = {y: tap - (y - first) * width for y in tile_rows}
                            sums.add(source + offset, {y: band.weights[at] for y, at in own.items() if is_tap(at)})
                band.store(sums.get(), top, column)

    return traced_kernel(filter_band)


class _Passes:
    """The passes of a separable filter over one band: through the depth, down the height, and along the width."""

    def __init__(self, variant: Variant, band: Band) -> None:
        self.variant, self.band, self.types = variant, band, variant.types
        self.columns = band.width + band.plan.halo
        self.row_width = variant.row_vectors * variant.types.lanes
        first_width = self.row_width if variant.has_depth else variant.vectors * variant.types.lanes
        fill = band.constants.fills[DEPTH if variant.has_depth else HEIGHT]
        self._reader = Reader(band, variant.staged, self.columns, first_width, 0, fill)
        self._ring_table = Pointer(band.scratch + band.plan.ring_table_at)

    def weight(self, axis: int, tap: Values) -> Values | None:
        before = [0, self.band.plan.planes, self.band.plan.planes + self.band.down.taps][axis]
        return None if self.variant.is_box else self.band.weights[tap + before]

    def finished(self, axis: int, vectors: list[Values]) -> list[Values]:
        """Return a pass's sums as the next one reads them."""
        types, constants = self.types, self.band.constants
        scale, shift = constants.scales[axis], constants.shifts[axis]
        if self.variant.is_box and types.sums.kind == "u":  # This is an exact division; see `_box_constants`.
            vectors = [high_product(each + 1, scale) >> shift for each in vectors]
        elif self.variant.is_box:
            vectors = [each * scale for each in vectors]
        if self.variant.rounds_passes and axis != WIDTH:
            return [types.as_stored(each, constants) for each in vectors]
        return vectors

    def fetch(self, row: Values) -> None:
        """Make one of the rows that the pass down the height reads."""
        band, plan = self.band, self.band.plan
        if not self.variant.has_depth:
            return self._reader.fetch(row, row % plan.ring_rows, band.row_offset(row))
        target = band.buffer(plan.ring_at) + row % plan.ring_rows * plan.pitch
        (self._ring_table + row).store(address_of(target))
        with if_else(band.down.offset(band.top - band.down.before + row, constant(0)) == ABSENT) as (is_fill, is_data):
            with is_fill:
                fill_run(target, plan.pitch, band.constants.fills[HEIGHT], self.types.lanes)
            with is_data:
                for plane in loop(0, plan.planes):
                    self._reader.fetch(plane, plane, band.row_offset(row, plane))
                for column in loop(0, self.columns, self.row_width):
                    sums, table = _Sums(self.types, 1, self.variant.row_vectors), self._reader.table(column)
                    for plane in loop(0, plan.planes):
                        sums.add(Pointer(table[plane], self._reader.dtype) + column, {0: self.weight(DEPTH, plane)})
                    _store_vectors(target + column, self.finished(DEPTH, *sums.get()))

    def rows_at(self, column: Values) -> Callable[[Values], Pointer]:
        """Return the function that gives a fetched row, from this column on."""
        if self.variant.has_depth:
            return lambda row: Pointer(self._ring_table[row], self.types.sums) + column
        table = self._reader.table(column)
        return lambda row: Pointer(table[row], self._reader.dtype) + column

    def pad(self, source: Pointer) -> None:
        """Give a row that is ready for the last pass its border, where the passes before could not."""
        band, across, first = self.band, self.band.across, self.band.first_column
        span = source + -first, first, first + self.columns
        with when(across.border_before + across.border_after == 0):
            fill_margins(across, *span, band.constants.fills[WIDTH], self.types.lanes)
        with when(band.plan.readable_start < band.plan.readable_stop):
            repeat_margins(across, *span, lambda index: source[index - first])

    def along_row(self, source: Pointer, row: Values) -> None:
        band, coming = self.band, self.band.next_inputs(row, self.variant.rows)
        for column in loop(0, band.width, self.row_width):
            _prefetch([coming], column, self.row_width)
            sums = _Sums(self.types, 1, self.variant.row_vectors)
            for tap, offset in _taps(band, self.variant.side, 0):
                sums.add(source + (column + offset), {0: self.weight(WIDTH, tap)})
            band.store([self.finished(WIDTH, *sums.get())], row, column)


@variants()
def separable_filter(variant: Variant) -> Callable[..., None]:
    """Build the kernel that filters along each axis in turn. The rows between the passes stay in the cache."""

    def filter_band(call: Values, item: Values, scratch: Values) -> None:
        band = Band(variant.types, call, item, scratch)
        passes, between, pitch = _Passes(variant, band), band.buffer(band.plan.columns_at), band.plan.pitch
        tile_width = variant.vectors * variant.types.lanes
        for top in _tile_tops(band, variant.rows, passes.fetch):
            for column in loop(0, passes.columns, tile_width):
                _prefetch([band.results(top + y) for y in range(variant.rows)], column, tile_width)
                sums, row_at = _Sums(variant.types, variant.rows, variant.vectors), passes.rows_at(column)
                for row, tile_rows in _down_the_window(variant.rows, variant.side or band.down.taps):
                    sums.add(row_at(top + row), {y: passes.weight(HEIGHT, row - y) for y in tile_rows})
                for y, vectors in enumerate(sums.get()):
                    _store_vectors(between + (y * pitch + column), passes.finished(HEIGHT, vectors))
            for each in loop(0, where(band.height - top < variant.rows, band.height - top, variant.rows)):
                passes.pad(between + each * pitch)
                passes.along_row(between + each * pitch, top + each)

    return traced_kernel(filter_band)


def _run_down(passes: _Passes, top: Values, target: Pointer) -> None:
    """Sum a window's height of rows, at a cost that does not depend on that height.

    The rows form blocks as high as the window, which therefore covers the end of one and the start of the next. Both
    parts are running sums, one upwards and one downwards. Nothing is subtracted, so a huge value leaves no trace.
    """
    band, types, vectors = passes.band, passes.types, passes.variant.vectors
    height, pitch, phase = band.down.taps, band.plan.pitch, top % band.down.taps
    starts = band.buffer(band.plan.suffixes_at)
    ends = starts + pitch
    with when((phase == 0) & (height > 1)):
        for column in loop(0, passes.columns, vectors * types.lanes):
            sums, row_at = _Sums(types, 1, vectors), passes.rows_at(column)
            _store_vectors(starts + column, *sums.get())
            for turn in loop(1, height + 1):
                sums.add(row_at(top + height - turn), {0: None})
                _store_vectors(ends + ((height - turn) * pitch + column), *sums.get())
    for column in loop(0, passes.columns, vectors * types.lanes):
        _prefetch([band.results(top)], column, vectors * types.lanes)
        sums = _Sums(types, 1, vectors)
        with when((phase != 0) | (height == 1)):
            sums.add(passes.rows_at(column)(top + height - 1), {0: None})
        with when(phase != 0):
            sums.add(starts + column, {0: None})
            _store_vectors(starts + column, *sums.get())
        with when(height > 1):
            sums.add(ends + (phase * pitch + column), {0: None})
        _store_vectors(target + column, passes.finished(HEIGHT, *sums.get()))


def _sum_runs(passes: _Passes, first: Pointer) -> None:
    """After a row, store its sums of 4 neighbours, of 16 and so on. A few of those then make up any width."""
    plan, run = passes.band.plan, Variable(passes.band.plan.channels)
    for level in loop(0, plan.levels):
        source, longer = first + level * plan.pitch, run.get() * BOX_RADIX
        for column in loop(0, passes.columns - longer + plan.channels, passes.row_width):
            sums = _Sums(passes.types, 1, passes.variant.row_vectors)
            for part in range(BOX_RADIX):
                sums.add(source + (column + part * run.get()), {0: None})
            _store_vectors(source + (plan.pitch + column), *sums.get())
        run.set(longer)


@variants()
def running_sums(variant: Variant) -> Callable[..., None]:
    """Build the kernel of a box."""

    def filter_band(call: Values, item: Values, scratch: Values) -> None:
        band = Band(variant.types, call, item, scratch)
        passes, between = _Passes(variant, band), band.buffer(band.plan.columns_at)
        for top in _tile_tops(band, 1, passes.fetch):
            _run_down(passes, top, between)
            passes.pad(between)
            _sum_runs(passes, between)
            passes.along_row(between, top)

    return traced_kernel(filter_band)
