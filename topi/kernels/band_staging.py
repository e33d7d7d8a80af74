"""Copying a band of the input to scratch as planes, with its padding and split by stride."""

from typing import NamedTuple

from topi.runtime.inline import helper
from topi.simd.copy import copy_alternate, copy_run, copy_strided
from topi.simd.memory import read, shift
from topi.simd.tile import width_of
from topi.simd.types import Address, Pointer, Tile

# Channels staged side by side: about as many streams as a prefetcher follows.
CHANNELS_AT_ONCE = 8


class Axis(NamedTuple):
    size: int  # of the input
    length: int  # of the outputs
    in_step: int  # input cells from one output to the next
    data_step: int  # the stride of the input
    out_step: int
    band: int  # outputs in a band
    bands: int
    halo: int  # cells that a plane has beyond a band's


class Origin(NamedTuple):
    """The input position of a plane's first cell, for the first output."""

    z: int
    y: int
    x: int


class Stage(NamedTuple):
    origins: Address
    plane_count: int  # for each channel
    pitch: int
    plane_size: int
    size: int
    tile_scale: int  # above 1 if the stage goes tile by tile, each with this many planes of its own
    padded: int


class Band(NamedTuple):
    image: int
    z: int
    y: int
    x: int
    height: int
    width: int
    kind: int  # 1 if the image's edge narrows it, plus 2 if it lowers it
    out_at: int  # in its image


@helper
def band_at(axes: Address, index: int) -> Band:
    """`axes` is a table of the depth's, the height's and the width's `Axis`."""
    depth, height, width = read(Axis, axes, 0), read(Axis, axes, 1), read(Axis, axes, 2)
    x = index % width.bands * width.band
    y = index // width.bands % height.bands * height.band
    slices = index // (width.bands * height.bands)
    rows, columns = min(height.band, height.length - y), min(width.band, width.length - x)
    z, kind = slices % depth.length, (columns < width.band) + 2 * (rows < height.band)
    out_at = z * depth.out_step + y * height.out_step + x * width.out_step
    return Band(slices // depth.length, z, y, x, rows, columns, kind, out_at)


@helper
def _inside(axis: Axis, position: int, count: int) -> tuple[int, int]:
    """Which of `count` staged cells, the first at `position`, lie in the input."""
    return max(0, -(position // axis.in_step)), min(count, -((position - axis.size) // axis.in_step))


@helper
def _stage_run(
    tile: Tile,
    stage: Stage,
    data: Pointer,
    step: int,
    channels: Pointer,
    count: int,
    plane: Pointer,
    first: int,
    end: int,
) -> None:
    """Fills a run of cells of one plane, for `count` channels."""
    cell = first
    while cell < end:
        at, length = cell, end - cell
        if stage.tile_scale > 1:
            column = cell % width_of(tile)
            at, length = (cell - column) * stage.tile_scale + column, min(length, width_of(tile) - column)
        for channel in range(count):
            source = shift(data, channels[channel] + (cell - first) * step)
            target = shift(plane, channel * stage.plane_count * stage.plane_size + at)
            if step == 1:
                copy_run(tile, source, target, length)
            elif step == 2:
                copy_alternate(tile, source, target, length)
            else:
                copy_strided(source, step, target, 1, length)
        cell += length


@helper
def stage_band(
    tile: Tile, stage: Stage, axes: Address, band: Band, image: Pointer, channels: Pointer, count: int, planes: Pointer
) -> None:
    """Writes the cells that lie inside the image, for `count` channels at the offsets `channels`."""
    depth, height, width = read(Axis, axes, 0), read(Axis, axes, 1), read(Axis, axes, 2)
    step = width.in_step * width.data_step
    for first in range(0, count, CHANNELS_AT_ONCE):
        some = min(CHANNELS_AT_ONCE, count - first)
        for p in range(stage.plane_count):
            origin = read(Origin, stage.origins, p)
            z = origin.z + band.z * depth.in_step
            y, x = origin.y + band.y * height.in_step, origin.x + band.x * width.in_step
            top, bottom = _inside(height, y, band.height + height.halo)
            left, right = _inside(width, x, band.width + width.halo)
            corner = z * depth.data_step + y * height.data_step + x * width.data_step
            plane = shift(planes, (first * stage.plane_count + p) * stage.plane_size)
            for row in range(top, bottom if 0 <= z < depth.size else top):
                source = shift(image, corner + row * height.in_step * height.data_step + left * step)
                cell = row * stage.pitch
                _stage_run(tile, stage, source, step, shift(channels, first), some, plane, cell + left, cell + right)
