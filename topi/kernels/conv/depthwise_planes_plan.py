"""The steps and masks that the planar depthwise kernel walks."""

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.window import Window
from topi.kernels.common.epilogue import activation_parameters
from topi.kernels.conv.depthwise_planes import MASK, Band, Plan, Variant, depthwise_planes
from topi.kernels.conv.packing import pack_filters
from topi.kernels.conv.problem import Planned, Problem
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.depthwise import DepthwisePlanes, rows_run_on


def _offsets(window: Window) -> tuple[int, ...]:
    return tuple(offset for _, offset in sorted(window.phases()[0].taps))


def _steps(variant: Variant, height: Window, width: Window, top: int, rows: int) -> tuple[Array, Array]:
    """Return a row of `Step`'s fields for each step of a band, and a boolean for each lane of each step's masks."""
    lanes, stride = variant.lanes, variant.stride
    # A line is a run of consecutive outputs whose inputs are evenly spaced: one row, or else the whole band.
    lines, line_rows = (1, rows) if rows_run_on(height, width) else (rows, 1)
    length = line_rows * max(width.out_size, ceil_div(width.size, stride))
    y, x = (each.reshape(-1, 1) for each in np.meshgrid(range(lines), range(0, length, lanes), indexing="ij"))
    masks = []
    for offset in _offsets(height):
        for part in range(stride):
            along = x * stride + part * lanes + np.arange(lanes)
            row = (top + y) * height.stride + offset + along // width.size
            masks.append((row >= 0) & (row < height.size) & (along < line_rows * width.size))
    pitch = length // line_rows
    for shift in filter(None, variant.shifts):
        column = (x + np.arange(lanes)) % pitch + shift
        masks.append((column >= 0) & (column < pitch))
    offsets = np.hstack([y * height.stride * width.size + x * stride, y * width.out_size + x])
    return offsets, np.stack(masks, axis=1)


def _bands(variant: Variant, height: Window, width: Window, most_rows: int, tables: Tables) -> list[Band]:
    """Cut a plane into bands. Those that have as many rows, and are clear of the padding, share their tables."""
    bands, known, reach = [], {}, _offsets(height)
    for top in range(0, height.out_size, most_rows):
        rows, y = min(most_rows, height.out_size - top), top * height.stride
        is_clear = y + min(reach) >= 0 and y + (rows - 1) * height.stride + max(reach) < height.size
        if (key := (rows, None if is_clear else top)) not in known:
            offsets, masks = _steps(variant, height, width, top, rows)
            known[key] = tables.add(offsets), len(offsets), tables.add(masks @ (1 << np.arange(variant.lanes)), MASK)
        out_at, out_end = top * width.out_size, (top + rows) * width.out_size
        bands.append(Band((y + reach[0]) * width.size, out_at, out_end, *known[key]))
    return bands


def plan(problem: Problem, schedule: DepthwisePlanes) -> Planned:
    tables, (_, height, width) = Tables(), problem.windows
    dtype, activation, lanes = problem.dtype, problem.workload.activation, schedule.tile.lanes(problem.dtype)
    variant = Variant(
        dtype=dtype,
        data=problem.data_dtype,
        out=problem.out_dtype,
        lanes=lanes,
        kernel_height=height.kernel,
        stride=width.stride,
        offsets=_offsets(width),
        activation=activation.kind if activation else "",
    )
    bands, channels = _bands(variant, height, width, schedule.band_rows, tables), problem.groups * problem.group_outputs
    table = Plan(
        channels=channels,
        multiplier=problem.group_outputs,
        data_plane=height.size * width.size,
        out_plane=height.out_size * width.out_size,
        data_pitch=(-1 if height.transposed else 1) * height.dilation * width.size,
        bands=tables.add(bands),
        plane_bands=len(bands),
        item_bands=schedule.item_bands,
        total_bands=problem.batch * channels * len(bands),
        parameters=activation_parameters(activation, dtype, tables),
    )
    cycles = problem.batch * channels * sum(band.step_count for band in bands) * problem.taps
    items = ceil_div(table.total_bands, schedule.item_bands)
    job = Job(depthwise_planes(variant), table, tables, items, cycles, schedule.tile.vector_bytes)
    return Planned(pack_filters, [job])
