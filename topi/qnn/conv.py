"""Quantised convolutions and dense layers."""

from typing import Annotated

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.attributes import Ints
from topi.ops.conv import LayerOptions, WindowOptions
from topi.ops.conv_operator import convolution
from topi.ops.define import Operand, T

__all__ = ["conv2d", "conv2d_transpose", "dense"]


class QuantizedOptions(LayerOptions, total=False):
    input_zero_point: Annotated[int, 0]
    kernel_zero_point: Annotated[ArrayLike, 0]
    input_scale: float | None
    kernel_scale: ArrayLike | None
    output_scale: float | None
    output_zero_point: Annotated[int, 0]
    rounding: Annotated[str, "even"]


class ConvOptions(WindowOptions, QuantizedOptions):
    pass


class ForwardOptions(ConvOptions, total=False):
    padding_mode: Annotated[str, "constant"]


@convolution("QNN_CONV2D", "FORWARD_INT8", "CONV_INT8")
def conv2d(
    data: Operand[T], weight: Operand[T], bias: Operand[T] | None = None, **options: Unpack[ForwardOptions]
) -> T:
    """Sum (data - input_zero_point) * (weight - kernel_zero_point) and an int32 bias, and requantise.

    Data and weight are uint8 or int8. The keywords are those of `topi.conv2d`, without `residual`, and:

    Args:
        input_zero_point: Also what padding stands for. The zero points default to 0.
        kernel_zero_point, kernel_scale: One number, or one for each output channel.
        out_dtype: "int32", the default, gives the sums. "uint8" and "int8" need `input_scale`,
            `kernel_scale` and `output_scale`, and give saturate(round(float32(sum) * m) +
            output_zero_point), where m = float32(float32(input_scale * kernel_scale) / output_scale).
        rounding: Where ties go: "even" (the default), "upward", or "tonearest", which is away from zero.
        activation: One that only clamps. Its bounds are real numbers, not quantised ones.

    >>> import numpy as np
    >>> data, weight = np.full((1, 1, 1, 1), 133, np.uint8), np.ones((1, 1, 1, 1), np.int8)
    >>> conv2d(data, weight, input_zero_point=128, input_scale=1, kernel_scale=1, output_scale=2, out_dtype="int8")
    array([[[[2]]]], dtype=int8)
    """


@convolution("CONV_INT8")
def conv2d_transpose(
    data: Operand[T],
    weight: Operand[T],
    bias: Operand[T] | None = None,
    *,
    output_padding: Ints = 0,
    **options: Unpack[ConvOptions],
) -> T:
    """Apply `topi.conv2d_transpose`, quantised as `topi.qnn.conv2d` is."""


@convolution("DENSE_INT8")
def dense(
    data: Operand[T], weight: Operand[T], bias: Operand[T] | None = None, **options: Unpack[QuantizedOptions]
) -> T:
    """Apply `topi.dense`, quantised as `topi.qnn.conv2d` is."""
