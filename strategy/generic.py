"""The strategy tables that serve every target. `Row` describes the columns.

An operator's definition names the tables that it uses. Convolution rows are named for `conv2d`, and
serve the other convolutions under their own names: `conv2d_nhwc` becomes `conv3d_ndhwc`.
"""

from functools import partial

from topi.kernels.image import any_layout, resample_plan
from topi.kernels.reduce import plan as reduce_plan
from topi.schedules.cost import (
    channel_lanes,
    depthwise_dots,
    depthwise_runs,
    filters,
    group_lanes,
    matmul,
    pixel_lanes,
    sliding_rows,
    winograd,
)
from topi.strategy.conditions import (
    band_fits,
    batch_last,
    blocked,
    channels_last,
    contiguous_sums,
    default_precision,
    depthwise,
    eight_bit,
    faster,
    few_outputs,
    fills_lanes,
    fits_fft,
    grouped,
    has_equal_weights,
    has_one_window,
    interleaves,
    is_along_rows,
    is_mostly_window,
    is_outer_product,
    narrow_pixels,
    one_filter_each,
    one_shot,
    planar,
    pointwise,
    resamples,
    short_windows,
    slides,
    stem,
    three_by_three,
    transforms,
    unpacked,
    unrolls,
    whole_image,
    whole_rows,
    wide,
    word_groups,
)  # fmt: skip
from topi.strategy.row import Row, all_need

CONV2D = all_need(
    wide,
    Row("conv2d_winograd_f4.generic", 29, [three_by_three, default_precision], partial(winograd.estimate, 4), [faster]),
    Row("conv2d_winograd_f2.generic", 29, [three_by_three, default_precision], partial(winograd.estimate, 2), [faster]),
)

IMAGES = all_need(
    wide, Row("depthwise_conv2d_nhwc_unrolled.generic", 29, [depthwise, unrolls], depthwise_runs.estimate, [faster])
)

FILTER = [
    Row("filter_polyphase.generic", 25, [resamples]),
    Row("filter_dots.generic", 23, [is_along_rows], filters.dots, [faster]),
    Row("filter_scipy_fft.generic", 22, [is_mostly_window], filters.whole_fft, [faster]),
    Row("filter_fft.generic", 20, [fits_fft], filters.fft, [faster]),
    Row("filter_box.generic", 15, [has_equal_weights], filters.box, [faster]),
    Row("filter_rows.generic", 12, [has_one_window], filters.every_tap, [faster]),
    Row("filter_separable.generic", 10, [is_outer_product], filters.separable, [faster]),
]

CONV_FILTER = all_need(
    one_filter_each,
    Row("conv2d_fft.generic", 29, [default_precision, fits_fft], filters.fft, [faster]),
    Row("conv2d_box.generic", 29, [has_equal_weights], filters.box, [faster]),
    Row("conv2d_separable.generic", 29, [is_outer_product], filters.separable, [faster]),
    Row("conv2d_filter_rows.generic", 29, [], filters.every_tap, [faster]),
)

CONV = all_need(
    wide,
    Row("conv2d_winograd.generic", 29, [default_precision, transforms], winograd.any_window, [faster]),
    Row("depthwise_conv2d_nchw.generic", 28, [depthwise, planar, slides], sliding_rows.estimate, [faster]),
    Row("depthwise_conv2d_nhwc.generic", 28, [depthwise, channels_last, fills_lanes], group_lanes.estimate, [faster]),
    Row("depthwise_conv2d_NCHWc.generic", 28, [depthwise, blocked, fills_lanes], group_lanes.estimate, [faster]),
    Row("depthwise_conv2d_banded.generic", 27, [depthwise, band_fits], pixel_lanes.estimate, [faster]),
    Row("group_conv2d_nchw.generic", 26, [grouped, planar, band_fits], pixel_lanes.estimate, [faster]),
    Row("group_conv2d_nhwc.generic", 26, [grouped, channels_last, fills_lanes], group_lanes.estimate, [faster]),
    Row("group_conv2d_NCHWc.generic", 26, [grouped, blocked, fills_lanes], group_lanes.estimate, [faster]),
    Row("group_conv2d_via_nhwc.generic", 25, [grouped, fills_lanes], group_lanes.estimate, [faster]),
    Row("conv2d_few_channels_sliding.generic", 24, [few_outputs, slides], sliding_rows.estimate, [faster]),
    Row("conv2d_few_channels.generic", 23, [few_outputs, band_fits], pixel_lanes.estimate, [faster]),
    Row("conv2d_nchw.generic", 8, [planar, band_fits], pixel_lanes.estimate, [faster]),
    Row("conv2d_stem.generic", 6, [stem], channel_lanes.stem),
    Row("conv2d_nhwc.generic", 5, [channels_last], channel_lanes.general),
    Row("conv2d_NCHWc.generic", 5, [blocked], channel_lanes.general),
    Row("conv2d_hwcn.generic", 5, [batch_last], channel_lanes.general),
    Row("conv2d_any_layout.generic", 1, [], channel_lanes.general),
)

QNN_CONV2D = [
    Row("depthwise_conv2d_dots_int8.generic", 29, [depthwise, interleaves], depthwise_dots.estimate, [faster])
]

CONV_INT8 = all_need(
    eight_bit,
    Row("depthwise_conv2d_int8.generic", 28, [depthwise, fills_lanes], group_lanes.estimate, [faster]),
    Row("group_conv2d_words_int8.generic", 27, [grouped, word_groups], group_lanes.by_words, [faster]),
    Row("group_conv2d_int8.generic", 26, [grouped, fills_lanes], group_lanes.estimate, [faster]),
    Row("conv2d_nhwc_pack_int8.generic", 7, [channels_last, pointwise], channel_lanes.general),
    Row("conv2d_stem_int8.generic", 6, [stem], channel_lanes.stem),
    Row("conv2d_nhwc_int8.generic", 5, [channels_last], channel_lanes.general),
    Row("conv2d_NCHWc_int8.generic", 5, [blocked], channel_lanes.general),
    Row("conv2d_nchw_int8.generic", 5, [planar], channel_lanes.general),
    Row("conv2d_any_layout_int8.generic", 1, [], channel_lanes.general),
)

DENSE = all_need(
    wide,
    Row("dense_dots.generic", 16, [unpacked, contiguous_sums], matmul.dots, [one_shot, faster]),
    Row("dense_panels.generic", 15, [unpacked], matmul.panels, [one_shot]),
    Row("dense_pack.generic", 10, [], channel_lanes.general),
)

DENSE_INT8 = [Row("dense_pack_int8.generic", 20, [eight_bit], channel_lanes.general)]

MATMUL = [
    Row("{op}_dots.generic", 20, [contiguous_sums], matmul.dots, [faster]),
    Row("{op}_panels.generic", 10, [], matmul.panels),
]

ATTENTION = [Row("attention.generic", 10)]

GLOBAL_POOL = [Row("{op}_reduce.generic", 25, [whole_image], kernel=reduce_plan.whole_images)]

RESAMPLE = [
    Row("{op}_pixel_lanes.generic", 15, [whole_rows, short_windows], None, [narrow_pixels], resample_plan.pixel_lanes),
    Row("{op}_channel_lanes.generic", 10, [whole_rows], kernel=resample_plan.channel_lanes),
    Row("{op}_any_layout.generic", 1, [], kernel=any_layout.plan),
]
