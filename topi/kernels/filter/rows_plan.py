"""The tables that the kernels of `rows.py` walk."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.filtering import FilterWorkload
from topi.kernels.common.scratch import scratch_offsets
from topi.kernels.filter.bands import Plan
from topi.kernels.filter.lines import AxisPlan, Types
from topi.kernels.filter.rows import Variant, filter_rows, running_sums, separable_filter
from topi.kernels.filter.weights import Run, Weights, bind, pack_factors, pack_taps
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.cost import filters as cost
from topi.schedules.filters import FilterRows, RunningSums, SeparableFilter, box_levels, box_runs
from topi.schedules.tiles import staggered
from topi.simd.memory import FIELD_BYTES

_KERNELS = {FilterRows: filter_rows, SeparableFilter: separable_filter, RunningSums: running_sums}


def _variant(workload: FilterWorkload, schedule: FilterRows) -> Variant:
    tile, roles, data = schedule.tile, workload.roles, workload.data_dtype
    types = Types.of(workload, schedule.sums_type(workload), tile.vector_bytes)
    side = schedule.unrolled_side(workload)
    if not isinstance(schedule, SeparableFilter):
        gaps = tuple(np.flatnonzero(~workload.is_tap()).tolist()) if side else ()
        return Variant(types, types.sums, tile.rows, tile.vectors, tile.vectors, side=side, gaps=gaps)
    # The first pass converts each vector as it loads it, if the data's type can also hold the border.
    converts = data.isnative and data.kind in "iu" and not workload.has_fill
    is_box, rounds = (
        workload.structure == "box",
        workload.is_sequential and types.integer is not None and roles.down.taps > 1,
    )
    sizes = tile.rows, tile.vectors, schedule.row_vectors(workload)
    return Variant(types, data if converts else types.sums, *sizes, is_box, rounds, roles.planes > 1, side)


def _taps(workload: FilterWorkload, schedule: FilterRows, pitch: int) -> tuple[Array, Array]:
    """Return where the taps of each row of the window start, and each tap's offset from the first of its row."""
    *_, across, channels = workload.roles
    if isinstance(schedule, RunningSums):
        offsets = np.array([level * pitch + start * channels for level, start in box_runs(across.taps)])
        return np.array([0, len(offsets)]), offsets
    if isinstance(schedule, SeparableFilter) or not workload.footprint:
        rows = 1 if isinstance(schedule, SeparableFilter) else workload.terms // across.taps
        return np.arange(rows + 1) * across.taps, np.tile(np.arange(0, across.taps * channels, channels), rows)
    is_tap = workload.is_tap().reshape(-1, across.taps)
    return np.append(0, is_tap.sum(axis=1).cumsum()), is_tap.nonzero()[1] * channels


def _readable(workload: FilterWorkload, schedule: FilterRows, variant: Variant) -> tuple[int, int]:
    """Return the `readable_start` and the `readable_stop` of a plan."""
    _, _, across, channels = workload.roles
    has_whole_rows = schedule.band_width >= across.out_size * channels and across.before >= 0
    has_whole_rows = has_whole_rows and across.out_size + across.taps - 1 - across.before >= across.size
    if type(schedule) is FilterRows or variant.staged != workload.data_dtype or across.step != channels:
        return 0, 0
    reaches = [(axis.size - 1) * axis.step for axis in workload.axes]
    ends = sum(min(0, each) for each in reaches), sum(max(0, each) for each in reaches) + 1
    return ends if has_whole_rows else (0, 0)


def _job(workload: FilterWorkload, schedule: FilterRows) -> Job:
    """Return the job that runs on (data, packed weights, out)."""
    outer, down, across, channels = roles = workload.roles
    tables, variant, tile = Tables(), _variant(workload, schedule), schedule.tile
    lanes, itemsize = variant.types.lanes, variant.types.sums.itemsize
    width, height = min(schedule.band_width, across.out_size * channels), min(schedule.band_height, down.out_size)
    halo, ring_rows, band_rows = (across.taps - 1) * channels, down.taps + tile.rows - 1, height + down.taps + tile.rows
    widest_tile = max(tile.vectors, variant.row_vectors) * lanes
    pitch = staggered((width + halo + 2 * widest_tile) * itemsize // 4 + 1) * 4 // itemsize
    row_bytes, levels = pitch * itemsize, box_levels(across.taps) if isinstance(schedule, RunningSums) else 0
    entries = roles.planes * (1 if variant.has_depth else band_rows)
    offsets, scratch_bytes = scratch_offsets(
        planes_at=FIELD_BYTES * roles.planes,
        tables_at=FIELD_BYTES * 2 * entries,
        staged_at=pitch * variant.staged.itemsize * roles.planes * (1 if variant.has_depth else ring_rows),
        ring_at=row_bytes * ring_rows if variant.has_depth else 0,
        ring_table_at=FIELD_BYTES * band_rows,
        columns_at=0 if type(schedule) is FilterRows else row_bytes * (tile.rows + levels),
        suffixes_at=row_bytes * (down.taps + 1) if isinstance(schedule, RunningSums) else 0,
        buffer_at=tile.rows * widest_tile * itemsize,
    )
    axes = [AxisPlan.of(across, tables, channels), *[AxisPlan.of(axis, tables) for axis in (down, *outer[::-1])]]
    tap_starts, tap_offsets = _taps(workload, schedule, pitch)
    readable_start, readable_stop = _readable(workload, schedule, variant)
    table = Plan(
        axes=tables.add(axes),
        axis_count=len(axes),
        band_width=width,
        band_height=height,
        bands_across=ceil_div(across.out_size * channels, width),
        bands_down=ceil_div(down.out_size, height),
        channels=channels,
        halo=halo,
        planes=roles.planes,
        ring_rows=ring_rows,
        pitch=pitch,
        entries=entries,
        tap_starts=tables.add(tap_starts),
        tap_offsets=tables.add(tap_offsets),
        readable_start=readable_start,
        readable_stop=readable_stop,
        levels=levels,
        **offsets,
    )
    items = table.bands_across * table.bands_down * math.prod(axis.out_size for axis in outer)
    kernel = _KERNELS[type(schedule)](variant)
    return Job(kernel, table, tables, items, cost.direct_cycles(workload, schedule), scratch_bytes)


def plan(workload: FilterWorkload, schedule: FilterRows) -> Callable[[Weights], Run]:
    pack = pack_taps if type(schedule) is FilterRows else pack_factors
    return partial(bind, _job(workload, schedule), partial(pack, workload, dtype=schedule.sums_type(workload)))
