"""Convolutions through the strategy tables."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import Unpack

from topi.core.activation import ActivationLike
from topi.core.arrays import Array, as_array, check_result
from topi.core.attributes import Ints, Padding
from topi.core.conv_attributes import conv_attributes
from topi.core.errors import Checking
from topi.core.layout import Layout
from topi.core.recall import Recall, key_of
from topi.core.target import Target, check_runnable, target_setting
from topi.core.workload import one_shot_workload
from topi.nn.bound import Binder, Bound
from topi.ops.keywords import Options, spelled_out
from topi.strategy import registry
from topi.strategy.binding import binder


class LayerOptions(Options, total=False):
    data_layout: str | Layout | None
    kernel_layout: str | Layout | None
    out_layout: str | Layout | None
    out_dtype: DTypeLike | None
    sizes: Mapping[str, int] | None
    activation: ActivationLike
    precision: Annotated[str, "default"]


class WindowOptions(TypedDict, total=False):
    strides: Annotated[Ints, 1]
    padding: Annotated[Padding, 0]
    dilation: Annotated[Ints, 1]
    groups: Annotated[int, 1]
    channels: int | None
    kernel_size: Ints | None


class ConvOptions(WindowOptions, LayerOptions, total=False):
    residual: ArrayLike | None


# The keywords that are no part of a convolution's attributes.
CALL_OPTIONS = ("residual", *Options.__annotations__)
_binders: Recall[Binder] = Recall(512)


def _binder(
    op: str, data: Array, weight: Array, out: Any, target: Any = None, implementation: Any = None, **attrs: Any
) -> Binder:
    workload = one_shot_workload(conv_attributes(op, **attrs), data, weight, target)
    check_runnable(workload.target)
    check_result(out, workload.out_shape, workload.out_dtype)
    return binder(workload, implementation)


def convolve(
    op: str, /, data: Any, weight: Any, bias: Any, residual: Any = None, out: Any = None, **attrs: Any
) -> Array:
    with Checking(op):
        data, weight = as_array("data", data), as_array("weight", weight)
        key = (
            op,
            key_of(attrs),
            target_setting(),
            registry.edition,
            data.shape,
            data.dtype,
            weight.shape,
            weight.dtype,
        )
        bind = _binders.get(key) or _binders.keep(key, _binder(op, data, weight, out, **attrs))
        # Nothing packed is kept: the caller may change the weight in place before the next call.
        bound = Bound(bind, weight, None if bias is None else as_array("bias", bias), {})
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
    return convolve("conv2d", **locals())


@spelled_out
def conv1d(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, **options: Unpack[ConvOptions]) -> Array:
    """`conv2d` along one axis: NCW data by an OIW weight, or NWC by WIO."""
    return convolve("conv1d", data, weight, bias, **options)


@spelled_out
def conv3d(data: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, **options: Unpack[ConvOptions]) -> Array:
    """`conv2d` along three axes: NCDHW data by an OIDHW weight, or NDHWC by DHWIO."""
    return convolve("conv3d", data, weight, bias, **options)


@spelled_out
def conv2d_transpose(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> Array:
    """The adjoint of `conv2d` with the same weight, and its keywords.

    The weight is (in_channels, out_channels / groups, kH, kW); `kernel_layout` is IOHW by default,
    whatever the data's layout. An axis has (size - 1) * stride + dilated kernel + `output_padding`
    outputs, less the `padding`, which crops; "SAME" gives size * stride. `output_padding` must be
    below the larger of stride and dilation, and its cells hold computed values.

    >>> conv2d_transpose([[[[1.0, 2.0]]]], [[[[1.0, 10.0, 100.0]]]], strides=2)
    array([[[[  1.,  10., 102.,  20., 200.]]]])
    """
    return convolve("conv2d_transpose", data, weight, bias, output_padding=output_padding, **options)


@spelled_out
def conv1d_transpose(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> Array:
    """`conv2d_transpose` along one axis: NCW data by an IOW weight."""
    return convolve("conv1d_transpose", data, weight, bias, output_padding=output_padding, **options)


@spelled_out
def conv3d_transpose(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> Array:
    """`conv2d_transpose` along three axes: NCDHW data by an IODHW weight."""
    return convolve("conv3d_transpose", data, weight, bias, output_padding=output_padding, **options)
