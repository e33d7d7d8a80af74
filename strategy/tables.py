"""The built-in implementations of each target. The highest `plevel` whose conditions hold is chosen.

A row serves every convolution. In its name, {op} is the operator, and {nchw}, {nhwc}, {NCHWc} and
{hwcn} take the operator's spatial axes. `needs` says what a row can run; `prefers` says when it is
worth choosing, and `implementation=` overrides it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from topi.core.workload import Workload
from topi.schedules import bands, panels
from topi.schedules.cost import Estimate
from topi.strategy.conditions import (
    Condition,
    band_fits,
    batch_last,
    blocked,
    channels_last,
    few_outputs,
    pixel_lanes_win,
    planar,
    pointwise,
    stem,
)


@dataclass(frozen=True, eq=False)
class Implementation:
    """A built-in one has a `schedule` for the library's kernels; a registered one has a `make`."""

    name: str
    plevel: int
    needs: Sequence[Condition]
    schedule: Callable[[Workload], Estimate | None] | None = None
    prefers: Sequence[Condition] = ()
    make: Callable[[Workload, Any], Callable[[Any, Any], Any]] | None = None


X86 = [
    Implementation("{op}_{nchw}_1x1.x86", 30, [planar, pointwise, band_fits], bands.pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nchw}.x86", 25, [planar, band_fits], bands.pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nhwc}_1x1.x86", 20, [channels_last, pointwise], panels.general),
    Implementation("{op}_{NCHWc}_1x1.x86", 20, [blocked, pointwise], panels.pointwise),
    Implementation("{op}_stem.x86", 15, [stem], panels.stem),
    Implementation("{op}_{nhwc}.x86", 10, [channels_last], panels.general),
    Implementation("{op}_{NCHWc}.x86", 10, [blocked], panels.general),
    Implementation("{op}_{nchw}_via_{nhwc}.x86", 10, [planar], panels.general),
]

ARM_CPU = [
    Implementation("{op}_{nchw}_spatial_pack.arm_cpu", 25, [planar, band_fits], bands.pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nhwc}_spatial_pack.arm_cpu", 20, [channels_last], panels.spatial_pack),
    Implementation("{op}_{NCHWc}_1x1.arm_cpu", 20, [blocked, pointwise], panels.pointwise),
    Implementation("{op}_stem.arm_cpu", 15, [stem], panels.stem),
    Implementation("{op}_{NCHWc}.arm_cpu", 10, [blocked], panels.general),
]

GENERIC = [
    Implementation("{op}_few_channels.generic", 28, [few_outputs, band_fits], bands.pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nchw}.generic", 8, [planar, band_fits], bands.pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_stem.generic", 6, [stem], panels.stem),
    Implementation("{op}_{nhwc}.generic", 5, [channels_last], panels.general),
    Implementation("{op}_{NCHWc}.generic", 5, [blocked], panels.general),
    Implementation("{op}_{hwcn}.generic", 5, [batch_last], panels.general),
    Implementation("{op}_any_layout.generic", 1, [], panels.general),
]

TABLES = {"x86": X86, "arm_cpu": ARM_CPU, "generic": GENERIC}
