"""The tables that the kernels of `channel_lanes.py` walk."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div, round_up
from topi.core.workload import Workload
from topi.kernels.common.loops import SINGLE_TRIP, Loop, merged
from topi.kernels.common.scratch import lay_out_scratch
from topi.kernels.conv.channel_lanes import (
    Arithmetic,
    Chunk,
    NextRows,
    Plan,
    channel_lanes,
    group_lanes,
    group_words,
    paired_channels,
)
from topi.kernels.conv.group_words import WordPacking
from topi.kernels.conv.packing import GroupPacking, Packing, PanelPacking
from topi.kernels.conv.pairing import PairPacking
from topi.kernels.conv.pairs import Run
from topi.kernels.conv.panels import Panel, channel_panels, panel_tables
from topi.kernels.conv.parameters import row_pitch
from topi.kernels.conv.pixel_products import Segment
from topi.kernels.conv.pixel_regions import OFFSET_LANES, Pixels, Region
from topi.kernels.conv.problem import MULTIPLY_ADDS_A_CYCLE, SPACE, TILE_OVERHEAD_STEPS, Planned, Problem
from topi.kernels.conv.winograd_plan import float_packing
from topi.kernels.conv.winograd_weights import phases_of
from topi.kernels.gemm.microkernel import lookahead_step
from topi.runtime.jit import Compiled
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.conv import MOST_TERMS, ChannelLanes, GroupLanes, PixelRows
from topi.schedules.group_words import GroupWords
from topi.schedules.pairs import WINDOW, PairedChannels
from topi.schedules.tiles import Tile
from topi.schedules.winograd import DirectOnWinograd
from topi.simd.memory import FIELD_BYTES

_WEIGHT_BYTES_A_CYCLE = 24  # A core reads weights from L2 at about this rate.


def can_read(workload: Workload, schedule: ChannelLanes) -> bool:
    """Return whether each group's input channels lie in evenly spaced runs of one length."""
    data, inputs, block = workload.data_view, workload.group_inputs, workload.data_view.block("C")
    if workload.converts_half:  # Each element would be converted alone, once for each panel.
        return False
    if block is None:
        return True
    aligned = workload.groups == 1 or inputs % block == 0 or block % inputs == 0
    return aligned and data.step("C") == 1 and len(data.along("C")) == 2


class _Sweep(NamedTuple):
    """The parts of a plan in which the kernels differ."""

    kernel: Compiled
    packing: Packing
    panels: Array  # a `Panel` in each row
    columns: Array  # each panel's `Columns`
    chunks: list[tuple[int, int]]  # the blocks and the depth of each
    depth: int  # of the blocks in the packed weights
    tap_size: int  # the elements that the packed weights have for one tap of a block
    joins_taps: bool
    # If the weights are ordered by tap and then by channel, this lists the taps in that order.
    outer_taps: Sequence[int] = ()


def _channel_sweep(problem: Problem, schedule: ChannelLanes, panel_size: int | None, tables: Tables) -> _Sweep:
    """Return the sweep over weights in `PanelPacking`, or over panels that are `panel_size` apart."""
    width, depth = schedule.tile.width(problem.dtype), _block_depth(problem, schedule)
    full, rest = divmod(problem.group_inputs, depth)
    most = max(1, _chunk_elements(problem, schedule) // depth)
    chunks = [(min(most, full - first), depth) for first in range(0, full, most)]
    if rest:
        chunks.append((1, rest))
    panel_size = panel_size or problem.taps * round_up(problem.group_inputs, depth) * width
    panels, columns = channel_panels(problem, schedule.tile, panel_size, tables)
    kernel = channel_lanes(problem.tile_type(schedule), _arithmetic(problem, schedule))
    packing = PanelPacking(depth, width, problem.encoding.pack, problem.encoding.weight)
    return _Sweep(kernel, packing, panels, columns, chunks, depth, depth * width, joins_taps=rest == 0)


def plan_channel_lanes(problem: Problem, schedule: ChannelLanes) -> Planned:
    tables = Tables()
    return _plan_sweep(problem, schedule, _channel_sweep(problem, schedule, None, tables), tables)


def plan_on_winograd(problem: Problem, schedule: DirectOnWinograd) -> Planned:
    tables, packing, inputs = Tables(), float_packing(problem, schedule.packed_for), problem.group_inputs
    [phase] = phases_of(packing.cuts, inputs, packing.tile.width, keeps_taps=True)
    sweep = _channel_sweep(problem, schedule, phase.panel_size, tables)
    order = np.ravel_multi_index(tuple(zip(*phase.taps, strict=True)), [window.kernel for window in problem.windows])
    sweep = sweep._replace(
        packing=packing,
        panels=sweep.panels + Panel(data_at=0, weight_at=phase.taps_at, channel=0, out_at=0),
        tap_size=inputs * packing.tile.width,
        joins_taps=False,
        outer_taps=order.tolist(),
    )
    return _plan_sweep(problem, schedule, sweep, tables)


def plan_paired_channels(problem: Problem, schedule: PairedChannels) -> Planned:
    tables, tile, merged_groups = Tables(), problem.tile_type(schedule), schedule.merged_groups(problem.workload)
    problem = problem._replace(
        groups=problem.groups // merged_groups,
        group_inputs=problem.group_inputs * merged_groups,
        group_outputs=problem.group_outputs * merged_groups,
    )
    block = round_up(schedule.chunk_channels, WINDOW)
    depth, run_size = block // problem.encoding.pack, FIELD_BYTES * len(Run._fields) // problem.dtype.itemsize
    chunks = [(1, min(depth, problem.group_inputs - first)) for first in range(0, problem.group_inputs, depth)]
    panels, columns = channel_panels(problem, schedule.tile, len(chunks) * problem.taps * run_size, tables)
    kernel = paired_channels(tile, _arithmetic(problem, schedule))
    packing = PairPacking(block, tile.vectors, tile.lanes, merged_groups)
    sweep = _Sweep(kernel, packing, panels, columns, chunks, depth, run_size, joins_taps=False)
    return _plan_sweep(problem, schedule, sweep, tables)


def plan_group_lanes(problem: Problem, schedule: GroupLanes) -> Planned:
    tables = Tables()
    lanes, width = schedule.tile.lanes(problem.dtype), schedule.tile.width(problem.dtype)
    inputs, outputs = problem.group_inputs, problem.group_outputs
    firsts, stored = _group_panel_channels(problem, lanes, width)
    panels, columns = panel_tables(problem, schedule.tile, firsts, stored, problem.taps * inputs * width, tables)
    kernel = group_lanes(problem.tile_type(schedule), _arithmetic(problem, schedule), inputs, outputs)
    packing = GroupPacking(tuple(firsts.tolist()), width, problem.encoding.pack, problem.encoding.weight)
    sweep = _Sweep(kernel, packing, panels, columns, [(1, inputs)], inputs, inputs * width, joins_taps=False)
    return _plan_sweep(problem, schedule, sweep, tables)


def plan_group_words(problem: Problem, schedule: GroupWords) -> Planned:
    tables, tile, words, weight = Tables(), problem.tile_type(schedule), problem.group_inputs, problem.encoding.weight
    total, tap_size = problem.groups * problem.group_outputs, words * weight.itemsize * tile.width
    # The last panel moves back, so that it reads nothing past the last channel.
    starts = np.arange(0, total, tile.width)
    firsts = np.minimum(starts, total - tile.width)
    stored = starts, firsts + tile.width
    panels, columns = panel_tables(problem, schedule.tile, firsts, stored, problem.taps * tap_size, tables)
    kernel = group_words(tile, _arithmetic(problem, schedule), words)
    packing = WordPacking(tuple(firsts.tolist()), tile.lanes, weight)
    sweep = _Sweep(kernel, packing, panels, columns, [(1, words)], words, tap_size, joins_taps=False)
    return _plan_sweep(problem, schedule, sweep, tables)


def _arithmetic(problem: Problem, schedule: PixelRows) -> Arithmetic:
    encoding = problem.encoding
    operands = (problem.dtype, problem.dtype) if encoding.dot else (problem.data_dtype, encoding.weight)
    out = problem.dtype if problem.workload.requantizes else problem.out_dtype  # Both kinds of byte share a variant.
    return Arithmetic(*operands, out, problem.multiplier(), problem.requantizer(schedule))


def _plan_sweep(problem: Problem, schedule: PixelRows, sweep: _Sweep, tables: Tables) -> Planned:
    tile, itemsize, width = schedule.tile, problem.dtype.itemsize, schedule.tile.width(problem.dtype)
    block_size = sweep.depth * width if sweep.outer_taps else problem.taps * sweep.tap_size
    block = Segment(problem.data.offset("C", sweep.depth), block_size, 0)
    regions, region_taps, longest = _regions(problem, tile, sweep, np.outer(range(sweep.chunks[0][0]), block), tables)
    tiles, panels = regions[-1].end_tile, len(sweep.panels)
    item_tiles, item_panels = min(schedule.item_tiles, tiles), min(schedule.item_panels, panels)
    tile_items, panel_items = ceil_div(tiles, item_tiles), ceil_div(panels, item_panels)
    strip = min(schedule.strip, item_tiles)
    mean_taps = sum((region.end_tile - region.first_tile) * region.taps for region in regions) / tiles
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
        listed_at=FIELD_BYTES * len(Pixels._fields) * item_tiles,
        data_offsets_at=FIELD_BYTES * (tile.rows * item_tiles + OFFSET_LANES - 1),
        out_offsets_at=FIELD_BYTES * (tile.rows * item_tiles + OFFSET_LANES - 1),
        buffer_at=tile.rows * width * itemsize,
        partial_at=strip * tile.rows * width * itemsize if len(chunks) > 1 else 0,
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
        ahead_step=0 if sweep.outer_taps else lookahead_step(problem.taps * width * itemsize, mean_taps * strip),
        next_rows=tables.add(_next_rows(problem, schedule, panels)),
        parameter_pitch=row_pitch(problem.groups * problem.group_outputs),
        epilogue=problem.epilogue(schedule, tables),
        **offsets,
    )
    tile_steps = mean_taps * problem.group_inputs + TILE_OVERHEAD_STEPS
    cycles = tiles * panels * tile_steps * tile.rows * tile.vectors / MULTIPLY_ADDS_A_CYCLE
    cycles = max(cycles, panels * tile_steps * width * itemsize / _WEIGHT_BYTES_A_CYCLE)  # for very few pixels
    job = Job(sweep.kernel, table, tables, tile_items * panel_items, cycles, scratch)
    return Planned(sweep.packing, [job], region_taps)


def _next_rows(problem: Problem, schedule: PixelRows, panels: int) -> NextRows:
    _, height, width = problem.windows
    pitch, reach = problem.data.step("H"), height.reach
    share = ceil_div(schedule.tile.rows * width.stride * problem.data.step("W"), panels)
    first_row = -height.before % height.stride + max(reach, height.stride)
    return NextRows(min(height.stride, reach) if schedule.prefetch else 0, first_row * pitch, pitch, share)


def _chunk_elements(problem: Problem, schedule: ChannelLanes) -> int:
    return min(ceil_div(schedule.chunk_channels, problem.encoding.pack), MOST_TERMS)


def _block_depth(problem: Problem, schedule: ChannelLanes) -> int:
    """Return how many input channels the kernel can read as consecutive elements."""
    if problem.data.step("C") != 1:
        return 1
    return min(problem.data.block("C") or _chunk_elements(problem, schedule), problem.group_inputs)


def _regions(
    problem: Problem, tile: Tile, sweep: _Sweep, blocks: Array, tables: Tables
) -> tuple[list[Region], list[list[int]], int]:
    """Return the regions, the taps of each, and the most taps in any segment."""
    data, out = problem.data, problem.out
    regions: list[Region] = []
    region_taps = []
    first_tile, longest = 0, 1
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
        if sweep.outer_taps:
            taps = {place: taps[tap] for place, tap in enumerate(sweep.outer_taps) if tap in taps}
        segments = _segments(taps, sweep.depth, sweep.tap_size, sweep.joins_taps)
        longest = max([longest, *[segment.taps for segment in segments]])
        in_every_block = blocks[:, np.newaxis] + np.array(segments, np.int64).reshape(-1, blocks.shape[1])
        region = Region(
            first_tile=first_tile,
            end_tile=first_tile + tiles,
            rows=pixels // tiles,
            taller=pixels % tiles,
            data_at=data.start,
            out_at=out_at,
            loops=tables.add(merged(loops) or [SINGLE_TRIP]),
            segments=tables.add(in_every_block),
            segment_count=len(segments),
            taps=len(taps),
            bias_at=(problem.first_region + len(regions)) * bias_step,
        )
        regions.append(region)
        first_tile += tiles
    return regions, region_taps, longest


def _segments(taps: dict[int, int], depth: int, tap_size: int, join: bool) -> list[Segment]:
    """Return the segments for taps at these offsets in the data. Joining neighbours helps when channels are few."""
    segments: list[Segment] = []
    following = None
    for tap, data_at in taps.items():
        weight_at = tap * tap_size
        if join and (data_at, weight_at) == following and (segments[-1].taps + 1) * depth <= MOST_TERMS:
            segments[-1] = Segment(*segments[-1][:2], segments[-1].taps + 1)
        else:
            segments.append(Segment(data_at, weight_at, 1))
        following = data_at + depth, weight_at + tap_size
    return segments


def _group_panel_channels(problem: Problem, lanes: int, width: int) -> tuple[Array, tuple[Array, Array]]:
    """Return each panel's first output channel, and the bounds of the channels that it stores."""
    total, block = problem.groups * problem.group_outputs, problem.data.block("C")
    # A partial block has room for whole vectors, whose spare lanes are read but not stored.
    whole = round_up(total, lanes) if block else total - total % lanes
    run = block * problem.group_outputs // problem.group_inputs if block else whole
    firsts = np.add.outer(np.arange(0, whole, run), np.arange(0, min(run, whole), width)).ravel()
    firsts = firsts[firsts < whole]
    stops = np.minimum(np.minimum(firsts + width, (firsts // run + 1) * run), min(whole, total))
    if whole >= total:
        return firsts, (firsts, stops)
    # The last panel moves back, so that it reads nothing past the last channel.
    return np.append(firsts, total - lanes), (np.append(firsts, whole), np.append(stops, total))
