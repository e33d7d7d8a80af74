"""What a convolution kernel is planned from."""

import math
from typing import NamedTuple

import numpy as np

from topi.core.activation import Activation
from topi.core.view import View
from topi.core.window import Window
from topi.runtime.threads import SCRATCH_LIMIT
from topi.schedules.conv import Schedule
from topi.simd.types import TileType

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

    @property
    def taps(self) -> int:
        return math.prod(window.kernel for window in self.windows)

    def tile_type(self, schedule: Schedule) -> TileType:
        tile = schedule.tile
        return TileType(self.dtype, tile.lanes(self.dtype), tile.rows, tile.vectors)


def lay_out_scratch(schedule: Schedule, *sizes: int) -> tuple[list[int], int]:
    """Aligned offsets for parts of these sizes, after a line of notes; and the total."""
    offsets, end = [], 64
    for size in sizes:
        offsets.append(end)
        end += -size % 64 + size
    if end > SCRATCH_LIMIT - 64:
        raise ValueError(
            f"{schedule} needs {end} bytes of scratch a thread, and the limit is {SCRATCH_LIMIT}; "
            "make its bands, strips or items smaller"
        )
    return offsets, end
