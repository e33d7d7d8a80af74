"""The tables that the channel-lanes kernel walks."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div, round_up
from topi.core.encoding import weight_zeros
from topi.core.view import View
from topi.core.workload import Workload
from topi.kernels.channel_lanes import Arithmetic, Chunk, NextRows, Panel, Plan, channel_lanes
from topi.kernels.epilogue import Columns, Piece, columns_of
from topi.kernels.loops import ONCE, Loop, merged
from topi.kernels.packing import Packing, PanelPacking
from topi.kernels.parameters import row_pitch
from topi.kernels.pixel_regions import Pixels, Region
from topi.kernels.problem import SPACE, Planned, Problem, lay_out_scratch
from topi.runtime.jit import Compiled
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.conv import MOST_TERMS, ChannelLanes, PixelRows
from topi.schedules.tiles import Tile
from topi.simd.products import Segment, lookahead_step
from topi.simd.types import Multiplier


def can_read(workload: Workload, schedule: ChannelLanes) -> bool:
    """Each group's input channels must lie in evenly spaced runs of one length."""
    data, inputs, block = workload.data_view, workload.group_inputs, workload.data_view.block("C")
    if block is None:
        return True
    aligned = workload.groups == 1 or inputs % block == 0 or block % inputs == 0
    return aligned and data.step("C") == 1 and len(data.along("C")) == 2


class Sweep(NamedTuple):
    """What a kernel with pixels in its rows does for each tile of them."""

    kernel: Compiled
    packing: Packing
    panels: list[Panel]
    columns: list[Columns]
    chunks: list[tuple[int, int]]  # the blocks and the depth of each
    depth: int  # of the blocks in the packed weights
    joins_taps: bool


def plan(problem: Problem, schedule: ChannelLanes) -> Planned:
    tables, width, depth = Tables(), schedule.tile.width(problem.dtype), _block_depth(problem, schedule)
    full, rest = divmod(problem.group_inputs, depth)
    most = max(1, _chunk_elements(problem, schedule) // depth)
    chunks = [(min(most, full - first), depth) for first in range(0, full, most)] + [(1, rest)] * (rest > 0)
    panel_size = problem.taps * round_up(problem.group_inputs, depth) * width
    panels, columns = _panels(problem, schedule, panel_size, tables)
    kernel = channel_lanes(problem.tile_type(schedule), arithmetic_of(problem))
    packing = PanelPacking(depth, width, problem.encoding.pack, problem.encoding.weight)
    return sweep_plan(problem, schedule, Sweep(kernel, packing, panels, columns, chunks, depth, rest == 0), tables)


def arithmetic_of(problem: Problem) -> Arithmetic:
    workload, encoding = problem.workload, problem.encoding
    lanes = workload.target.vector_bytes // workload.dtype.itemsize if workload.dtype.kind == "i" else 0
    if not encoding.dot:
        return Arithmetic(encoding.data, encoding.weight, Multiplier("", lanes), workload.requantizes)
    multiplier = Multiplier(encoding.dot, lanes, bool(weight_zeros(workload, encoding.weight).any()))
    return Arithmetic(workload.dtype, workload.dtype, multiplier, workload.requantizes)


def sweep_plan(problem: Problem, schedule: PixelRows, sweep: Sweep, tables: Tables) -> Planned:
    tile, itemsize, width = schedule.tile, problem.dtype.itemsize, schedule.tile.width(problem.dtype)
    block = Segment(problem.data.offset("C", sweep.depth), problem.taps * sweep.depth * width, 0)
    regions, region_taps, longest = _regions(problem, tile, sweep, np.outer(range(sweep.chunks[0][0]), block), tables)
    tiles, panels = regions[-1].end_tile, len(sweep.panels)
    item_tiles, item_panels = min(schedule.item_tiles, tiles), min(schedule.item_panels, panels)
    tile_items, panel_items = ceil_div(tiles, item_tiles), ceil_div(panels, item_panels)
    strip = min(schedule.strip, item_tiles)
    taps = sum((region.end_tile - region.first_tile) * region.taps for region in regions) / tiles  # of a mean tile
    chunks: list[Chunk] = []
    first = 0
    for blocks, depth in sweep.chunks:
        chunk = first * block.data_at, first * block.weight_at, blocks, depth, blocks * block.weight_at * itemsize
        count = max(1, blocks * max(region.segment_count for region in regions))
        most = count if blocks * depth * problem.taps <= MOST_TERMS else max(1, MOST_TERMS // (longest * depth))
        chunks += [Chunk(*chunk, start, most) for start in range(0, count, most)]
        first += blocks
    offsets, scratch = lay_out_scratch(
        schedule,
        listed_at=8 * len(Pixels._fields) * item_tiles,
        data_offsets_at=8 * (tile.rows * item_tiles + 3),
        out_offsets_at=8 * (tile.rows * item_tiles + 3),
        buffer_at=tile.rows * width * itemsize,
        partial_at=strip * tile.rows * width * itemsize * (len(chunks) > 1),
    )
    table = Plan(
        regions=tables.add(regions),
        tiles=tiles,
        item_tiles=item_tiles,
        tile_item_step=1 if schedule.panels_outermost else panel_items,
        tile_items=tile_items,
        strip=strip,
        panels=tables.add(sweep.panels),
        columns=tables.add(sweep.columns),
        panel_count=panels,
        item_panels=item_panels,
        panel_item_step=tile_items if schedule.panels_outermost else 1,
        panel_items=panel_items,
        chunks=tables.add(chunks),
        chunk_count=len(chunks),
        ahead_step=lookahead_step(problem.taps * width * itemsize, taps * strip),
        next_rows=tables.add(_next_rows(problem, schedule, panels)),
        parameter_pitch=row_pitch(problem.groups * problem.group_outputs),
        epilogue=problem.epilogue(schedule, tables),
        **offsets,
    )
    cycles = tiles * panels * (taps * problem.group_inputs + 8) * tile.rows * tile.vectors / 2
    job = Job(sweep.kernel, table, tables, tile_items * panel_items, cycles, scratch)
    return Planned(sweep.packing, [job], region_taps)


def _next_rows(problem: Problem, schedule: PixelRows, panels: int) -> NextRows:
    _, height, width = problem.windows
    pitch, reach = problem.data.step("H"), (height.kernel - 1) * height.dilation + 1
    share = ceil_div(schedule.tile.rows * width.stride * problem.data.step("W"), panels)
    return NextRows(
        min(height.stride, reach) * schedule.prefetch,
        (-height.before % height.stride + max(reach, height.stride)) * pitch,
        pitch,
        share,
    )


def _chunk_elements(problem: Problem, schedule: ChannelLanes) -> int:
    return min(ceil_div(schedule.chunk_channels, problem.encoding.pack), MOST_TERMS)


def _block_depth(problem: Problem, schedule: ChannelLanes) -> int:
    """How many channels a step can walk as consecutive elements."""
    if problem.data.step("C") != 1:
        return 1
    return min(problem.data.block("C") or _chunk_elements(problem, schedule), problem.group_inputs)


def _regions(
    problem: Problem, tile: Tile, sweep: Sweep, blocks: Array, tables: Tables
) -> tuple[list[Region], list[list[int]], int]:
    """The regions, the taps of each, and the most taps in any segment."""
    data, out = problem.data, problem.out
    regions: list[Region] = []
    region_taps, first_tile, longest = [], 0, 1
    _, height, length = (window.kernel for window in problem.windows)
    z_step, y_step, x_step = map(data.step, SPACE)
    bias_step = row_pitch(problem.groups * problem.group_outputs) if problem.encoding.data_zero else 0
    for spans in itertools.product(*[window.spans() for window in problem.windows]):
        loops = [Loop(problem.batch, data.step("N"), out.step("N"))]
        out_at = out.start
        for axis, span in zip(SPACE, spans, strict=True):
            loops.append(Loop(span.length, span.in_step * data.step(axis), span.out_step * out.step(axis)))
            out_at += span.out_start * out.step(axis)
        pixels = math.prod(loop.extent for loop in loops)
        tiles = ceil_div(pixels, tile.rows)
        taps = {
            (kz * height + ky) * length + kx: z * z_step + y * y_step + x * x_step
            for (kz, z), (ky, y), (kx, x) in itertools.product(*[span.taps for span in spans])
        }
        region_taps.append(list(taps))
        segments = _segments(taps, sweep.depth, tile.width(problem.dtype), sweep.joins_taps)
        longest = max([longest, *[segment.taps for segment in segments]])
        in_every_block = blocks[:, np.newaxis] + np.array(segments, np.int64).reshape(-1, blocks.shape[1])
        regions.append(
            Region(
                first_tile,
                first_tile + tiles,
                *divmod(pixels, tiles),
                data.start,
                out_at,
                tables.add(merged(loops) or [ONCE]),
                tables.add(in_every_block),
                len(segments),
                len(taps),
                len(regions) * bias_step,
            )
        )
        first_tile += tiles
    return regions, region_taps, longest


def _segments(taps: dict[int, int], depth: int, width: int, join: bool) -> list[Segment]:
    """From each tap's offset in the data. Neighbours join into one run, which matters when channels are few."""
    segments: list[Segment] = []
    following = None
    for tap, data_at in taps.items():
        weight_at = tap * depth * width
        if join and (data_at, weight_at) == following and (segments[-1].taps + 1) * depth <= MOST_TERMS:
            segments[-1] = Segment(*segments[-1][:2], segments[-1].taps + 1)
        else:
            segments.append(Segment(data_at, weight_at, 1))
        following = data_at + depth, weight_at + depth * width
    return segments


def _panels(
    problem: Problem, schedule: ChannelLanes, panel_size: int, tables: Tables
) -> tuple[list[Panel], list[Columns]]:
    width, lanes = schedule.tile.width(problem.dtype), schedule.tile.lanes(problem.dtype)
    panels: list[Panel] = []
    columns = []
    for group, first in itertools.product(range(problem.groups), range(0, problem.group_outputs, width)):
        channel = group * problem.group_outputs + first
        data_at = problem.data.offset("C", group * problem.group_inputs)
        channels = range(channel, channel + min(width, problem.group_outputs - first))
        panels.append(Panel(data_at, len(panels) * panel_size, channel))
        columns.append(channel_columns(problem.out, channel, channels, lanes, tables))
    return panels, columns


def channel_columns(out: View, first: int, channels: range, lanes: int, tables: Tables) -> Columns:
    """Where `channels` of the output lie, in a tile whose first column is channel `first`."""
    block, step = out.block("C"), out.step("C")
    cuts = range(round_up(channels.start + 1, block), channels.stop, block) if block else ()
    runs = itertools.pairwise([channels.start, *cuts, channels.stop])
    pieces = [Piece(start - first, stop - start, out.offset("C", start)) for start, stop in runs]
    return columns_of(pieces, lanes, step, tables)
