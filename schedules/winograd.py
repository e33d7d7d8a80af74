"""Winograd's schedule, and its estimate."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from topi.core.attributes import ceil_div, round_up
from topi.core.view import View
from topi.core.workload import Workload
from topi.runtime.threads import SCRATCH_LIMIT
from topi.schedules.conv import MOST_TERMS, Schedule
from topi.schedules.cost import LAUNCH_CYCLES, Estimate, balanced, cheapest, staging_cycles, tile_cycles
from topi.schedules.panels import packing_cycles
from topi.schedules.tiles import Tile, vector_unit

# The transforms magnify a sum's rounding, so its parts are shorter than a direct one's.
MOST_CHUNK = 256
# Cycles to transform one vector of a square, in and out, by the square's size.
_INPUT_CYCLES, _OUTPUT_CYCLES = {2: 45, 4: 130}, {2: 40, 4: 115}
# Transformed weights that do not stay in L2 come at about this rate: from L3, and beyond its share from memory.
_L3_BYTES, _L3_BYTES_A_CYCLE, _MEMORY_BYTES_A_CYCLE = 18 << 20, 8, 4


@dataclass(frozen=True)
class Winograd(Schedule):
    """F(size x size, 3x3). The tile's rows are squares of outputs, and its lanes are output channels."""

    size: int = 4
    block_groups: int = 4  # tiles' worth of squares that are transformed together
    item_panels: int = 4
    chunk_channels: int = 128

    @property
    def points(self) -> int:
        return (self.size + 2) ** 2

    def objection(self, workload: Workload) -> str | None:
        if self.size not in (2, 4) or self.chunk_channels > MOST_CHUNK:
            return f"the size must be 2 or 4, and a chunk at most {MOST_CHUNK} channels"
        if workload.precision == "high":
            return "precision='high' asks for direct sums"
        return objection(workload, self.tile.lanes(workload.dtype))

    def addresses(self, view: View, workload: Workload) -> bool:
        """Whether a vector's channels are consecutive in the view."""
        lanes = self.tile.lanes(workload.dtype)
        return view.step("C") == 1 and (view.block("C") or lanes) % lanes == 0


def objection(workload: Workload, lanes: int = 0) -> str | None:
    geometry = workload.op, workload.kernel_size, workload.strides, workload.dilation, workload.groups
    if geometry != ("conv2d", (3, 3), (1, 1), (1, 1), 1) or workload.multiplier_form:
        return "it is not a 3x3 convolution with stride 1, dilation 1 and one group"
    if not workload.dtype == workload.out_dtype == np.float32:
        return "the sums and the result are not float32"
    if not (lanes or workload.target.vector_bytes // 4) <= workload.in_channels <= MOST_TERMS:
        return f"the input channels do not fill a vector, or are over {MOST_TERMS}"
    return None


def plane_size(squares: int, pitch: int) -> int:
    """An odd number of cache lines, so that the points' planes do not crowd into a few sets."""
    return (ceil_div(squares * pitch, 16) | 1) * 16


def _estimate(workload: Workload, size: int, tile: Tile) -> Estimate:
    unit, points, inputs = vector_unit(workload.target), (size + 2) ** 2, workload.in_channels
    lanes, width = tile.lanes(workload.dtype), tile.width(workload.dtype)
    squares = max(1, workload.batch) * math.prod(ceil_div(extent, size) for extent in workload.out_size)
    groups, panels = ceil_div(squares, tile.rows), ceil_div(workload.out_channels, width)
    item_panels = balanced(panels, max(1, 64 // width if inputs <= 256 else 32 // width))
    group_bytes = 4 * points * tile.rows * (round_up(inputs, lanes) + item_panels * width)
    weight_bytes = 4 * points * inputs * panels * width
    # A block stays in L2 if it can. But it must be long enough to repay fetching the weights.
    wanted = max(unit.l2_bytes // 2 // group_bytes, 4 if weight_bytes < _L3_BYTES else 10)
    block_groups = max(1, min(wanted, (SCRATCH_LIMIT - 16384) // group_bytes))
    chunk = round_up(balanced(inputs, MOST_CHUNK), 4)
    schedule = Winograd(tile, False, False, size, block_groups, item_panels, chunk)
    in_place = [schedule.addresses(view, workload) for view in (workload.data_view, workload.out_view)]
    schedule = replace(schedule, stage_data=not in_place[0], stage_out=not in_place[1])
    products = groups * panels * points * (inputs * tile_cycles(tile.rows, tile.vectors) + 30 * ceil_div(inputs, chunk))
    products *= 1 + 0.5 / tile.rows  # a tile of few rows loads more for each product
    fetching = ceil_div(groups, block_groups) * weight_bytes * (weight_bytes > unit.l2_bytes // 2)
    fetching_cycles = fetching / (_L3_BYTES_A_CYCLE if weight_bytes < _L3_BYTES else _MEMORY_BYTES_A_CYCLE)
    cycles = math.hypot(products, fetching_cycles) + groups * tile.rows * ceil_div(inputs, lanes) * _INPUT_CYCLES[size]
    cycles += squares * (
        ceil_div(workload.out_channels, lanes) * _OUTPUT_CYCLES[size] + workload.out_channels % lanes * 3 * size * size
    )
    if not workload.prepared:
        cycles += (
            packing_cycles(workload, weight_bytes * 9 // points) + weight_bytes * (1 + 9 / points) * 0.3 + LAUNCH_CYCLES
        )
    return Estimate(schedule, cycles + staging_cycles(workload, schedule))


def tiles(workload: Workload) -> list[Tile]:
    unit = vector_unit(workload.target)
    return [unit.channel_tile, replace(unit.channel_tile, rows=5), unit.wide_tile, unit.narrow_tile]


@lru_cache(maxsize=256)
def estimate(size: int, workload: Workload) -> Estimate | None:
    if objection(workload) or workload.precision == "high":
        return None
    return cheapest(_estimate(workload, size, tile) for tile in tiles(workload))
