"""The strategy tables of x86 with AVX2 or AVX-512. They add to those in `generic.py`."""

from functools import partial
from typing import Any

from topi.kernels.conv.scaled_windows_plan import plan_matmul
from topi.kernels.gemm import attention_plan
from topi.kernels.image import resample_plan
from topi.schedules.cost import channel_lanes, depthwise_planes, pixel_runs, scaled, winograd
from topi.strategy.conditions import (
    Condition,
    blocked,
    blocked_result,
    channels_last_result,
    eight_bit,
    exact_three_by_three,
    fast_precision,
    faster,
    many_scores,
    mask_registers,
    narrow_pixels,
    pairs,
    pointwise,
    quick_words,
    rounds_heads,
    rounds_matrices,
    rounds_transforms,
    rounds_windows,
    shifts,
    short_sums,
    short_windows,
    whole_rows,
    wide,
)
from topi.strategy.row import Row


def _int16(name: str, need: Condition, schedule: Any, pays: Condition = faster, kernel: Any = None) -> Row:
    """Return a row that multiplies scaled 16-bit integers, which only `precision="fast"` allows."""
    return Row(name, 29, [fast_precision, need], schedule, [quick_words, pays], kernel)


CONV = [
    _int16("conv2d_winograd_int16.x86", rounds_transforms, winograd.any_window_int16),
    _int16("conv2d_int16.x86", rounds_windows, scaled.estimate),
    Row("depthwise_conv2d_nchw_shifted.x86", 29, [wide, shifts], depthwise_planes.estimate, [mask_registers, faster]),
    Row("conv2d_nhwc_runs.x86", 22, [wide, channels_last_result, short_sums], pixel_runs.estimate, [faster]),
    Row("conv2d_NCHWc_runs.x86", 22, [wide, blocked_result, short_sums], pixel_runs.estimate, [faster]),
    Row("conv2d_NCHWc_1x1.x86", 20, [wide, blocked, pointwise], channel_lanes.pointwise),
]

QNN_CONV2D = [
    Row("conv2d_winograd_f4_int8.x86", 24, [exact_three_by_three], partial(winograd.estimate_int8, 4), [faster]),
    Row("conv2d_winograd_f2_int8.x86", 24, [exact_three_by_three], partial(winograd.estimate_int8, 2), [faster]),
]

CONV_INT8 = [Row("conv2d_pairs_int8.x86", 20, [eight_bit, pairs], channel_lanes.paired, [faster])]

DENSE = [_int16("dense_int16.x86", rounds_windows, scaled.estimate)]

DENSE_INT8 = [Row("dense_pairs_int8.x86", 21, [eight_bit, pairs], channel_lanes.paired, [faster])]

MATMUL_INT16 = [_int16("matmul_int16.x86", rounds_matrices, scaled.matmul, faster, plan_matmul)]

_with_rounding = partial(attention_plan.plan, rounds=True)
ATTENTION = [_int16("attention_int16.x86", rounds_heads, None, many_scores, _with_rounding)]

_with_permutes = partial(resample_plan.pixel_lanes, permutes=True)
RESAMPLE = [Row("{op}_pixel_lanes.x86", 20, [whole_rows, short_windows], None, [narrow_pixels], _with_permutes)]
