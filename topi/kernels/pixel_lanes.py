"""Convolution with pixels in the lanes and an output channel in each row of the tile.

A band of the input is staged in the thread's scratch as planes, with its padding and split by
stride, so that each tap is a fixed offset and a vector of outputs reads a vector of inputs. Tiles
run on over the ends of the planes' rows; lanes that fall between two rows are not stored.
The weights are read as the user stores them in OIHW, so a one-shot call packs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

from topi.kernels.band_staging import Stage, band_at, stage_band
from topi.kernels.epilogue import Columns, Epilogue, Place, add, finish
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.schedules.conv import MOST_TERMS
from topi.simd.copy import zero_run
from topi.simd.memory import address_of, elements, prefetch, read, shift, words
from topi.simd.products import Lookahead, sum_taps
from topi.simd.tile import load, repeat_column, row_offsets, store
from topi.simd.types import Address, Pointer, Tile, TileType


class Filters(NamedTuple):
    """One tile's rows of output channels, in one stride phase."""

    channel: int
    rows: int
    weight_at: int
    taps: Address  # an offset in the stage for each step
    tap_count: int
    out_at: int


class Tiles(NamedTuple):
    """The tiles of a band of one size."""

    starts: Address  # of each in a plane
    columns: Address
    length: int


class Plan(NamedTuple):
    axes: Address  # depth, height, width
    stage: Address
    tiles: Address  # for a full band, a narrower one, a lower one, and one that is both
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
    buffer_at: int
    stage_at: int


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
        epilogue, stage = read(Epilogue, plan.epilogue, 0), read(Stage, plan.stage, 0)
        buffer, planes = elements(tile, scratch + plan.buffer_at), elements(tile, scratch + plan.stage_at)
        staging, first_filter = item // plan.filter_items, item % plan.filter_items * plan.item_filters
        band, group = band_at(plan.axes, staging // plan.groups), staging % plan.groups
        image = shift(elements(tile, call.data), band.image * plan.data_image)
        channels = shift(words(plan.in_channels), group * plan.group_inputs)
        staged = words(scratch)
        if staged[0] != staging:
            if stage.padded or staged[0] < 0:  # unused lanes must not hold subnormals, which are slow
                zero_run(tile, planes, stage.size)
            staged[0] = staging
            stage_band(tile, stage, plan.axes, band, image, channels, plan.group_inputs, planes)
        tiles = read(Tiles, plan.tiles, band.kind)
        at = band.image * plan.out_image + band.out_at

        for f in range(first_filter, min(first_filter + plan.item_filters, plan.filter_count)):
            filters = read(Filters, plan.filters, f)
            channel, rows = group * plan.group_outputs + filters.channel, filters.rows
            weights = shift(elements(tile, call.weight), filters.weight_at + channel * plan.filter_size)
            starts = row_offsets(tile, words(plan.filter_offsets), rows)
            outputs = shift(words(plan.out_channels), channel)
            for t in range(tiles.length):
                columns, start = read(Columns, tiles.columns, t), words(tiles.starts)[t]
                for c in range(f * plan.ahead_channels, min((f + 1) * plan.ahead_channels, plan.group_inputs)):
                    prefetch(shift(image, channels[c] + band.x + band.width + start))
                pixels = shift(planes, start * stage.tile_scale)
                ahead = Lookahead(plan.ahead_start + t * filters.tap_count * plan.ahead_step, plan.ahead_step)
                sums = _sum_in_parts(tile, filters, columns.vectors, weights, starts, pixels, ahead, buffer)
                sums = add(sums, repeat_column(tile, shift(elements(tile, call.bias), channel)))
                finish(sums, call, epilogue, Place(at + filters.out_at, outputs, rows, columns, address_of(buffer)))

    return convolve
