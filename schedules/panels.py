"""Channel-lanes schedules: chunks of weights, strips of tiles, and what to stage."""

import dataclasses
import itertools
import math

from topi.core.attributes import ceil_div, round_up
from topi.core.workload import Workload
from topi.schedules.conv import ChannelLanes
from topi.schedules.cost import ITEM_CYCLES, Estimate, balanced, cheapest, tile_cycles
from topi.schedules.tiles import vector_unit

# Planning lists every tap of every region in Python; past this many, padding the image is cheaper.
_MOST_LISTED_TAPS = 20_000
# Bounds the tables that list an item's pixels.
_MOST_ITEM_TILES = 256
_TILE_OVERHEAD = 40
_TRANSPOSE_CYCLES_A_BYTE = 0.25
_COPY_CYCLES_A_BYTE = 0.1
_LAUNCH_CYCLES = 8000


def general(workload: Workload) -> Estimate:
    """Reads the data in place if its channels are consecutive, and else a channels-last copy."""
    return _estimate(workload, stage_data=workload.data_view.step("C") != 1)


def stem(workload: Workload) -> Estimate:
    """With few channels, runs along the kernel's width read any layout in place."""
    return _estimate(workload, stage_data=False)


def pointwise(workload: Workload) -> Estimate:
    """A 1x1 kernel uses a pixel once a panel, so it may pay to gather each pixel's channels first."""
    return cheapest([general(workload), _estimate(workload, stage_data=True)])


def spatial_pack(workload: Workload) -> Estimate:
    """The schedule for a single image, so one schedule and one packing serve every batch size."""
    return general(dataclasses.replace(workload, batch=1))


def _estimate(workload: Workload, stage_data: bool) -> Estimate:
    unit, itemsize = vector_unit(workload.target), workload.dtype.itemsize
    tile, batch = unit.channel_tile, max(1, workload.batch)
    width, inputs = tile.width(workload.dtype), workload.group_inputs
    panels = workload.groups * ceil_div(workload.group_outputs, width)
    in_bytes = batch * workload.in_channels * math.prod(workload.in_size) * itemsize
    out_bytes = batch * workload.out_channels * math.prod(workload.out_size) * itemsize
    weight_bytes = panels * width * inputs * workload.taps * itemsize

    stage_out = workload.out_view.step("C") != 1 and workload.out_channels > 1
    skipped = math.prod(window.stride for window in workload.windows if window.skips_cells)
    overhead = stage_out * (out_bytes * _TRANSPOSE_CYCLES_A_BYTE + _LAUNCH_CYCLES)
    if stage_data:
        gathers = skipped > 1 and workload.data_view.step("C") != 1
        overhead += in_bytes / skipped * _TRANSPOSE_CYCLES_A_BYTE * (1 + 2 * gathers) + _LAUNCH_CYCLES
    if not workload.prepared:
        by_rows = workload.kernel_layout.dimensions[-1].axis == "O"
        overhead += (
            weight_bytes * (2 * _COPY_CYCLES_A_BYTE if by_rows else 4 * _TRANSPOSE_CYCLES_A_BYTE) + _LAUNCH_CYCLES
        )

    tiles, cycles = _sums(workload, pad=False)
    padded_tiles, padded_cycles = _sums(workload, pad=True)
    padded_bytes = batch * workload.in_channels * math.prod(w.padded().size for w in workload.windows) * itemsize
    padded_cycles += padded_bytes * _COPY_CYCLES_A_BYTE * (2 - stage_data) + _LAUNCH_CYCLES * (not stage_data)
    pad = padded_cycles < cycles
    if pad:
        tiles, cycles = padded_tiles, padded_cycles

    most_channels = unit.chunk_bytes / (workload.taps * width * itemsize)
    if not stage_data and workload.data_view.block("C") and workload.taps == 1:
        # Each block is a stream of its own, and the prefetchers follow only so many.
        most_channels = min(most_channels, 128)
        cycles *= 1.3 if skipped > 1 else 1.07
    chunk_channels = round_up(balanced(inputs, most_channels), 4)
    # An item's pixels stay in L2 while every panel passes over them.
    tile_bytes = tile.rows * inputs * itemsize * min(workload.taps, math.prod(workload.strides))
    item_tiles = balanced(tiles, min(_MOST_ITEM_TILES, max(16, unit.l2_bytes / 4 / tile_bytes)))
    panel_cycles = cycles / panels / tiles
    if weight_bytes <= unit.l2_bytes // 4:
        item_tiles = min(item_tiles, max(12, int(ITEM_CYCLES / (panel_cycles * panels))))
    schedule = ChannelLanes(
        tile,
        stage_data=stage_data,
        stage_out=stage_out,
        pad=pad,
        chunk_channels=chunk_channels,
        strip=item_tiles,
        item_tiles=item_tiles,
        item_panels=balanced(panels, max(1, ITEM_CYCLES / (panel_cycles * item_tiles))),
        panels_outermost=weight_bytes > in_bytes and in_bytes <= unit.l2_bytes // 2,
    )
    return Estimate(schedule, cycles + overhead)


def _sums(workload: Workload, pad: bool) -> tuple[int, float]:
    """The tiles that cover the pixels, and the cycles that their sums take."""
    spans = [window.phases() if pad else window.spans() for window in workload.windows]
    if not pad and math.prod(sum(len(span.taps) + 1 for span in axis) for axis in spans) > 2 * _MOST_LISTED_TAPS:
        return 1, math.inf
    tile = vector_unit(workload.target).channel_tile
    whole, rest = divmod(ceil_div(workload.group_outputs, tile.lanes(workload.dtype)), tile.vectors)
    partial = workload.group_outputs % tile.lanes(workload.dtype) > 0
    tiles, cycles = 0, 0.0
    for region in itertools.product(*spans):
        pixels = max(1, workload.batch) * math.prod(span.length for span in region)
        count = ceil_div(pixels, tile.rows)
        steps = workload.group_inputs * math.prod(len(span.taps) for span in region)
        step = whole * tile_cycles(pixels / count, tile.vectors) + (rest and tile_cycles(tile.rows, rest))
        tiles += count
        cycles += count * (steps * step + _TILE_OVERHEAD * (whole + (rest > 0))) + 8 * pixels * partial
    return tiles, cycles * workload.groups
