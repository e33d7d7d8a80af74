"""Convolutions and transposed convolutions. `conv_operator.py` has what their definitions share."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from numpy.typing import DTypeLike
from typing_extensions import Unpack

from topi.core.activation import ActivationLike
from topi.core.arrays import Array
from topi.core.attributes import Ints, Padding
from topi.core.layout import Layout
from topi.core.target import Target
from topi.ops.conv_operator import convolution
from topi.ops.define import Operand, Options, T

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


class LayerOptions(Options, total=False):
    data_layout: str | Layout | None
    kernel_layout: str | Layout | None
    out_layout: str | Layout | None
    out_dtype: DTypeLike | None
    channels: int | None
    sizes: Mapping[str, int] | None
    activation: ActivationLike
    precision: Annotated[str, "default"]


class WindowOptions(TypedDict, total=False):
    strides: Annotated[Ints, 1]
    padding: Annotated[Padding, 0]
    dilation: Annotated[Ints, 1]
    groups: Annotated[int, 1]
    kernel_size: Ints | None


class ConvOptions(WindowOptions, LayerOptions, total=False):
    residual: Operand[Any] | None


class ForwardOptions(ConvOptions, total=False):
    padding_mode: Annotated[str, "constant"]


@convolution("CONV2D", "IMAGES", "FORWARD", "FORWARD_INT8", "CONV_FILTER", "CONV", "CONV_INT8")
def conv2d(
    data: Operand[T],
    weight: Operand[T],
    bias: Operand[T] | None = None,
    *,
    strides: Ints = 1,
    padding: Padding = 0,
    padding_mode: str = "constant",
    dilation: Ints = 1,
    groups: int = 1,
    data_layout: str | Layout = "NCHW",
    kernel_layout: str | Layout | None = None,
    out_layout: str | Layout | None = None,
    out_dtype: DTypeLike | None = None,
    channels: int | None = None,
    kernel_size: Ints | None = None,
    sizes: Mapping[str, int] | None = None,
    residual: Operand[T] | None = None,
    activation: ActivationLike = None,
    precision: str = "default",
    out: Array | None = None,
    target: str | Target | None = None,
    implementation: str | None = None,
) -> T:
    """Return activation(the cross-correlation of `data` with `weight`, + `bias` + `residual`).

    Args:
        data: (batch, in_channels, H, W), arranged as `data_layout` says.
        weight: (out_channels, in_channels / groups, kH, kW), arranged as `kernel_layout` says. That
            is OIHW by default, but HWIO for NHWC and HWCN data.
        bias: (out_channels,).
        padding: One number, one for each axis, (top, left, bottom, right), or "VALID". "SAME" and
            "SAME_UPPER" put an odd element of padding at the end, and "SAME_LOWER" at the beginning.
        padding_mode: What the padding holds, as in `topi.pad`: "constant" for zeros, "edge", "reflect", "symmetric"
            or "wrap".
        out_layout: The result's layout; the data's by default.
        out_dtype: The type that the result is cast to at the end.
        channels: The output channels, checked against the weight. It also declares a depthwise
            weight of (in_channels, multiplier, kH, kW).
        kernel_size: (kH, kW), checked against the weight.
        sizes: The logical extents of partly filled blocks, such as {"C": 24, "O": 40}.
        residual: An array of the result's shape.
        activation: The name of an activation, such as "relu", or a function from `topi.lang.elementwise`. If it has
            parameters, give a tuple of it and their values.
        precision: "high" guarantees direct summation, which is exact on small integers. "fast" may round the
            operands to scaled 16-bit integers, which errs by up to 1e-3 of the rms result.
        out: An array of the result's shape and type to write to. It may overlap an input.
        target: The instruction set to choose kernels for; see `topi.Target`.
        implementation: A name that `topi.explain` lists, to override the priorities.

    >>> import numpy as np
    >>> conv2d(np.arange(9.0).reshape(1, 1, 3, 3), np.ones((1, 1, 2, 2)))
    array([[[[ 8., 12.],
             [20., 24.]]]])
    """


@convolution("FORWARD", "FORWARD_INT8", "CONV_FILTER", "CONV", "CONV_INT8")
def conv1d(
    data: Operand[T], weight: Operand[T], bias: Operand[T] | None = None, **options: Unpack[ForwardOptions]
) -> T:
    """Convolve as `conv2d` does, along one axis: NCW data by an OIW weight, or NWC by WIO."""


@convolution("FORWARD", "FORWARD_INT8", "CONV_FILTER", "CONV", "CONV_INT8")
def conv3d(
    data: Operand[T], weight: Operand[T], bias: Operand[T] | None = None, **options: Unpack[ForwardOptions]
) -> T:
    """Convolve as `conv2d` does, along three axes: NCDHW data by an OIDHW weight, or NDHWC by DHWIO."""


@convolution("IMAGES", "CONV", "CONV_INT8")
def conv2d_transpose(
    data: Operand[T],
    weight: Operand[T],
    bias: Operand[T] | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> T:
    """Apply the adjoint of `conv2d` with the same weight. It takes its keywords, but for `padding_mode`.

    The weight is (in_channels, out_channels / groups, kH, kW); `kernel_layout` is IOHW by default,
    whatever the data's layout. An axis has (size - 1) * stride + dilated kernel + `output_padding`
    outputs, less the `padding`, which crops; "SAME" gives size * stride. `output_padding` must be
    below the larger of stride and dilation, and its elements hold computed values.

    >>> conv2d_transpose([[[[1.0, 2.0]]]], [[[[1.0, 10.0, 100.0]]]], strides=2)
    array([[[[  1.,  10., 102.,  20., 200.]]]])
    """


@convolution("CONV", "CONV_INT8")
def conv1d_transpose(
    data: Operand[T],
    weight: Operand[T],
    bias: Operand[T] | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> T:
    """Apply `conv2d_transpose` along one axis: NCW data by an IOW weight."""


@convolution("CONV", "CONV_INT8")
def conv3d_transpose(
    data: Operand[T],
    weight: Operand[T],
    bias: Operand[T] | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> T:
    """Apply `conv2d_transpose` along three axes: NCDHW data by an IODHW weight."""
