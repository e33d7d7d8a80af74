"""Quantised arithmetic, bit for bit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from topi.testing import convolution as plain
from topi.testing.layout import layout_transform

Array = NDArray[Any]


def _along(values: ArrayLike, axis: int | None, rank: int, dtype: DTypeLike) -> Array:
    values = np.asarray(values, dtype)
    return values if axis is None else values.reshape((-1,) + (1,) * (rank - 1 - axis % rank))


def _to_integers(value: Array, zero_point: Any, rounding: str, dtype: DTypeLike) -> Array:
    exact = np.nan_to_num(value.astype(np.float64))  # in which adding a half to a float32 loses nothing that counts
    rounded = {
        "even": np.rint(exact),
        "upward": np.floor(exact + 0.5),
        "tonearest": np.sign(exact) * np.floor(np.abs(exact) + 0.5),
    }[rounding]
    limits = np.iinfo(np.dtype(dtype).name)
    return np.clip(rounded + zero_point, limits.min, limits.max).astype(dtype)


def quantize(
    data: ArrayLike,
    output_scale: ArrayLike,
    output_zero_point: ArrayLike = 0,
    *,
    axis: int | None = None,
    rounding: str = "even",
    out_dtype: DTypeLike = "int8",
) -> Array:
    data = np.asarray(data, np.float32)
    with np.errstate(over="ignore"):
        steps = data / _along(output_scale, axis, data.ndim, np.float32)
    return _to_integers(steps, _along(output_zero_point, axis, data.ndim, np.int64), rounding, out_dtype)


def dequantize(
    data: ArrayLike, input_scale: ArrayLike, input_zero_point: ArrayLike = 0, *, axis: int | None = None
) -> Array:
    data = np.asarray(data, np.int64)
    centred = data - _along(input_zero_point, axis, data.ndim, np.int64)
    return centred.astype(np.float32) * _along(input_scale, axis, data.ndim, np.float32)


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
    ratio = np.asarray(input_scale, np.float32) / np.asarray(output_scale, np.float32)
    steps = dequantize(data, ratio, input_zero_point, axis=axis)
    return _to_integers(steps, _along(output_zero_point, axis, steps.ndim, np.int64), rounding, out_dtype)


def _quantized(convolve: Callable[..., Array]) -> Callable[..., Array]:
    def reference(
        data: ArrayLike,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        input_zero_point: int = 0,
        kernel_zero_point: ArrayLike = 0,
        input_scale: Any = None,
        kernel_scale: Any = None,
        output_scale: Any = None,
        output_zero_point: int = 0,
        out_dtype: DTypeLike = "int32",
        rounding: str = "even",
        activation: Any = None,
        **attrs: Any,
    ) -> Array:
        """What the function of this name in `topi.qnn` gives."""
        centred = np.asarray(data, np.int64) - input_zero_point
        layout = str(attrs.pop("out_layout", None) or attrs.get("data_layout") or "NCHW"[: centred.ndim])
        planar = "NCHW" if "H" in layout else "NC"
        out = convolve(centred, np.asarray(weight, np.int64), bias, out_layout=planar, **attrs)
        if np.any(kernel_zero_point):
            totals = convolve(centred, np.ones(np.shape(weight), np.int64), out_layout=planar, **attrs)
            out = out - totals * _along(kernel_zero_point, 1, out.ndim, np.int64)
        sum_scale = None if input_scale is None else np.float32(input_scale) * np.asarray(kernel_scale, np.float32)
        if output_scale is not None:
            out = requantize(
                out, sum_scale, 0, output_scale, output_zero_point, axis=1, rounding=rounding, out_dtype=out_dtype
            )
        if activation is not None:
            step = output_scale or (1 if activation == "relu" else sum_scale)
            bounds = plain.activate(np.array([-np.inf, np.inf]), activation)
            out = np.clip(out, *quantize(bounds, step, output_zero_point, rounding=rounding, out_dtype=out_dtype))
        return layout_transform(out.astype(out_dtype), planar, layout, fill=output_zero_point)

    return reference


conv2d, conv2d_transpose, dense = map(_quantized, (plain.conv, plain.conv_transpose, plain.dense))
