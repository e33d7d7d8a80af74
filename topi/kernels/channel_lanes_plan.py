"""The tables that the channel-lanes kernel walks."""

import itertools
import math

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.view import View
from topi.core.window import Span
from topi.kernels.channel_lanes import Chunk, Panel, Pixels, Plan, Region, channel_lanes
from topi.kernels.epilogue import Columns, Piece, epilogue_table
from topi.kernels.loops import ONCE, Loop, simplified
from topi.kernels.packing import Packing, PanelPacking
from topi.kernels.problem import SPACE, Problem, lay_out_scratch
from topi.runtime.memory import CACHE_LINE, Tables
from topi.runtime.threads import Job
from topi.schedules.conv import ChannelLanes
from topi.simd.products import UNROLL, Segment


def can_read(data: View, groups: int, group_inputs: int) -> bool:
    """Whether each group's channels lie in evenly spaced runs of one length."""
    block = data.block("C")
    if block is None:
        return True
    aligned = groups == 1 or group_inputs % block == 0 or block % group_inputs == 0
    return aligned and data.step("C") == 1 and len(data.along("C")) == 2


def plan(problem: Problem, schedule: ChannelLanes) -> tuple[Packing, list[Job]]:
    tables, tile, itemsize = Tables(), schedule.tile, problem.dtype.itemsize
    width = tile.width(problem.dtype)
    depth = _block_depth(problem, schedule)
    block_size = problem.taps * depth * width
    panel_size = ceil_div(problem.group_inputs, depth) * block_size

    chunk_blocks = min(max(1, schedule.chunk_channels // depth), problem.group_inputs // depth)
    blocks = np.outer(range(chunk_blocks), Segment(problem.data.offset("C", depth), block_size, 0))
    regions, steps = _regions(problem, tile.rows, depth, width, blocks, tables)
    panels, columns = _panels(problem, schedule, panel_size, tables)
    tiles = regions[-1].end_tile
    item_tiles, item_panels = min(schedule.item_tiles, tiles), min(schedule.item_panels, len(panels))
    tile_items, panel_items = ceil_div(tiles, item_tiles), ceil_div(len(panels), item_panels)
    strip = min(schedule.strip, item_tiles)
    chunks = _chunks(problem, chunk_blocks, depth, block_size, strip)

    tile_bytes, list_bytes = tile.rows * width * itemsize, 8 * tile.rows * item_tiles
    sizes = (8 * len(Pixels._fields) * item_tiles, list_bytes, list_bytes, tile_bytes, strip * tile_bytes)
    (listed_at, data_offsets_at, out_offsets_at, buffer_at, partial_at), scratch = lay_out_scratch(schedule, *sizes)
    table = Plan(
        regions=tables.add(regions),
        tiles=tiles,
        item_tiles=item_tiles,
        tile_item_step=1 if schedule.panels_outermost else panel_items,
        tile_items=tile_items,
        strip=strip,
        panels=tables.add(panels),
        columns=tables.add(columns),
        panel_count=len(panels),
        item_panels=item_panels,
        panel_item_step=tile_items if schedule.panels_outermost else 1,
        panel_items=panel_items,
        chunks=tables.add(chunks),
        chunk_count=len(chunks),
        ahead_step=min(ceil_div(UNROLL * width, strip), CACHE_LINE // itemsize),
        epilogue=epilogue_table(problem.activation, problem.dtype, tile.lanes(problem.dtype), tables),
        listed_at=listed_at,
        data_offsets_at=data_offsets_at,
        out_offsets_at=out_offsets_at,
        buffer_at=buffer_at,
        partial_at=partial_at,
    )
    kernel = channel_lanes(problem.tile_type(schedule))
    cycles = steps * len(panels) * tile.vectors / 2
    return PanelPacking(depth, width), [Job(kernel, table, tables, tile_items * panel_items, cycles, scratch)]


def _block_depth(problem: Problem, schedule: ChannelLanes) -> int:
    """How many channels a step can walk as consecutive elements."""
    if problem.data.step("C") != 1:
        return 1
    return min(problem.data.block("C") or schedule.chunk_channels, problem.group_inputs)


def _regions(
    problem: Problem, rows: int, depth: int, width: int, blocks: Array, tables: Tables
) -> tuple[list[Region], int]:
    """The regions, and the steps that all their pixels take for one panel."""
    data, out = problem.data, problem.out
    regions, first_tile, steps = [], 0, 0
    for spans in itertools.product(*[window.spans() for window in problem.windows]):
        loops = [Loop(problem.batch, data.step("N"), out.step("N"))]
        out_at = out.start
        for axis, span in zip(SPACE, spans, strict=True):
            loops.append(Loop(span.length, span.in_step * data.step(axis), span.out_step * out.step(axis)))
            out_at += span.out_start * out.step(axis)
        pixels = math.prod(loop.extent for loop in loops)
        tiles = ceil_div(pixels, rows)
        segments = _segments(problem, spans, depth, width)
        in_every_block = blocks[:, np.newaxis] + np.array(segments, np.int64).reshape(-1, blocks.shape[1])
        regions.append(
            Region(
                first_tile,
                first_tile + tiles,
                *divmod(pixels, tiles),
                data.start,
                out_at,
                tables.add(simplified(loops) or [ONCE]),
                tables.add(in_every_block),
                len(segments),
            )
        )
        first_tile += tiles
        steps += pixels * (math.prod(len(span.taps) for span in spans) * problem.group_inputs + 8)
    return regions, steps


def _segments(problem: Problem, spans: tuple[Span, ...], depth: int, width: int) -> list[Segment]:
    """Neighbouring taps join into one run where they can, which matters when the channels are few."""
    z_step, y_step, x_step = map(problem.data.step, SPACE)
    _, height, length = (window.kernel for window in problem.windows)
    blocks_are_full = problem.group_inputs % depth == 0
    segments: list[Segment] = []
    following = None
    for (kz, z), (ky, y), (kx, x) in itertools.product(*[span.taps for span in spans]):
        data_at, weight_at = z * z_step + y * y_step + x * x_step, ((kz * height + ky) * length + kx) * depth * width
        if blocks_are_full and (data_at, weight_at) == following:
            segments[-1] = Segment(*segments[-1][:2], segments[-1].taps + 1)
        else:
            segments.append(Segment(data_at, weight_at, 1))
        following = data_at + depth, weight_at + depth * width
    return segments


def _chunks(problem: Problem, most: int, depth: int, block_size: int, strip: int) -> list[Chunk]:
    full, rest = divmod(problem.group_inputs, depth)
    runs = [(first, min(most, full - first), depth) for first in range(0, full, most)]
    return [
        Chunk(
            problem.data.offset("C", first * depth),
            first * block_size,
            blocks,
            channels,
            blocks * block_size,
            blocks * block_size // strip,
        )
        for first, blocks, channels in runs + [(full, 1, rest)] * (rest > 0)
    ]


def _panels(
    problem: Problem, schedule: ChannelLanes, panel_size: int, tables: Tables
) -> tuple[list[Panel], list[Columns]]:
    width, lanes = schedule.tile.width(problem.dtype), schedule.tile.lanes(problem.dtype)
    panels: list[Panel] = []
    columns = []
    for group, first in itertools.product(range(problem.groups), range(0, problem.group_outputs, width)):
        channel = group * problem.group_outputs + first
        data_at = problem.data.offset("C", group * problem.group_inputs)
        panels.append(Panel(data_at, len(panels) * panel_size, channel))
        columns.append(channel_columns(problem.out, channel, min(width, problem.group_outputs - first), lanes, tables))
    return panels, columns


def channel_columns(out: View, channel: int, count: int, lanes: int, tables: Tables) -> Columns:
    """Where `count` output channels lie, from `channel` on."""
    block, step = out.block("C"), out.step("C")
    cuts = range(block - channel % block, count, block) if block else ()
    pieces = [Piece(a, b - a, out.offset("C", channel + a)) for a, b in itertools.pairwise([0, *cuts, count])]
    whole = step == 1 and all(piece.length % lanes == 0 for piece in pieces)
    offsets = [piece.at + column for piece in pieces for column in range(0, piece.length, lanes)]
    return Columns(ceil_div(count, lanes), tables.add(offsets) if whole else 0, tables.add(pieces), len(pieces), step)
