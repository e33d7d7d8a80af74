"""The elementwise operators of `topi.qnn`."""

from typing import Any, NamedTuple

import numpy as np

from topi.core import quantization
from topi.core.activation import Activation, parse_activation
from topi.core.dtypes import parse_out_dtype
from topi.core.errors import DTypeError
from topi.core.quantization import Quantization, Scales, ZeroPoints
from topi.core.shapes.broadcast import broadcast
from topi.core.shapes.elementwise import Shapes
from topi.core.tensor import Geometry, Tensor, read_tensor


class Rescaling(NamedTuple):
    """A formula in float32; and with a `rounding`, saturate(round(that) + output_zero_point)."""

    formula: str
    numbers: tuple[Scales | ZeroPoints, ...]  # the formula's; a tuple lies along `axis`
    input_zero_points: tuple[tuple[str, ZeroPoints], ...]  # by attribute, one for each integer operand
    out_dtype: np.dtype | None  # None for the first operand's
    rounding: str = ""
    output_zero_point: ZeroPoints = 0
    axis: str = ""
    activation: Activation | None = None  # in steps of the result


def _integer_type(name: str, dtype: np.dtype | None) -> np.dtype:
    if dtype is None or dtype.kind not in "iu" or dtype.itemsize > 4:
        raise DTypeError(f"{name} must be an integer type of up to 32 bits, not {dtype}")
    return dtype


def _side(side: str, scale: Any, zero_point: Any, data: Tensor, axis: str) -> tuple[Any, Any]:
    scale = quantization.scales(f"{side}_scale", scale, per_channel=True)
    zero_point = quantization.zero_points(f"{side}_zero_point", zero_point, per_channel=True)
    for name, value in [(f"{side}_scale", scale), (f"{side}_zero_point", zero_point)]:
        if isinstance(value, tuple):
            if not axis:
                raise ValueError(f"{name} is a vector, so give the axis of data {data.shape} that it lies along")
            if data.extents[axis] is not None:
                quantization.check_length(name, value, data.extents[axis])
    return scale, zero_point


def convert(
    op: str,
    shapes: Shapes,
    *,
    axis: Any,
    source: tuple[Any, Any] | None = None,
    result: tuple[Any, Any, Any, Any] | None = None,
    layout: Any = None,
    sizes: Any = None,
) -> Geometry:
    """`source` is the data's scale and zero point. `result` is the same, then the rounding and the type."""
    data = read_tensor("data", shapes[0], layout, sizes)
    axis = "" if axis is None else data.axis(axis)
    how = Rescaling("quantize", (), (), np.dtype(np.float32), axis=axis)
    if source:
        scale, zero_point = _side("input", *source, data, axis)
        how = how._replace(
            formula="rescale", numbers=(zero_point, scale), input_zero_points=(("input_zero_point", zero_point),)
        )
    if result:
        out_scale, out_zero_point = _side("output", *result[:2], data, axis)
        how = how._replace(
            numbers=(zero_point, quantization.plain(quantization.multipliers(scale, out_scale)))
            if source
            else (out_scale,),
            out_dtype=_integer_type("out_dtype", parse_out_dtype(result[3])),
            rounding=quantization.rounding_mode(result[2]),
            output_zero_point=out_zero_point,
        )
    return Geometry((data,), data, how)


def add(
    op: str,
    shapes: Shapes,
    *,
    scales: tuple[Any, Any, Any],
    zero_points: tuple[Any, Any, Any],
    rounding: Any,
    out_dtype: Any,
    layouts: Any = None,
    out_layout: Any = None,
    sizes: Any = None,
    activation: Any = None,
) -> Geometry:
    sides = ("lhs", "rhs", "output")
    *own, out_scale = (quantization.scales(f"{side}_scale", each) for side, each in zip(sides, scales, strict=True))
    names = [f"{side}_zero_point" for side in sides]
    *zeros, out_zero = map(quantization.zero_points, names, zero_points)
    factors = [float(quantization.multipliers(scale, out_scale)) for scale in own]
    if max(factors) > 2.0**64:
        raise ValueError("an input's scale over output_scale is too large for float32")
    rounding = quantization.rounding_mode(rounding)
    how = Rescaling(
        "rescaled_add",
        (zeros[0], factors[0], zeros[1], factors[1]),
        tuple(zip(names, zeros, strict=False)),
        parse_out_dtype(out_dtype),
        rounding,
        out_zero,
        activation=Quantization(output_scale=out_scale, rounding=rounding).in_steps(parse_activation(activation)),
    )
    return broadcast(shapes, layouts, out_layout, sizes)._replace(details=how)


def convert_type(dtypes: tuple[np.dtype, ...], how: Rescaling) -> np.dtype:
    for dtype, (name, zero_point) in zip(dtypes, how.input_zero_points, strict=False):
        quantization.check_zero_points(name, zero_point, _integer_type("data", dtype))
    dtype = dtypes[0] if how.out_dtype is None else how.out_dtype
    if how.rounding:
        quantization.check_zero_points("output_zero_point", how.output_zero_point, dtype)
    return dtype


def add_type(dtypes: tuple[np.dtype, ...], how: Rescaling) -> np.dtype:
    for name, dtype in zip(("lhs", "rhs", "out_dtype"), (*dtypes, how.out_dtype), strict=True):
        if dtype is not None:
            quantization.check_eight_bit(name, dtype)
    return convert_type(dtypes, how)
