"""Choosing between the kernels by their estimated cost."""

from functools import lru_cache

from topi.core.workload import Workload
from topi.schedules import bands, panels
from topi.schedules.cost import Estimate, cheapest

STEM_CHANNELS = 4


def is_stem(workload: Workload) -> bool:
    return workload.in_channels <= STEM_CHANNELS and workload.kernel_size[-1] > 1


@lru_cache(maxsize=256)
def best(workload: Workload) -> Estimate:
    """The cheapest schedule of any kernel."""
    by_panels = panels.pointwise if workload.taps == 1 else panels.stem if is_stem(workload) else panels.general
    return cheapest(filter(None, [by_panels(workload), bands.pixel_lanes(workload)]))
