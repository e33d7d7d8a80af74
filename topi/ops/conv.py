"""Convolutions through the strategy tables."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from topi.core.activation import ActivationLike
from topi.core.arrays import Array, as_array
from topi.core.attributes import Ints, Padding
from topi.core.conv_attributes import conv_attributes
from topi.core.errors import Checking
from topi.core.layout import Layout
from topi.core.target import Target, check_runnable
from topi.core.workload import conv_workload
from topi.strategy.binding import bind


def _convolve(
    op: str, data: Any, weight: Any, bias: Any, residual: Any, out: Any, target: Any, implementation: Any, **attrs: Any
) -> Array:
    with Checking(op):
        checked, target = conv_attributes(op, **attrs), Target(target)
        data, weight = as_array("data", data), as_array("weight", weight)
        workload = conv_workload(checked, data.shape, data.dtype, weight.shape, weight.dtype, target, False)
        check_runnable(target)
        # Nothing packed is kept: the caller may change the weight in place before the next call.
        bound = bind(workload, implementation, weight, None if bias is None else as_array("bias", bias), {})
    return bound.run(data, residual, out)


def conv2d(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    strides: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str | Layout = "NCHW",
    kernel_layout: str | Layout | None = None,
    out_layout: str | Layout | None = None,
    out_dtype: DTypeLike | None = None,
    channels: int | None = None,
    kernel_size: Ints | None = None,
    sizes: Mapping[str, int] | None = None,
    residual: ArrayLike | None = None,
    activation: ActivationLike = None,
    precision: str = "default",
    out: Array | None = None,
    target: str | Target | None = None,
    implementation: str | None = None,
) -> Array:
    """activation(cross-correlation of `data` with `weight` + `bias` + `residual`), as a new array.

    Args:
        data: (batch, in_channels, H, W), arranged as `data_layout` says.
        weight: (out_channels, in_channels / groups, kH, kW), arranged as `kernel_layout` says. That
            is OIHW by default, but HWIO for NHWC and HWCN data.
        bias: (out_channels,).
        padding: One number; one an axis; (top, left, bottom, right); "VALID"; "SAME" or
            "SAME_UPPER", which put an odd cell last; or "SAME_LOWER".
        out_layout: The result's layout; the data's by default.
        out_dtype: One final cast of the result.
        channels: The output channels, checked against the weight. It also declares a depthwise
            weight of (in_channels, multiplier, kH, kW).
        kernel_size: (kH, kW), checked against the weight.
        sizes: The logical extents of partly filled blocks, such as {"C": 24, "O": 40}.
        residual: An array of the result's shape.
        activation: "relu", "relu6", ("clip", low, high), ("leaky_relu", slope), "sigmoid", "silu"
            or "hardswish".
        precision: "high" guarantees direct summation, which is exact on small integers.
        out: An array of the result's shape and type to write to. It may overlap an input.
        target: The instruction set to choose kernels for; see `topi.Target`.
        implementation: A name that `topi.explain` lists, to override the priorities.

    >>> import numpy as np
    >>> conv2d(np.arange(9.0).reshape(1, 1, 3, 3), np.ones((1, 1, 2, 2)))
    array([[[[ 8., 12.],
             [20., 24.]]]])
    """
    return _convolve("conv2d", **locals())
