"""Convolution whose sums are short, such as a stem or a 1x1 layer of few inputs, with channels in the lanes.

There the work around a tile costs as much as its sums, so this kernel keeps it small. A tile's pixels are evenly
spaced, its sums start from the bias, and the activation is compiled in. The outputs are split into regions whose pixels
share their taps. A short run repeats its last pixel, and a group's last vector overlaps the one before.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div, round_up
from topi.core.window import Span
from topi.core.workload import Workload
from topi.kernels.common.epilogue import ConvCall, LastStep, activation_parameters, finish, inline_activation
from topi.kernels.common.loops import SINGLE_TRIP, Loop, merged
from topi.kernels.common.patches import trip_offsets
from topi.kernels.common.runs import copy_run
from topi.kernels.common.scratch import lay_out_scratch
from topi.kernels.common.tiles import WholeVectors
from topi.kernels.conv.packing import by_group
from topi.kernels.conv.problem import MULTIPLY_ADDS_A_CYCLE, SPACE, TILE_OVERHEAD_STEPS, Planned, Problem
from topi.kernels.gemm.microkernel import Sums
from topi.runtime.jit import variants
from topi.runtime.memory import Tables, aligned_empty
from topi.runtime.threads import Job, traced_kernel
from topi.schedules.pixel_runs import PixelRuns, has_single_taps
from topi.simd.memory import read
from topi.simd.trace import Cursor, Pointer, Variable, loop, switch, when
from topi.simd.types import Address, TileType
from topi.simd.values import INT64, Values, constant, larger, smaller


class Variant(NamedTuple):
    tile: TileType
    data: np.dtype
    out: np.dtype
    # Each `Term` starts this many steps, which are consecutive in the data and in the weights. With 0, the first
    # `Term` starts all the steps.
    term_steps: int
    activation: str


class Term(NamedTuple):
    data_at: int
    weight_at: int


class Region(NamedTuple):
    """Runs of `length` pixels that have the same terms."""

    first_item: int
    tiles: int
    run_tiles: int
    length: int
    data_step: int
    out_step: int
    out_at: int
    loops: Address  # a table of `Loop`, which walks the runs
    loop_count: int
    terms: Address
    term_count: int


class Panel(NamedTuple):
    data_at: int
    weight_at: int
    vector_count: int
    vectors: Address  # a table of `Vector`


class Vector(NamedTuple):
    channel: int
    out_at: int


class Plan(NamedTuple):
    regions: Address
    region_count: int
    item_tiles: int
    panels: Address
    panel_count: int
    spare: Address  # the offset of each vector of spare lanes in a pixel of the result
    spare_count: int
    channels: int  # of the data
    parameters: Address  # of the activation
    converted_at: int  # This is a byte offset in a thread's scratch.


def _region_of(plan: Any, item: Values) -> Any:
    index = Variable(0)
    for later in loop(1, plan.region_count):
        index.set(index.get() + (item >= read(Region, plan.regions, later).first_item).to(INT64))
    return read(Region, plan.regions, index.get())


def _tiles(plan: Any, region: Any, item: Values, rows: int) -> Iterator[tuple[list[Values], list[Values]]]:
    """Loop over a work item's tiles. Yield the offset of each pixel in the data, and in the result."""
    first = (item - region.first_item) * plan.item_tiles
    end = smaller(first + plan.item_tiles, region.tiles)
    for run in loop(first // region.run_tiles, (end - 1) // region.run_tiles + 1):
        data_at, out_at = trip_offsets(region.loops, region.loop_count, run, 2)
        before = run * region.run_tiles
        for index in loop(larger(first - before, 0), smaller(end - before, region.run_tiles)):
            pixels = [smaller(index * rows + row, region.length - 1) for row in range(rows)]
            outs = [region.out_at + out_at + pixel * region.out_step for pixel in pixels]
            yield [data_at + pixel * region.data_step for pixel in pixels], outs


def _rows(variant: Variant, call: Any, plan: Any, region: Any, offsets: list[Values], scratch: Values) -> list[Pointer]:
    """Return a pointer to each of the tile's pixels. float16 pixels are converted once, for all the panels."""
    start = Pointer(call.data, variant.data) + (0 if variant.term_steps else read(Term, region.terms).data_at)
    if variant.data == variant.tile.dtype:
        return [(start + at).pinned() for at in offsets]
    copies = [Pointer(scratch + plan.converted_at, variant.tile.dtype) + i * plan.channels for i in range(len(offsets))]
    with when(region.term_count > 0):
        for at, copy in zip(offsets, copies, strict=True):
            copy_run(variant.tile, start + at, copy, plan.channels)
    return [copy.pinned() for copy in copies]


def _add_terms(sums: Sums, steps: int, region: Any, rows: list[Pointer], data_at: Values, weights: Pointer) -> None:
    if not steps:
        panel = Cursor(weights + read(Term, region.terms).weight_at)
        sums.add_panel(rows, panel, sums.tile.width, region.term_count, start=data_at)
        return
    trips = sums.k_loop(0, region.term_count) if steps == 1 else ((index, 1) for index in loop(0, region.term_count))
    for first, count in trips:
        for index in range(count):
            term = read(Term, region.terms, first + index)
            at, panel_row = (data_at + term.data_at).pinned(), (weights + term.weight_at).pinned()
            for step in range(steps):
                sums.add_step([row + at + step for row in rows], panel_row + step * sums.tile.width)


def _offset(rows: list[Values], columns: list[Values], row: int, vector: int) -> Values:
    return rows[row] + columns[vector]


def _convolve_panel(
    variant: Variant, call: Any, region: Any, panel: Any, rows: list[Pointer], outs: list[Values], activate: LastStep
) -> None:
    tile = variant.tile
    weights, out = Pointer(call.weight, tile.dtype) + panel.weight_at, Pointer(call.out, variant.out)
    for count in switch(panel.vector_count, {count: count for count in range(1, tile.vectors)}, default=tile.vectors):
        channels = [read(Vector, panel.vectors, vector).channel for vector in range(count)]
        biases = [(Pointer(call.bias, tile.dtype) + channel).load(tile.lanes) for channel in channels]
        sums, slots = Sums(tile).corner(tile.rows, count), list(itertools.product(range(tile.rows), range(count)))
        sums.set({(row, vector): biases[vector] for row, vector in slots})
        _add_terms(sums, variant.term_steps, region, rows, panel.data_at, weights)
        totals, columns = sums.get(), [read(Vector, panel.vectors, vector).out_at for vector in range(count)]
        place = WholeVectors(partial(_offset, outs, columns))
        finish({slot: totals[slot] for slot in slots}, None, call.residual, activate, out, place)


@variants()
def pixel_runs(variant: Variant) -> Callable[..., None]:
    def convolve(call_address: Values, item: Values, scratch: Values) -> None:
        call = read(ConvCall, call_address)
        plan = read(Plan, call.plan)
        activate = inline_activation(variant.activation, plan.parameters, variant.tile.dtype)
        region = _region_of(plan, item)
        for offsets, outs in _tiles(plan, region, item, variant.tile.rows):
            rows = _rows(variant, call, plan, region, offsets, scratch)
            for index in loop(0, plan.panel_count):
                _convolve_panel(variant, call, region, read(Panel, plan.panels, index), rows, outs, activate)
            for index in loop(0, plan.spare_count):
                spare = Pointer(call.out, variant.out) + Pointer(plan.spare)[index]
                for at in outs:
                    (spare + at).store(constant(0, variant.tile.dtype, variant.tile.lanes))

    return traced_kernel(convolve)


@lru_cache(maxsize=64)
def _panel_channels(outputs: int, lanes: int, vectors: int) -> Array:
    """Return the channel of a group that each lane holds, with a row for each panel."""
    starts = np.minimum(np.arange(ceil_div(outputs, lanes * vectors) * vectors) * lanes, outputs - lanes)
    return np.add.outer(starts, np.arange(lanes)).reshape(-1, vectors * lanes)


@dataclass(frozen=True)
class RunPacking:
    """A packing as (groups, panels, taps, group inputs, width)."""

    lanes: int
    vectors: int

    def __call__(self, workload: Workload, weight: Array) -> Array:
        channels = _panel_channels(workload.group_outputs, self.lanes, self.vectors)
        filters = by_group(workload, weight).reshape(workload.groups, workload.group_outputs, -1, workload.taps)
        arranged = filters[:, channels].transpose(0, 1, 4, 3, 2)
        packed = aligned_empty(arranged.shape, workload.dtype)
        np.copyto(packed, arranged, casting="unsafe")
        return packed


def can_read(workload: Workload, schedule: PixelRuns) -> bool:
    data = workload.data_view
    if workload.converts_half:
        return data.is_whole("C") and has_single_taps(workload)
    return workload.groups == 1 or not data.block("C")


def _terms(problem: Problem, spans: tuple[Span, ...], width: int) -> Array:
    """Return a `Term` in each row, for the first pixel of a region."""
    sizes, steps = [window.kernel for window in problem.windows], list(map(problem.data.step, SPACE))
    # Each tap has an index in the kernel and a position in the data, along each axis.
    taps = np.array(list(itertools.product(*[span.taps for span in spans])), np.int64).reshape(-1, len(SPACE), 2)
    inputs = problem.group_inputs
    data_at = np.add.outer(problem.data.start + taps[..., 1] @ steps, problem.data.offsets("C", inputs))
    rows = np.add.outer(np.ravel_multi_index(tuple(taps[..., 0].T), sizes) * inputs, np.arange(inputs))
    return np.stack([data_at.ravel(), rows.ravel() * width], axis=1)


def _listed_terms(problem: Problem, spans: tuple[Span, ...], variant: Variant, tables: Tables) -> tuple[Address, int]:
    terms = _terms(problem, spans, variant.tile.width)[:: variant.term_steps or 1]
    return tables.add(terms if len(terms) else [Term(0, 0)]), len(terms)


def _regions(problem: Problem, variant: Variant, item_tiles: int, tables: Tables) -> tuple[list[Region], int]:
    """Return the regions, and the number of work items."""
    data, out, tile, regions, items = problem.data, problem.out, variant.tile, [], 0
    for spans in itertools.product(*[window.spans() for window in problem.windows]):
        axes = list(zip(SPACE, spans, strict=True))
        nest = [Loop(span.length, span.in_step * data.step(a), span.out_step * out.step(a)) for a, span in axes]
        loops = merged([Loop(problem.batch, data.step("N"), out.step("N")), *nest]) or [SINGLE_TRIP]
        pixels = math.prod(each[0] for each in loops)
        # A run goes along the first loop that leaves the fewest rows of its tiles spare.
        run = min(loops, key=lambda each: pixels // each[0] * ceil_div(each[0], tile.rows))
        loops.remove(run)
        # The terms of a 1x1 layer do not depend on the image.
        places = [(tap, at * data.step(axis)) for axis, span in axes for tap, at in (*span.taps, (-1, 0))]
        key = variant, problem.channels, data.start, *[window.kernel for window in problem.windows], *places
        listed = tables.shared(key, partial(_listed_terms, problem, spans, variant))
        run_tiles = ceil_div(run[0], tile.rows)
        tiles = pixels // run[0] * run_tiles
        out_at = out.start + sum(span.out_start * out.step(axis) for axis, span in axes)
        regions.append(Region._make((items, tiles, run_tiles, *run, out_at, tables.add(loops), len(loops), *listed)))
        items += ceil_div(tiles, item_tiles)
    return regions, items


def _panels(problem: Problem, tile: TileType, tables: Tables) -> list[Panel]:
    inputs, outputs, panels = problem.group_inputs, problem.group_outputs, []
    starts = _panel_channels(outputs, tile.lanes, tile.vectors)[:, :: tile.lanes].tolist()
    for index, (group, own) in enumerate(itertools.product(range(problem.groups), starts)):
        data_at, weight_at = problem.data.offset("C", group * inputs), index * problem.taps * inputs * tile.width
        channels = [group * outputs + start for start in dict.fromkeys(own)]
        vectors = [Vector(channel, problem.out.offset("C", channel)) for channel in channels]
        panels.append(Panel(data_at, weight_at, len(vectors), tables.add(vectors)))
    return panels


def _term_steps(problem: Problem) -> int:
    if problem.data.is_whole("C") and has_single_taps(problem.workload):
        return 0
    fitting = (steps for steps in (4, 3) if problem.group_inputs % steps == 0)
    return next((steps for steps in fitting if problem.data.is_consecutive("C", steps)), 1)


def plan(problem: Problem, schedule: PixelRuns) -> Planned:
    tables, tile, activation = Tables(), problem.tile_type(schedule), problem.workload.activation
    term_steps = _term_steps(problem)
    variant = Variant(tile, problem.data_dtype, problem.out_dtype, term_steps, activation.kind if activation else "")
    regions, items = _regions(problem, variant, schedule.item_tiles, tables)
    panels = tables.shared((_panels, tile, problem.taps, problem.channels), partial(_panels, problem, tile))
    channels = problem.groups * problem.group_inputs
    offsets, scratch = lay_out_scratch(schedule, converted_at=tile.rows * channels * tile.dtype.itemsize)
    outputs = problem.workload.out_channels
    spare = range(outputs, round_up(outputs, problem.workload.out_layout.factor_of("C")), tile.lanes)
    table = Plan(
        regions=tables.add(regions),
        region_count=len(regions),
        item_tiles=schedule.item_tiles,
        panels=tables.add(panels),
        panel_count=len(panels),
        spare=tables.add([problem.out.offset("C", channel) for channel in spare]),
        spare_count=len(spare),
        channels=channels,
        parameters=activation_parameters(activation, tile.dtype, tables),
        **offsets,
    )
    steps = sum(region.tiles * (region.term_count * (term_steps or 1) + TILE_OVERHEAD_STEPS) for region in regions)
    cycles = steps * tile.rows * sum(panel.vector_count for panel in panels) / MULTIPLY_ADDS_A_CYCLE
    job = Job(pixel_runs(variant), table, tables, items, cycles, scratch)
    return Planned(RunPacking(tile.lanes, tile.vectors), [job])
