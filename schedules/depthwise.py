"""The schedule of the unrolled depthwise kernel, and its estimate."""

from dataclasses import dataclass
from functools import lru_cache

from topi.core.attributes import ceil_div
from topi.core.workload import Workload
from topi.schedules.conv import Schedule, cast_objection
from topi.schedules.cost import ITEM_CYCLES, Estimate, cheapest
from topi.schedules.tiles import Tile

MOST_KERNEL = 7


@dataclass(frozen=True)
class DepthwiseRuns(Schedule):
    """Lanes are channels. The tile's rows are neighbouring pixels of a row, which share their inputs."""

    item_rows: int = 4

    def objection(self, workload: Workload) -> str | None:
        if self.stage_data or self.stage_out or self.tile.vectors > 1:
            return "nothing is staged, and the tile is one vector wide"
        if self.tile.lanes(workload.dtype) > workload.in_channels or self.tile.rows > workload.windows[2].out_size:
            return "the tile is larger than a row of the result"
        return objection(workload)


def objection(workload: Workload) -> str | None:
    width = workload.windows[2]
    if workload.op != "conv2d" or not 1 < workload.groups == workload.in_channels == workload.out_channels:
        return "it is not a 2-d depthwise layer with one output for each channel"
    if not workload.data_layout == workload.out_layout == "NHWC":
        return "the data and the result are not both NHWC"
    if max(*workload.kernel_size, *width.margins()) > MOST_KERNEL or width.stride > 2 or width.dilation > 1:
        return (
            f"the kernel or its padding is over {MOST_KERNEL} cells, or along a row it is dilated or strided by over 2"
        )
    return cast_objection(workload)


def _estimate(workload: Workload, tile: Tile) -> Estimate:
    _, height, width = workload.windows
    loads = height.kernel * ((tile.rows - 1) * width.stride + 2 * width.kernel)
    vector = max(loads / 2, workload.taps * max(tile.rows / 2, 3)) + tile.rows + 4
    row = ceil_div(width.out_size, tile.rows) * (
        ceil_div(workload.in_channels, tile.lanes(workload.dtype)) * vector + 30
    )
    rows = max(1, workload.batch) * height.out_size
    return Estimate(DepthwiseRuns(tile, item_rows=max(1, int(ITEM_CYCLES / 8 / row))), rows * row)


@lru_cache(maxsize=256)
def estimate(workload: Workload) -> Estimate | None:
    tiles = [Tile(pixels, 1, workload.target.vector_bytes) for pixels in (8, 7, 5)]
    fitting = [tile for tile in tiles if not DepthwiseRuns(tile).objection(workload)]
    return cheapest(_estimate(workload, tile) for tile in fitting) if fitting else None
