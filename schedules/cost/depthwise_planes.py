"""The schedule and the estimate of the planar depthwise kernel."""

import math
from functools import lru_cache

from topi.core.attributes import ceil_div
from topi.core.workload import Workload
from topi.schedules.cost.common import Estimate, balanced, cheapest
from topi.schedules.depthwise import DepthwisePlanes, rows_run_on
from topi.schedules.targets import cpu_model
from topi.schedules.tiles import Tile

_BAND_STEPS = 64  # The masks of this many steps stay in L1.
_STEP_CYCLES = 3  # A step's masks and its store cost this much, and so does parting the phases of a stride of 2.
_COLUMN_CYCLES = 1  # Shifting and adding one column's sums costs this much.
_BAND_CYCLES = 15  # Starting a band costs this much.
_ITEM_FRACTION = 1 / 4  # A work item is this fraction of the usual length.


def _estimate(workload: Workload, tile: Tile) -> Estimate:
    cpu, lanes = cpu_model(workload.target), tile.lanes(workload.dtype)
    _, height, width = workload.windows
    row_steps = max(width.out_size, ceil_div(width.size, width.stride)) / lanes
    row_steps = row_steps if rows_run_on(height, width) else math.ceil(row_steps)
    band_rows = balanced(height.out_size, _BAND_STEPS / row_steps)
    step = workload.taps / cpu.fmas_per_cycle + _STEP_CYCLES * width.stride
    step += _COLUMN_CYCLES * (width.kernel - 1)
    band = math.ceil(band_rows * row_steps) * step + _BAND_CYCLES
    schedule = DepthwisePlanes(
        tile, band_rows=band_rows, item_bands=max(1, int(cpu.item_cycles * _ITEM_FRACTION / band))
    )
    return Estimate(schedule, max(1, workload.batch) * workload.out_channels * height.out_size / band_rows * band)


@lru_cache(maxsize=256)
def estimate(workload: Workload) -> Estimate | None:
    tiles = [Tile(1, 1, size) for size in (32, 64) if size <= workload.target.vector_bytes]
    fitting = [tile for tile in tiles if not DepthwisePlanes(tile).unsupported_reason(workload)]
    return cheapest(_estimate(workload, tile) for tile in fitting) if fitting else None
