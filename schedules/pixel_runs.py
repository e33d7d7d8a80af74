"""The schedule of the kernel for layers whose sums are short."""

import math
from dataclasses import dataclass

from topi.core.workload import Workload
from topi.schedules.conv import MOST_TERMS, Schedule, can_store

# Planning lists the terms of every region, and both grow with the taps.
_MOST_TAPS = 64
# A tile's pixels are converted from float16 in scratch, which this bounds.
_MOST_CHANNELS = 8192


@dataclass(frozen=True)
class PixelRuns(Schedule):
    """The lanes of a vector are output channels, and the tile's rows are evenly spaced pixels.

    A tile of pixels meets every panel of weights in turn, so a channels-last result is written in order.
    """

    item_tiles: int = 32  # A work item has this many tiles of pixels.
    fills_spare_lanes = True

    def unsupported_reason(self, workload: Workload) -> str | None:
        if self.stage_out or not has_vectors(workload, self.tile.lanes(workload.dtype)):
            return "this kernel cannot stage its result, and a group's outputs must lie in whole vectors"
        return unsupported_reason(workload)


def has_vectors(workload: Workload, lanes: int) -> bool:
    """Return whether each vector of a group's outputs, the overlapping last one too, is consecutive in the result."""
    if workload.is_blocked(workload.out_layout):
        return workload.out_layout.factor_of("C") % lanes == workload.group_outputs % lanes == 0
    return lanes <= workload.group_outputs


def unsupported_reason(workload: Workload) -> str | None:
    if workload.dtype.kind != "f" or not can_store(workload):
        return "the sums are not floats, or the result needs a cast"
    layout = workload.out_layout
    if not workload.space or not (layout == f"N{workload.space}C" or workload.is_blocked(layout)):
        return "the result is not an image that is channels-last or blocked by channel"
    if workload.taps > _MOST_TAPS or workload.group_inputs * workload.taps > MOST_TERMS:
        return f"the kernel has over {_MOST_TAPS} taps, or an output has over {MOST_TERMS} terms"
    return f"there are over {_MOST_CHANNELS} input channels" if workload.in_channels > _MOST_CHANNELS else None


def has_single_taps(workload: Workload) -> bool:
    """Return whether no output has more than one tap, as in a 1x1 layer or a transposed 2x2 one of stride 2."""
    return math.prod(max(len(phase.taps) for phase in window.phases()) for window in workload.windows) <= 1
