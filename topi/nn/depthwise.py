"""Direct calls for depthwise convolution. Output channel o reads input channel o // multiplier."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from topi.core.arrays import Array
from topi.core.attributes import Ints, Padding
from topi.core.layout import Layout
from topi.nn.direct import channel_blocks, run_direct
from topi.schedules import Schedule


def depthwise_conv2d_nchw(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    out_dtype: DTypeLike | None = None,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, channels, H, W) by (channels, multiplier, kH, kW) gives (batch, channels * multiplier, oH, oW)."""
    return run_direct(
        "depthwise_conv2d_nchw", data, kernel, stride, padding, dilation, out_dtype, schedule, depthwise=True
    )


def depthwise_conv2d_nhwc(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    kernel_layout: str | Layout = "HWOI",
    out_dtype: DTypeLike | None = None,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, H, W, channels) by a kernel whose O is the channels and whose I is the multiplier."""
    attrs: dict[str, Any] = {"data_layout": "NHWC", "kernel_layout": kernel_layout}
    return run_direct(
        "depthwise_conv2d_nhwc", data, kernel, stride, padding, dilation, out_dtype, schedule, depthwise=True, **attrs
    )


def depthwise_conv2d_NCHWc(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    layout: str | Layout,
    out_layout: str | Layout,
    out_dtype: DTypeLike | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    schedule: Schedule | None = None,
) -> Array:
    """`layout` NCHW{i}c by OIHW1i{o}o, whose O is channels * multiplier, gives `out_layout` NCHW{o}c."""
    _, outputs = channel_blocks("depthwise_conv2d_NCHWc", layout, out_layout)
    attrs: dict[str, Any] = {
        "data_layout": layout,
        "kernel_layout": f"OIHW1i{outputs}o",
        "out_layout": out_layout,
        "sizes": sizes,
    }
    return run_direct(
        "depthwise_conv2d_NCHWc", data, kernel, stride, padding, dilation, out_dtype, schedule, depthwise=True, **attrs
    )
