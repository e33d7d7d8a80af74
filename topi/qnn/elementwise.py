"""To, from and between quantised forms, and their sum. A vector of scales or zero points lies along `axis`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import Unpack

from topi.core.arrays import Array
from topi.ops.declared import Request, as_arrays, operator, request
from topi.ops.elementwise import BinaryOptions
from topi.ops.keywords import LayoutOptions


def _as_int32(operands: dict[str, Any]) -> list[Array]:
    """Python's integers arrive as int64."""
    [data] = as_arrays(operands)
    fits = data.dtype.kind == "i" and data.dtype.itemsize == 8 and np.array_equal(data, data.astype(np.int32))
    return [data.astype(np.int32) if fits else data]


@operator
def quantize(
    data: ArrayLike,
    output_scale: ArrayLike,
    output_zero_point: ArrayLike = 0,
    *,
    axis: int | str | None = None,
    rounding: str = "even",
    out_dtype: DTypeLike = "int8",
    **options: Unpack[LayoutOptions],
) -> Request:
    """saturate(round(float32(data) / output_scale) + output_zero_point). NaN becomes the zero point.

    >>> quantize([-1.0, 0.25, 0.75, 100.0], 0.5, 3)
    array([  1,   3,   5, 127], dtype=int8)
    """
    return request(data, options, axis=axis, result=(output_scale, output_zero_point, rounding, out_dtype))


@operator
def dequantize(
    data: ArrayLike,
    input_scale: ArrayLike,
    input_zero_point: ArrayLike = 0,
    *,
    axis: int | str | None = None,
    **options: Unpack[LayoutOptions],
) -> Request:
    """float32(data - input_zero_point) * input_scale, as float32."""
    return Request({"data": data}, dict(options, axis=axis, source=(input_scale, input_zero_point)), _as_int32)


@operator
def requantize(
    data: ArrayLike,
    input_scale: ArrayLike,
    input_zero_point: ArrayLike,
    output_scale: ArrayLike,
    output_zero_point: ArrayLike,
    *,
    axis: int | str | None = None,
    rounding: str = "even",
    out_dtype: DTypeLike = "int8",
    **options: Unpack[LayoutOptions],
) -> Request:
    """saturate(round(float32(data - input_zero_point) * float32(input_scale / output_scale)) + output_zero_point)

    >>> requantize(np.int32([1, 3, 5, -3]), 0.5, 0, 1.0, 0, rounding="upward")
    array([ 1,  2,  3, -1], dtype=int8)
    """
    sides = {
        "source": (input_scale, input_zero_point),
        "result": (output_scale, output_zero_point, rounding, out_dtype),
    }
    return Request({"data": data}, dict(options, axis=axis, **sides), _as_int32)


@operator
def add(
    lhs: ArrayLike,
    rhs: ArrayLike,
    lhs_scale: float,
    lhs_zero_point: int,
    rhs_scale: float,
    rhs_zero_point: int,
    output_scale: float,
    output_zero_point: int,
    *,
    rounding: str = "even",
    out_dtype: DTypeLike | None = None,
    **options: Unpack[BinaryOptions],
) -> Request:
    """The sum of two 8-bit tensors, broadcast as in `topi.add`. The result has the type of `lhs` by default.

    Each side is rescaled in float32 as in `requantize`, and their sum is rounded once.

    >>> add(np.uint8([10, 250]), np.uint8([3, 200]), 0.5, 0, 1.0, 1, 1.0, 0)
    array([  7, 255], dtype=uint8)
    """
    sides = {
        "scales": (lhs_scale, rhs_scale, output_scale),
        "zero_points": (lhs_zero_point, rhs_zero_point, output_zero_point),
    }
    return Request({"lhs": lhs, "rhs": rhs}, dict(options, rounding=rounding, out_dtype=out_dtype, **sides))
