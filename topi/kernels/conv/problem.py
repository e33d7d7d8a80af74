"""The input and the result of a convolution kernel's planner."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.view import View
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.common.epilogue import activation_table, requantization_table
from topi.kernels.conv.packing import Packing
from topi.kernels.gemm.microkernel import Multiplier
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.schedules.conv import Schedule
from topi.schedules.encoding import Encoding, has_weight_zeros
from topi.simd.narrowing import narrowing_instructions
from topi.simd.types import Address, TileType, tile_type

SPACE = "DHW"
# These give a rough count of a job's cycles, which only decides how many threads it gets.
MULTIPLY_ADDS_A_CYCLE = 2
TILE_OVERHEAD_STEPS = 8  # A tile's fixed work counts as this many more steps of its sum.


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
    data_dtype: np.dtype  # These two are the types in the arrays that the kernel is given.
    out_dtype: np.dtype
    workload: Workload
    encoding: Encoding
    in_place: bool  # The residual may be the output itself, so no element may be written twice.
    first_region: int  # Each region of pixels has a row of biases. This many rows belong to earlier sections.

    @property
    def dtype(self) -> np.dtype:
        return self.workload.dtype

    @property
    def taps(self) -> int:
        return math.prod(window.kernel for window in self.windows)

    @property
    def channels(self) -> tuple[Any, ...]:
        """All that a table of channels depends on. In a channels-last layout, it is the same for any size of image."""
        digits = tuple(self.data.along("C")), tuple(self.out.along("C"))
        return self.groups, self.group_inputs, self.group_outputs, self.dtype, *digits

    def epilogue(self, schedule: Schedule, tables: Tables) -> Address:
        workload = self.workload
        if workload.requantizes:
            return requantization_table(workload.activation, workload.quantization, workload.out_dtype, tables)
        return activation_table(workload.activation, self.dtype, schedule.tile.lanes(self.dtype), tables)

    def multiplier(self, dot: str | None = None) -> Multiplier:
        """Return how the kernel multiplies. `dot` names a dot product to use in place of the encoding's."""
        lanes = self.workload.target.vector_bytes // self.dtype.itemsize if self.dtype.kind == "i" else 0
        return Multiplier(dot or self.encoding.dot or "", lanes, has_weight_zeros(self.workload, self.encoding))

    def requantizer(self, schedule: Schedule) -> str:
        """Return the instructions that narrow the sums to bytes, as `packed_bytes` names them, or "" for none."""
        workload = self.workload
        return narrowing_instructions(workload.target, schedule.tile.vector_bytes) if workload.requantizes else ""

    def tile_type(self, schedule: Schedule) -> TileType:
        tile = schedule.tile
        return tile_type(self.dtype, tile.lanes(self.dtype), tile.rows, tile.vectors)


class Planned(NamedTuple):
    packing: Packing
    jobs: list[Job]
    region_taps: Sequence[Sequence[int]] = ()  # for each region of pixels, the kernel taps that it sums
