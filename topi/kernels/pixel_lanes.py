"""Convolution with pixels in the lanes and an output channel in each row of the tile.

A band of the input is staged in the thread's scratch as planes, with its padding and split by
stride, so that each tap is a fixed offset and a vector of outputs reads a vector of inputs. Tiles
run on over the ends of the planes' rows; lanes that fall between two rows are not stored.
The weights are read as the user stores them in OIHW, so a one-shot call packs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

from topi.kernels.band_staging import Axis, Band, Stage, band_at, stage_band
from topi.kernels.epilogue import Columns, Epilogue, Piece, Place, finish
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.schedules.conv import MOST_TERMS
from topi.simd.arithmetic import add
from topi.simd.copy import zero_run
from topi.simd.memory import address_of, elements, prefetch, read, shift, words, write, write_progression
from topi.simd.products import Lookahead, sum_taps
from topi.simd.tile import lanes_of, load, repeat_column, row_offsets, store, width_of
from topi.simd.types import Address, Pointer, Tile, TileType


class Filters(NamedTuple):
    """One tile's rows of output channels, in one stride phase."""

    channel: int
    rows: int
    weight_at: int
    taps: Address  # an offset in the stage for each step
    tap_count: int
    out_at: int


class Plan(NamedTuple):
    axes: Address  # depth, height, width
    stage: Address
    data_image: int
    out_image: int
    groups: int
    group_inputs: int
    group_outputs: int
    in_channels: Address  # the offset of each input channel
    out_channels: Address
    filter_size: int
    filter_offsets: Address
    filters: Address
    filter_count: int
    item_filters: int
    filter_items: int
    ahead_start: int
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


@helper
def _list_tiles(tile: Tile, plan: Plan, pitch: int, band: Band, scratch: Address) -> int:
    """Writes each tile's start in a plane and its `Columns` to the scratch; returns their number."""
    row_step, step = read(Axis, plan.axes, 1).out_step, read(Axis, plan.axes, 2).out_step
    lanes, pieces, offsets = lanes_of(tile), scratch + plan.pieces_at, scratch + plan.offsets_at
    tiles = y = x = 0
    while y < band.height:
        start, count, end, next_at, last = y * pitch + x, 0, 0, -1, Piece(0, 0, 0)
        while y < band.height and y * pitch + x < start + width_of(tile):
            column = y * pitch + x - start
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


@helper
def _make_ready(
    tile: Tile, plan: Plan, staging: int, band: Band, image: Pointer, channels: Pointer, scratch: Address
) -> None:
    """Lists the band's tiles and stages its input, unless the thread's last item has done so."""
    notes, stage, planes = words(scratch), read(Stage, plan.stage, 0), elements(tile, scratch + plan.stage_at)
    if notes[STAGED] < 0 or notes[LISTED_HEIGHT] != band.height or notes[LISTED_WIDTH] != band.width:
        notes[LISTED_HEIGHT], notes[LISTED_WIDTH] = band.height, band.width
        notes[TILES] = _list_tiles(tile, plan, stage.pitch, band, scratch)
    if notes[STAGED] != staging:
        if stage.padded or notes[STAGED] < 0:  # unused lanes must not hold subnormals, which are slow
            zero_run(tile, planes, stage.size)
        notes[STAGED] = staging
        stage_band(tile, stage, plan.axes, band, image, channels, plan.group_inputs, planes)


@helper
def _sum_in_parts(
    tile: Tile,
    filters: Filters,
    vectors: int,
    weights: Pointer,
    starts: tuple,
    pixels: Pointer,
    ahead: Lookahead,
    buffer: Pointer,
) -> Tile:
    done, taps = 0, words(filters.taps)
    while True:
        count, part = min(filters.tap_count - done, MOST_TERMS), shift(weights, done)
        onward = Lookahead(ahead.start + done * ahead.step - (address_of(part) - address_of(weights)), ahead.step)
        sums = sum_taps(tile, filters.rows, vectors, part, starts, pixels, shift(taps, done), count, onward)
        if done:
            sums = add(sums, load(tile, buffer))
        done += count
        if done == filters.tap_count:
            return sums
        store(sums, buffer)


@variants()
def pixel_lanes(tile: TileType) -> Callable[..., None]:
    def convolve(call_address: Address, item: int, scratch: Address) -> None:
        call = read(Call, call_address, 0)
        plan = read(Plan, call.plan, 0)
        epilogue, tile_scale = read(Epilogue, plan.epilogue, 0), read(Stage, plan.stage, 0).tile_scale
        buffer, planes = elements(tile, scratch + plan.buffer_at), elements(tile, scratch + plan.stage_at)
        staging, first_filter = item // plan.filter_items, item % plan.filter_items * plan.item_filters
        band, group = band_at(plan.axes, staging // plan.groups), staging % plan.groups
        image = shift(elements(tile, call.data), band.image * plan.data_image)
        channels = shift(words(plan.in_channels), group * plan.group_inputs)
        _make_ready(tile, plan, staging, band, image, channels, scratch)
        at = band.image * plan.out_image + band.z * read(Axis, plan.axes, 0).out_step
        at += band.y * read(Axis, plan.axes, 1).out_step + band.x * read(Axis, plan.axes, 2).out_step

        for f in range(first_filter, min(first_filter + plan.item_filters, plan.filter_count)):
            filters = read(Filters, plan.filters, f)
            channel, rows = group * plan.group_outputs + filters.channel, filters.rows
            weights = shift(elements(tile, call.weight), filters.weight_at + channel * plan.filter_size)
            starts = row_offsets(tile, words(plan.filter_offsets), rows)
            outputs = shift(words(plan.out_channels), channel)
            for t in range(words(scratch)[TILES]):
                columns, start = read(Columns, scratch + plan.columns_at, t), words(scratch + plan.starts_at)[t]
                for c in range(f * plan.ahead_channels, min((f + 1) * plan.ahead_channels, plan.group_inputs)):
                    prefetch(shift(image, channels[c] + band.x + band.width + start))
                pixels = shift(planes, start * tile_scale)
                ahead = Lookahead(plan.ahead_start + t * filters.tap_count * plan.ahead_step, plan.ahead_step)
                sums = _sum_in_parts(tile, filters, columns.vectors, weights, starts, pixels, ahead, buffer)
                sums = add(sums, repeat_column(tile, shift(elements(tile, call.bias), channel)))
                finish(sums, call, epilogue, Place(at + filters.out_at, outputs, rows, columns, address_of(buffer)))

    return convolve
