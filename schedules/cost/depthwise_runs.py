"""The schedule and the estimate of the unrolled depthwise kernel."""

from dataclasses import replace
from functools import lru_cache

from topi.core.attributes import ceil_div, floor_power_of_two
from topi.core.workload import Workload
from topi.schedules.conv import Schedule
from topi.schedules.cost.common import TILE_CYCLES, Estimate, cheapest, staging_cycles
from topi.schedules.depthwise import DepthwiseRuns
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile

_RUN_PIXELS = (8, 7, 5)  # One of these tile lengths covers most rows with little waste.
_LEAST_TAP_CYCLES = 3  # A tap takes this long however short the tile is.
_VECTOR_CYCLES = 4  # Moving to the next vector of channels costs this much.
_ITEM_FRACTION = 1 / 8  # A work item is this fraction of the usual length.


def _estimate(workload: Workload, tile: Tile) -> Estimate:
    cpu = cpu_model(workload.target)
    _, height, width = workload.windows
    # An output of a transposed layer has only the taps of its phase.
    down, across = (ceil_div(each.kernel, each.stride if each.transposed else 1) for each in (height, width))
    inputs = (tile.rows - 1) * (1 / width.stride if width.transposed else width.stride) + across
    loads = down * (inputs + width.kernel)  # Inputs and weights are loaded.
    products = down * across * max(tile.rows / cpu.fmas_per_cycle, _LEAST_TAP_CYCLES)
    per_vector = max(loads / cpu.loads_per_cycle, products) + tile.rows + _VECTOR_CYCLES
    vectors = ceil_div(workload.in_channels, tile.lanes(workload.dtype))
    per_row = ceil_div(width.out_size, tile.rows) * (vectors * per_vector + TILE_CYCLES)
    schedule = DepthwiseRuns(tile, item_rows=max(1, int(cpu.item_cycles * _ITEM_FRACTION / per_row)))
    is_staged = workload.data_layout != "NHWC"
    staging = staging_cycles(workload, replace(schedule, stage_data=is_staged, stage_out=is_staged))
    return Estimate(schedule, max(1, workload.batch) * height.out_size * per_row + staging)


def refitted(schedule: Schedule, workload: Workload) -> Schedule:
    """Return a schedule that was chosen for another size, with a tile that is no longer than a row of this one."""
    width = workload.windows[2].out_size
    if not isinstance(schedule, DepthwiseRuns) or not 0 < width < schedule.tile.rows:
        return schedule
    return replace(schedule, tile=replace(schedule.tile, rows=floor_power_of_two(width)))


@lru_cache(maxsize=256)
def estimate(workload: Workload) -> Estimate | None:
    tiles = [Tile(pixels, 1, cpu_model(workload.target).narrow_tile.vector_bytes) for pixels in _RUN_PIXELS]
    fitting = [tile for tile in tiles if not DepthwiseRuns(tile).unsupported_reason(workload)]
    return cheapest(_estimate(workload, tile) for tile in fitting) if fitting else None
