"""Pixel-lanes schedules: the tile, and bands of the image that stay in cache."""

import math
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.planes import planes_of
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.conv import PixelLanes
from topi.schedules.cost import ITEM_CYCLES, Estimate, balanced, tile_cycles
from topi.schedules.tiles import Tile, vector_unit

# Staged bytes that leave room for the tables within a thread's scratch.
MOST_STAGED_BYTES = 1536 << 10
# Bounds the tables that list a band's tiles.
_MOST_BAND_PIXELS = 4096


def as_one_row(windows: tuple[Window, ...], data: View, out: View) -> tuple[Window, ...]:
    """A 1x1 convolution that skips no pixel sees a dense image as one long row."""
    depth, height, width = windows
    unit = all(w.kernel == w.stride == 1 and w.before == 0 and w.size == w.out_size for w in (height, width))
    if unit and all(view.step("H") == width.size * view.step("W") for view in (data, out)):
        return depth, Window(), Window(size=height.size * width.size, out_size=height.size * width.size)
    return windows


def pixel_lanes(workload: Workload) -> Estimate | None:
    """The cheapest schedule, or None if not even one tile's input fits in the scratch."""
    windows = as_one_row(workload.windows, workload.data_view, workload.out_view)
    tiles = vector_unit(workload.target).pixel_tiles
    tile = next((tile for tile in tiles if tile.rows >= workload.group_outputs), tiles[-1])
    unfoldings = [(False, False), (False, True), (True, True)]
    estimates = [_estimate(workload, windows, tile, *unfold) for unfold in unfoldings]
    return min(filter(None, estimates), key=lambda estimate: estimate.cycles, default=None)


class _Stage(NamedTuple):
    planes: int
    halo_height: int
    halo_width: int

    def cells(self, height: int, width: int) -> int:
        # Each plane is rounded up to an odd number of cache lines.
        return self.planes * ((height + self.halo_height) * (width + self.halo_width) + 32)


def _estimate(
    workload: Workload, windows: tuple[Window, ...], tile: Tile, unfold_height: bool, unfold_width: bool
) -> Estimate | None:
    phases = [window.phases() for window in windows]
    planes = [
        [planes_of(span, unfold) for span in spans]
        for spans, unfold in zip(phases, (True, unfold_height, unfold_width), strict=True)
    ]
    count = workload.group_inputs * math.prod(max(len(plane.origins) for plane in axis) for axis in planes)
    stage = _Stage(count, *[max(plane.halo for plane in axis) for axis in planes[1:]])
    depth, height, width = (spans[0].count for spans in phases)
    band_height, band_width = _band(workload, stage, tile, height, width)
    if stage.cells(band_height, band_width) * workload.dtype.itemsize > MOST_STAGED_BYTES:
        return None

    lanes, phase_count = tile.lanes(workload.dtype), math.prod(map(len, phases))
    steps = workload.group_inputs * workload.taps / phase_count
    filters = ceil_div(workload.group_outputs, tile.rows)
    rows = workload.group_outputs / filters
    in_step = phases[2][0].in_step * workload.data_view.step("W")
    out_step = phases[2][0].out_step * workload.out_view.step("W")

    def band_cycles(height: int, width: int) -> float:
        pitch, columns = width + stage.halo_width, tile.width(workload.dtype)
        length = height * width if width % columns == 0 else (height - 1) * pitch + width
        whole, rest = divmod(ceil_div(length, lanes), tile.vectors)
        sums = whole * tile_cycles(rows, tile.vectors) + (rest and tile_cycles(tile.rows, rest))
        broken = 0 if pitch == width or width % columns == 0 else min(whole, height)
        stores = 8 * rows * (2 * broken + (length % lanes > 0)) if out_step == 1 else 1.5 * rows * height * width
        per_cell = {1: 1.5 / lanes, 2: 3 / lanes}.get(in_step, 1.2) + 1 / lanes * (workload.taps > 1)
        staging = stage.planes * (height + stage.halo_height) * (8 + pitch * per_cell)
        return filters * (steps * sums + 30 * (whole + (rest > 0)) + stores) + staging + 200

    def cuts(total: int, band: int) -> list[tuple[int, int]]:
        return [(band, total // band), (total % band, total % band > 0)]

    slices = workload.batch * workload.groups * depth * phase_count
    cycles = slices * sum(
        down * across * band_cycles(h, w)
        for h, down in cuts(height, band_height)
        for w, across in cuts(width, band_width)
        if down and across
    )
    item_filters = balanced(filters, ITEM_CYCLES * filters / band_cycles(band_height, band_width))
    schedule = PixelLanes(
        tile,
        band_height=band_height,
        band_width=band_width,
        item_filters=item_filters,
        unfold_height=unfold_height,
        unfold_width=unfold_width,
    )
    return Estimate(schedule, cycles)


def _band(workload: Workload, stage: _Stage, tile: Tile, height: int, width: int) -> tuple[int, int]:
    """As many whole rows as the budget holds; or part of a row, in whole tiles."""
    columns, budget = tile.width(workload.dtype), vector_unit(workload.target).l2_bytes // 4 // workload.dtype.itemsize
    # A band of a few tiles would waste its last, partial one, so it may exceed the budget.
    pixels = min(_MOST_BAND_PIXELS, max(budget // stage.planes, 4 * columns))
    if stage.cells(1, pixels) * workload.dtype.itemsize > MOST_STAGED_BYTES // 2:
        pixels = columns
    if width > pixels:
        return 1, min(width, round_up(ceil_div(width, ceil_div(width, pixels)), columns))
    return balanced(height, pixels // width), width
