"""The schedule and the estimate of the pixel-lanes kernel, which stages the image one band at a time."""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.workload import Workload
from topi.schedules.conv import PixelLanes
from topi.schedules.cost.channel_lanes import packing_cycles
from topi.schedules.cost.common import TILE_CYCLES, Estimate, balanced, cheapest, staging_cycles, step_cycles
from topi.schedules.planes import as_one_row, planes_of
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile

_MOST_STAGED_BYTES = 1536 << 10  # A band of this size stays well within a thread's scratch.
_PLANE_SLACK_BYTES = 128  # Rounding a plane up to an odd number of cache lines adds at most this much.
_MOST_BAND_PIXELS = 4096  # This bounds the tables that list a band's tiles.
_BAND_TILES = (1, 2, 4, 6, 8, 12, 16, 32, 64)  # Bands of these many tiles are tried.
_TALL_BAND_ROWS, _TALL_BAND_TILES = (4, 8), 8  # A wide image also tries bands of these heights and this width.
_ENOUGH_BANDS = 16  # With this many bands, threads need not divide the filters too, so each band is staged once.
_SHORT_SUM = 32  # Sums of at most this many terms are bound by their stores, which favour fewer and longer streams.
_UNALIGNED_SLOWDOWN = 1.04  # With a halo along the width, loads straddle cache lines.
_L1_MISS_PENALTY = 0.2  # A band that exceeds L1 slows down by this fraction if every tap reads a plane of its own.
_STREAM_PENALTY = 0.01  # Without a halo a tile reads a single stream, and slows down by only this fraction.
_PARTIAL_STORE_CYCLES = 10  # Storing part of a vector costs this much.
_STAGE_CYCLES = {1: 2, 2: 3}  # Staging a vector costs this much, by the distance between its elements.
_STRIDED_CYCLES = 1.3  # Moving one element alone costs this much, apart from the cache lines that it touches.
_PHASE_ORDER_CYCLES = 4  # Sorting a filter by stride phase costs this much for each weight.
_LINE_ELEMENTS = 16  # A cache line holds this many float32 elements.
_ROW_CYCLES, _CHANNEL_CYCLES, _BAND_CYCLES = 5, 12, 300  # Starting each of these costs this much.
_L2_CYCLES_PER_BYTE, _L3_CYCLES_PER_BYTE = 0.02, 0.05  # Each band reads the weights again, from L2 or from beyond it.


class _Phase(NamedTuple):
    """The largest stride phase: the size of its output, and what is staged for one group."""

    depth: int
    height: int
    width: int
    planes: int
    halo_height: int
    halo_width: int
    steps: float  # The terms of a tile's sum, averaged over the phases.
    in_step: int  # The elements between the inputs of neighbouring outputs.
    out_step: int
    sharing: int  # The number of phases that read the same staged planes.
    stagings: int  # The number of such sets of phases.

    def elements(self, height: int, width: int) -> int:
        return self.planes * (height + self.halo_height) * (width + self.halo_width)


@lru_cache(maxsize=256)
def estimate(workload: Workload) -> Estimate | None:
    """Return the cheapest schedule, or None if not even one tile's input fits in scratch."""
    tiles = cpu_model(workload.target).pixel_tiles
    tile = next((tile for tile in tiles if tile.rows >= workload.group_outputs), tiles[-1])
    if workload.group_inputs * workload.taps <= _SHORT_SUM and tile == tiles[-1]:
        tile = tiles[-2]
    if PixelLanes(tile).unsupported_reason(workload):
        return None
    stagings = itertools.product({False, workload.data_view.step("W") != 1}, {False, workload.out_view.step("W") != 1})
    candidates = []
    for staging, unfolding in itertools.product(stagings, [(False, False), (False, True), (True, True)]):
        phase = _phase(workload, *staging, *unfolding)
        # A plane is rounded up to whole tiles, or to an odd number of cache lines.
        room = _MOST_STAGED_BYTES - phase.planes * max(_PLANE_SLACK_BYTES, tile.vectors * tile.vector_bytes)
        for height, width in _bands(workload, phase, tile):
            if phase.elements(height, width) * workload.dtype.itemsize <= room:
                cycles, item_filters = _image_cycles(workload, phase, tile, height, width)
                schedule = PixelLanes(tile, *staging, height, width, item_filters, *unfolding)
                candidates.append(Estimate(schedule, cycles + staging_cycles(workload, schedule) + _packing(workload)))
    return cheapest(candidates) if candidates else None


def _packing(workload: Workload) -> float:
    """Return the cycles that a one-shot call spends on a weight that is not yet in the order of `pack_filters`."""
    if workload.prepared or (workload.kernel_layout == "OI" + workload.space and not workload.transposed):
        return 0
    weights = workload.out_channels * workload.group_inputs * workload.taps
    by_phase = _PHASE_ORDER_CYCLES if workload.transposed and max(workload.strides) > 1 else 0
    return packing_cycles(workload, weights * workload.dtype.itemsize) + weights * by_phase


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
    )


def _bands(workload: Workload, phase: _Phase, tile: Tile) -> list[tuple[int, int]]:
    """Return the (height, width) of each band to try. A band is whole rows, or whole tiles of one row."""
    columns, bands = tile.width(workload.dtype), []
    for pixels in [min(columns * tiles, _MOST_BAND_PIXELS) for tiles in _BAND_TILES]:
        if phase.width > pixels:
            bands.append((1, min(phase.width, round_up(balanced(phase.width, pixels), columns))))
        else:
            bands.append((balanced(phase.height, pixels // phase.width), phase.width))
    if phase.halo_height and phase.width > _TALL_BAND_TILES * columns:  # Single rows would restage the halo often.
        bands += [(balanced(phase.height, rows), _TALL_BAND_TILES * columns) for rows in _TALL_BAND_ROWS]
    return list(dict.fromkeys(bands))


def _cuts(total: int, band: int) -> list[tuple[int, int]]:
    """Return the size and the count of the whole bands along an axis, and of the last one if it is shorter."""
    count, rest = divmod(total, band)
    return [(band, count), (rest, 1)] if rest else [(band, count)]


def _image_cycles(workload: Workload, phase: _Phase, tile: Tile, height: int, width: int) -> tuple[float, int]:
    """Return the cycles of all the bands, and how many tiles of filters a work item should take."""
    cycles = sum(
        down * across * _band_cycles(workload, phase, tile, rows, columns)
        for rows, down in _cuts(phase.height, height)
        for columns, across in _cuts(phase.width, width)
    )
    filters = ceil_div(workload.group_outputs, tile.rows) * phase.sharing
    planes = max(1, workload.batch) * workload.groups * phase.depth * phase.stagings
    bands = planes * ceil_div(phase.height, height) * ceil_div(phase.width, width)
    least = cpu_model(workload.target).item_cycles * filters / _band_cycles(workload, phase, tile, height, width)
    item_filters = balanced(filters, max(least, ceil_div(filters, ceil_div(_ENOUGH_BANDS, bands))))
    if bands == 1 and item_filters < filters:  # Every thread that takes some of the filters stages the band again.
        cycles += _staging(workload, phase, tile.lanes(workload.dtype), height, width)
    return cycles * planes, item_filters


def _strided_cycles(step: int) -> float:
    """Return the cycles to move one of some elements that lie `step` apart. Cache lines add up to two cycles."""
    return _STRIDED_CYCLES + min(step / _LINE_ELEMENTS, 2)


def _staging(workload: Workload, phase: _Phase, lanes: int, height: int, width: int) -> float:
    """Return the cycles to stage one band."""
    step = phase.in_step
    per_cell = _STAGE_CYCLES[step] / lanes if step in _STAGE_CYCLES else _strided_cycles(step)
    if workload.taps > 1:
        per_cell += 1 / lanes
    return phase.planes * (height + phase.halo_height) * (_ROW_CYCLES + (width + phase.halo_width) * per_cell)


def _band_cycles(workload: Workload, phase: _Phase, tile: Tile, height: int, width: int) -> float:
    cpu, lanes, columns = cpu_model(workload.target), tile.lanes(workload.dtype), tile.width(workload.dtype)
    filters, pitch = ceil_div(workload.group_outputs, tile.rows), width + phase.halo_width
    rows = workload.group_outputs / filters
    length = height * width if width % columns == 0 else (height - 1) * pitch + width
    full_tiles, last_vectors = divmod(ceil_div(length, lanes), tile.vectors)
    last_step = step_cycles(cpu, tile.rows, last_vectors) if last_vectors else 0
    sums = phase.steps * (full_tiles * step_cycles(cpu, rows, tile.vectors) + last_step)
    staged_bytes = phase.elements(height, width) * workload.dtype.itemsize
    if phase.halo_width:
        sums *= _UNALIGNED_SLOWDOWN
    if staged_bytes > cpu.l1_bytes:  # Taps that share a plane share its cache lines.
        has_halo = phase.halo_height or phase.halo_width
        sums *= 1 + (_L1_MISS_PENALTY * min(1, phase.planes / phase.steps) if has_halo else _STREAM_PENALTY)
    sums *= 1 + max(0, min(1, staged_bytes / cpu.l2_bytes - 0.5)) / 2  # Past half of L2, add up to a half.
    split_tiles = 0 if pitch == width or width % columns == 0 else min(full_tiles, height)  # These span two rows.
    stores = _PARTIAL_STORE_CYCLES * rows * (2 * split_tiles + (1 if length % lanes else 0))
    if phase.out_step > 1:
        stores = rows * height * width * _strided_cycles(phase.out_step)
    weight_bytes = workload.group_outputs * phase.steps * workload.dtype.itemsize
    per_byte = _L3_CYCLES_PER_BYTE if weight_bytes > cpu.l2_bytes / 2 else _L2_CYCLES_PER_BYTE
    restart = _CHANNEL_CYCLES * workload.group_outputs + weight_bytes * per_byte
    per_filter = sums + TILE_CYCLES * (full_tiles + (1 if last_vectors else 0)) + stores
    return (
        phase.sharing * filters * per_filter + _staging(workload, phase, lanes, height, width) + restart + _BAND_CYCLES
    )
