"""The schedules and the estimates of the channel-lanes kernel."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from topi.core.attributes import ceil_div, round_up
from topi.core.window import Window
from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, ChannelLanes, Schedule
from topi.schedules.cost import common
from topi.schedules.cost.common import Estimate, balanced, cheapest, data_bytes, staging_cycles, step_cycles
from topi.schedules.encoding import is_encoded
from topi.schedules.pairs import PairedChannels
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile
from topi.schedules.winograd import DirectOnWinograd, Winograd

MOST_ITEM_TILES = 256  # This bounds the tables that list a work item's pixels.
_LEAST_CACHED_TILES = 16  # A work item takes this many tiles even if their input overflows its share of L2.
_LEAST_ITEM_TILES = 12  # A work item that is shortened to balance the threads keeps this many tiles.
_MOST_LISTED_TAPS = 40_000  # Planning lists each region's taps in Python. Past this many, padding is cheaper.
_MOST_BLOCKED_CHANNELS = 64  # Each block of channels is a stream of its own, and prefetchers follow only a few.
_SMALL_PLANE = 100  # Output planes of this many pixels stay in L1 while single elements are written to them.
_TILE_CYCLES = 40  # Starting a tile and storing its sums costs this much.
_TAP_CYCLES = 2  # Moving a tile to its next tap costs this much.
_PARTIAL_STORE_CYCLES = 8  # Storing a vector that is only partly filled costs this much.
_PARTIAL_PANEL_SLOWDOWN = 1.2  # A last panel that is narrower than the tile runs below the peak.
_BLOCKED_SLOWDOWN = 1.07  # A 1x1 kernel that reads blocked data in place waits for its many streams.
_STRIDED_BLOCKED_SLOWDOWN = 1.3  # It waits longer if it also skips pixels.
_SHUFFLE_COST = 1 / 3  # Shuffling a row's channels costs this share of one paired product.
_STEP_COST = 1  # The rest of a paired step costs as much as this many products.
_PAIRING_CYCLES = 15  # Finding the pairs costs this much for each weight.
_PACKING_COPIES = 2  # Packing weights whose last axis is O costs as much as this many copies.
_PACKING_TRANSPOSES = 4  # Packing any other weights costs as much as this many transposes.


def general(workload: Workload) -> Estimate:
    """Read the data in place if its channels are consecutive or close, and otherwise from a channels-last copy."""
    return _estimate(workload, stage_data=workload.data_view.step("C") != 1 and not _has_small_planes(workload))


def _has_small_planes(workload: Workload) -> bool:
    """Return whether a 1x1 kernel reads planes so small that its steps from channel to channel are prefetched."""
    is_planar = bool(workload.space) and workload.data_layout == f"NC{workload.space}"
    is_float = workload.data_dtype == workload.dtype and workload.dtype.kind == "f"
    return is_planar and is_float and workload.taps == 1 and math.prod(workload.in_size) <= _SMALL_PLANE


def stem(workload: Workload) -> Estimate:
    """Read data of few channels in place, in any layout, by running along the kernel's width."""
    return _estimate(workload, stage_data=False)


def pointwise(workload: Workload) -> Estimate:
    """Also try copying the data to channels-last first, since a 1x1 kernel reads a pixel only once for each panel."""
    return cheapest([general(workload), _estimate(workload, stage_data=True)])


@lru_cache(maxsize=256)
def paired(workload: Workload) -> Estimate | None:
    """Pair the input channels for vpmaddubsw. Return None if the kernel does not apply."""
    tiles = cpu_model(workload.target).paired_tiles
    if not tiles or PairedChannels(tiles[0]).unsupported_reason(workload):
        return None
    tile = next((tile for tile in tiles if tile.width(workload.dtype) >= workload.group_outputs), tiles[-1])
    # A merged group costs as much as one of its parts would, if that filled the vector.
    merged = PairedChannels(tile).merged_groups(workload)
    alike = replace(workload, groups=workload.groups // merged, in_channels=workload.in_channels // merged)
    schedule: Any
    schedule, cycles = _estimate_tile(alike, not workload.data_view.is_whole("C"), tile, PairedChannels)
    if merged > 1:
        schedule = replace(schedule, chunk_channels=merged * schedule.chunk_channels)
    cycles *= 1 + (_SHUFFLE_COST + _STEP_COST / tile.rows) / tile.vectors
    pairing = 0 if workload.prepared else _PAIRING_CYCLES * math.prod(workload.weight_shape)
    return Estimate(schedule, cycles + pairing)


def refitted(schedule: Schedule, workload: Workload) -> Schedule:
    """Return a schedule that was chosen for another size, with work items to suit this one. Only this kernel's vary."""
    if type(schedule) not in (ChannelLanes, DirectOnWinograd):
        return schedule
    own = _estimate_tile(workload, schedule.stage_data, schedule.tile).schedule
    return replace(schedule, **{name: value for name, value in vars(own).items() if name != "chunk_channels"})


def on_winograd(workload: Workload, packed_for: Winograd) -> Estimate:
    """Sum directly, over the weights as they were packed for a schedule of Winograd's."""
    schedule, cycles = _estimate_tile(workload, workload.data_view.step("C") != 1, packed_for.tile)
    return Estimate(DirectOnWinograd(**vars(schedule), packed_for=packed_for), cycles)


def _listed_taps(window: Window) -> int:
    """Return an upper bound on the taps that planning lists. A span begins wherever a tap enters or leaves the data."""
    edge_outputs = ceil_div(sum(window.margins()), 1 if window.transposed else window.stride)
    return (min(edge_outputs + 1, 2 * window.kernel, window.out_size) + 1) * window.kernel


def sweep(
    workload: Workload, rows: int, stage_data: bool, tile_cost: Callable[[float, int], float]
) -> tuple[float, bool, int]:
    """Cover the output's pixels with tiles of `rows`, and return the cycles, whether to pad, and the tile count.

    Padding the data competes with skipping the taps on the padding. `tile_cost(rows, taps)` covers every panel.
    """
    cpu, options = cpu_model(workload.target), []
    can_skip = math.prod(map(_listed_taps, workload.windows)) <= _MOST_LISTED_TAPS
    for pad in (False, True) if can_skip else (True,):
        spans = [window.phases() if pad else window.spans() for window in workload.windows]
        tiles, cycles = 0, 0.0
        for region in itertools.product(*spans):
            pixels = max(1, workload.batch) * math.prod(span.length for span in region)
            count = ceil_div(pixels, rows)
            tiles += count
            cycles += count * tile_cost(pixels / count, math.prod(len(span.taps) for span in region))
        if pad:
            growth = math.prod(window.padded().size / window.size for window in workload.windows)
            copies = 1 if stage_data else 2  # Staged data already pays for one copy.
            cycles += data_bytes(workload) * growth * cpu.copy_cycles_per_byte * copies + cpu.launch_cycles
        options.append((cycles, pad, tiles))
    return min(options)


def packing_cycles(workload: Workload, packed_bytes: int) -> float:
    if workload.prepared:
        return 0
    cpu = cpu_model(workload.target)
    if workload.kernel_layout.dimensions[-1].axis == "O":
        return packed_bytes * (_PACKING_COPIES * cpu.copy_cycles_per_byte) + cpu.launch_cycles
    return packed_bytes * (_PACKING_TRANSPOSES * cpu.transpose_cycles_per_byte) + cpu.launch_cycles


def _estimate(workload: Workload, stage_data: bool) -> Estimate:
    cpu = cpu_model(workload.target)
    tile, lanes = cpu.channel_tile, cpu.channel_tile.lanes(workload.dtype)
    if not workload.space and workload.batch == 1 and workload.out_channels >= cpu.row_tile.vectors * lanes:
        return _estimate_tile(workload, stage_data, cpu.row_tile)
    vectors = ceil_div(workload.group_outputs, lanes)
    usual = _estimate_tile(workload, stage_data, tile if vectors > 1 else cpu.narrow_tile)
    if vectors % tile.vectors == 0 or vectors == 1 or not (workload.dtype.kind == "f" or workload.requantizes):
        return usual
    other = _estimate_tile(workload, stage_data, cpu.slim_tile if workload.requantizes else cpu.wide_tile)
    return common.best_tile(usual, other)


def _joins_taps(workload: Workload) -> bool:
    is_plain = workload.groups == 1 and workload.dtype.kind == "f" and not workload.data_view.block("C")
    return is_plain and workload.windows[2].dilation == 1 and not workload.transposed


def _estimate_tile(
    workload: Workload, stage_data: bool, tile: Tile, kind: type[ChannelLanes] = ChannelLanes
) -> Estimate:
    cpu, itemsize, encoding = cpu_model(workload.target), workload.dtype.itemsize, kind(tile).encoding(workload)
    inputs = ceil_div(workload.group_inputs, encoding.pack)  # An 8-bit kernel counts words of several channels.
    stage_data = stage_data or not is_encoded(workload, encoding)
    lanes, width = tile.lanes(workload.dtype), tile.width(workload.dtype)
    full_panels, last_vectors = divmod(ceil_div(workload.group_outputs, lanes), tile.vectors)
    panels = workload.groups * ceil_div(workload.group_outputs, width)
    weight_bytes = panels * width * inputs * workload.taps * itemsize
    last_step = _PARTIAL_PANEL_SLOWDOWN * step_cycles(cpu, tile.rows, last_vectors, encoding.dot) if last_vectors else 0
    partial_store = _PARTIAL_STORE_CYCLES if workload.group_outputs % lanes else 0
    per_tile = _TILE_CYCLES + common.requantizing_cycles(workload, tile)
    # Taps along the width that lie one after another make one segment.
    joined = workload.windows[2].kernel if _joins_taps(workload) else 1

    def tile_cost(rows: float, taps: int) -> float:
        sums = taps * inputs * (full_panels * step_cycles(cpu, rows, tile.vectors, encoding.dot) + last_step)
        return workload.groups * (sums + partial_store * rows) + panels * (per_tile + _TAP_CYCLES * taps / joined)

    cycles, pad, tiles = sweep(workload, tile.rows, stage_data, tile_cost)
    most_channels = min(cpu.chunk_bytes / (width * itemsize), MOST_TERMS) / workload.taps
    if not stage_data and workload.data_view.block("C") and workload.taps == 1:
        most_channels = min(most_channels, _MOST_BLOCKED_CHANNELS)
        cycles *= _STRIDED_BLOCKED_SLOWDOWN if common.subsampling(workload) > 1 else _BLOCKED_SLOWDOWN
    # A work item's input stays in a quarter of L2 while every panel passes over it.
    tile_bytes = tile.rows * inputs * itemsize * min(workload.taps, math.prod(workload.strides))
    item_tiles = balanced(tiles, min(MOST_ITEM_TILES, max(_LEAST_CACHED_TILES, cpu.l2_bytes / 4 / tile_bytes)))
    if weight_bytes <= cpu.l2_bytes // 4:  # The weights stay in cache too, so short items lose nothing.
        item_tiles = min(item_tiles, max(_LEAST_ITEM_TILES, int(common.item_cycles(cpu, cycles) * tiles / cycles)))
        if tiles > item_tiles:  # Two threads cannot share three items evenly.
            item_tiles = ceil_div(tiles, round_up(ceil_div(tiles, item_tiles), 2))
    # Threads that share a pixel's channels share its cache lines too, so that cut is the last resort.
    panel_item_cycles = common.item_cycles(cpu, cycles) if tiles <= item_tiles else cpu.item_cycles
    pixels = math.prod(workload.out_size)
    outputs = max(1, workload.batch) * pixels * workload.out_channels
    stage_out = workload.out_view.step("C") != 1 and workload.out_channels > 1
    # One small image does not repay the launch that staging its result takes.
    if stage_out and workload.batch <= 1 and pixels <= _SMALL_PLANE and workload.out_view.step("W") == 1:
        stage_out = False
        cycles += outputs  # Each element is stored alone, in about a cycle.
    schedule = kind(
        tile,
        stage_data=stage_data,
        stage_out=stage_out,
        pad=pad,
        chunk_channels=round_up(balanced(inputs, most_channels), common.CHUNK_MULTIPLE) * encoding.pack,
        strip=item_tiles,
        item_tiles=item_tiles,
        item_panels=balanced(panels, panel_item_cycles * panels * tiles / (cycles * item_tiles)),
        panels_outermost=data_bytes(workload) < min(weight_bytes - outputs * itemsize, cpu.l2_bytes // 2),
    )
    return Estimate(schedule, cycles + staging_cycles(workload, schedule) + packing_cycles(workload, weight_bytes))
