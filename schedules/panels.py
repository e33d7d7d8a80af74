"""Channel-lanes schedules: chunks of weights, strips of tiles, and what to stage."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.encoding import encoding_of, is_encoded
from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, ChannelLanes
from topi.schedules.cost import (
    COPY_CYCLES_A_BYTE,
    ITEM_CYCLES,
    LAUNCH_CYCLES,
    TRANSPOSE_CYCLES_A_BYTE,
    Estimate,
    balanced,
    cheapest,
    data_bytes,
    skipped_share,
    staging_cycles,
    tile_cycles,
)
from topi.schedules.tiles import Tile, vector_unit

# Planning lists every tap of every region in Python; past this many, padding the image is cheaper.
_MOST_LISTED_TAPS = 40_000
# Bounds the tables that list an item's pixels.
MOST_ITEM_TILES = 256
TILE_OVERHEAD = 40
# A single row needs this many sums to keep two multiply-add units busy.
_ROW_VECTORS = 8
_SMALL_PLANE = 100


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


class Sweep(NamedTuple):
    """The pixels of a workload in tiles, and what it costs to pass every panel over them."""

    tiles: int
    cycles: float
    pad: bool


def _listed_taps(window: Window) -> int:
    """An upper bound: a span begins wherever a tap enters or leaves the input."""
    edge_outputs = ceil_div(sum(window.margins()), 1 if window.transposed else window.stride)
    return (min(edge_outputs + 1, 2 * window.kernel, window.out_size) + 1) * window.kernel


def sweep(workload: Workload, rows: int, stage_data: bool, tile_cost: Callable[[float, int], float]) -> Sweep:
    """Skips the taps on padding, or pads if that is cheaper. `tile_cost(rows, taps)` covers every panel."""
    options = []
    for pad in (False, True):
        if not pad and math.prod(map(_listed_taps, workload.windows)) > _MOST_LISTED_TAPS:
            continue
        spans = [window.phases() if pad else window.spans() for window in workload.windows]
        tiles, cycles = 0, 0.0
        for region in itertools.product(*spans):
            pixels = max(1, workload.batch) * math.prod(span.length for span in region)
            count = ceil_div(pixels, rows)
            tiles += count
            cycles += count * tile_cost(pixels / count, math.prod(len(span.taps) for span in region))
        if pad:
            growth = math.prod(window.padded().size / window.size for window in workload.windows)
            cycles += data_bytes(workload) * growth * COPY_CYCLES_A_BYTE * (2 - stage_data) + LAUNCH_CYCLES
        options.append(Sweep(tiles, cycles, pad))
    return min(options, key=lambda option: option.cycles)


def packing_cycles(workload: Workload, packed_bytes: int) -> float:
    if workload.prepared:
        return 0
    by_rows = workload.kernel_layout.dimensions[-1].axis == "O"
    return packed_bytes * (2 * COPY_CYCLES_A_BYTE if by_rows else 4 * TRANSPOSE_CYCLES_A_BYTE) + LAUNCH_CYCLES


def _estimate(workload: Workload, stage_data: bool) -> Estimate:
    unit = vector_unit(workload.target)
    main, lanes = unit.channel_tile, unit.channel_tile.lanes(workload.dtype)
    if not workload.space and workload.batch == 1 and workload.out_channels >= _ROW_VECTORS * lanes:
        return _estimate_tile(workload, stage_data, Tile(1, _ROW_VECTORS, main.vector_bytes))
    vectors = ceil_div(workload.group_outputs, lanes)
    usual = _estimate_tile(workload, stage_data, main if vectors > 1 else unit.narrow_tile)
    if vectors % main.vectors == 0 or vectors == 1 or workload.dtype.kind != "f":
        return usual
    # A last panel that is not full runs well below the peak, which may repay compiling a second kernel.
    wide = _estimate_tile(workload, stage_data, unit.wide_tile)
    return wide if wide.cycles < 0.97 * usual.cycles else usual


def _estimate_tile(workload: Workload, stage_data: bool, tile: Tile) -> Estimate:
    unit, itemsize, encoding = vector_unit(workload.target), workload.dtype.itemsize, encoding_of(workload)
    inputs = ceil_div(workload.group_inputs, encoding.pack)  # in elements, which may be words of channels
    stage_data = stage_data or (workload.eight_bit and not is_encoded(workload, encoding))
    lanes = tile.lanes(workload.dtype)
    whole, rest = divmod(ceil_div(workload.group_outputs, lanes), tile.vectors)
    panels, width = workload.groups * (whole + (rest > 0)), tile.width(workload.dtype)
    weight_bytes = panels * width * inputs * workload.taps * itemsize

    def tile_cost(rows: float, taps: int) -> float:
        step = whole * tile_cycles(rows, tile.vectors) + (rest and 1.2 * tile_cycles(tile.rows, rest))
        partial_stores = 8 * rows * (workload.group_outputs % lanes > 0)
        return workload.groups * (taps * inputs * step + partial_stores) + panels * (TILE_OVERHEAD + 2 * taps)

    tiles, cycles, pad = sweep(workload, tile.rows, stage_data, tile_cost)
    most_channels = min(unit.chunk_bytes / (width * itemsize), MOST_TERMS) / workload.taps
    if not stage_data and workload.data_view.block("C") and workload.taps == 1:
        # Each block is a stream of its own, and the prefetchers follow only so many.
        most_channels = min(most_channels, 64)
        cycles *= 1.3 if skipped_share(workload) > 1 else 1.07
    # An item's pixels stay in L2 while every panel passes over them.
    tile_bytes = tile.rows * inputs * itemsize * min(workload.taps, math.prod(workload.strides))
    item_tiles = balanced(tiles, min(MOST_ITEM_TILES, max(16, unit.l2_bytes / 4 / tile_bytes)))
    if weight_bytes <= unit.l2_bytes // 4:
        item_tiles = min(item_tiles, max(12, int(ITEM_CYCLES * tiles / cycles)))
    # The planes of a small image stay in L1 while single cells are written to them.
    scatters, pixels = workload.out_view.step("C") != 1 and workload.out_channels > 1, math.prod(workload.out_size)
    small = scatters and bool(workload.space) and pixels <= _SMALL_PLANE and workload.out_view.step("W") == 1
    cycles += small * max(1, workload.batch) * pixels * workload.out_channels
    out_bytes = max(1, workload.batch) * pixels * workload.out_channels * itemsize
    schedule = ChannelLanes(
        tile,
        stage_data=stage_data,
        stage_out=scatters and not small,
        pad=pad,
        chunk_channels=round_up(balanced(inputs, most_channels), 4) * encoding.pack,
        strip=item_tiles,
        item_tiles=item_tiles,
        item_panels=balanced(panels, ITEM_CYCLES * panels * tiles / (cycles * item_tiles)),
        panels_outermost=data_bytes(workload) < min(weight_bytes - out_bytes, unit.l2_bytes // 2),
    )
    return Estimate(schedule, cycles + staging_cycles(workload, schedule) + packing_cycles(workload, weight_bytes))
