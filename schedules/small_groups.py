"""Schedules for depthwise convolution, and for groups with few channels."""

import dataclasses
import math
from functools import lru_cache

from topi.core.attributes import ceil_div
from topi.core.encoding import encoding_of, is_encoded
from topi.core.workload import Workload
from topi.schedules import panels
from topi.schedules.conv import GroupLanes, SlidingRows
from topi.schedules.cost import ITEM_CYCLES, Estimate, balanced, cheapest, data_bytes, staging_cycles
from topi.schedules.tiles import Tile, vector_unit

_SLIDING_ROWS = 8


def _vector_sizes(workload: Workload) -> list[int]:
    """The target's, and the narrower ones that suit small blocks and narrow images."""
    return [size for size in (64, 32, 16) if size <= workload.target.vector_bytes]


@lru_cache(maxsize=256)
def group_lanes(workload: Workload) -> Estimate | None:
    """None if the groups do not tile any vector."""
    estimates = [_group_lanes(workload, size) for size in _vector_sizes(workload)] if workload.groups > 1 else []
    return cheapest(filter(None, estimates)) if any(estimates) else None


def _group_lanes(workload: Workload, vector_bytes: int) -> Estimate | None:
    unit, lanes = vector_unit(workload.target), vector_bytes // workload.dtype.itemsize
    encoding = encoding_of(workload, whole_words=False)
    inputs = workload.group_inputs // encoding.pack  # in elements, which may be words of channels
    shuffles = inputs > 1 and workload.group_outputs < lanes
    tile = dataclasses.replace(unit.shuffle_tile if shuffles else unit.channel_tile, vector_bytes=vector_bytes)
    schedule = GroupLanes(tile)
    if schedule.objection(workload):
        return None
    stage_data, block = not schedule.reads_in_place(workload), workload.data_view.block("C")
    stage_data = stage_data or (workload.eight_bit and not is_encoded(workload, encoding))
    vectors = ceil_div(workload.out_channels, lanes)
    run = vectors if stage_data or not block else block * workload.group_outputs // (workload.group_inputs * lanes)
    if run < tile.vectors:
        tile = dataclasses.replace(tile, vectors=run) if run > 1 or shuffles else Tile(8, 1, vector_bytes)
    count = ceil_div(vectors, tile.vectors)

    def tile_cost(rows: float, taps: int) -> float:
        step = max(4, (rows + 1) * tile.vectors * (0.6 if shuffles else 0.55))
        return count * (taps * (inputs * step + 1) + 1.5 * panels.TILE_OVERHEAD)

    tiles, cycles, pad = panels.sweep(workload, tile.rows, stage_data, tile_cost)
    # Go the way that memory goes: along the channels of a few tiles' pixels, or along a block's pixels.
    by_block = run < vectors
    streams = workload.data_layout.dimensions[-1].factor is None and not (by_block or workload.transposed)
    item_tiles = balanced(
        tiles, min(panels.MOST_ITEM_TILES, max(8, ITEM_CYCLES * tiles / cycles * (count if by_block else 0.5)))
    )
    schedule = GroupLanes(
        tile,
        stage_data=stage_data,
        stage_out=workload.out_view.step("C") != 1,
        pad=pad,
        strip=item_tiles if by_block else 1 if workload.taps <= math.prod(workload.strides) * 4 else 8,
        item_tiles=item_tiles,
        item_panels=balanced(count, ITEM_CYCLES * count * tiles / (cycles * item_tiles)) if by_block else count,
        panels_outermost=by_block,
        # A depthwise tile is so short that prefetching pays only for data that comes from memory.
        prefetch=streams and data_bytes(workload) > (2 if workload.group_inputs > 1 else 16) * unit.l2_bytes,
    )
    packed_bytes = workload.out_channels * inputs * workload.taps * workload.dtype.itemsize
    return Estimate(
        schedule, cycles + staging_cycles(workload, schedule) + panels.packing_cycles(workload, packed_bytes)
    )


@lru_cache(maxsize=256)
def sliding_rows(workload: Workload) -> Estimate | None:
    """None if the kernel cannot slide over this workload."""
    _, height, width = workload.windows
    row_bytes = width.out_size * workload.dtype.itemsize
    sizes = _vector_sizes(workload)
    tile = Tile(_SLIDING_ROWS, 1, 32 if sizes[0] == 64 and row_bytes <= 32 else sizes[0])
    if SlidingRows(tile).objection(workload):
        return None
    lanes, spacing = tile.lanes(workload.dtype), min(height.dilation if height.kernel > 1 else 1, height.out_size)
    tiles = spacing * ceil_div(ceil_div(height.out_size, spacing), tile.rows)
    rows = height.out_size / tiles
    loads = ((rows - 1) * height.stride + height.kernel) * (1.2 if width.stride == 1 else 3)
    step = max(rows * height.kernel / 2, loads, 4 * height.kernel) + height.kernel + 4
    stores = rows * (1 if width.out_size >= lanes else 5) if workload.out_view.step("W") == 1 else 0
    tile_cycles = ceil_div(width.out_size, lanes) * (workload.group_inputs * width.kernel * step + stores + 25)
    schedule = SlidingRows(
        tile,
        stage_data=workload.data_view.step("W") != 1,
        stage_out=workload.out_view.step("W") != 1,
        item_planes=max(1, math.floor(ITEM_CYCLES / 2 / (tiles * tile_cycles))),
        item_tiles=balanced(tiles, ITEM_CYCLES / 2 / tile_cycles),
        prefetch=data_bytes(workload) > 4 * vector_unit(workload.target).l2_bytes,
    )
    planes = max(1, workload.batch) * workload.out_channels
    # Where a load could leave the array, at its first and last corner, it goes lane by lane.
    corners = 2 * workload.group_outputs * workload.group_inputs * width.kernel * loads * lanes * 3
    return Estimate(schedule, planes * tiles * tile_cycles + corners + staging_cycles(workload, schedule))
