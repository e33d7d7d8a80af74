"""What the estimates share. They count core cycles on one thread, so the thread count cannot change a choice."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from topi.core.attributes import ceil_div
from topi.core.target import Target
from topi.core.workload import Workload
from topi.schedules.conv import Schedule
from topi.schedules.encoding import encoding_of
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import CpuModel, Tile

TILE_CYCLES = 30  # Starting a tile and storing its sums costs this much, in most kernels.
CHUNK_MULTIPLE = 4  # A chunk of input channels is rounded up to a multiple of this.
_LEAST_ITEMS = 6  # A layer is cut into at least this many work items.
_REQUANTIZE_CYCLES = 3.5  # Requantising one vector of sums costs this much.
_OTHER_TILE_MARGIN = 0.97  # Another tile compiles a second kernel, so it must cut the time to this fraction.
_LEAST_TRANSPOSED = 4  # Fewer channels than this cannot be transposed as a square of vectors.


class Estimate(NamedTuple):
    schedule: Schedule
    cycles: float


def cheapest(estimates: Iterable[Estimate]) -> Estimate:
    return min(estimates, key=lambda estimate: estimate.cycles)


def best_tile(usual: Estimate, *others: Estimate) -> Estimate:
    """Return the usual tile's estimate, unless another tile's is clearly cheaper."""
    best = cheapest([usual, *others])
    return best if best.cycles < _OTHER_TILE_MARGIN * usual.cycles else usual


def step_cycles(cpu: CpuModel, rows: float, vectors: float, dot: str | None = None) -> float:
    """Return the cycles to add one term to every sum of a tile. Multiply-adds, loads or latency set the pace."""
    return max(
        rows * vectors * cpu.cycles_per_product(dot), (rows + vectors + 1) / cpu.loads_per_cycle, cpu.fma_latency
    )


def balanced(total: int, most: float) -> int:
    """Return the size of the fewest equal parts, none above `most`, that cover `total`."""
    return ceil_div(total, ceil_div(total, max(1, int(most))))


def item_cycles(cpu: CpuModel, layer_cycles: float) -> float:
    """Return the length of a work item. A small layer has short ones, so that threads can share it evenly."""
    return min(cpu.item_cycles, layer_cycles / _LEAST_ITEMS)


def requantizing_cycles(workload: Workload, tile: Tile) -> float:
    """Return the cycles to requantise a tile. An edge tile costs as much as a whole one."""
    return _REQUANTIZE_CYCLES * tile.rows * tile.vectors if workload.requantizes else 0


def data_bytes(workload: Workload) -> int:
    elements = max(1, workload.batch) * workload.in_channels * math.prod(workload.in_size)
    return elements * encoding_of(workload).data.itemsize


def subsampling(workload: Workload) -> int:
    """Return how many pixels the data has for each one that a strided 1x1 kernel reads."""
    return math.prod(window.stride for window in workload.windows if window.skips_inputs)


def layout_transform_cycles(byte_count: int, target: Target) -> float:
    cpu = cpu_model(target)
    return byte_count * cpu.transpose_cycles_per_byte + cpu.launch_cycles


def staging_cycles(workload: Workload, schedule: Schedule) -> float:
    """Return the cycles of the passes around a kernel: staging its data and its result, and clearing spare lanes."""
    cpu, cycles = cpu_model(workload.target), 0.0

    def copy_cycles(pixels: float, channels: int, strided: bool) -> float:
        transposing = cpu.transpose_cycles_per_byte * encoding_of(workload).data.itemsize
        per_element = cpu.gather_cycles if strided or channels < _LEAST_TRANSPOSED else transposing
        return max(1, workload.batch) * pixels * channels * per_element + cpu.launch_cycles

    if schedule.stage_data or workload.repeats_borders:
        strided = subsampling(workload) > 1 and workload.data_view.step("C") != 1
        cycles += copy_cycles(math.prod(workload.in_size) / subsampling(workload), workload.in_channels, strided)
    if schedule.stage_out:
        cycles += copy_cycles(math.prod(workload.out_size), workload.out_channels, strided=False)
    spare = -workload.out_channels % workload.out_layout.factor_of("C")
    if spare and not schedule.fills_spare_lanes:
        cycles += copy_cycles(math.prod(workload.out_size), spare, strided=False)
    return cycles
