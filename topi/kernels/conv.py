"""A convolution's plan: its kernel's jobs, and the staging that brings any layout and type to them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.layout import Layout
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels import channel_lanes_plan, group_lanes_plan, pixel_lanes_plan, sliding_rows_plan
from topi.kernels.packing import Packing
from topi.kernels.problem import SPACE, Problem
from topi.kernels.relayout import Margin, Relayout, physical_shape
from topi.runtime.memory import CACHE_LINE, scratch
from topi.runtime.threads import Job
from topi.schedules.conv import ChannelLanes, GroupLanes, PixelLanes, Schedule, SlidingRows

# run(data, weight, bias, residual, out), on dense arrays; `out` overlaps none of the others.
Run = Callable[[Array, Array, Array, Array | None, Array], None]

# Small images are staged several at a time, up to this size, to spread the cost of a launch.
_STAGE_BYTES = 256 << 10


class _Family(NamedTuple):
    plan: Callable[[Problem, Any], tuple[Packing, list[Job]]]
    layout: str  # that images are staged in; {} stands for the spatial axes
    can_address: Callable[[Workload, Any], tuple[bool, bool]]  # the data, and the output


FAMILIES: dict[type, _Family] = {
    ChannelLanes: _Family(channel_lanes_plan.plan, "N{}C", channel_lanes_plan.can_address),
    GroupLanes: _Family(group_lanes_plan.plan, "N{}C", group_lanes_plan.can_address),
    PixelLanes: _Family(pixel_lanes_plan.plan, "NC{}", lambda *_: (True, True)),
    SlidingRows: _Family(sliding_rows_plan.plan, "NC{}", sliding_rows_plan.can_address),
}


def _only_channels_blocked(view: View) -> bool:
    return all(digit.place == 1 or digit.axis == "C" for digit in view.digits)


class _Stage:
    """Images in the calling thread's scratch."""

    def __init__(self, purpose: str, layout: Layout, extents: dict[str, int], dtype: np.dtype) -> None:
        shape = list(physical_shape(layout, extents))
        # Planes or pixels a multiple of 1 KB apart would crowd into a few sets of the cache.
        split = len(shape) - 1 if layout.primal_axes[-1] == "C" else 2
        count, size = math.prod(shape[:split]), math.prod(shape[split:])
        if size * dtype.itemsize % 1024 == 0 and count * CACHE_LINE <= _STAGE_BYTES:
            size += CACHE_LINE // dtype.itemsize
        strides = [
            math.prod(shape[at + 1 : split]) * size if at < split else math.prod(shape[at + 1 :])
            for at in range(len(shape))
        ]
        self.view = View.of(layout, shape, strides)
        self._purpose, self._cells, self._dtype = purpose, count * size, dtype

    def borrow(self) -> Array:
        return np.ndarray(self._cells, self._dtype, scratch.get(self._purpose, self._cells * self._dtype.itemsize))


class _Pass:
    """Convolves the first `images` images of the arrays that it is given."""

    def __init__(self, workload: Workload, schedule: Schedule, images: int, stage_data: bool, stage_out: bool) -> None:
        family, target = FAMILIES[type(schedule)], workload.target
        layout = Layout(family.layout.format(workload.space))
        windows, data, out = workload.windows, workload.data_view, workload.out_view
        self._data_stage = self._out_stage = None
        self._pads = schedule.pads
        if stage_data:
            extents, origin, staged = {**workload.data_extents, "N": images}, {}, dict(zip(SPACE, windows, strict=True))
            for axis in workload.space:
                window = staged[axis]
                if window.skips_cells and not data.block(axis):
                    data, extents[axis] = data.sampled(axis, window.stride), window.out_size
                    staged[axis] = Window(size=window.out_size, out_size=window.out_size)
                elif self._pads:
                    origin[axis], staged[axis] = window.margins()[0], window.padded()
            source, windows = data, tuple(staged.values())
            room = {**extents, **{axis: staged[axis].size for axis in workload.space}}
            self._data_stage = _Stage("data", layout, room, workload.dtype)
            data = self._data_stage.view
            self._load_data = Relayout(source, data.moved(origin), extents, target)
        if stage_out:
            extents = {**workload.out_extents, "N": images}
            self._out_stage = _Stage("out", layout, extents, workload.dtype)
            out = self._out_stage.view
            self._load_residual = Relayout(workload.out_view, out, extents, target)
            self._store = Relayout(out, workload.out_view, extents, target)
        channels = workload.groups, workload.group_inputs, workload.group_outputs
        problem = Problem(windows, images, *channels, data, out, workload.dtype, workload.activation, stage_out)
        self.packing, self.jobs = family.plan(problem, schedule)

    def __call__(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        sums = out
        if self._data_stage:
            staged = self._data_stage.borrow()
            if self._pads:
                staged.fill(0)
            self._load_data(data, staged)
            data = staged
        if self._out_stage:
            sums = self._out_stage.borrow()
            if residual is not None:
                self._load_residual(residual, sums)
                residual = sums
        for job in self.jobs:
            job.run(data, weight, bias, residual, sums)
        if self._out_stage:
            self._store(sums, out)


class ConvPlan:
    """Runs one workload by one schedule. It holds no weights, so equal workloads share it.

    The weight must be packed by `packing`, and the bias padded by a tile's width.
    """

    def __init__(self, workload: Workload, schedule: Schedule) -> None:
        data, out = workload.data_view, workload.out_view
        if reason := schedule.objection(workload):
            raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
        reads, writes = FAMILIES[type(schedule)].can_address(workload, schedule)
        reads = reads and workload.data_dtype == workload.dtype and _only_channels_blocked(data)
        writes = writes and workload.out_dtype == workload.dtype and _only_channels_blocked(out)
        stage_data = schedule.stage_data or schedule.pads or not reads
        stage_out = schedule.stage_out or not writes
        images = workload.batch
        if stage_data or stage_out:
            padded = math.prod(window.padded().size for window in workload.windows)
            cells = workload.in_channels * padded + workload.out_channels * math.prod(workload.out_size)
            block = math.lcm(workload.data_layout.factor_of("N"), workload.out_layout.factor_of("N"))
            images = min(images, max(1, _STAGE_BYTES // (cells * workload.dtype.itemsize * block)) * block)
        self._first = _Pass(workload, schedule, images, stage_data, stage_out)
        rest = workload.batch % images
        self._last = _Pass(workload, schedule, rest, stage_data, stage_out) if rest else self._first
        self._starts = range(0, workload.batch, images)
        self._image_steps = data.offset("N", images), out.offset("N", images)
        self._margin = Margin(workload.out_layout, workload.out_extents)
        # The usual plan is one job and nothing else, which a small call should not pay to find out.
        plain = not (stage_data or stage_out or self._margin) and len(self._first.jobs) == 1
        self.run: Run = self._first.jobs[0].run if plain else self._run
        self.packing = self._first.packing

    def _run(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        if len(self._starts) == 1:
            self._first(data, weight, bias, residual, out)
        else:
            for index, start in enumerate(self._starts):
                data_at, out_at = (index * step for step in self._image_steps)
                addend = None if residual is None else residual.reshape(-1)[out_at:]
                run = self._last if start == self._starts[-1] else self._first
                run(data.reshape(-1)[data_at:], weight, bias, addend, out.reshape(-1)[out_at:])
        self._margin.fill(out)


@lru_cache(maxsize=256)
def conv_plan(workload: Workload, schedule: Schedule) -> ConvPlan:
    return ConvPlan(workload, schedule)
