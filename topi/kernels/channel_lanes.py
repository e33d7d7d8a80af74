"""Convolution with output channels in the lanes and a pixel in each row of the tile.

Each row has its own offset, so tiles cross the ends of image rows and of images. The outputs are
split into regions whose pixels share their taps, so padding is neither stored nor multiplied.
"""

from collections.abc import Callable
from typing import NamedTuple

from topi.kernels.epilogue import Columns, Epilogue, finish
from topi.kernels.loops import Loop, locate
from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.simd.arithmetic import add
from topi.simd.group_products import group_sums
from topi.simd.memory import elements, read, shift, words, write, write_progression
from topi.simd.products import Lookahead, Walk, sum_segments
from topi.simd.tile import load, repeat_row, row_offsets, size_of, store
from topi.simd.types import Address, Tile, TileType


class Region(NamedTuple):
    """A box of output pixels, cut into tiles of `rows` pixels; the first `taller` have one more."""

    first_tile: int
    end_tile: int
    rows: int
    taller: int
    data_at: int
    out_at: int
    loops: Address  # over the pixels: the innermost, then those that `locate` walks
    segments: Address  # for each channel block of a chunk
    segment_count: int  # in one block
    taps: int


class Pixels(NamedTuple):
    """One tile's pixels, as a range of the thread's lists of offsets."""

    first: int
    rows: int
    segments: Address
    segment_count: int
    taps: int


class Panel(NamedTuple):
    """One tile's width of output channels."""

    data_at: int
    weight_at: int
    bias_at: int


class Chunk(NamedTuple):
    """Blocks of input channels whose weights, for one panel, stay in cache over a strip of tiles."""

    data_at: int
    weight_at: int
    blocks: int
    depth: int
    weight_bytes: int


class Plan(NamedTuple):
    regions: Address
    tiles: int
    item_tiles: int
    tile_item_step: int
    tile_items: int
    strip: int
    panels: Address
    columns: Address
    panel_count: int
    item_panels: int
    panel_item_step: int
    panel_items: int
    chunks: Address
    chunk_count: int
    ahead_step: int
    epilogue: Address
    # Byte offsets in a thread's scratch.
    listed_at: int
    data_offsets_at: int
    out_offsets_at: int
    buffer_at: int
    partial_at: int


@helper
def _list_pixels(region: Region, start: int, count: int, data_offsets: Address, out_offsets: Address) -> None:
    inner = read(Loop, region.loops, 0)
    line = start // inner.extent
    position, done = start - line * inner.extent, 0
    while done < count:
        data_at, out_at = locate(region.loops + 8 * len(inner), line)
        data_at += region.data_at + position * inner.source_step
        out_at += region.out_at + position * inner.target_step
        length = min(inner.extent - position, count - done)
        write_progression(shift(words(data_offsets), done), data_at, inner.source_step, length)
        write_progression(shift(words(out_offsets), done), out_at, inner.target_step, length)
        line, position, done = line + 1, 0, done + length


@helper
def list_tiles(plan: Plan, first: int, end: int, scratch: Address) -> None:
    """Writes the `Pixels` of a range of tiles, and their pixels' offsets, to the scratch."""
    tile, index, listed = first, 0, 0
    while tile < end:
        region = read(Region, plan.regions, index)
        index += 1
        begin, skipped = listed, tile - region.first_tile
        while tile < min(end, region.end_tile):
            rows = region.rows + (tile - region.first_tile < region.taller)
            pixels = Pixels(listed, rows, region.segments, region.segment_count, region.taps)
            write(scratch + plan.listed_at, tile - first, pixels)
            listed += rows
            tile += 1
        lists = scratch + 8 * begin
        start = skipped * region.rows + min(skipped, region.taller)
        _list_pixels(region, start, listed - begin, lists + plan.data_offsets_at, lists + plan.out_offsets_at)


@variants()
def channel_lanes(tile: TileType) -> Callable[..., None]:
    return _convolve(tile, sum_segments)


@variants()
def group_lanes(tile: TileType, group_inputs: int, group_outputs: int) -> Callable[..., None]:
    return _convolve(tile, group_sums(group_inputs, group_outputs))


def _convolve(tile: TileType, sum_products: Callable[..., Tile]) -> Callable[..., None]:
    def convolve(call_address: Address, item: int, scratch: Address) -> None:
        call = read(Call, call_address, 0)
        plan = read(Plan, call.plan, 0)
        epilogue = read(Epilogue, plan.epilogue, 0)
        first_tile = item // plan.tile_item_step % plan.tile_items * plan.item_tiles
        first_panel = item // plan.panel_item_step % plan.panel_items * plan.item_panels
        tiles = min(plan.item_tiles, plan.tiles - first_tile)
        if words(scratch)[0] != first_tile:
            words(scratch)[0] = first_tile
            list_tiles(plan, first_tile, first_tile + tiles, scratch)
        data_offsets, out_offsets = words(scratch + plan.data_offsets_at), words(scratch + plan.out_offsets_at)
        buffer, partials = elements(tile, scratch + plan.buffer_at), elements(tile, scratch + plan.partial_at)

        for strip in range(0, tiles, plan.strip):
            for p in range(first_panel, min(first_panel + plan.item_panels, plan.panel_count)):
                panel, columns = read(Panel, plan.panels, p), read(Columns, plan.columns, p)
                for c in range(plan.chunk_count):
                    chunk = read(Chunk, plan.chunks, c)
                    data = shift(elements(tile, call.data), panel.data_at + chunk.data_at)
                    weights = shift(elements(tile, call.weight), panel.weight_at + chunk.weight_at)
                    ahead = Lookahead(chunk.weight_bytes, plan.ahead_step)
                    for t in range(min(plan.strip, tiles - strip)):
                        pixels = read(Pixels, scratch + plan.listed_at, strip + t)
                        walk = Walk(pixels.segments, chunk.blocks * pixels.segment_count, chunk.depth)
                        starts = row_offsets(tile, shift(data_offsets, pixels.first), pixels.rows)
                        sums = sum_products(tile, pixels.rows, columns.vectors, data, starts, weights, walk, ahead)
                        ahead = Lookahead(
                            ahead.start + ahead.step * pixels.taps * chunk.blocks * chunk.depth, ahead.step
                        )
                        partial = shift(partials, t * size_of(tile))
                        if c > 0:
                            sums = add(sums, load(tile, partial))
                        if c + 1 < plan.chunk_count:
                            store(sums, partial)
                        else:
                            sums = add(sums, repeat_row(tile, shift(elements(tile, call.bias), panel.bias_at)))
                            outputs = shift(out_offsets, pixels.first)
                            finish(sums, call, epilogue, 0, outputs, pixels.rows, columns, buffer)

    return convolve
