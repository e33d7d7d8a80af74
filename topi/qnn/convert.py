"""To, from and between quantised forms. A vector of scales or zero points lies along `axis`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from topi.core import quantization
from topi.core.arrays import Array, as_array, dense
from topi.core.attributes import integer
from topi.core.dtypes import check_numeric, parse_out_dtype
from topi.core.errors import Checking, DTypeError
from topi.kernels.rescale import Rescaling, rescale


def quantize(
    data: ArrayLike,
    output_scale: ArrayLike,
    output_zero_point: ArrayLike = 0,
    *,
    axis: int | None = None,
    rounding: str = "even",
    out_dtype: DTypeLike = "int8",
) -> Array:
    """saturate(round(float32(data) / output_scale) + output_zero_point). NaN becomes the zero point.

    >>> quantize([-1.0, 0.25, 0.75, 100.0], 0.5, 3)
    array([  1,   3,   5, 127], dtype=int8)
    """
    with Checking("qnn.quantize"):
        data, dtype = as_array("data", data), _integer_type("out_dtype", parse_out_dtype(out_dtype))
        check_numeric("data", data.dtype)
        scale, zero = _checked("output", output_scale, output_zero_point, dtype, data, axis)
        how = Rescaling(0, scale, zero, quantization.rounding_mode(rounding), divide=True)
        with np.errstate(over="ignore"):
            return rescale(dense(data, np.dtype(np.float32)), _inner(data, axis), how, dtype)


def dequantize(
    data: ArrayLike, input_scale: ArrayLike, input_zero_point: ArrayLike = 0, *, axis: int | None = None
) -> Array:
    """float32(data - input_zero_point) * input_scale, as float32."""
    with Checking("qnn.dequantize"):
        data = _integers(data)
        scale, zero = _checked("input", input_scale, input_zero_point, data.dtype, data, axis)
        return rescale(data, _inner(data, axis), Rescaling(zero, scale), np.dtype(np.float32))


def requantize(
    data: ArrayLike,
    input_scale: ArrayLike,
    input_zero_point: ArrayLike,
    output_scale: ArrayLike,
    output_zero_point: ArrayLike,
    *,
    axis: int | None = None,
    rounding: str = "even",
    out_dtype: DTypeLike = "int8",
) -> Array:
    """saturate(round(float32(data - input_zero_point) * float32(input_scale / output_scale)) + output_zero_point)

    >>> requantize(np.int32([1, 3, 5, -3]), 0.5, 0, 1.0, 0, rounding="upward")
    array([ 1,  2,  3, -1], dtype=int8)
    """
    with Checking("qnn.requantize"):
        data, dtype = _integers(data), _integer_type("out_dtype", parse_out_dtype(out_dtype))
        in_scale, in_zero = _checked("input", input_scale, input_zero_point, data.dtype, data, axis)
        out_scale, out_zero = _checked("output", output_scale, output_zero_point, dtype, data, axis)
        ratio = quantization.multipliers(in_scale, out_scale)
        how = Rescaling(in_zero, ratio, out_zero, quantization.rounding_mode(rounding))
        return rescale(data, _inner(data, axis), how, dtype)


def _integer_type(name: str, dtype: np.dtype | None) -> np.dtype:
    if dtype is None or dtype.kind not in "iu" or dtype.itemsize > 4:
        raise DTypeError(f"{name} must be an integer type of up to 32 bits, not {dtype}")
    return dtype.newbyteorder("=")


def _integers(value: Any) -> Array:
    data = as_array("data", value)
    # Python's integers arrive as int64.
    if data.dtype.kind == "i" and data.dtype.itemsize == 8 and np.array_equal(data, data.astype(np.int32)):
        data = data.astype(np.int32)
    return dense(data, _integer_type("data", data.dtype))


def _inner(data: Array, axis: int | None) -> int:
    """The cells from one index along `axis` to the next."""
    if axis is None:
        return data.size
    return math.prod(data.shape[integer("axis", axis, -data.ndim, data.ndim - 1) % data.ndim + 1 :])


def _checked(side: str, scale: Any, zero_point: Any, dtype: np.dtype, data: Array, axis: int | None) -> tuple[Any, Any]:
    scale = quantization.scales(f"{side}_scale", scale, per_channel=True)
    zero_point = quantization.zero_points(f"{side}_zero_point", zero_point, per_channel=True)
    quantization.check_zero_points(f"{side}_zero_point", zero_point, dtype)
    for name, value in [(f"{side}_scale", scale), (f"{side}_zero_point", zero_point)]:
        if isinstance(value, tuple):
            if axis is None:
                raise ValueError(f"{name} is a vector, so give the axis of data {data.shape} that it lies along")
            quantization.check_length(name, value, data.shape[integer("axis", axis, -data.ndim, data.ndim - 1)])
    return scale, zero_point
