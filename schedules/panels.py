"""Channel-lanes schedules: chunks of weights, strips of tiles, and what to stage."""

import itertools
import math

from topi.core.attributes import ceil_div, round_up
from topi.core.workload import Workload
from topi.schedules.conv import ChannelLanes
from topi.schedules.cost import ITEM_CYCLES, Estimate, balanced, tile_cycles
from topi.schedules.tiles import vector_unit

# Planning lists every tap of every region in Python; past this many, padding the image is cheaper.
_MOST_LISTED_TAPS = 20_000
# Bounds the tables that list an item's pixels.
_MOST_ITEM_TILES = 256
_TILE_OVERHEAD = 40
_TRANSPOSE_CYCLES_A_BYTE = 0.2
_COPY_CYCLES_A_BYTE = 0.1
_LAUNCH_CYCLES = 8000


def channel_lanes(workload: Workload) -> Estimate:
    unit, itemsize = vector_unit(workload.target), workload.dtype.itemsize
    tile, batch = unit.channel_tile, max(1, workload.batch)
    width, inputs = tile.width(workload.dtype), workload.group_inputs
    panels = workload.groups * ceil_div(workload.group_outputs, width)
    in_bytes = batch * workload.in_channels * math.prod(workload.in_size) * itemsize
    out_bytes = batch * workload.out_channels * math.prod(workload.out_size) * itemsize
    weight_bytes = panels * width * inputs * workload.taps * itemsize

    # With few channels, a run along the kernel's width reads a planar image well enough.
    stage_data = workload.data_view.step("C") != 1 and (inputs > 4 or workload.taps == 1)
    stage_out = workload.out_view.step("C") != 1 and workload.out_channels > 1
    staged = [size for size, stage in [(in_bytes, stage_data), (out_bytes, stage_out)] if stage]
    overhead = sum(size * _TRANSPOSE_CYCLES_A_BYTE + _LAUNCH_CYCLES for size in staged)
    if not workload.prepared:
        by_rows = workload.kernel_layout.dimensions[-1].axis == "O"
        overhead += weight_bytes * (2 * _COPY_CYCLES_A_BYTE if by_rows else 3 * _TRANSPOSE_CYCLES_A_BYTE) + _LAUNCH_CYCLES

    tiles, cycles = _sums(workload, pad=False)
    padded_tiles, padded_cycles = _sums(workload, pad=True)
    padded_bytes = batch * workload.in_channels * math.prod(w.padded().size for w in workload.windows) * itemsize
    padded_cycles += padded_bytes * _COPY_CYCLES_A_BYTE * (2 - stage_data) + _LAUNCH_CYCLES * (not stage_data)
    pad = padded_cycles < cycles
    if pad:
        tiles, cycles = padded_tiles, padded_cycles

    chunk_channels = round_up(balanced(inputs, unit.chunk_bytes / (workload.taps * width * itemsize)), 4)
    # An item's pixels stay in L2 while every panel passes over them.
    tile_bytes = tile.rows * inputs * itemsize * min(workload.taps, math.prod(workload.strides))
    item_tiles = balanced(tiles, min(_MOST_ITEM_TILES, max(16, unit.l2_bytes / 4 / tile_bytes)))
    panel_cycles = cycles / panels / tiles
    if weight_bytes <= unit.l2_bytes // 4:
        item_tiles = min(item_tiles, max(8, int(ITEM_CYCLES / (panel_cycles * panels))))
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
        pixels = max(1, workload.batch) * math.prod(span.count for span in region)
        count = ceil_div(pixels, tile.rows)
        steps = workload.group_inputs * math.prod(len(span.taps) for span in region)
        step = whole * tile_cycles(pixels / count, tile.vectors) + (rest and tile_cycles(tile.rows, rest))
        tiles += count
        cycles += count * (steps * step + _TILE_OVERHEAD * (whole + (rest > 0))) + 8 * pixels * partial
    return tiles, cycles * workload.groups
