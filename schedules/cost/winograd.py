"""The schedules and the estimates of the Winograd kernels."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.attributes import ceil_div, round_up
from topi.core.workload import Workload
from topi.runtime.threads import SCRATCH_LIMIT
from topi.schedules.conv import Schedule
from topi.schedules.cook_toom import MOST_POINTS
from topi.schedules.cost import common, scaled
from topi.schedules.cost.channel_lanes import on_winograd, packing_cycles
from topi.schedules.cost.common import TILE_CYCLES, Estimate, balanced, cheapest, staging_cycles, step_cycles
from topi.schedules.encoding import word_dot
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile
from topi.schedules.winograd import MOST_CHUNK, Winograd, WinogradInt8, WinogradInt16, unsupported_reason
from topi.schedules.winograd_cuts import Cut, cut_window

# The next four were fitted to 45 layers on an Intel Xeon (Skylake), with AVX-512 and with AVX2. Transforming one vector
# of a square's inputs costs the first for each point, and the second for each of that point's terms. The integer
# transforms cost about as much for a vector of words.
_POINT_CYCLES, _POINT_CYCLES_A_TERM = 1.9, 0.5
_OUTPUT_SHARE = 0.65  # Transforming a vector of products back costs this share of that, unless it is requantised.
_SCRATCH_CYCLES_A_BYTE = 0.07  # A block's inputs and products cost this much more if they do not stay in L2.
_LANE_STORE_CYCLES = 3  # Storing one lane of a partly filled vector costs this much.
_WEIGHT_CYCLES_PER_BYTE = 0.3  # Transforming the weights costs this much for each byte read or written.
_INTEGER_WEIGHT_CYCLES = 4  # It costs this much for integer weights, which NumPy transforms.
_ROW_OVERHEAD = 0.2  # A tile's loads cost as much as this many more rows, which counts against short tiles.
_ITEM_CHANNELS = 64  # A work item has this many output channels, or half as many if its sums take several chunks.
_TILE_BYTES_PER_CYCLE = 32  # One tile uses weights at this rate, so a block of several repays a slower fetch from L3.
_MEMORY_TILES = 10  # A block needs this many tiles to repay fetching weights from memory.
_SPARE_SCRATCH = 32 << 10  # A block leaves this many bytes of scratch free.
_SHORT_TILE_ROWS = 5  # A tile of this many rows divides some images' squares more evenly than the usual one.
_CHUNKS = (MOST_CHUNK, 128, 64, 48)  # The longest of these that keeps the error bound is taken.
_PIECE_TAPS = (3, 4, 5, 7)  # These lengths of piece are tried.
_MOST_POINTS_IN_2D = 8  # With more points along an axis, no square keeps the error bound.
_MOST_OBLONG = 2  # A square's height and width differ by at most this.
_INT16_MARGIN = 1.18  # Rounding must never make a layer slower, and its estimates here err by about this much.
_FINALISTS = 4  # This many shapes of square are tried with every tile.


class _Work(NamedTuple):
    """The sizes of one part: a group of channels, in one phase of the output. An input channel may be a word."""

    cuts: tuple[Cut, ...]
    dot: str | None
    parts: int
    inputs: int
    depth: int  # of the longest sum at a point
    steps: float  # of the microkernel, at all the points
    squares: int
    tiles: int
    panels: int
    item_panels: int
    tile_bytes: int  # of scratch
    weight_bytes: float

    @property
    def points(self) -> int:
        return math.prod(cut.points for cut in self.cuts)


def _work(workload: Workload, trial: Winograd) -> _Work:
    itemsize, width, cuts = workload.dtype.itemsize, trial.tile.width(workload.dtype), trial.cuts(workload.windows)
    dot = word_dot(workload.target) if isinstance(trial, (WinogradInt8, WinogradInt16)) else None
    inputs = ceil_div(workload.group_inputs, 2 if workload.eight_bit else 1)
    panels = ceil_div(workload.group_outputs, width)
    phases, depth = math.prod(len(cut.phases) for cut in cuts), inputs * math.prod(cut.pieces for cut in cuts)
    steps = inputs * math.prod(cut.products for cut in cuts) / phases
    if isinstance(trial, WinogradInt16):
        steps *= round_up(depth, 2 * trial.tile.lanes(workload.dtype)) / (2 * depth)
    squares = max(1, workload.batch) * math.prod(map(Cut.squares, cuts, workload.windows))
    item_panels = balanced(panels, (_ITEM_CHANNELS if depth <= MOST_CHUNK else _ITEM_CHANNELS // 2) // width)
    square_bytes = (
        itemsize * math.prod(cut.points for cut in cuts) * (trial.input_pitch(workload) + item_panels * width)
    )
    counts = squares, ceil_div(squares, trial.tile.rows), panels, item_panels
    sizes = trial.tile.rows * square_bytes, itemsize * steps * panels * width
    return _Work(cuts, dot, workload.groups * phases, inputs, depth, steps, *counts, *sizes)


def _blocked(workload: Workload, trial: Winograd, work: _Work) -> Winograd | None:
    """Return the trial with its blocks and chunks, or None if it cannot fit scratch and keep the error bound."""
    cpu = cpu_model(workload.target)
    is_in_l3 = work.parts * work.weight_bytes < cpu.l3_bytes
    least = math.ceil(_TILE_BYTES_PER_CYCLE / cpu.l3_bytes_per_cycle) if is_in_l3 else _MEMORY_TILES
    tiles = min(max(cpu.block_bytes // work.tile_bytes, least), (SCRATCH_LIMIT - _SPARE_SCRATCH) // work.tile_bytes)
    multiple = 2 * trial.tile.lanes(workload.dtype) if isinstance(trial, WinogradInt16) else common.CHUNK_MULTIPLE
    chunks = (round_up(balanced(work.depth, most), multiple) for most in _CHUNKS)
    chunk = next((chunk for chunk in chunks if trial.keeps_error_bound(workload, work.cuts, chunk)), 0)
    if not (tiles and chunk):
        return None
    stages: Any = {"stage_data": not trial.reads_in_place(workload), "stage_out": not trial.writes_in_place(workload)}
    return replace(trial, **stages, block_groups=tiles, item_panels=work.item_panels, chunk_channels=chunk)


def _product_cycles(workload: Workload, schedule: Winograd, work: _Work) -> float:
    cpu, tile = cpu_model(workload.target), schedule.tile
    starts = work.points * ceil_div(work.depth, schedule.chunk_channels)
    step = step_cycles(cpu, tile.rows, tile.vectors, work.dot) + cpu.row_cycles * tile.rows
    per_tile = work.steps * step + TILE_CYCLES * starts
    multiplying = work.tiles * work.panels * per_tile * (1 + _ROW_OVERHEAD / tile.rows)
    # A block and the weights push each other out of L2, more and more as they outgrow it.
    held = min(work.tiles, schedule.block_groups) * work.tile_bytes + work.weight_bytes
    misses = min(1, max(0, held / cpu.l2_bytes - 1))
    rate = cpu.l3_bytes_per_cycle if work.parts * work.weight_bytes < cpu.l3_bytes else cpu.memory_bytes_per_cycle
    fetching = ceil_div(work.tiles, schedule.block_groups) * work.weight_bytes * misses / rate
    # Fetching the weights overlaps in part with multiplying.
    return math.hypot(multiplying, fetching) + work.tiles * work.tile_bytes * misses * _SCRATCH_CYCLES_A_BYTE


def _transform_cycles(workload: Workload, tile: Tile, work: _Work) -> float:
    (_, down, across), lanes, outputs = work.cuts, tile.lanes(workload.dtype), workload.group_outputs
    a_vector = work.points * (_POINT_CYCLES + _POINT_CYCLES_A_TERM * (down.points + across.points))
    pieces = math.prod(sum(map(len, cut.phases)) / len(cut.phases) for cut in work.cuts)
    input_vectors = work.tiles * tile.rows * pieces * ceil_div(work.inputs, lanes)
    share = 1 if workload.eight_bit else _OUTPUT_SHARE
    partial_stores = outputs % lanes * _LANE_STORE_CYCLES * down.outputs * across.outputs
    return input_vectors * a_vector + work.squares * (ceil_div(outputs, lanes) * a_vector * share + partial_stores)


def _scaling_cycles(workload: Workload, schedule: Winograd, work: _Work) -> float:
    """Return what rounding the operands to 16 bits and scaling their sums add."""
    tile, chunk = schedule.tile, schedule.chunk_channels
    rounding = tile.rows * scaled.rounding_cycles(work.depth, chunk, tile.lanes(workload.dtype))
    scaling = work.panels * ceil_div(work.depth, chunk) * scaled.scaling_cycles(tile)
    weights = 0 if workload.prepared else work.weight_bytes / 2 * scaled.WEIGHT_CYCLES
    return work.tiles * work.points * (rounding + scaling) + weights


def _estimate(workload: Workload, trial: Winograd) -> Estimate | None:
    work = _work(workload, trial)
    if not (schedule := _blocked(workload, trial, work)):
        return None
    cycles = work.parts * (_product_cycles(workload, schedule, work) + _transform_cycles(workload, trial.tile, work))
    if isinstance(schedule, WinogradInt16):
        cycles += work.parts * _scaling_cycles(workload, schedule, work)
    if not workload.prepared:
        original_bytes = workload.groups * workload.taps * work.inputs * work.weight_bytes / work.steps
        per_byte = _INTEGER_WEIGHT_CYCLES if workload.eight_bit else _WEIGHT_CYCLES_PER_BYTE
        cycles += packing_cycles(workload, round(original_bytes)) + cpu_model(workload.target).launch_cycles
        cycles += (work.parts * work.weight_bytes + original_bytes) * per_byte
    margin = _INT16_MARGIN if isinstance(schedule, WinogradInt16) else 1
    return Estimate(schedule, margin * (cycles + staging_cycles(workload, schedule)))


def _cheapest(workload: Workload, trials: Iterable[Winograd]) -> Estimate | None:
    estimates = [estimate for trial in trials if (estimate := _estimate(workload, trial))]
    return cheapest(estimates) if estimates else None


def tiles(workload: Workload) -> list[Tile]:
    cpu = cpu_model(workload.target)
    short_tile = replace(cpu.channel_tile, rows=_SHORT_TILE_ROWS)
    # NEON's wide tile needs every register, and in this kernel LLVM then spills some.
    wide_tile = cpu.channel_tile if "arm_cpu" in workload.target.keys else cpu.wide_tile
    return list(dict.fromkeys([cpu.channel_tile, short_tile, wide_tile, cpu.slim_tile, cpu.narrow_tile]))


def shapes(workload: Workload, tile: Tile, kind: type[Winograd] = Winograd) -> list[Winograd]:
    """Return a schedule for each distinct way to cut the window that saves multiplications."""
    _, height, width = workload.windows
    is_line = min(cut_window(window, 2, 2).taps for window in (height, width)) == 1
    most_points = MOST_POINTS if is_line else _MOST_POINTS_IN_2D
    found: dict[tuple[Cut, Cut], Any] = {}
    for taps in _PIECE_TAPS:
        sizes = []
        for window in (height, width):
            longest = cut_window(window, 2, taps).taps
            sizes.append(range(2, most_points - longest + 2) if longest > 1 else [1])
        for down, across in itertools.product(*sizes):
            if max(down, across) > 1 and (is_line or abs(down - across) <= _MOST_OBLONG):
                key = cut_window(height, down, taps), cut_window(width, across, taps)
                found.setdefault(key, {"size": across, "height": down, "piece_taps": taps})
    return [kind(tile, **fields) for fields in found.values()]


@lru_cache(maxsize=256)
def any_window(workload: Workload, kind: type[Winograd] = Winograd) -> Estimate | None:
    """Choose the squares with the tile that suits the channels, and then try the other tiles on the best few."""
    if unsupported_reason(workload) or workload.precision == "high":
        return None
    # A tile of one vector repeats a word for every product, which takes a slot of the 16-bit multipliers.
    choices = [tile for tile in tiles(workload) if tile.vectors > 1 or kind is not WinogradInt16]
    first = min(choices, key=lambda tile: _cycles_a_square(workload, tile))
    estimates = [estimate for trial in shapes(workload, first, kind) if (estimate := _estimate(workload, trial))]
    best: Any = sorted(estimates, key=lambda estimate: estimate.cycles)[:_FINALISTS]
    return _cheapest(workload, [replace(each.schedule, tile=tile) for each in best for tile in choices])


def direct_if_faster(workload: Workload, schedule: Schedule) -> Schedule:
    """Return a schedule that was chosen for a larger image, or direct sums over its packed weights if those win."""
    if type(schedule) is not Winograd or workload.transposed:
        return schedule
    direct, own = on_winograd(workload, schedule), _estimate(workload, schedule)
    return schedule if own and own.cycles < direct.cycles else direct.schedule


def any_window_int16(workload: Workload) -> Estimate | None:
    return any_window(workload, WinogradInt16)


def _cycles_a_square(workload: Workload, tile: Tile) -> float:
    panels = ceil_div(workload.group_outputs, tile.width(workload.dtype))
    return panels * step_cycles(cpu_model(workload.target), tile.rows, tile.vectors) / tile.rows


@lru_cache(maxsize=256)
def estimate(size: int, workload: Workload) -> Estimate | None:
    if unsupported_reason(workload) or workload.precision == "high":
        return None
    return _cheapest(workload, [Winograd(tile, size=size) for tile in tiles(workload)])


@lru_cache(maxsize=256)
def estimate_int8(size: int, workload: Workload) -> Estimate | None:
    trials = [WinogradInt8(tile, size=size) for tile in tiles(workload)]
    return _cheapest(workload, [trial for trial in trials if not trial.unsupported_reason(workload)])
