"""Pixel-lanes schedules: the tile, and bands of the image that stay in cache."""

import math
from functools import lru_cache
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.planes import planes_of
from topi.core.view import View
from topi.core.window import Span, Window
from topi.core.workload import Workload
from topi.schedules.conv import PixelLanes
from topi.schedules.cost import ITEM_CYCLES, L1_BYTES, Estimate, balanced, cheapest, tile_cycles
from topi.schedules.tiles import Tile, vector_unit

# Staged bytes that leave room for the tables within a thread's scratch.
_MOST_STAGED_BYTES = 1536 << 10
# Bounds the tables that list a band's tiles.
_MOST_BAND_PIXELS = 4096


def as_one_row(windows: tuple[Window, ...], data: View, out: View) -> tuple[Window, ...]:
    """A 1x1 convolution that skips no pixel sees a dense image as one long row."""
    depth, height, width = windows
    unit = all(w.kernel == w.stride == 1 and w.before == 0 and w.size == w.out_size for w in (height, width))
    if unit and all(view.step("H") == width.size * view.step("W") for view in (data, out)):
        return depth, Window(), Window(size=height.size * width.size, out_size=height.size * width.size)
    return windows


class _Phase(NamedTuple):
    """The largest stride phase: its outputs, and what is staged for one group of it."""

    depth: int
    height: int
    width: int
    planes: int
    halo_height: int
    halo_width: int
    steps: float  # of a tile's sum, averaged over the phases
    in_step: int  # elements between the inputs of neighbouring outputs
    out_step: int
    unfold_height: bool
    unfold_width: bool

    def cells(self, height: int, width: int) -> int:
        return self.planes * (height + self.halo_height) * (width + self.halo_width)


@lru_cache(maxsize=256)
def pixel_lanes(workload: Workload) -> Estimate | None:
    """The cheapest schedule, or None if not even one tile's input fits in the scratch."""
    phases = [window.phases() for window in as_one_row(workload.windows, workload.data_view, workload.out_view)]
    tiles = vector_unit(workload.target).pixel_tiles
    tile = next((tile for tile in tiles if tile.rows >= workload.group_outputs), tiles[-1])
    estimates = []
    for unfold in [(False, False), (False, True), (True, True)]:
        phase = _phase(workload, phases, *unfold)
        for height, width in _bands(workload, phase, tile):
            # A plane is rounded up to whole tiles, or to an odd number of cache lines.
            slack = phase.planes * max(128, tile.vectors * tile.vector_bytes)
            if phase.cells(height, width) * workload.dtype.itemsize + slack <= _MOST_STAGED_BYTES:
                estimates.append(_estimate(workload, phase, tile, height, width, math.prod(map(len, phases))))
    return cheapest(estimates) if estimates else None


def _phase(workload: Workload, phases: list[list[Span]], unfold_height: bool, unfold_width: bool) -> _Phase:
    planes = [
        [planes_of(span, unfold) for span in spans]
        for spans, unfold in zip(phases, (True, unfold_height, unfold_width), strict=True)
    ]
    depth, height, width = (spans[0] for spans in phases)
    return _Phase(
        depth=depth.length,
        height=height.length,
        width=width.length,
        planes=workload.group_inputs * math.prod(max(1, *[len(plane.origins) for plane in axis]) for axis in planes),
        halo_height=max(plane.halo for plane in planes[1]),
        halo_width=max(plane.halo for plane in planes[2]),
        steps=workload.group_inputs * workload.taps / math.prod(map(len, phases)),
        in_step=width.in_step * workload.data_view.step("W"),
        out_step=width.out_step * workload.out_view.step("W"),
        unfold_height=unfold_height,
        unfold_width=unfold_width,
    )


def _bands(workload: Workload, phase: _Phase, tile: Tile) -> list[tuple[int, int]]:
    """Bands from one tile upward: whole rows, or whole tiles of one row."""
    columns, bands = tile.width(workload.dtype), []
    for pixels in (
        columns * tiles for tiles in (1, 2, 4, 6, 8, 12, 16, 32, 64) if columns * tiles <= _MOST_BAND_PIXELS
    ):
        if phase.width > pixels:
            bands.append((1, min(phase.width, round_up(balanced(phase.width, pixels), columns))))
        else:
            bands.append((balanced(phase.height, pixels // phase.width), phase.width))
    if phase.halo_height and phase.width > 8 * columns:  # a single row would stage its halo many times over
        bands += [(balanced(phase.height, rows), 8 * columns) for rows in (4, 8)]
    return list(dict.fromkeys(bands))


def _estimate(workload: Workload, phase: _Phase, tile: Tile, height: int, width: int, phases: int) -> Estimate:
    def cuts(total: int, band: int) -> list[tuple[int, int]]:
        return [(band, total // band), *[(total % band, 1)] * (total % band > 0)]

    cycles = sum(
        down * across * _band_cycles(workload, phase, tile, rows, columns)
        for rows, down in cuts(phase.height, height)
        for columns, across in cuts(phase.width, width)
    )
    filters = ceil_div(workload.group_outputs, tile.rows)
    schedule = PixelLanes(
        tile,
        band_height=height,
        band_width=width,
        item_filters=balanced(filters, ITEM_CYCLES * filters / _band_cycles(workload, phase, tile, height, width)),
        unfold_height=phase.unfold_height,
        unfold_width=phase.unfold_width,
    )
    return Estimate(schedule, cycles * max(1, workload.batch) * workload.groups * phase.depth * phases)


def _band_cycles(workload: Workload, phase: _Phase, tile: Tile, height: int, width: int) -> float:
    lanes, columns, pitch = tile.lanes(workload.dtype), tile.width(workload.dtype), width + phase.halo_width
    filters = ceil_div(workload.group_outputs, tile.rows)
    rows = workload.group_outputs / filters
    length = height * width if width % columns == 0 else (height - 1) * pitch + width
    whole, rest = divmod(ceil_div(length, lanes), tile.vectors)
    sums = phase.steps * (whole * tile_cycles(rows, tile.vectors) + (rest and tile_cycles(tile.rows, rest)))
    staged = phase.cells(height, width) * workload.dtype.itemsize
    l2_bytes = vector_unit(workload.target).l2_bytes
    if phase.halo_width:
        sums *= 1.04  # loads that straddle cache lines
    if staged > L1_BYTES:
        # Taps that share a plane share its cache lines; with no halo, a tile reads one stream.
        sums *= 1 + (0.2 * min(1, phase.planes / phase.steps) if phase.halo_height or phase.halo_width else 0.01)
    sums *= 1 + max(0, min(1, staged / l2_bytes - 0.5)) / 2
    broken = 0 if pitch == width or width % columns == 0 else min(whole, height)
    stores = 10 * rows * (2 * broken + (length % lanes > 0)) if phase.out_step == 1 else 1.5 * rows * height * width
    per_cell = {1: 2 / lanes, 2: 3 / lanes}.get(phase.in_step, 1.2) + (workload.taps > 1) / lanes
    staging = phase.planes * (height + phase.halo_height) * (5 + pitch * per_cell)
    # A band reads all the weights, and starts a new stream of stores for every channel.
    weights = workload.group_outputs * phase.steps * workload.dtype.itemsize
    restart = 12 * workload.group_outputs + weights * (0.05 if weights > l2_bytes / 2 else 0.02)
    return filters * (sums + 30 * (whole + (rest > 0)) + stores) + staging + restart + 300
