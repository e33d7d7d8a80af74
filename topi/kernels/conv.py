"""A convolution's plan: its kernel's jobs, and the staging that brings any layout and type to them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.arrays import Array
from topi.core.encoding import is_encoded
from topi.core.layout import Layout
from topi.core.view import View
from topi.core.workload import Workload
from topi.kernels import (
    channel_lanes_plan,
    depthwise_runs,
    group_lanes_plan,
    matmul_plan,
    pixel_lanes_plan,
    sliding_rows_plan,
    winograd_plan,
)
from topi.kernels.parameters import pack_parameters, plain_parameters
from topi.kernels.problem import Planned, Problem
from topi.kernels.relayout import Margin
from topi.kernels.staging import STAGE_BYTES, DataStage, OutStage
from topi.schedules.conv import ChannelLanes, GroupLanes, PixelLanes, Schedule, SlidingRows
from topi.schedules.depthwise import DepthwiseRuns
from topi.schedules.matrices import MatrixDots, MatrixPanels
from topi.schedules.winograd import Winograd

# run(data, weight, bias, residual, out), on dense arrays; `out` overlaps none of the others.
Run = Callable[[Array, Array, Array, Array | None, Array], None]


class _Family(NamedTuple):
    plan: Callable[[Problem, Any], Planned]
    layout: str  # that images are staged in; {} stands for the spatial axes
    can_read: Callable[[Workload, Any], bool]  # the data where it lies
    can_write: Callable[[Workload, Any], bool] = lambda *_: True


FAMILIES: dict[type, _Family] = {
    ChannelLanes: _Family(channel_lanes_plan.plan, "N{}C", channel_lanes_plan.can_read),
    GroupLanes: _Family(group_lanes_plan.plan, "N{}C", lambda workload, schedule: schedule.reads_in_place(workload)),
    PixelLanes: _Family(pixel_lanes_plan.plan, "NC{}", lambda *_: True),
    SlidingRows: _Family(sliding_rows_plan.plan, "NC{}", sliding_rows_plan.can_read),
    Winograd: _Family(
        winograd_plan.plan, "N{}C", lambda w, s: s.addresses(w.data_view, w), lambda w, s: s.addresses(w.out_view, w)
    ),
    DepthwiseRuns: _Family(depthwise_runs.plan, "N{}C", lambda *_: True),
    MatrixPanels: _Family(matmul_plan.dense_plan, "NC", lambda *_: True),
    MatrixDots: _Family(matmul_plan.dense_plan, "NC", lambda *_: True),
}


def _only_channels_blocked(view: View) -> bool:
    return all(digit.place == 1 or digit.axis == "C" for digit in view.digits)


class _Pass:
    """Convolves the first `images` images of the arrays that it is given."""

    def __init__(self, workload: Workload, schedule: Schedule, images: int, stage_data: bool, stage_out: bool) -> None:
        family, encoding = FAMILIES[type(schedule)], schedule.encoding(workload)
        layout = Layout(family.layout.format(workload.space))
        self._data = DataStage(workload, layout, images, encoding, schedule.pads) if stage_data else None
        self._out = OutStage(workload, layout, images) if stage_out else None
        data = (self._data.view if self._data else workload.data_view).in_words("C", encoding.pack)
        assert data
        problem = Problem(
            windows=self._data.windows if self._data else workload.windows,
            batch=images,
            groups=workload.groups,
            group_inputs=encoding.padded(workload.group_inputs) // encoding.pack,
            group_outputs=workload.group_outputs,
            data=data,
            out=self._out.view if self._out else workload.out_view,
            workload=workload,
            encoding=encoding,
            in_place=stage_out,
        )
        self.planned = family.plan(problem, schedule)

    def __call__(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        data, stored = self._data.load(data) if self._data else data, self._out.borrow() if self._out else out
        if self._out and residual is not None:
            self._out.load(residual, stored)
            residual = stored
        for job in self.planned.jobs:
            job.run(data, weight, bias, residual, stored)
        if self._out:
            self._out.store(stored, out)


class ConvPlan:
    """Runs one workload by one schedule. It holds no weights, so equal workloads share it.

    `run` takes the weight from `packing`, and the bias from `parameters`.
    """

    def __init__(self, workload: Workload, schedule: Schedule) -> None:
        data, out = workload.data_view, workload.out_view
        if reason := schedule.objection(workload):
            raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
        self._workload, self._encoding = workload, schedule.encoding(workload)
        reads = FAMILIES[type(schedule)].can_read(workload, schedule) and is_encoded(workload, self._encoding)
        stage_data = schedule.stage_data or schedule.pads or not (reads and _only_channels_blocked(data))
        writes = FAMILIES[type(schedule)].can_write(workload, schedule) and workload.out_dtype == workload.stored_dtype
        stage_out = schedule.stage_out or not (writes and _only_channels_blocked(out))
        images = workload.batch
        if stage_data or stage_out:
            padded = math.prod(window.padded().size for window in workload.windows)
            cells = stage_data * workload.in_channels * padded
            cells += stage_out * workload.out_channels * math.prod(workload.out_size)
            block = math.lcm(workload.data_layout.factor_of("N"), workload.out_layout.factor_of("N"))
            images = min(images, max(1, STAGE_BYTES // (cells * workload.dtype.itemsize * block)) * block)
        self._first = _Pass(workload, schedule, images, stage_data, stage_out)
        rest = workload.batch % images
        self._last = _Pass(workload, schedule, rest, stage_data, stage_out) if rest else self._first
        self._starts = range(0, workload.batch, images)
        self._image_steps = data.offset("N", images), out.offset("N", images)
        self._margin = Margin(workload.out_layout, workload.out_extents, workload.target)
        # The usual plan is one job and nothing else, which a small call should not pay to find out.
        plain = not (stage_data or stage_out or self._margin) and len(self._first.planned.jobs) == 1
        self.run: Run = self._first.planned.jobs[0].run if plain else self._run
        self.packing = self._first.planned.packing
        self._no_bias = plain_parameters(workload, None) if workload.dtype.kind == "f" else None

    def parameters(self, weight: Array, bias: Array | None) -> Array:
        if self._no_bias is not None:
            return self._no_bias if bias is None else plain_parameters(self._workload, bias)
        return pack_parameters(self._workload, self._encoding, self._first.planned.region_taps, weight, bias)

    def _run(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        if len(self._starts) == 1:
            self._first(data, weight, bias, residual, out)
        else:
            for index, start in enumerate(self._starts):
                data_at, out_at = (index * step for step in self._image_steps)
                addend = None if residual is None else residual.reshape(-1)[out_at:]
                run = self._last if start == self._starts[-1] else self._first
                run(data.reshape(-1)[data_at:], weight, bias, addend, out.reshape(-1)[out_at:])
        self._margin.fill(out, self._workload.quantization.output_zero_point)


@lru_cache(maxsize=256)
def conv_plan(workload: Workload, schedule: Schedule) -> ConvPlan:
    return ConvPlan(workload, schedule)
