"""Direct calls for plain 2-d convolution."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from topi.core.arrays import Array
from topi.core.attributes import Ints, Padding
from topi.core.errors import LayoutError
from topi.core.layout import Layout
from topi.nn.direct import channel_blocks, run_direct
from topi.schedules import Schedule


def conv2d_nchw(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    out_dtype: DTypeLike | None = None,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, in_channels, H, W) by (out_channels, in_channels, kH, kW) gives (batch, out_channels, oH, oW)."""
    return run_direct("conv2d_nchw", data, kernel, stride, padding, dilation, out_dtype, schedule)


def conv2d_nhwc(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    out_dtype: DTypeLike | None = None,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, H, W, in_channels) by (kH, kW, in_channels, out_channels) gives (batch, oH, oW, out_channels)."""
    return run_direct("conv2d_nhwc", data, kernel, stride, padding, dilation, out_dtype, schedule, data_layout="NHWC")


def conv2d_hwcn(
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    out_dtype: DTypeLike | None = None,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(H, W, in_channels, batch) by (kH, kW, in_channels, out_channels) gives (oH, oW, out_channels, batch)."""
    return run_direct("conv2d_hwcn", data, kernel, stride, padding, dilation, out_dtype, schedule, data_layout="HWCN")


def conv2d_NCHWc(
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
    """`layout` NCHW{i}c by OIHW{i}i{o}o gives `out_layout` NCHW{o}c. `sizes` gives C and O if a block is partial."""
    inputs, outputs = channel_blocks("conv2d_NCHWc", layout, out_layout)
    return run_direct(
        "conv2d_NCHWc",
        data,
        kernel,
        stride,
        padding,
        dilation,
        out_dtype,
        schedule,
        data_layout=layout,
        kernel_layout=f"OIHW{inputs}i{outputs}o",
        out_layout=out_layout,
        sizes=sizes,
    )


def conv2d_NCHWc_int8(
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
    """`conv2d_NCHWc` for uint8 and int8, with the kernel packed as OIHW{i/4}i{o}o4i. The result is exact int32."""
    inputs, outputs = channel_blocks("conv2d_NCHWc_int8", layout, out_layout)
    if inputs % 4:
        raise LayoutError(f"conv2d_NCHWc_int8: layout {layout} must block the channels by a multiple of 4")
    attrs: dict[str, Any] = {"data_layout": layout, "out_layout": out_layout, "sizes": sizes}
    attrs["kernel_layout"] = f"OIHW{inputs // 4}i{outputs}o4i"
    return run_direct("conv2d_NCHWc_int8", data, kernel, stride, padding, dilation, out_dtype, schedule, **attrs)
