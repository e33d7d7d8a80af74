"""Pooling of quantised data. Padding and spare lanes stand for the zero point."""

from typing import Annotated

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.attributes import Ints
from topi.ops.declared import Request, operator, request
from topi.ops.keywords import LayoutOptions
from topi.ops.pool import PoolOptions


class Requantizing(LayoutOptions, total=False):
    input_zero_point: Annotated[int, 0]
    input_scale: float | None
    output_scale: float | None
    output_zero_point: int | None
    rounding: Annotated[str, "even"]


class AverageOptions(PoolOptions, Requantizing, total=False):
    count_include_pad: Annotated[bool, False]


@operator
def max_pool2d(
    data: ArrayLike, pool_size: Ints, *, strides: Ints, input_zero_point: int = 0, **options: Unpack[PoolOptions]
) -> Request:
    """`topi.max_pool2d`, with the zero point in the result's spare lanes."""
    return request(data, options, pool_size=pool_size, strides=strides, input_zero_point=input_zero_point)


@operator
def avg_pool2d(data: ArrayLike, pool_size: Ints, *, strides: Ints, **options: Unpack[AverageOptions]) -> Request:
    """saturate(round(float32(mean(data - input_zero_point)) * float32(input_scale / output_scale)) + output_zero_point)

    The windows are those of `topi.avg_pool2d`. The result's scale and zero point default to the data's.
    """
    return request(data, options, pool_size=pool_size, strides=strides)


@operator
def global_avg_pool2d(data: ArrayLike, **options: Unpack[Requantizing]) -> Request:
    """`avg_pool2d` over the whole image."""
    return request(data, options)
