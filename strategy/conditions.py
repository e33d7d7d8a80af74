"""What the rows of the tables ask of a workload. Each condition carries the sentence that `explain` prints."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from topi.core.sampling import Adaptive
from topi.core.tensor import TensorWorkload
from topi.kernels.gemm import attention_plan
from topi.kernels.image.any_layout import FEW_CHANNELS, can_stage_rows
from topi.kernels.image.resample_plan import image_of
from topi.schedules import matrices, winograd
from topi.schedules.cost import (
    amx,
    channel_lanes,
    depthwise_dots,
    depthwise_planes,
    depthwise_runs,
    filters,
    group_lanes,
    matmul,
    pixel_lanes,
    pixel_runs,
    scaled,
    sliding_rows,
    spatial_pack,
    winograd as winograd_cost,
)
from topi.schedules.filters import NO_FILTER, as_filter

_STEM_CHANNELS = 4
_FEW_OUTPUTS = 8


@dataclass(frozen=True)
class Condition:
    """`holds(workload)` says whether it is met, and `reason` is what to say when it is not."""

    reason: str
    holds: Callable[[Any], bool]


def is_fast(workload: Any) -> bool:
    return getattr(getattr(workload, "details", workload), "precision", None) == "fast"


def _is_global(workload: TensorWorkload) -> bool:
    return all(isinstance(sampler, Adaptive) and sampler.out_size == 1 for sampler in workload.details.samplers)


def _has_narrow_pixels(workload: TensorWorkload) -> bool:
    image = image_of(workload)
    return bool(image and image.channels < min(FEW_CHANNELS, math.prod(workload.out.shape[1:])))


# `selection.py` decides this one, by comparing the estimates of the rows that apply.
faster = Condition("another kernel is estimated to be faster", lambda _: True)

# Types and layouts
eight_bit = Condition("the operands are not both 8-bit, summed in int32", lambda w: w.eight_bit)
wide = Condition("the operands are 8-bit", lambda w: not w.eight_bit)
planar = Condition("the data is not channels-first (NCHW)", lambda w: w.data_layout == f"NC{w.space}")
channels_last = Condition("the data is not channels-last (NHWC)", lambda w: w.data_layout == f"N{w.space}C")
batch_last = Condition("the data is not batch-last (HWCN)", lambda w: w.data_layout == f"{w.space}CN")
blocked = Condition("the data is not blocked by channel (NCHWc)", lambda w: w.is_blocked(w.data_layout))
channels_last_result = Condition("the result is not channels-last (NHWC)", lambda w: w.out_layout == f"N{w.space}C")
blocked_result = Condition("the result is not blocked by channel (NCHWc)", lambda w: w.is_blocked(w.out_layout))

# Kinds of convolution
pointwise = Condition("the kernel has more than one tap", lambda w: w.taps == 1)
stem = Condition(
    f"the data has over {_STEM_CHANNELS} channels, or the kernel is one tap wide",
    lambda w: w.in_channels <= _STEM_CHANNELS and w.windows[2].kernel > 1,
)
few_outputs = Condition(f"a group has over {_FEW_OUTPUTS} output channels", lambda w: w.group_outputs <= _FEW_OUTPUTS)
grouped = Condition("there is only one group", lambda w: w.groups > 1)
depthwise = Condition("the layer is not depthwise", lambda w: w.groups > 1 and w.group_inputs == 1)
default_precision = Condition("precision='high' asks for direct sums", lambda w: w.precision != "high")
fast_precision = Condition("rounding to 16 bits needs precision='fast'", is_fast)
quick_words = Condition(
    "without VNNI, AVX-512 multiplies 16-bit integers no faster than floats", lambda w: w.target.name != "x86-avx512"
)
mask_registers = Condition("masks are slow without AVX-512", lambda w: w.target.vector_bytes == 64)

# What the convolution kernels can run
rounds_windows = Condition(
    "the sums are not float32, or have over 32,768 terms, or some outputs have no tap",
    lambda w: bool(scaled.estimate(w)),
)
band_fits = Condition("one tile's input exceeds a thread's scratch memory", lambda w: bool(pixel_lanes.estimate(w)))
patch_fits = Condition(
    "one tile's input exceeds a thread's scratch memory, or the weights have zero points",
    lambda w: bool(spatial_pack.estimate(w)),
)
rounds_transforms = Condition(
    "it is not a float32 layer with at least a vector of input channels in a group, or no transform saves "
    "multiplications and keeps the error bound",
    lambda w: bool(winograd_cost.any_window_int16(w)),
)
pairs = Condition(
    "there are under 16 input channels, or under 4 in a group, or the weights have zero points",
    lambda w: bool(channel_lanes.paired(w)),
)
fits_amx = Condition(
    "a filter exceeds a thread's scratch memory, or the weights have zero points, or the system refuses AMX",
    lambda w: bool(amx.estimate(w)),
)
short_sums = Condition(
    "the result is not float, or a group's outputs do not lie in whole vectors, or the weights are too large",
    lambda w: bool(pixel_runs.estimate(w)),
)
fills_lanes = Condition("the groups cannot be packed into whole vectors", lambda w: bool(group_lanes.estimate(w)))
word_groups = Condition(
    "the groups do not have 4, 8 or 16 inputs and as many outputs, or there are under 16 channels, or the weights "
    "have zero points",
    lambda w: bool(group_lanes.by_words(w)),
)
slides = Condition(
    "the image has depth, or the kernel or the stride is too large to slide over",
    lambda w: bool(sliding_rows.estimate(w)),
)
unrolls = Condition(
    "it is not a float NHWC or NCHW layer with a small window and a channel multiplier of 1, or it is smaller "
    "than a tile",
    lambda w: bool(depthwise_runs.estimate(w)),
)
shifts = Condition(
    "it is not a planar float layer with one input channel in a group and a small window, or its planes are too large",
    lambda w: bool(depthwise_planes.estimate(w)),
)
interleaves = Condition(
    "it is not a requantised layer of 16 channels or more with a channel multiplier of 1, or the window is too large, "
    "or the weights have zero points",
    lambda w: bool(depthwise_dots.estimate(w)),
)
three_by_three = Condition(
    "it is not a float32 3x3 layer with one group, stride 1, dilation 1 and at least a vector of input channels",
    lambda w: winograd.is_three_by_three(w) and not winograd.unsupported_reason(w),
)
transforms = Condition(
    "it is not a float32 layer with at least a vector of input channels in a group, or no transform saves "
    "multiplications and fits a thread's scratch memory",
    lambda w: bool(winograd_cost.any_window(w)),
)
exact_three_by_three = Condition(
    "it is not a requantised 3x3 layer with one group, stride 1, dilation 1, at least a vector of int16 input "
    "channels, and no zero points in its weights",
    lambda w: bool(winograd_cost.estimate_int8(4, w)),
)
zero_padded = Condition("the call has a padding_mode", lambda w: not w.repeats_borders)

# Filters, and the convolutions that are filters
one_filter_each = Condition(NO_FILTER, lambda w: bool(as_filter(w)))
resamples = Condition("no axis is resampled", lambda w: w.roles.across.is_resampled)
has_one_window = Condition(
    "an axis is resampled, or each needs a pass of its own", lambda w: bool(filters.every_tap(w))
)
is_outer_product = Condition(
    "the weights are not known to be an outer product along two or three axes", lambda w: bool(filters.separable(w))
)
has_equal_weights = Condition("the weights are not known to be all equal", lambda w: bool(filters.box(w)))
is_along_rows = Condition(
    "the window does not lie along the rows alone, or has gaps, or the sums are not floats",
    lambda w: bool(filters.dots(w)),
)
is_mostly_window = Condition(
    "the data is far larger than the window, or the border is not zeros, or the sums must be direct",
    lambda w: bool(filters.whole_fft(w)),
)
fits_fft = Condition(
    "the sums must be direct, or the window does not have one to three axes", lambda w: bool(filters.fft(w))
)

# Matrix products
one_shot = Condition("the operator is prepared, so packing the weight pays", lambda w: not w.prepared)
unpacked = Condition(
    "a layout is blocked, or the data or the result needs a cast", lambda w: not matrices.unsupported_reason(w)
)
contiguous_sums = Condition("the summed axis is not the last of both operands", matmul.has_contiguous_sums)
rounds_matrices = Condition(
    "the sums are not float32, or have over 32,768 terms, or a matrix is empty", lambda w: bool(scaled.matmul(w))
)
rounds_heads = Condition("the sums are not float32, or a head is over 1,024 deep", attention_plan.can_round)
many_scores = Condition("the heads are too short or too shallow to repay rounding", attention_plan.rounding_pays)

# Pooling and resizing
whole_image = Condition("it is not a global pooling", _is_global)
whole_rows = Condition("the spatial axes are blocked, apart or out of order", lambda w: bool(image_of(w)))
short_windows = Condition(f"a pixel has over {FEW_CHANNELS} elements, or a window is too wide", can_stage_rows)
narrow_pixels = Condition("a pixel has enough elements to fill a vector", _has_narrow_pixels)
