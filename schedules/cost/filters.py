"""The schedules and the estimates of the filter kernels. The constants were fitted on an AMD EPYC (Zen 4)."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

from topi.core.attributes import ceil_div, round_up
from topi.core.filtering import Axis, FilterWorkload
from topi.core.workload import Workload
from topi.schedules.cost.common import Estimate, balanced, cheapest
from topi.schedules.filters import (
    BOX_RADIX,
    DotProducts,
    FilterRows,
    OverlapSave,
    RunningSums,
    SeparableFilter,
    WholeTransform,
    as_filter,
    box_levels,
    box_runs,
    lists_taps,
)
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile

_BAND_BYTES = 12 << 10  # A band's row has at most this many bytes, so that the rows between two passes stay close.
_LINE_BAND_BYTES = 32 << 10  # A window of one row needs no such rows.
_LEAST_BAND_ROWS, _LEAST_WINDOWS = 32, 4  # A band has this many rows, and is this many windows high.
_LEAST_BANDS = 8  # Threads share this many evenly enough.
_NARROW_VECTORS = 4  # A row of at most this many vectors takes a tile of two.
# Of 16 registers, this tile leaves most of a 3x3 window's weights their own. On AVX2 its rows are whole cache lines.
_HELD_WINDOW_TILE = 4, 2
_ROW_CYCLES = 60  # Finding a row of the data and staging its ends costs this much.
_STORE_CYCLES = 3  # Ending a sum and storing its vector costs this much.
_UNALIGNED_LOADS = 1.5  # A load that often straddles two cache lines costs as much as this many.
_DOT_CYCLES, _DOT_LOADS = 8, 2.5  # A dot product costs the first to end, and the second in loads for each vector.
_RUNNING_CYCLES = 9  # The running sums down a box cost this much for each vector.
# The FFT costs the first for each complex vector and each doubling of the block, and the second for each vector, to
# stage it, transpose it and multiply it.
_FFT_CYCLES_A_LEVEL, _FFT_CYCLES = 4.5, 45
_FFT_L2_PENALTY = 0.35  # It is this much slower for each doubling of a block and its spectrum beyond L2.
_FFT_CALL_CYCLES = 60_000  # NumPy's share of transforming the weights costs this much.
# SciPy's three transforms cost the first for each byte and each doubling of their size, and the second to call.
_SCIPY_CYCLES_A_BYTE, _SCIPY_CALL_CYCLES = 0.5, 300_000
_CONVOLUTION_MARGIN = 1.3  # These estimates run this much lower than those of the other convolution kernels.
_MOST_GROWTH = 5  # A block is at most this many doublings larger than the window needs.


def for_convolutions(estimate: Callable[[FilterWorkload], Estimate | None]) -> Callable[[Any], Estimate | None]:
    """Let an estimate take a convolution too, which then runs one channel at a time."""

    @lru_cache(maxsize=256)
    @wraps(estimate)
    def of_either(workload: Workload | FilterWorkload) -> Estimate | None:
        if isinstance(workload, FilterWorkload):
            return estimate(workload)
        if not (found := (one := as_filter(workload)) and estimate(one)):
            return None
        cpu, elements = cpu_model(workload.target), math.prod(workload.out_shape)
        # A one-shot call packs each channel's weights, and a residual or an activation takes a pass of its own.
        launches = cpu.launch_cycles * (1 if workload.prepared else 8)
        has_epilogue = workload.activation or workload.residual_dtype
        finishing = cpu.launch_cycles + 2 * elements * workload.dtype.itemsize * cpu.copy_cycles_per_byte
        channels = workload.groups * (_CONVOLUTION_MARGIN * found.cycles + launches)
        return found._replace(cycles=channels + (finishing if has_epilogue else 0))

    return of_either


def _strided_cycles(workload: FilterWorkload, across: Axis, reads: float, channels: int = 1) -> float:
    """Return the cycles to move elements one at a time, where a row is not contiguous."""
    moves = reads * (across.step != channels) + (across.out_step != channels)
    return workload.outputs * moves * cpu_model(workload.target).gather_cycles


def direct_cycles(workload: FilterWorkload, schedule: FilterRows) -> float:
    cpu, tile, (_, down, across, channels) = cpu_model(workload.target), schedule.tile, workload.roles
    lanes, planes, width = tile.lanes(schedule.sums_type(workload)), workload.roles.planes, across.out_size * channels
    multiply, load = 1 / cpu.fmas_per_cycle, _UNALIGNED_LOADS / cpu.loads_per_cycle
    if type(schedule) is FilterRows:
        cycles = workload.terms * max(multiply, load / tile.rows, cpu.fma_latency / tile.rows / tile.vectors)
    else:
        cycles = planes * load + _STORE_CYCLES if planes > 1 else 0
        if isinstance(schedule, RunningSums):
            levels = box_levels(across.taps) * (BOX_RADIX * load + _STORE_CYCLES)
            cycles += _RUNNING_CYCLES + levels + len(box_runs(across.taps)) * load
        else:
            cycles += down.taps * multiply + _STORE_CYCLES + across.taps * load
    rows, fetched = workload.outputs / width, planes * (1 + (down.taps - 1) / min(schedule.band_height, down.out_size))
    vectors = round_up(ceil_div(width, lanes), tile.vectors)
    fetching = fetched * _ROW_CYCLES * ceil_div(width, schedule.band_width)
    return rows * (vectors * (cycles + _STORE_CYCLES) + fetching) + _strided_cycles(workload, across, fetched, channels)


def _tile(kind: type[FilterRows], workload: FilterWorkload, lanes: int) -> tuple[int, int]:
    """Return the rows and the vectors of a tile that leaves registers for its weights and its inputs."""
    (_, down, across, channels), side = workload.roles, 4 if workload.target.registers > 16 else 3
    if kind is RunningSums or lists_taps(workload) or down.taps == 1:
        rows, vectors = 1, cpu_model(workload.target).row_tile.vectors
    elif kind is FilterRows and down.taps == across.taps == side == 3:
        rows, vectors = _HELD_WINDOW_TILE
    else:
        rows, vectors = side if down.taps >= side - 1 else 2, side
    return rows, 2 if across.out_size * channels <= _NARROW_VECTORS * lanes else vectors


def _banded(kind: type[FilterRows], workload: FilterWorkload) -> Estimate | None:
    cpu, target, (outer, down, across, channels) = cpu_model(workload.target), workload.target, workload.roles
    dtype = kind(cpu.row_tile).sums_type(workload)
    lanes, width = target.vector_bytes // dtype.itemsize, across.out_size * channels
    rows, vectors = _tile(kind, workload, lanes)
    tile, unit = Tile(rows, vectors, target.vector_bytes), cpu.row_tile.vectors * lanes
    # The rows that the window covers stay in L2.
    kept_rows = (down.taps + rows) * (2 * workload.roles.planes if kind is FilterRows else 2)
    most_bytes = min(_BAND_BYTES if down.taps > 1 else _LINE_BAND_BYTES, cpu.l2_bytes / kept_rows)
    most = max(most_bytes / dtype.itemsize, unit, 0 if kind is FilterRows else (across.taps - 1) * channels)
    band_width = round_up(balanced(width, most), unit)
    others = ceil_div(width, band_width) * math.prod(axis.out_size for axis in outer)
    bands = ceil_div(down.out_size, max(_LEAST_BAND_ROWS, _LEAST_WINDOWS * down.taps))
    bands = max(bands, min(ceil_div(_LEAST_BANDS, others), down.out_size // max(_LEAST_BAND_ROWS, down.taps)))
    schedule = kind(tile, band_height=round_up(ceil_div(down.out_size, bands), rows), band_width=band_width)
    if schedule.filter_unsupported_reason(workload):
        return None
    return Estimate(schedule, direct_cycles(workload, schedule))


@for_convolutions
def every_tap(workload: FilterWorkload) -> Estimate | None:
    return _banded(FilterRows, workload)


@for_convolutions
def separable(workload: FilterWorkload) -> Estimate | None:
    return _banded(SeparableFilter, workload)


@for_convolutions
def box(workload: FilterWorkload) -> Estimate | None:
    return _banded(RunningSums, workload)


def dot_cycles(workload: FilterWorkload) -> float:
    cpu, across = cpu_model(workload.target), workload.roles.across
    vectors = ceil_div(across.taps * workload.dtype.itemsize, workload.target.vector_bytes)
    strided = _strided_cycles(workload, across, 1 + across.taps / across.out_size)
    return workload.outputs * (_DOT_CYCLES + vectors * _DOT_LOADS / cpu.loads_per_cycle) + strided


def dots(workload: FilterWorkload) -> Estimate | None:
    schedule = DotProducts(Tile(1, 1, workload.target.vector_bytes))
    return None if schedule.filter_unsupported_reason(workload) else Estimate(schedule, dot_cycles(workload))


def without_fft(workload: FilterWorkload) -> Any:
    """Return the fastest schedule that sums directly."""
    return cheapest(filter(None, [each(workload) for each in (every_tap, separable, box)])).schedule


def fft_cycles(workload: FilterWorkload, schedule: OverlapSave) -> float:
    cpu, dtype, block = cpu_model(workload.target), schedule.sums_type(workload), schedule.block(workload)
    size, across = math.prod(each for _, each in block), block[-1][0]
    images = math.prod(axis.out_size for axis, each in block if each == 1)
    blocks = round_up(math.prod(ceil_div(axis.out_size, each - axis.taps + 1) for axis, each in block if each > 1), 2)
    penalty = 1 + _FFT_L2_PENALTY * max(0, math.log2(4 * size * dtype.itemsize / cpu.l2_bytes) + 1)
    per_vector = (_FFT_CYCLES_A_LEVEL * math.log2(size) + _FFT_CYCLES) / cpu.fmas_per_cycle * penalty
    rows = size / block[-1][1] if size > block[-1][1] else math.sqrt(size)
    per_pair = size / schedule.tile.lanes(dtype) * per_vector + 4 * rows * _ROW_CYCLES
    strided = _strided_cycles(workload, across, images * blocks * size / max(1, workload.outputs))
    return (images * blocks / 2 + 1) * per_pair + strided + _FFT_CALL_CYCLES  # The weights count as one more pair.


def _block_sizes(axis: Axis, least: int) -> list[int]:
    smallest = max(least, 1 << (axis.taps - 1).bit_length())
    sizes = [smallest << doublings for doublings in range(_MOST_GROWTH + 1)]
    return [size for size in sizes if size == smallest or size < 2 * (axis.out_size + axis.taps)]


@for_convolutions
def fft(workload: FilterWorkload) -> Estimate | None:
    tile, filtered = Tile(1, 1, workload.target.vector_bytes), workload.roles.filtered[-3:]
    lanes = max(4, tile.lanes(OverlapSave(tile).sums_type(workload)))
    least = {1: [lanes**2], 2: [lanes, lanes], 3: [4, 4, lanes]}.get(len(filtered), [])
    trials = [
        OverlapSave(tile, depth=depth, height=height, width=width)
        for depth, height, width in itertools.product(*[[1]] * (3 - len(filtered)), *map(_block_sizes, filtered, least))
    ]
    if trials[0].filter_unsupported_reason(workload):
        return None
    return cheapest(Estimate(trial, fft_cycles(workload, trial)) for trial in trials)


def whole_fft(workload: FilterWorkload) -> Estimate | None:
    schedule = WholeTransform(Tile(1, 1, workload.target.vector_bytes))
    if schedule.filter_unsupported_reason(workload):
        return None
    size = math.prod(map(schedule.length, workload.axes))
    cycles = _SCIPY_CYCLES_A_BYTE * schedule.sums_type(workload).itemsize * size * math.log2(size)
    return Estimate(schedule, cycles + _SCIPY_CALL_CYCLES)
