"""What a table's rows ask of a workload. Each condition carries the sentence that `explain` prints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from topi.core.layout import Layout
from topi.core.workload import Workload
from topi.schedules import GroupLanes, PixelLanes, SlidingRows, bands, choice, matrices, small_groups, winograd
from topi.schedules.depthwise import DepthwiseRuns
from topi.schedules.depthwise import estimate as depthwise_runs


@dataclass(frozen=True)
class Condition:
    """`holds(workload)` says whether it is met, and `reason` is what to say when it is not."""

    reason: str
    holds: Callable[[Any], bool]


def _is(layout: Layout, pattern: str, workload: Workload) -> bool:
    return layout == pattern.format(workload.space)


def _is_channel_blocked(layout: Layout, workload: Workload) -> bool:
    block = layout.factor_of("C")
    return _is(layout, f"NC{{}}{block}c", workload)


planar = Condition("the data is not channels-first (NCHW)", lambda w: _is(w.data_layout, "NC{}", w))
channels_last = Condition("the data is not channels-last (NHWC)", lambda w: _is(w.data_layout, "N{}C", w))
batch_last = Condition("the data is not batch-last (HWCN)", lambda w: _is(w.data_layout, "{}CN", w))
blocked = Condition("the data is not blocked by channel (NCHWc)", lambda w: _is_channel_blocked(w.data_layout, w))
eight_bit = Condition("the operands are not both 8-bit, summed in int32", lambda w: w.eight_bit)
wide = Condition("the operands are 8-bit", lambda w: not w.eight_bit)
pointwise = Condition("the kernel has more than one tap", lambda w: w.taps == 1)
stem = Condition(f"the data has over {choice.STEM_CHANNELS} channels, or the kernel is one cell wide", choice.is_stem)
few_outputs = Condition(f"a group has over {choice.FEW_OUTPUTS} output channels", choice.has_few_channels)
grouped = Condition("there is one group", lambda w: w.groups > 1)
depthwise = Condition("it is not one input channel a group", lambda w: w.groups > 1 and w.group_inputs == 1)
band_fits = Condition("one tile's input exceeds a thread's scratch memory", lambda w: bool(bands.pixel_lanes(w)))
fills_lanes = Condition("whole small groups do not fill a vector", lambda w: bool(small_groups.group_lanes(w)))
slides = Condition(
    "the image has depth, or the kernel or the stride is too large to slide over",
    lambda w: bool(small_groups.sliding_rows(w)),
)
one_shot = Condition("the weight is packed only once", lambda w: not w.prepared)
unpacked = Condition("a layout is blocked, or the data or the result needs a cast", lambda w: not matrices.objection(w))
contiguous_sums = Condition("the summed axis is not the last of both operands", matrices.has_contiguous_sums)
_SLOWER = "another kernel is estimated to be faster"
dots_win = Condition(_SLOWER, lambda w: matrices.dots(w)[1] < matrices.panels(w)[1])


def _wins(kind: type) -> Condition:
    return Condition(_SLOWER, lambda w: type(choice.best(w).schedule) is kind)


pixel_lanes_win, group_lanes_win, sliding_wins = map(_wins, (PixelLanes, GroupLanes, SlidingRows))
runs_win = _wins(DepthwiseRuns)
unrolls = Condition(
    "it is not a float NHWC layer of multiplier 1 with a small window, or its rows or channels are too few",
    lambda w: bool(depthwise_runs(w)),
)
three_by_three = Condition(
    "it is not a float32 3x3 layer of one group, with stride and dilation 1 and a vector or more of input channels",
    lambda w: not winograd.objection(w),
)
default_precision = Condition("precision='high' asks for direct sums", lambda w: w.precision != "high")


def winograd_wins(size: int) -> Condition:
    return Condition(_SLOWER, lambda w: choice.best(w) == winograd.estimate(size, w))
