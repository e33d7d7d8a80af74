"""A convolution's plan: its kernel's jobs, and the staging that brings any layout and type to them."""

import itertools
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.arrays import Array, as_contiguous
from topi.core.layout import Layout
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.conv import (
    amx_blocks,
    channel_lanes_plan,
    depthwise_dots,
    depthwise_planes_plan,
    depthwise_runs,
    pixel_lanes_plan,
    pixel_runs,
    scaled_windows_plan,
    sliding_rows_plan,
    spatial_pack_plan,
    winograd_plan,
)
from topi.kernels.conv.parameters import pack_parameters, plain_parameters
from topi.kernels.conv.problem import SPACE, Planned, Problem
from topi.kernels.conv.sections import Section, Side, Windows, axis_windows, cut_axis, section_lengths
from topi.kernels.conv.staging import DataStage, OutStage, data_stage_bytes, out_stage_bytes
from topi.kernels.conv.subnormals import flushed_bias, flushed_weight, may_drop_subnormals
from topi.kernels.gemm.matmul_plan import matmul_job
from topi.kernels.movement.relayout import Margin
from topi.schedules.amx import AmxBlocks
from topi.schedules.conv import ChannelLanes, GroupLanes, PixelLanes, Schedule, SlidingRows, can_store
from topi.schedules.depthwise import DepthwiseDots, DepthwisePlanes, DepthwiseRuns
from topi.schedules.encoding import is_encoded
from topi.schedules.group_words import GroupWords
from topi.schedules.matrices import MatrixDots, MatrixPanels, MatrixSchedule
from topi.schedules.matrix_loops import matrices_of, unpacked_weight_type
from topi.schedules.pairs import PairedChannels
from topi.schedules.pixel_runs import PixelRuns
from topi.schedules.scaled import ScaledInt16
from topi.schedules.spatial_pack import SpatialPack
from topi.schedules.winograd import DirectOnWinograd, Winograd, WinogradInt8, WinogradInt16

# run(data, weight, bias, residual, out), on dense arrays; `out` overlaps none of the others.
Run = Callable[[Array, Array, Array, Array | None, Array], None]


class _Family(NamedTuple):
    """One kind of schedule: its planner, and the arrays that its kernel can address without staging."""

    plan: Callable[[Problem, Any], Planned]
    layout: str  # Images are staged in this layout; {} stands for the spatial axes.
    can_read: Callable[[Workload, Any], bool] = lambda *_: True
    can_write: Callable[[Workload, Any], bool] = lambda *_: True
    longest_axis: int = sys.maxsize  # of a section, for a kernel whose plan lists the tiles along an axis
    keeps_rows_whole: bool = False  # whether a section must span the image's width
    converts_half: bool = True  # whether the kernel can load and store float16 itself


def _unpacked(workload: Workload, weight: Array) -> Array:
    return as_contiguous(weight, unpacked_weight_type(workload))


def _dense_plan(problem: Problem, schedule: MatrixSchedule) -> Planned:
    """Plan a `dense` as a matrix product, which reads the weight without packing it."""
    job = matmul_job(matrices_of(problem.workload), schedule, is_dense=True, activation=problem.workload.activation)
    return Planned(_unpacked, [job])


def _reads_in_place(workload: Workload, schedule: GroupLanes | Winograd | ScaledInt16) -> bool:
    return schedule.reads_in_place(workload)


def _writes_in_place(workload: Workload, schedule: Winograd) -> bool:
    return schedule.writes_in_place(workload)


def _reads_whole_pixels(workload: Workload, schedule: Schedule) -> bool:
    return workload.data_view.is_whole("C") or workload.in_channels == 1


def _writes_whole_pixels(workload: Workload, schedule: Schedule) -> bool:
    return workload.out_view.is_whole("C")


def _reads_nhwc(workload: Workload, schedule: Schedule) -> bool:
    return workload.data_layout == "NHWC"


def _writes_nhwc(workload: Workload, schedule: Schedule) -> bool:
    return workload.out_layout == "NHWC"


FAMILIES: dict[type, _Family] = {
    ChannelLanes: _Family(channel_lanes_plan.plan_channel_lanes, "N{}C", channel_lanes_plan.can_read),
    DirectOnWinograd: _Family(channel_lanes_plan.plan_on_winograd, "N{}C", channel_lanes_plan.can_read),
    PairedChannels: _Family(channel_lanes_plan.plan_paired_channels, "N{}C", _reads_whole_pixels),
    GroupLanes: _Family(channel_lanes_plan.plan_group_lanes, "N{}C", _reads_in_place),
    GroupWords: _Family(channel_lanes_plan.plan_group_words, "N{}C", _reads_whole_pixels),
    PixelLanes: _Family(pixel_lanes_plan.plan, "NC{}"),
    SlidingRows: _Family(sliding_rows_plan.plan, "NC{}", sliding_rows_plan.can_read, longest_axis=8192),
    PixelRuns: _Family(pixel_runs.plan, "N{}C", pixel_runs.can_read),
    Winograd: _Family(winograd_plan.plan, "N{}C", _reads_in_place, _writes_in_place),
    WinogradInt16: _Family(winograd_plan.plan_int16, "N{}C", _reads_in_place, _writes_in_place),
    WinogradInt8: _Family(winograd_plan.plan_int8, "N{}C", _reads_in_place, _writes_in_place),
    ScaledInt16: _Family(scaled_windows_plan.plan, "N{}C", _reads_in_place),
    DepthwiseRuns: _Family(depthwise_runs.plan, "N{}C", _reads_nhwc, _writes_nhwc, keeps_rows_whole=True),
    DepthwisePlanes: _Family(depthwise_planes_plan.plan, "NC{}"),
    DepthwiseDots: _Family(depthwise_dots.plan, "N{}C", _reads_whole_pixels, _writes_whole_pixels),
    AmxBlocks: _Family(amx_blocks.plan, "N{}C", _reads_whole_pixels),
    SpatialPack: _Family(spatial_pack_plan.plan, "N{}C", spatial_pack_plan.can_read, converts_half=False),
    MatrixPanels: _Family(_dense_plan, "NC"),
    MatrixDots: _Family(_dense_plan, "NC"),
}


def _only_channels_blocked(view: View) -> bool:
    return all(digit.place == 1 or digit.axis == "C" for digit in view.digits)


def _pads(workload: Workload, schedule: Schedule) -> bool:
    """Return whether each section is staged with its padding."""
    return schedule.pads or workload.repeats_borders


class _SectionPlan:
    """The plan of one section. A call takes arrays that start at the section's first element."""

    def __init__(
        self, workload: Workload, schedule: Schedule, section: Section, stages: tuple[bool, bool], first_region: int
    ) -> None:
        family, encoding = FAMILIES[type(schedule)], schedule.encoding(workload)
        stage_data, stage_out = stages
        layout = Layout(family.layout.format(workload.space))
        self._data = DataStage(workload, layout, section, encoding, _pads(workload, schedule)) if stage_data else None
        self._out = OutStage(workload, layout, section) if stage_out else None
        data = (self._data.view if self._data else workload.data_view).in_words("C", encoding.pack)
        assert data
        windows = self._data.windows if self._data else {axis: side.window for axis, side in section.items()}
        problem = Problem(
            windows=tuple(windows.get(axis, Window()) for axis in SPACE),
            batch=windows["N"].size,
            groups=workload.groups,
            group_inputs=encoding.padded(workload.group_inputs) // encoding.pack,
            group_outputs=workload.group_outputs,
            data=data,
            out=self._out.view if self._out else workload.out_view,
            data_dtype=workload.data_dtype if workload.converts_half and not stage_data else encoding.data,
            out_dtype=workload.stored_dtype if stage_out else workload.out_dtype,
            workload=workload,
            encoding=encoding,
            in_place=stage_out,
            first_region=first_region,
        )
        self.planned = family.plan(problem, schedule)

    def __call__(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        data = self._data.load(data) if self._data else data
        stored = self._out.borrow() if self._out else out
        if self._out and residual is not None:
            self._out.load(residual, stored)
            residual = stored
        for job in self.planned.jobs:
            job.run(data, weight, bias, residual, stored)
        if self._out:
            self._out.store(stored, out)


def _needs_staging(workload: Workload, schedule: Schedule) -> tuple[bool, bool]:
    """Return whether the data, and whether the result, pass through scratch."""
    family = FAMILIES[type(schedule)]
    loads = is_encoded(workload, schedule.encoding(workload)) or (family.converts_half and workload.converts_half)
    stores = workload.out_dtype == workload.stored_dtype or (family.converts_half and can_store(workload))
    reads, writes = loads and family.can_read(workload, schedule), stores and family.can_write(workload, schedule)
    return (
        schedule.stage_data or _pads(workload, schedule) or not (reads and _only_channels_blocked(workload.data_view)),
        schedule.stage_out or not (writes and _only_channels_blocked(workload.out_view)),
    )


def _square_sides(workload: Workload, schedule: Schedule) -> dict[str, int]:
    cuts = schedule.cuts(workload.windows) if isinstance(schedule, Winograd) else ()
    return {axis: cut.outputs * cut.lattice for axis, cut in zip(SPACE, cuts, strict=False)}


class ConvPlan:
    """The plan of one workload under one schedule. It holds no weights, so equal workloads share it.

    `run` takes the weight from `packed`, and the bias from `parameters`.
    """

    def __init__(self, workload: Workload, schedule: Schedule) -> None:
        if reason := schedule.unsupported_reason(workload):
            raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
        self._workload, self._encoding = workload, schedule.encoding(workload)
        stage_data, stage_out = stages = _needs_staging(workload, schedule)

        def staged_bytes(windows: Windows) -> int:
            data_bytes = (
                data_stage_bytes(workload, windows, self._encoding, _pads(workload, schedule)) if stage_data else 0
            )
            return data_bytes + (out_stage_bytes(workload, windows) if stage_out else 0)

        family, windows = FAMILIES[type(schedule)], axis_windows(workload)
        axes = workload.space[:-1] if family.keeps_rows_whole else workload.space
        lengths = section_lengths(workload, staged_bytes, axes, family.longest_axis, _square_sides(workload, schedule))
        self._axes = [cut_axis(workload, axis, window, lengths[axis]) for axis, window in windows.items()]
        self._plans: dict[tuple[Side, ...], _SectionPlan] = {}
        self._region_taps: list[Sequence[int]] = []
        for sides in itertools.product(*[dict.fromkeys(placed.side for placed in axis) for axis in self._axes]):
            section = dict(zip(lengths, sides, strict=True))
            self._plans[sides] = _SectionPlan(workload, schedule, section, stages, len(self._region_taps))
            self._region_taps += self._plans[sides].planned.region_taps
        first = next(iter(self._plans.values()))
        self._whole = first if all(len(axis) == 1 for axis in self._axes) else None
        margin = Margin(workload.out_layout, workload.out_extents, workload.target)
        self._margin = None if schedule.fills_spare_lanes else margin
        # The usual plan is a single job. Calling it directly saves a small call the checks in `_run`.
        plain = self._whole and not (stage_data or stage_out or self._margin) and len(first.planned.jobs) == 1
        self.run: Run = first.planned.jobs[0].run if plain else self._run
        self.packing = first.planned.packing
        self.drops_subnormals = may_drop_subnormals(workload)
        self._no_bias = plain_parameters(workload, None) if workload.dtype.kind == "f" else None
        # Plans with equal keys make the same parameters from one weight and bias.
        self.parameters_key: Any = workload.dtype, self.drops_subnormals
        if self._no_bias is None:
            self.parameters_key += (self._encoding, tuple(map(tuple, self._region_taps)))

    def packed(self, weight: Array) -> Array:
        return self.packing(self._workload, flushed_weight(self._workload, weight) if self.drops_subnormals else weight)

    def parameters(self, weight: Array, bias: Array | None) -> Array:
        if self._no_bias is None:
            return pack_parameters(self._workload, self._encoding, self._region_taps, weight, bias)
        if bias is None:
            return self._no_bias
        if self.drops_subnormals:
            bias = flushed_bias(self._workload, weight, bias)
        return plain_parameters(self._workload, bias)

    def _run(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        if self._whole:
            self._whole(data, weight, bias, residual, out)
        else:
            self._run_sections(data.ravel(), weight, bias, None if residual is None else residual.ravel(), out.ravel())
        if self._margin:
            self._margin.fill(out, self._workload.quantization.output_zero_point)

    def _run_sections(self, data: Array, weight: Array, bias: Array, residual: Array | None, out: Array) -> None:
        for section in itertools.product(*self._axes):
            sides, data_offsets, out_offsets = zip(*section, strict=True)
            data_at, out_at = sum(data_offsets), sum(out_offsets)
            addend = None if residual is None else residual[out_at:]
            self._plans[sides](data[data_at:], weight, bias, addend, out[out_at:])


@lru_cache(maxsize=256)
def conv_plan(workload: Workload, schedule: Schedule) -> ConvPlan:
    return ConvPlan(workload, schedule)
