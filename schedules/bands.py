"""Pixel-lanes schedules: the tile, and bands of the image that stay in cache."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.planes import as_one_row, planes_of
from topi.core.workload import Workload
from topi.schedules.conv import PixelLanes
from topi.schedules.cost import ITEM_CYCLES, L1_BYTES, Estimate, balanced, cheapest, staging_cycles, tile_cycles
from topi.schedules.tiles import Tile, vector_unit

# Staged bytes that stay well within a thread's scratch.
_MOST_STAGED_BYTES = 1536 << 10
# Bounds the tables that list a band's tiles.
_MOST_BAND_PIXELS = 4096
_SHORT_SUM = 32
# With this many bands, threads need not divide the filters too, and each band is staged once.
_ENOUGH_BANDS = 16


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
    sharing: int  # the phases that read these planes
    stagings: int  # the sets of such phases
    options: dict[str, bool]  # for the schedule

    def cells(self, height: int, width: int) -> int:
        return self.planes * (height + self.halo_height) * (width + self.halo_width)


@lru_cache(maxsize=256)
def pixel_lanes(workload: Workload) -> Estimate | None:
    """The cheapest schedule, or None if not even one tile's input fits in the scratch."""
    tiles = vector_unit(workload.target).pixel_tiles
    tile = next((tile for tile in tiles if tile.rows >= workload.group_outputs), tiles[-1])
    if workload.group_inputs * workload.taps <= _SHORT_SUM and tile == tiles[-1]:
        tile = tiles[-2]  # it is bound by its stores, which go faster in fewer and longer streams
    if PixelLanes(tile).objection(workload):
        return None
    strided = workload.data_view.step("W") != 1, workload.out_view.step("W") != 1
    stagings = itertools.product({False, strided[0]}, {False, strided[1]})
    estimates = []
    for staging, unfolding in itertools.product(stagings, [(False, False), (False, True), (True, True)]):
        phase = _phase(workload, *staging, *unfolding)
        # A plane is rounded up to whole tiles, or to an odd number of cache lines.
        room = _MOST_STAGED_BYTES - phase.planes * max(128, tile.vectors * tile.vector_bytes)
        for height, width in _bands(workload, phase, tile):
            if phase.cells(height, width) * workload.dtype.itemsize <= room:
                estimates.append(_estimate(workload, phase, tile, height, width))
    return cheapest(estimates) if estimates else None


def _phase(workload: Workload, stage_data: bool, stage_out: bool, unfold_height: bool, unfold_width: bool) -> _Phase:
    windows = as_one_row(workload.windows, workload.data_view, workload.out_view)
    planes = list(map(planes_of, windows, (True, unfold_height, unfold_width)))
    depth, height, width = (axis[0].phases[0] for axis in planes)
    phases = math.prod(sum(len(each.phases) for each in axis) for axis in planes)
    stagings = math.prod(map(len, planes))
    return _Phase(
        depth=depth.length,
        height=height.length,
        width=width.length,
        planes=workload.group_inputs * math.prod(max(1, *[len(each.origins) for each in axis]) for axis in planes),
        halo_height=max(each.halo for each in planes[1]),
        halo_width=max(each.halo for each in planes[2]),
        steps=workload.group_inputs * workload.taps / phases,
        in_step=width.in_step * (1 if stage_data else workload.data_view.step("W")),
        out_step=width.out_step * (1 if stage_out else workload.out_view.step("W")),
        sharing=ceil_div(phases, stagings),
        stagings=stagings,
        options={
            "stage_data": stage_data,
            "stage_out": stage_out,
            "unfold_height": unfold_height,
            "unfold_width": unfold_width,
        },
    )


def _bands(workload: Workload, phase: _Phase, tile: Tile) -> list[tuple[int, int]]:
    """Bands from one tile upward: whole rows, or whole tiles of one row."""
    columns, bands = tile.width(workload.dtype), []
    for pixels in [min(columns * tiles, _MOST_BAND_PIXELS) for tiles in (1, 2, 4, 6, 8, 12, 16, 32, 64)]:
        if phase.width > pixels:
            bands.append((1, min(phase.width, round_up(balanced(phase.width, pixels), columns))))
        else:
            bands.append((balanced(phase.height, pixels // phase.width), phase.width))
    if phase.halo_height and phase.width > 8 * columns:  # a single row would stage its halo many times over
        bands += [(balanced(phase.height, rows), 8 * columns) for rows in (4, 8)]
    return list(dict.fromkeys(bands))


def _estimate(workload: Workload, phase: _Phase, tile: Tile, height: int, width: int) -> Estimate:
    def cuts(total: int, band: int) -> list[tuple[int, int]]:
        return [(band, total // band), *[(total % band, 1)] * (total % band > 0)]

    cycles = sum(
        down * across * _band_cycles(workload, phase, tile, rows, columns)
        for rows, down in cuts(phase.height, height)
        for columns, across in cuts(phase.width, width)
    )
    filters = ceil_div(workload.group_outputs, tile.rows) * phase.sharing
    planes = max(1, workload.batch) * workload.groups * phase.depth * phase.stagings
    shares = ceil_div(_ENOUGH_BANDS, planes * ceil_div(phase.height, height) * ceil_div(phase.width, width))
    least = ITEM_CYCLES * filters / _band_cycles(workload, phase, tile, height, width)
    schedule = PixelLanes(
        tile,
        band_height=height,
        band_width=width,
        item_filters=balanced(filters, max(least, ceil_div(filters, shares))),
        **phase.options,
    )
    return Estimate(schedule, cycles * planes + staging_cycles(workload, schedule))


def _strided_cycles(step: int) -> float:
    """For one cell. Far apart, each brings a cache line of its own."""
    return 1.3 + min(step, 32) / 16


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
    stores = 10.0 * rows * (2 * broken + (length % lanes > 0))
    if phase.out_step > 1:
        stores = rows * height * width * _strided_cycles(phase.out_step)
    per_cell = {1: 2 / lanes, 2: 3 / lanes}.get(phase.in_step, _strided_cycles(phase.in_step)) + (
        workload.taps > 1
    ) / lanes
    staging = phase.planes * (height + phase.halo_height) * (5 + pitch * per_cell)
    # A band reads all the weights, and starts a new stream of stores for every channel.
    weights = workload.group_outputs * phase.steps * workload.dtype.itemsize
    restart = 12 * workload.group_outputs + weights * (0.05 if weights > l2_bytes / 2 else 0.02)
    return phase.sharing * filters * (sums + 30 * (whole + (rest > 0)) + stores) + staging + restart + 300
