"""The cost model's units. It counts core cycles on one thread, so the thread count cannot sway a choice."""

from collections.abc import Iterable
from typing import NamedTuple

from topi.core.attributes import ceil_div
from topi.schedules.conv import Schedule

# A work item of about 15 µs: long enough to hide its set-up, and short enough to balance the threads.
ITEM_CYCLES = 50_000
L1_BYTES = 32 << 10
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
