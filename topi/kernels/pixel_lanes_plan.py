"""The tables that the pixel-lanes kernel walks."""

import itertools
import math

import numpy as np

from topi.core.attributes import ceil_div
from topi.core.planes import planes_of
from topi.core.window import Span
from topi.kernels.epilogue import Columns, Piece, epilogue_table
from topi.kernels.packing import FilterPacking, Packing, phase_taps
from topi.kernels.pixel_lanes import Axis, Filters, Plan, pixel_lanes
from topi.kernels.problem import SPACE, Problem, lay_out_scratch
from topi.runtime.memory import CACHE_LINE, Tables
from topi.runtime.threads import Job
from topi.schedules.bands import as_one_row
from topi.schedules.conv import PixelLanes
from topi.simd.products import UNROLL


def plan(problem: Problem, schedule: PixelLanes) -> tuple[Packing, list[Job]]:
    """One job for each stride phase; a convolution that is not transposed has a single phase."""
    problem = problem._replace(windows=as_one_row(problem.windows, problem.data, problem.out))
    first_weights, weight_at = {}, 0
    for taps in phase_taps(problem.windows):
        first_weights[taps] = weight_at
        weight_at += problem.group_inputs * math.prod(map(len, taps))
    jobs = []
    for spans in itertools.product(*[window.phases() for window in problem.windows]):
        taps = tuple(tuple(tap for tap, _ in span.taps) for span in spans)
        jobs.append(_phase_job(problem, schedule, spans, first_weights.get(taps, 0)))
    return FilterPacking(), jobs


def _phase_job(problem: Problem, schedule: PixelLanes, spans: tuple[Span, ...], weight_at: int) -> Job:
    tables, tile, data, out = Tables(), schedule.tile, problem.data, problem.out
    width, itemsize = tile.width(problem.dtype), problem.dtype.itemsize
    planes = list(map(planes_of, spans, (True, schedule.unfold_height, schedule.unfold_width)))
    bands = (1, schedule.band_height, schedule.band_width)
    axes = [
        Axis(
            window.size,
            span.in_step,
            data.step(axis),
            span.length,
            span.out_step * out.step(axis),
            min(band, span.length),
            ceil_div(span.length, band),
            plane.halo,
        )
        for axis, window, span, band, plane in zip(SPACE, problem.windows, spans, bands, planes, strict=True)
    ]
    depth, rows, row = axes
    pitch = row.band + row.halo
    origins = list(itertools.product(*[plane.origins for plane in planes]))
    line, plane_count = CACHE_LINE // itemsize, problem.group_inputs * len(origins)
    tiles, full_tiles = ceil_div(rows.band * pitch, width), max(1, rows.band * pitch // width)
    if rows.halo or row.halo or (rows.band > 1 and row.length % row.band):
        # An odd number of cache lines, so that the planes spread over all the sets of L1.
        plane_size, tile_scale = (ceil_div(pitch * (rows.band + rows.halo), line) | 1) * line, 1
        stage_size = plane_count * plane_size + width
    else:
        # No tile reads another's cells, so each can have its own, in the order that it reads them.
        plane_size, tile_scale, stage_size = width, max(1, plane_count), plane_count * tiles * width
    _, ys, xs = (len(plane.origins) for plane in planes)
    channel_taps = [
        ((z * ys + y) * xs + x) * plane_size + down * pitch + across
        for (z, _), (y, down), (x, across) in itertools.product(*[plane.taps for plane in planes])
    ]
    taps = np.add.outer(np.arange(problem.group_inputs) * len(origins) * plane_size, np.array(channel_taps, np.int64))

    filter_count = ceil_div(problem.group_outputs, tile.rows)
    starts = [problem.group_outputs * index // filter_count for index in range(filter_count + 1)]
    filter_items = ceil_div(filter_count, schedule.item_filters)
    filter_size = problem.group_inputs * problem.taps
    one_row = depth.length == rows.length == len(origins) == row.in_step * row.data_step == 1 < row.bands
    (starts_at, columns_at, pieces_at, offsets_at, buffer_at, stage_at), scratch = lay_out_scratch(
        schedule,
        8 * tiles,
        8 * tiles * len(Columns._fields),
        8 * (tiles + rows.band) * len(Piece._fields),
        8 * tiles * tile.vectors,
        tile.rows * width * itemsize,
        stage_size * itemsize,
    )
    table = Plan(
        axes=tables.add(axes),
        data_image=data.step("N"),
        out_image=out.step("N"),
        out_at=out.start + sum(span.out_start * out.step(axis) for axis, span in zip(SPACE, spans, strict=True)),
        groups=problem.groups,
        group_inputs=problem.group_inputs,
        group_outputs=problem.group_outputs,
        in_channels=tables.add(data.start + data.offsets("C", problem.groups * problem.group_inputs)),
        out_channels=tables.add(out.offsets("C", problem.groups * problem.group_outputs)),
        planes=tables.add(origins),
        plane_count=len(origins),
        pitch=pitch,
        plane_size=plane_size,
        stage_size=stage_size,
        tile_scale=tile_scale,
        padded=any(any(window.margins()) for window in problem.windows),
        taps=tables.add(taps),
        tap_count=taps.size,
        weight_at=weight_at,
        filter_size=filter_size,
        filter_offsets=tables.add([index * filter_size for index in range(tile.rows)]),
        filters=tables.add([Filters(first, end - first) for first, end in itertools.pairwise(starts)]),
        filter_count=filter_count,
        item_filters=schedule.item_filters,
        filter_items=filter_items,
        ahead_share=tile.rows * filter_size // full_tiles,
        ahead_step=min(ceil_div(UNROLL * tile.rows, full_tiles), line),
        ahead_channels=ceil_div(problem.group_inputs, filter_count) if one_row else 0,
        epilogue=epilogue_table(problem.activation, problem.dtype, tile.lanes(problem.dtype), tables),
        starts_at=starts_at,
        columns_at=columns_at,
        pieces_at=pieces_at,
        offsets_at=offsets_at,
        buffer_at=buffer_at,
        stage_at=stage_at,
    )
    stagings = problem.batch * problem.groups * math.prod(axis.bands for axis in axes)
    cycles = stagings * tiles * tile.vectors * problem.group_outputs * (taps.size + 8) / 2
    return Job(pixel_lanes(problem.tile_type(schedule)), table, tables, stagings * filter_items, cycles, scratch)
