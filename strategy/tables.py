"""The built-in implementations of each target. The highest `plevel` whose conditions hold is chosen.

A row serves every convolution. In its name, {op} is the operator, and {nchw}, {nhwc}, {NCHWc} and
{hwcn} take the operator's spatial axes. `needs` says what a row can run; `prefers` says when it is
worth choosing, and `implementation=` overrides it. Priorities stay below 30, where users' rows begin.
"""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from topi.schedules import matrices, panels, winograd
from topi.schedules.bands import pixel_lanes
from topi.schedules.cost import Estimate
from topi.schedules.small_groups import group_lanes, sliding_rows
from topi.strategy.conditions import (
    Condition,
    band_fits,
    batch_last,
    blocked,
    channels_last,
    contiguous_sums,
    default_precision,
    depthwise,
    depthwise_runs,
    dots_win,
    eight_bit,
    few_outputs,
    fills_lanes,
    group_lanes_win,
    grouped,
    one_shot,
    pixel_lanes_win,
    planar,
    pointwise,
    runs_win,
    slides,
    sliding_wins,
    stem,
    three_by_three,
    unpacked,
    unrolls,
    wide,
    winograd_wins,
)


@dataclass(frozen=True, eq=False)
class Implementation:
    """A built-in convolution has a `schedule`, another built-in operator a `plan`, and a registered one a `make`."""

    name: str
    plevel: int
    needs: Sequence[Condition]
    schedule: Callable[[Any], Estimate | None] | None = None
    prefers: Sequence[Condition] = ()
    plan: Callable[..., Callable[..., None]] | None = None  # of the workload, and of the schedule if there is one
    make: Callable[[Any, Any], Callable[..., Any]] | None = None

    def made(self, workload: Any, weight: Any) -> Callable[..., Any]:
        assert self.make
        if not callable(run := self.make(workload, weight)):
            raise TypeError(f"a registered implementation's make must return run(data, out), not {run!r}")
        return run


X86 = [
    Implementation("{op}_{nchw}_1x1.x86", 22, [planar, pointwise, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nchw}.x86", 21, [planar, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nhwc}_1x1.x86", 20, [channels_last, pointwise], panels.general),
    Implementation("{op}_{NCHWc}_1x1.x86", 20, [blocked, pointwise], panels.pointwise),
    Implementation("{op}_stem.x86", 15, [stem], panels.stem),
    Implementation("{op}_{nhwc}.x86", 10, [channels_last], panels.general),
    Implementation("{op}_{NCHWc}.x86", 10, [blocked], panels.general),
    Implementation("{op}_{nchw}_via_{nhwc}.x86", 10, [planar], panels.general),
]

ARM_CPU = [
    Implementation("{op}_{nchw}_spatial_pack.arm_cpu", 21, [planar, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nhwc}_spatial_pack.arm_cpu", 20, [channels_last], panels.spatial_pack),
    Implementation("{op}_{NCHWc}_1x1.arm_cpu", 20, [blocked, pointwise], panels.pointwise),
    Implementation("{op}_stem.arm_cpu", 15, [stem], panels.stem),
    Implementation("{op}_{NCHWc}.arm_cpu", 10, [blocked], panels.general),
]

WINOGRAD = [
    Implementation(
        f"{{op}}_winograd_f{size}.generic",
        29,
        [three_by_three, default_precision],
        partial(winograd.estimate, size),
        [winograd_wins(size)],
    )
    for size in (4, 2)
]

GENERIC = [
    *WINOGRAD,
    Implementation("depthwise_{op}_{nhwc}_unrolled.generic", 29, [depthwise, unrolls], depthwise_runs, [runs_win]),
    Implementation("depthwise_{op}_{nchw}.generic", 28, [depthwise, planar, slides], sliding_rows, [sliding_wins]),
    Implementation(
        "depthwise_{op}_{nhwc}.generic", 28, [depthwise, channels_last, fills_lanes], group_lanes, [group_lanes_win]
    ),
    Implementation(
        "depthwise_{op}_{NCHWc}.generic", 28, [depthwise, blocked, fills_lanes], group_lanes, [group_lanes_win]
    ),
    Implementation("depthwise_{op}_banded.generic", 27, [depthwise, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("group_{op}_{nchw}.generic", 26, [grouped, planar, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation(
        "group_{op}_{nhwc}.generic", 26, [grouped, channels_last, fills_lanes], group_lanes, [group_lanes_win]
    ),
    Implementation("group_{op}_{NCHWc}.generic", 26, [grouped, blocked, fills_lanes], group_lanes, [group_lanes_win]),
    Implementation("group_{op}_via_{nhwc}.generic", 25, [grouped, fills_lanes], group_lanes, [group_lanes_win]),
    Implementation("{op}_few_channels_sliding.generic", 24, [few_outputs, slides], sliding_rows, [sliding_wins]),
    Implementation("{op}_few_channels.generic", 23, [few_outputs, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_{nchw}.generic", 8, [planar, band_fits], pixel_lanes, [pixel_lanes_win]),
    Implementation("{op}_stem.generic", 6, [stem], panels.stem),
    Implementation("{op}_{nhwc}.generic", 5, [channels_last], panels.general),
    Implementation("{op}_{NCHWc}.generic", 5, [blocked], panels.general),
    Implementation("{op}_{hwcn}.generic", 5, [batch_last], panels.general),
    Implementation("{op}_any_layout.generic", 1, [], panels.general),
]


def _int8_rows(family: str, plevel: int) -> list[Implementation]:
    """The dot product is the target's, so one set of rows serves every family."""
    return [
        Implementation(f"{{op}}_{{nhwc}}_pack_int8.{family}", plevel + 2, [channels_last, pointwise], panels.general),
        Implementation(f"{{op}}_stem_int8.{family}", plevel + 1, [stem], panels.stem),
        Implementation(f"{{op}}_{{nhwc}}_int8.{family}", plevel, [channels_last], panels.general),
        Implementation(f"{{op}}_{{NCHWc}}_int8.{family}", plevel, [blocked], panels.general),
        Implementation(f"{{op}}_{{nchw}}_int8.{family}", plevel, [planar], panels.general),
    ]


GENERIC_INT8 = [
    Implementation("depthwise_{op}_int8.generic", 28, [depthwise, fills_lanes], group_lanes, [group_lanes_win]),
    Implementation("group_{op}_int8.generic", 26, [grouped, fills_lanes], group_lanes, [group_lanes_win]),
    *_int8_rows("generic", 5),
    Implementation("{op}_any_layout_int8.generic", 1, [], panels.general),
]


def _by_type(wide_rows: list[Implementation], int8_rows: list[Implementation]) -> list[Implementation]:
    kinds = [(wide, wide_rows), (eight_bit, int8_rows)]
    return [dataclasses.replace(row, needs=[kind, *row.needs]) for kind, rows in kinds for row in rows]


CONVOLUTION = {
    "x86": _by_type(X86, _int8_rows("x86", 20)),
    "arm_cpu": _by_type(ARM_CPU, _int8_rows("arm_cpu", 20)),
    "generic": _by_type(GENERIC, GENERIC_INT8),
}
DENSE = {
    "generic": [
        Implementation("{op}_pack_int8.generic", 20, [eight_bit], panels.general),
        Implementation("{op}_dots.generic", 16, [wide, unpacked, contiguous_sums], matrices.dots, [one_shot, dots_win]),
        Implementation("{op}_panels.generic", 15, [wide, unpacked], matrices.panels, [one_shot]),
        Implementation("{op}_pack.generic", 10, [wide], panels.general),
    ]
}
