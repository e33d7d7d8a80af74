"""The planners of the Winograd kernels."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

from topi.core.attributes import ceil_div
from topi.core.window import Window
from topi.kernels.common.epilogue import activation_parameters
from topi.kernels.common.scratch import MOST_SCRATCH_BYTES, lay_out_scratch
from topi.kernels.conv.parameters import row_pitch
from topi.kernels.conv.problem import MULTIPLY_ADDS_A_CYCLE, SPACE, Planned, Problem
from topi.kernels.conv.winograd import winograd
from topi.kernels.conv.winograd_int8 import ExactPacking, Finishing, winograd_int8
from topi.kernels.conv.winograd_int16 import ScaledWinogradPacking
from topi.kernels.conv.winograd_squares import Variant
from topi.kernels.conv.winograd_tables import Axis, Part, Plan, Square, Vector
from topi.kernels.conv.winograd_transforms import Size
from topi.kernels.conv.winograd_weights import Phase, WinogradPacking, phases_of
from topi.kernels.gemm.microkernel import Multiplier, word_multiplier
from topi.runtime.jit import Compiled
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.tiles import staggered
from topi.schedules.winograd import Winograd, WinogradInt8, WinogradInt16
from topi.schedules.winograd_cuts import Cut
from topi.simd.memory import FIELD_BYTES
from topi.simd.types import Address, tile_type


def _variant(problem: Problem, schedule: Winograd, multiplier: Multiplier) -> Variant:
    _, down, across = (Size(cut.outputs, cut.taps) for cut in schedule.cuts(problem.windows))
    return Variant(down, across, problem.tile_type(schedule), multiplier)


def _float_job(problem: Problem, schedule: Winograd, multiplier: Multiplier, phases: list[Phase]) -> Job:
    tables, activation, variant = Tables(), problem.workload.activation, _variant(problem, schedule, multiplier)
    kernel = winograd(variant, activation.kind if activation else "", problem.data_dtype, problem.out_dtype)
    return _job(problem, schedule, phases, kernel, activation_parameters(activation, problem.dtype, tables), tables)


def float_packing(problem: Problem, schedule: Winograd) -> WinogradPacking:
    tile = problem.tile_type(schedule)
    return WinogradPacking(schedule.cuts(problem.windows), tile_type(tile.dtype, tile.lanes, 1, tile.vectors))


def plan(problem: Problem, schedule: Winograd) -> Planned:
    packing = float_packing(problem, schedule)
    phases = phases_of(packing.cuts, problem.group_inputs, packing.tile.width, keeps_taps=True)
    return Planned(packing, [_float_job(problem, schedule, Multiplier(), phases)])


def plan_int16(problem: Problem, schedule: WinogradInt16) -> Planned:
    packing = ScaledWinogradPacking(float_packing(problem, schedule), schedule.chunk_channels)
    phases = [scaled for _, scaled in packing.phases(problem.group_inputs)]
    return Planned(packing, [_float_job(problem, schedule, word_multiplier(problem.workload.target), phases)])


def plan_int8(problem: Problem, schedule: WinogradInt8) -> Planned:
    tables, workload = Tables(), problem.workload
    variant = _variant(problem, schedule, word_multiplier(workload.target))
    kernel = winograd_int8(variant, problem.encoding.data, problem.requantizer(schedule))
    zero_point, pitch = workload.quantization.input_zero_point, row_pitch(problem.group_outputs)
    finishing = tables.add(Finishing(problem.epilogue(schedule, tables), pitch, zero_point))
    phases = phases_of(
        schedule.cuts(problem.windows), ceil_div(problem.group_inputs, 2), variant.tile.width, keeps_taps=False
    )
    job = _job(problem, schedule, phases, kernel, finishing, tables)
    return Planned(ExactPacking(schedule.size, variant.tile.width), [job], [range(problem.taps)])


def _first_output(window: Window, remainder: int) -> int:
    return (remainder - window.before) % window.stride if window.transposed else 0


def _position(windows: Sequence[Window], tap: Sequence[int]) -> list[int]:
    """Return the input that a tap reads for the first output of its phase."""
    reaches = [index * window.dilation - window.before for window, index in zip(windows, tap, strict=True)]
    return [-(at // window.stride) if window.transposed else at for window, at in zip(windows, reaches, strict=True)]


def _axis(problem: Problem, name: str, window: Window, cut: Cut) -> Axis:
    # Inputs that no output needs count as padding, since an outlier among them would cost a square its digits.
    first, read = window.cropped(0, window.out_size)
    strides = (1, window.stride) if window.transposed else (window.stride, 1)
    steps = problem.data.step(name), problem.out.step(name)
    return Axis(cut.squares(window), cut.lattice, *strides, first + read.size, window.out_size, *steps)


def _vectors(problem: Problem, schedule: Winograd, group: int) -> tuple[list[Vector], list[Vector]]:
    """Return the vectors of a group's inputs, and those of its outputs."""
    data, out, inputs, outputs = problem.data, problem.out, problem.group_inputs, problem.group_outputs
    lanes, read_lanes = schedule.tile.lanes(problem.dtype), schedule.read_lanes(problem.workload)
    # A blocked array's last vector may include spare lanes. A plain array's overlaps the vector before it.
    starts = [c if data.block("C") else min(c, inputs - read_lanes) for c in range(0, inputs, read_lanes)]
    reads = [Vector(data.offset("C", group * inputs + c), c, read_lanes) for c in starts]
    writes = [
        Vector(out.offset("C", group * outputs + c), c, lanes if out.block("C") else min(lanes, outputs - c))
        for c in range(0, outputs, lanes)
    ]
    return reads, writes


def _parts(problem: Problem, schedule: Winograd, phases: list[Phase], panels: int, tables: Tables) -> list[Part]:
    windows, inputs, by_phase, by_group = problem.windows, problem.group_inputs, [], []
    for phase in phases:
        start = tables.add(list(map(_first_output, windows, phase.remainders)))
        pieces = tables.add([_position(windows, [taps[0] for taps in piece]) for piece in phase.pieces])
        taps, points = tables.add([_position(windows, tap) for tap in phase.taps]), tables.add(phase.points)
        by_phase.append(
            (start, pieces, len(phase.pieces), taps, len(phase.taps), points, phase.panel_size, phase.taps_at)
        )
    offsets = problem.data.offsets("C", problem.groups * inputs)
    for group in range(problem.groups):
        reads, writes = map(tables.add, _vectors(problem, schedule, group))
        channel_offsets = tables.add(offsets[group * inputs : (group + 1) * inputs])
        by_group.append((reads, writes, channel_offsets, group * problem.group_outputs))
    starts = itertools.accumulate([0, *[panels * phase.panel_size for phase in phases] * problem.groups])
    return [Part._make((*phase, next(starts), *group)) for group in by_group for phase in by_phase]


def _job(
    problem: Problem, schedule: Winograd, phases: list[Phase], kernel: Compiled, parameters: Address, tables: Tables
) -> Job:
    tile, itemsize, cuts = problem.tile_type(schedule), problem.dtype.itemsize, schedule.cuts(problem.windows)
    read_lanes, outputs = schedule.read_lanes(problem.workload), problem.group_outputs
    words, points = ceil_div(problem.group_inputs, read_lanes // tile.lanes), math.prod(cut.points for cut in cuts)
    axes = [_axis(problem, *each) for each in zip(SPACE, problem.windows, cuts, strict=True)]
    squares, panels = problem.batch * math.prod(axis.squares for axis in axes), ceil_div(outputs, tile.width)
    tiles, item_panels = ceil_div(squares, tile.rows), min(panels, schedule.item_panels)
    taps = [window._replace(size=0, out_size=0) for window in problem.windows]
    parts = tables.shared((schedule, problem.channels, *taps), partial(_parts, problem, schedule, phases, panels))
    block = schedule.block_groups * tile.rows
    pitches = schedule.input_pitch(problem.workload), item_panels * tile.width
    input_plane, product_plane = (staggered(block * pitch) for pitch in pitches)
    offsets, _ = lay_out_scratch(
        schedule,
        inputs_at=itemsize * points * input_plane,
        products_at=itemsize * points * product_plane,
        squares_at=FIELD_BYTES * len(Square._fields) * block,
        buffer_at=itemsize * points * tile.lanes,
        row_at=itemsize * cuts[-1].outputs * tile.lanes,
    )
    table = Plan(
        axes=tables.add(axes),
        parts=tables.add(parts),
        data_start=problem.data.start,
        image_step=problem.data.step("N"),
        out_start=problem.out.start,
        out_image_step=problem.out.step("N"),
        channels=words,
        read_count=ceil_div(problem.group_inputs, read_lanes),
        write_count=ceil_div(outputs, tile.lanes),
        squares=squares,
        tiles=tiles,
        blocks=ceil_div(tiles, schedule.block_groups),
        panels=panels,
        item_panels=item_panels,
        panel_items=ceil_div(panels, item_panels),
        chunk_channels=schedule.chunk_channels,
        parameters=parameters,
        input_pitch=pitches[0],
        input_plane=input_plane,
        product_pitch=pitches[1],
        product_plane=product_plane,
        **offsets,
    )
    products = squares * math.prod(cut.products for cut in cuts) * words * problem.groups * outputs
    items, cycles = len(parts) * table.blocks * table.panel_items, products / (MULTIPLY_ADDS_A_CYCLE * tile.lanes)
    # The job reserves a thread's whole scratch, which then never grows from one layer or batch size to the next.
    return Job(kernel, table, tables, items, cycles, MOST_SCRATCH_BYTES)
