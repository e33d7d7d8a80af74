"""Pooling."""

from typing import Annotated

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.attributes import Ints, Padding
from topi.ops.declared import Request, operator, request
from topi.ops.keywords import LayoutOptions


class PoolOptions(LayoutOptions, total=False):
    padding: Annotated[Padding, 0]
    dilation: Annotated[Ints, 1]
    ceil_mode: Annotated[bool, False]


@operator
def max_pool2d(data: ArrayLike, pool_size: Ints, *, strides: Ints, **options: Unpack[PoolOptions]) -> Request:
    """The largest value in each window, or NaN if it holds one. Padding is no part of a window.

    `strides` has no default, since frameworks disagree on it. `padding` and `dilation` are those of
    `conv2d`, and `layout` is NCHW by default. `ceil_mode` adds a last window that overhangs the end,
    unless it would start past the input.

    >>> max_pool2d([[[[1, 5, 2], [4, 3, 0]]]], 2, strides=2, ceil_mode=True).tolist()
    [[[[5, 2]]]]
    """
    return request(data, options, pool_size=pool_size, strides=strides)


@operator
def max_pool1d(data: ArrayLike, pool_size: Ints, *, strides: Ints, **options: Unpack[PoolOptions]) -> Request:
    """`max_pool2d` for NCW data, by default."""
    return request(data, options, pool_size=pool_size, strides=strides)


@operator
def max_pool3d(data: ArrayLike, pool_size: Ints, *, strides: Ints, **options: Unpack[PoolOptions]) -> Request:
    """`max_pool2d` for NCDHW data, by default."""
    return request(data, options, pool_size=pool_size, strides=strides)


@operator
def avg_pool2d(
    data: ArrayLike,
    pool_size: Ints,
    *,
    strides: Ints,
    count_include_pad: bool = False,
    **options: Unpack[PoolOptions],
) -> Request:
    """The mean of each window, placed as in `max_pool2d`. 8-bit data keeps its type, and a tie goes to the even.

    `count_include_pad` counts the padding as zeros. An overhang past the padding never counts.
    """
    return request(data, options, pool_size=pool_size, strides=strides, count_include_pad=count_include_pad)


@operator
def avg_pool1d(
    data: ArrayLike,
    pool_size: Ints,
    *,
    strides: Ints,
    count_include_pad: bool = False,
    **options: Unpack[PoolOptions],
) -> Request:
    """`avg_pool2d` for NCW data, by default."""
    return request(data, options, pool_size=pool_size, strides=strides, count_include_pad=count_include_pad)


@operator
def avg_pool3d(
    data: ArrayLike,
    pool_size: Ints,
    *,
    strides: Ints,
    count_include_pad: bool = False,
    **options: Unpack[PoolOptions],
) -> Request:
    """`avg_pool2d` for NCDHW data, by default."""
    return request(data, options, pool_size=pool_size, strides=strides, count_include_pad=count_include_pad)


@operator
def global_max_pool2d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """The largest value of each channel. The spatial axes remain, with extent 1."""
    return request(data, options)


@operator
def global_max_pool1d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """`global_max_pool2d` for NCW data, by default."""
    return request(data, options)


@operator
def global_max_pool3d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """`global_max_pool2d` for NCDHW data, by default."""
    return request(data, options)


@operator
def global_avg_pool2d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """The mean of each channel. The spatial axes remain, with extent 1."""
    return request(data, options)


@operator
def global_avg_pool1d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """`global_avg_pool2d` for NCW data, by default."""
    return request(data, options)


@operator
def global_avg_pool3d(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """`global_avg_pool2d` for NCDHW data, by default."""
    return request(data, options)


@operator
def adaptive_max_pool2d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """Max pooling to `output_size`. Output o covers floor(o * size / outputs) up to ceil((o + 1) * size / outputs)."""
    return request(data, options, output_size=output_size)


@operator
def adaptive_max_pool1d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """`adaptive_max_pool2d` for NCW data, by default."""
    return request(data, options, output_size=output_size)


@operator
def adaptive_max_pool3d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """`adaptive_max_pool2d` for NCDHW data, by default."""
    return request(data, options, output_size=output_size)


@operator
def adaptive_avg_pool2d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """Average pooling to `output_size`, with the windows of `adaptive_max_pool2d`."""
    return request(data, options, output_size=output_size)


@operator
def adaptive_avg_pool1d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """`adaptive_avg_pool2d` for NCW data, by default."""
    return request(data, options, output_size=output_size)


@operator
def adaptive_avg_pool3d(data: ArrayLike, output_size: Ints, **options: Unpack[LayoutOptions]) -> Request:
    """`adaptive_avg_pool2d` for NCDHW data, by default."""
    return request(data, options, output_size=output_size)
