"""Choosing between the kernels by their estimated cost."""

from collections.abc import Callable
from functools import lru_cache, partial

from topi.core.workload import Workload
from topi.schedules import bands, depthwise, panels, small_groups, winograd
from topi.schedules.cost import Estimate, cheapest

STEM_CHANNELS = 4
FEW_OUTPUTS = 8


def is_stem(workload: Workload) -> bool:
    return workload.in_channels <= STEM_CHANNELS and workload.windows[2].kernel > 1


def has_few_channels(workload: Workload) -> bool:
    return workload.group_outputs <= FEW_OUTPUTS


@lru_cache(maxsize=256)
def best(workload: Workload) -> Estimate:
    """The cheapest schedule of any kernel."""
    by_panels = panels.pointwise if workload.taps == 1 else panels.stem if is_stem(workload) else panels.general
    others: list[Callable[[Workload], Estimate | None]] = [bands.pixel_lanes, small_groups.group_lanes]
    others += [depthwise.estimate]
    others += [small_groups.sliding_rows] * has_few_channels(workload)
    others += [partial(winograd.estimate, size) for size in (2, 4)]
    return cheapest(filter(None, [by_panels(workload), *[estimate(workload) for estimate in others]]))
