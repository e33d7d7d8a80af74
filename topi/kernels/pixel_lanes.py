"""Convolution with pixels in the lanes and an output channel in each row of the tile.

A band of the input is staged in the thread's scratch as planes, with its padding and split by
stride, so that each tap is a fixed offset and a vector of outputs reads a vector of inputs. Tiles
run on over the ends of the planes' rows; lanes that fall between two rows are not stored.
The weights are read as the user stores them in OIHW, so a one-shot call packs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

from topi.kernels.epilogue import Columns, Epilogue, Piece, finish
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.simd.arithmetic import add
from topi.simd.copy import copy_alternate, copy_run, copy_strided, zero_run
from topi.simd.memory import elements, prefetch, read, shift, words, write, write_progression
from topi.simd.products import Lookahead, sum_taps
from topi.simd.tile import lanes_of, repeat_column, row_offsets, width_of
from topi.simd.types import Address, Pointer, Tile, TileType


class Axis(NamedTuple):
    size: int  # of the input
    in_step: int  # input cells from one output to the next
    data_step: int  # the stride of the input
    length: int  # of the outputs
    out_step: int
    band: int  # outputs in a band
    bands: int
    halo: int  # cells that a plane has beyond a band's


class Plane(NamedTuple):
    """The input position of a plane's first cell, for the first output."""

    z: int
    y: int
    x: int


class Band(NamedTuple):
    image: int
    z: int
    y: int
    x: int
    height: int
    width: int


class Filters(NamedTuple):
    """One tile's rows of output channels."""

    channel: int
    rows: int


class Plan(NamedTuple):
    axes: Address  # depth, height, width
    data_image: int
    out_image: int
    out_at: int
    groups: int
    group_inputs: int
    group_outputs: int
    in_channels: Address  # the offset of each input channel
    out_channels: Address
    planes: Address
    plane_count: int  # for each channel
    pitch: int
    plane_size: int
    stage_size: int
    tile_scale: int  # above 1 if the stage goes tile by tile, each with this many planes of its own
    padded: int
    taps: Address
    tap_count: int
    weight_at: int
    filter_size: int
    filter_offsets: Address
    filters: Address
    filter_count: int
    item_filters: int
    filter_items: int
    ahead_share: int  # what each tile of a band prefetches of the next filters
    ahead_step: int
    ahead_channels: int  # whose next band each tile of filters prefetches, if the image is one row
    epilogue: Address
    # Byte offsets in a thread's scratch.
    starts_at: int
    columns_at: int
    pieces_at: int
    offsets_at: int
    buffer_at: int
    stage_at: int


# Words at the start of a thread's scratch: what it has staged, and for which size it has listed tiles.
STAGED, LISTED_HEIGHT, LISTED_WIDTH, TILES = range(4)
# Channels staged side by side: about as many streams as a prefetcher follows.
CHANNELS_AT_ONCE = 8


@helper
def _band(plan: Plan, index: int) -> Band:
    depth, height, width = read(Axis, plan.axes, 0), read(Axis, plan.axes, 1), read(Axis, plan.axes, 2)
    x = index % width.bands * width.band
    y = index // width.bands % height.bands * height.band
    slices = index // (width.bands * height.bands)
    rows, columns = min(height.band, height.length - y), min(width.band, width.length - x)
    return Band(slices // depth.length, slices % depth.length, y, x, rows, columns)


@helper
def _inside(axis: Axis, position: int, count: int) -> tuple[int, int]:
    """Which of `count` staged cells, the first at `position`, lie in the input."""
    return max(0, -(position // axis.in_step)), min(count, -((position - axis.size) // axis.in_step))


@helper
def _stage_run(
    tile: Tile, plan: Plan, data: Pointer, step: int, channels: Pointer, count: int, plane: Pointer, cells: range
) -> None:
    """Fills a run of cells of one plane, for `count` channels."""
    cell = cells.start
    while cell < cells.stop:
        at, length = cell, cells.stop - cell
        if plan.tile_scale > 1:
            column = cell % width_of(tile)
            at, length = (cell - column) * plan.tile_scale + column, min(length, width_of(tile) - column)
        for channel in range(count):
            source = shift(data, channels[channel] + (cell - cells.start) * step)
            target = shift(plane, channel * plan.plane_count * plan.plane_size + at)
            if step == 1:
                copy_run(tile, source, target, length)
            elif step == 2:
                copy_alternate(tile, source, target, length)
            else:
                copy_strided(source, step, target, 1, length)
        cell += length


@helper
def _stage(tile: Tile, plan: Plan, band: Band, data: Pointer, channels: Pointer, stage: Pointer) -> None:
    depth, height, width = read(Axis, plan.axes, 0), read(Axis, plan.axes, 1), read(Axis, plan.axes, 2)
    step = width.in_step * width.data_step
    for first in range(0, plan.group_inputs, CHANNELS_AT_ONCE):
        count = min(CHANNELS_AT_ONCE, plan.group_inputs - first)
        for p in range(plan.plane_count):
            origin = read(Plane, plan.planes, p)
            z = origin.z + band.z * depth.in_step
            y, x = origin.y + band.y * height.in_step, origin.x + band.x * width.in_step
            top, bottom = _inside(height, y, band.height + height.halo)
            left, right = _inside(width, x, band.width + width.halo)
            corner = band.image * plan.data_image + z * depth.data_step + y * height.data_step + x * width.data_step
            plane = shift(stage, (first * plan.plane_count + p) * plan.plane_size)
            for row in range(top, bottom if 0 <= z < depth.size else top):
                source = shift(data, corner + row * height.in_step * height.data_step + left * step)
                cells = range(row * plan.pitch + left, row * plan.pitch + right)
                _stage_run(tile, plan, source, step, shift(channels, first), count, plane, cells)


@helper
def _list_tiles(tile: Tile, plan: Plan, band: Band, scratch: Address) -> int:
    """Writes each tile's start in a plane and its `Columns` to the scratch; returns their number."""
    row_step, step = read(Axis, plan.axes, 1).out_step, read(Axis, plan.axes, 2).out_step
    lanes, pieces, offsets = lanes_of(tile), scratch + plan.pieces_at, scratch + plan.offsets_at
    tiles = y = x = 0
    while y < band.height:
        start, count, end, next_at, last = y * plan.pitch + x, 0, 0, -1, Piece(0, 0, 0)
        while y < band.height and y * plan.pitch + x < start + width_of(tile):
            column = y * plan.pitch + x - start
            length, at = min(band.width - x, width_of(tile) - column), y * row_step + x * step
            if column == end and at == next_at:
                last = Piece(last.column, last.length + length, last.at)
            else:
                last, count = Piece(column, length, at), count + 1
            write(pieces, count - 1, last)
            end, next_at = column + length, at + length * step
            y, x = (y + 1, 0) if x + length == band.width else (y, x + length)
        vectors = (end + lanes - 1) // lanes
        whole = count == 1 and step == 1 and end == vectors * lanes
        write_progression(words(offsets), last.at, lanes, vectors)
        words(scratch + plan.starts_at)[tiles] = start
        write(scratch + plan.columns_at, tiles, Columns(vectors, offsets if whole else 0, pieces, count, step))
        tiles, pieces, offsets = tiles + 1, pieces + 8 * len(last) * count, offsets + 8 * vectors
    return tiles


@variants()
def pixel_lanes(tile: TileType) -> Callable[..., None]:
    def convolve(call_address: Address, item: int, scratch: Address) -> None:
        call = read(Call, call_address, 0)
        plan = read(Plan, call.plan, 0)
        epilogue, notes, taps = read(Epilogue, plan.epilogue, 0), words(scratch), words(plan.taps)
        buffer, stage = elements(tile, scratch + plan.buffer_at), elements(tile, scratch + plan.stage_at)
        staging, first_filter = item // plan.filter_items, item % plan.filter_items * plan.item_filters
        band, group = _band(plan, staging // plan.groups), staging % plan.groups
        channels = shift(words(plan.in_channels), group * plan.group_inputs)
        next_band = shift(elements(tile, call.data), band.image * plan.data_image + band.x + band.width)
        if notes[STAGED] < 0 or notes[LISTED_HEIGHT] != band.height or notes[LISTED_WIDTH] != band.width:
            notes[LISTED_HEIGHT], notes[LISTED_WIDTH] = band.height, band.width
            notes[TILES] = _list_tiles(tile, plan, band, scratch)
        if notes[STAGED] != staging:
            if plan.padded or notes[STAGED] < 0:  # unused lanes must not hold subnormals, which are slow
                zero_run(tile, stage, plan.stage_size)
            notes[STAGED] = staging
            _stage(tile, plan, band, elements(tile, call.data), channels, stage)
        at = plan.out_at + band.image * plan.out_image + band.z * read(Axis, plan.axes, 0).out_step
        at += band.y * read(Axis, plan.axes, 1).out_step + band.x * read(Axis, plan.axes, 2).out_step

        for f in range(first_filter, min(first_filter + plan.item_filters, plan.filter_count)):
            filters = read(Filters, plan.filters, f)
            channel = group * plan.group_outputs + filters.channel
            weights = shift(elements(tile, call.weight), plan.weight_at + channel * plan.filter_size)
            starts = row_offsets(tile, words(plan.filter_offsets), filters.rows)
            for t in range(notes[TILES]):
                columns = read(Columns, scratch + plan.columns_at, t)
                start = words(scratch + plan.starts_at)[t]
                pixels = shift(stage, start * plan.tile_scale)
                for c in range(f * plan.ahead_channels, min((f + 1) * plan.ahead_channels, plan.group_inputs)):
                    prefetch(shift(next_band, channels[c] + start))
                ahead = Lookahead(filters.rows * plan.filter_size + t * plan.ahead_share, plan.ahead_step)
                sums = sum_taps(
                    tile, filters.rows, columns.vectors, weights, starts, pixels, taps, plan.tap_count, ahead
                )
                sums = add(sums, repeat_column(tile, shift(elements(tile, call.bias), channel)))
                finish(
                    sums, call, epilogue, at, shift(words(plan.out_channels), channel), filters.rows, columns, buffer
                )

    return convolve
