"""The cost model's units. It counts core cycles on one thread, so the thread count cannot sway a choice."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from topi.core.attributes import ceil_div
from topi.core.encoding import encoding_of
from topi.core.workload import Workload
from topi.schedules.conv import Schedule

# A work item of about 15 µs: long enough to hide its set-up, and short enough to balance the threads.
ITEM_CYCLES = 50_000
L1_BYTES = 32 << 10
LAUNCH_CYCLES = 8000
COPY_CYCLES_A_BYTE = 0.1
TRANSPOSE_CYCLES_A_BYTE = 0.25
_FMA_LATENCY = 4


class Estimate(NamedTuple):
    schedule: Schedule
    cycles: float


def cheapest(estimates: Iterable[Estimate]) -> Estimate:
    return min(estimates, key=lambda estimate: estimate.cycles)


def tile_cycles(rows: float, vectors: float) -> float:
    """One step of a tile, on a core that does two multiply-adds and two loads a cycle."""
    return max(rows * vectors / 2, (rows + vectors + 1) / 2, _FMA_LATENCY)


def balanced(total: int, most: float) -> int:
    """The size of equal parts, none above `most`, that cover `total`."""
    return ceil_div(total, ceil_div(total, max(1, int(most))))


def data_bytes(workload: Workload) -> int:
    return (
        max(1, workload.batch)
        * workload.in_channels
        * math.prod(workload.in_size)
        * encoding_of(workload).data.itemsize
    )


def skipped_share(workload: Workload) -> int:
    """The data has this many pixels for each that a strided 1x1 kernel reads."""
    return math.prod(window.stride for window in workload.windows if window.skips_cells)


def staging_cycles(workload: Workload, schedule: Schedule) -> float:
    def moving(cells: float, channels: int, gathers: bool) -> float:
        # Too few channels for a square, or strided pixels, go one element at a time.
        each = 1.5 if gathers or channels < 4 else TRANSPOSE_CYCLES_A_BYTE * encoding_of(workload).data.itemsize
        return max(1, workload.batch) * cells * channels * each + LAUNCH_CYCLES

    skipped = skipped_share(workload)
    gathers = skipped > 1 and workload.data_view.step("C") != 1
    cycles = schedule.stage_data * moving(math.prod(workload.in_size) / skipped, workload.in_channels, gathers)
    return cycles + schedule.stage_out * moving(math.prod(workload.out_size), workload.out_channels, False)
