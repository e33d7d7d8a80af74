"""Direct calls for transposed convolution."""

from numpy.typing import ArrayLike, DTypeLike

from topi.core.arrays import Array
from topi.core.attributes import Ints, Padding
from topi.nn.direct import run_direct
from topi.schedules import Schedule


def conv2d_transpose_nchw(
    data: ArrayLike,
    kernel: ArrayLike,
    strides: Ints,
    padding: Padding,
    out_dtype: DTypeLike | None = None,
    output_padding: Ints = 0,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, in_channels, H, W) by (in_channels, out_channels, kH, kW)."""
    return run_direct(
        "conv2d_transpose_nchw",
        data,
        kernel,
        strides,
        padding,
        1,
        out_dtype,
        schedule,
        "conv2d_transpose",
        output_padding=output_padding,
    )


def group_conv2d_transpose_nchw(
    data: ArrayLike,
    kernel: ArrayLike,
    strides: Ints,
    padding: Padding,
    out_dtype: DTypeLike | None = None,
    output_padding: Ints = 0,
    groups: int = 1,
    *,
    schedule: Schedule | None = None,
) -> Array:
    """(batch, in_channels, H, W) by (in_channels, out_channels / groups, kH, kW)."""
    return run_direct(
        "group_conv2d_transpose_nchw",
        data,
        kernel,
        strides,
        padding,
        1,
        out_dtype,
        schedule,
        "conv2d_transpose",
        output_padding=output_padding,
        groups=groups,
    )
