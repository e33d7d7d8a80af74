"""What a convolution kernel is planned from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topi.core.attributes import round_up
from topi.core.encoding import Encoding
from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.epilogue import epilogue_table, requantizing_table
from topi.kernels.packing import Packing
from topi.runtime.memory import CACHE_LINE, Tables
from topi.runtime.threads import SCRATCH_LIMIT, Job
from topi.schedules.conv import Schedule
from topi.simd.types import Address, TileType

SPACE = "DHW"


class Problem(NamedTuple):
    """A convolution between two views, of which only the channel axis may be blocked.

    With a dot product, `data` and `group_inputs` count words of channels.
    """

    windows: tuple[Window, ...]
    batch: int
    groups: int
    group_inputs: int
    group_outputs: int
    data: View
    out: View
    workload: Workload
    encoding: Encoding
    in_place: bool  # the residual may be the output itself, so no cell may be written twice

    @property
    def dtype(self) -> np.dtype:
        return self.workload.dtype

    @property
    def taps(self) -> int:
        return math.prod(window.kernel for window in self.windows)

    def epilogue(self, schedule: Schedule, tables: Tables) -> Address:
        workload = self.workload
        if workload.requantizes:
            return requantizing_table(workload.activation, workload.quantization, workload.out_dtype, tables)
        return epilogue_table(workload.activation, self.dtype, schedule.tile.lanes(self.dtype), tables)

    def tile_type(self, schedule: Schedule) -> TileType:
        tile = schedule.tile
        return TileType(self.dtype, tile.lanes(self.dtype), tile.rows, tile.vectors)


class Planned(NamedTuple):
    packing: Packing
    jobs: list[Job]
    region_taps: Sequence[Sequence[int]] = ()  # for each region of pixels, the kernel taps that it sums


def lay_out_scratch(schedule: Schedule, **sizes: int) -> tuple[dict[str, int], int]:
    """Aligned offsets for parts of these sizes in bytes, after a line of notes; and the total."""
    offsets, end = {}, CACHE_LINE
    for name, size in sizes.items():
        offsets[name] = end
        end += round_up(size, CACHE_LINE)
    if end > SCRATCH_LIMIT - 2 * CACHE_LINE:
        raise ValueError(
            f"{schedule} needs {end} bytes of scratch a thread, and the limit is {SCRATCH_LIMIT}; "
            "make its bands, strips or items smaller"
        )
    return offsets, end
