"""The schedules and the estimates of the kernels for depthwise layers and groups of few channels."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from topi.core.attributes import ceil_div
from topi.core.workload import Workload
from topi.schedules.conv import GroupLanes, PixelRows
from topi.schedules.cost.channel_lanes import MOST_ITEM_TILES, packing_cycles, sweep
from topi.schedules.cost.common import Estimate, balanced, cheapest, data_bytes, requantizing_cycles, staging_cycles
from topi.schedules.encoding import encoding_of, is_encoded
from topi.schedules.group_words import GroupWords
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import VECTOR_BYTES, Tile

_LOAD_CYCLES = 0.55  # Every multiply-add loads its own input, so loads set the pace, at this cost for each.
_SHUFFLED_LOAD_CYCLES = 0.6  # A load costs this much if its lanes must also be shuffled.
_SHUFFLE_CYCLES = 0.3  # That shuffle delays a dot product by this much, since they share a unit.
_PIECE_BYTES = 16  # A shuffle that stays within pieces of this size is a quick one.
_WIDENED_LOAD_CYCLES = 1.5  # It costs this much if single bytes must be widened and multiplied as int32.
_OPERAND_CYCLES = 0.4  # Rotating or widening a vector of words costs this much.
_WORD_PACKING_CYCLES = 12  # Packing a weight for the group-words kernel costs this much more than for the other.
_TILE_CYCLES = 60  # Starting a tile and storing its sums costs this much.
_LEAST_ITEM_TILES = 8  # A work item has at least this many tiles.
_STRIP_TILES = 8  # This many tiles share a panel's weights, if an input is read often enough to repay it.
_FEW_READS = 4  # An input that is read at most this often does not repay a strip.
_PREFETCH_L2S = 2  # Prefetching pays for data of over this many times the size of L2.
_DEPTHWISE_PREFETCH_L2S = 16  # A depthwise tile is so short that prefetching pays only for data from memory.


@lru_cache(maxsize=256)
def estimate(workload: Workload) -> Estimate | None:
    """Return the cheapest schedule, or None if whole groups fill no vector. Narrow vectors suit small blocks."""
    if workload.groups == 1:
        return None
    widest = cpu_model(workload.target).channel_tile.vector_bytes
    estimates = [_estimate(workload, size) for size in VECTOR_BYTES if size <= widest]
    return cheapest(filter(None, estimates)) if any(estimates) else None


@lru_cache(maxsize=256)
def by_words(workload: Workload) -> Estimate | None:
    """Return the schedule of the group-words kernel, with the widest vectors that fit, or None if none does."""
    cpu, rows = cpu_model(workload.target), workload.target.registers * 3 // 16  # The sums take three quarters.
    trials = [GroupWords(Tile(rows, 4, size)) for size in VECTOR_BYTES if size <= workload.target.vector_bytes]
    if not (trial := next((each for each in trials if not each.unsupported_reason(workload)), None)):
        return None
    encoding, tile = trial.encoding(workload), trial.tile
    stage_data = not (workload.data_view.is_whole("C") and is_encoded(workload, encoding))
    inputs = workload.group_inputs * encoding.weight.itemsize // 4  # The weights' words make the steps.
    step = cpu.cycles_per_product(encoding.dot) * tile.vectors + _OPERAND_CYCLES
    vectors = ceil_div(workload.out_channels, tile.lanes(workload.dtype))
    schedule, cycles = _sweep(
        workload, replace(trial, stage_data=stage_data), inputs, lambda rows: rows * step, vectors
    )
    return Estimate(
        schedule, cycles + (0 if workload.prepared else _WORD_PACKING_CYCLES * math.prod(workload.weight_shape))
    )


def _estimate(workload: Workload, vector_bytes: int) -> Estimate | None:
    cpu, lanes = cpu_model(workload.target), vector_bytes // workload.dtype.itemsize
    encoding = encoding_of(workload, whole_words=False)
    inputs = workload.group_inputs // encoding.pack  # An 8-bit kernel counts words of several channels.
    shuffles = inputs > 1 and workload.group_outputs < lanes
    tile = replace(cpu.shuffle_tile if shuffles else cpu.channel_tile, vector_bytes=vector_bytes)
    trial = GroupLanes(tile)
    if trial.unsupported_reason(workload):
        return None
    stage_data = not trial.reads_in_place(workload) or (workload.eight_bit and not is_encoded(workload, encoding))
    # Where shuffles already slow the multipliers, converting float16 once beats converting it at every tap.
    stage_data = stage_data or bool(workload.converts_half and shuffles and cpu.wide_shuffle_cycles)
    # A run is the output vectors whose inputs are consecutive in memory. A tile is no wider than a run.
    vectors, block = ceil_div(workload.out_channels, lanes), workload.data_view.block("C")
    run = vectors if stage_data or not block else block * workload.group_outputs // (workload.group_inputs * lanes)
    if run < tile.vectors:
        tile = replace(tile if run > 1 or shuffles else cpu.narrow_tile, vectors=max(1, run), vector_bytes=vector_bytes)
    load_cycles = _SHUFFLED_LOAD_CYCLES if shuffles else _LOAD_CYCLES
    if workload.eight_bit and not encoding.dot:
        load_cycles = _WIDENED_LOAD_CYCLES
    product_cycles = cpu.cycles_per_product(encoding.dot) + (_SHUFFLE_CYCLES if shuffles and encoding.dot else 0)
    if cpu.wide_shuffle_cycles and workload.dtype.kind == "f":  # Such a CPU takes a narrower vector in half the time.
        crosses = shuffles and inputs * workload.dtype.itemsize > _PIECE_BYTES
        product_cycles = (
            product_cycles + cpu.wide_shuffle_cycles * crosses if vector_bytes == 64 else product_cycles / 2
        )

    def step_cycles(rows: float) -> float:
        return tile.vectors * max((rows + 1) * load_cycles, rows * product_cycles)

    return _sweep(workload, GroupLanes(tile, stage_data=stage_data), inputs, step_cycles, run)


def _sweep(
    workload: Workload, trial: PixelRows, inputs: int, step_cycles: Callable[[float], float], run: int
) -> Estimate:
    """Complete a schedule. A tap takes `inputs` steps, and `run` vectors have their inputs consecutive in memory."""
    cpu, tile = cpu_model(workload.target), trial.tile
    vectors = ceil_div(workload.out_channels, tile.lanes(workload.dtype))
    panels, per_tile = ceil_div(vectors, tile.vectors), _TILE_CYCLES + requantizing_cycles(workload, tile)

    def tile_cost(rows: float, taps: int) -> float:
        return panels * (taps * (inputs * max(cpu.fma_latency, step_cycles(rows)) + 1) + per_tile)

    cycles, pad, tiles = sweep(workload, tile.rows, trial.stage_data, tile_cost)
    # Follow the order of memory: a block's pixels for one panel, or else every panel for half the usual item length.
    by_block = run < vectors
    wanted_tiles = cpu.item_cycles * tiles / cycles * (panels if by_block else 1 / 2)
    item_tiles = balanced(tiles, min(MOST_ITEM_TILES, max(_LEAST_ITEM_TILES, wanted_tiles)))
    strip = 1 if workload.taps <= math.prod(workload.strides) * _FEW_READS else _STRIP_TILES
    streams = workload.data_layout.dimensions[-1].factor is None and not (by_block or workload.transposed)
    prefetch_l2s = _PREFETCH_L2S if workload.group_inputs > 1 else _DEPTHWISE_PREFETCH_L2S
    schedule = replace(
        trial,
        stage_out=workload.out_view.step("C") != 1,
        pad=pad,
        strip=item_tiles if by_block else strip,
        item_tiles=item_tiles,
        item_panels=balanced(panels, cpu.item_cycles * panels * tiles / (cycles * item_tiles)) if by_block else panels,
        panels_outermost=by_block,
        prefetch=streams and data_bytes(workload) > prefetch_l2s * cpu.l2_bytes,
    )
    packed_bytes = workload.out_channels * inputs * workload.taps * workload.dtype.itemsize
    return Estimate(schedule, cycles + staging_cycles(workload, schedule) + packing_cycles(workload, packed_bytes))
