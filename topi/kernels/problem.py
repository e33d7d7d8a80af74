"""What a convolution kernel is planned from."""

import math
from typing import NamedTuple

import numpy as np

from topi.core.activation import Activation
from topi.core.attributes import round_up
from topi.core.view import View
from topi.core.window import Window
from topi.kernels.epilogue import epilogue_table
from topi.runtime.memory import CACHE_LINE, Tables
from topi.runtime.threads import SCRATCH_LIMIT
from topi.schedules.conv import Schedule
from topi.simd.types import Address, TileType

SPACE = "DHW"


class Problem(NamedTuple):
    """A convolution between two views of one type. Only the channel axis of a view may be blocked."""

    windows: tuple[Window, ...]
    batch: int
    groups: int
    group_inputs: int
    group_outputs: int
    data: View
    out: View
    dtype: np.dtype
    activation: Activation | None
    in_place: bool  # the residual may be the output itself, so no cell may be written twice

    @property
    def taps(self) -> int:
        return math.prod(window.kernel for window in self.windows)

    def epilogue(self, schedule: Schedule, tables: Tables) -> Address:
        return epilogue_table(self.activation, self.dtype, schedule.tile.lanes(self.dtype), tables)

    def tile_type(self, schedule: Schedule) -> TileType:
        tile = schedule.tile
        return TileType(self.dtype, tile.lanes(self.dtype), tile.rows, tile.vectors)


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
