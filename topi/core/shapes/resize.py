"""`resize2d` and `upsampling`."""

import math
from fractions import Fraction
from numbers import Real
from typing import Any

from topi.core import attributes
from topi.core.errors import ShapeError
from topi.core.sampling import Interpolating
from topi.core.shapes.elementwise import Shapes
from topi.core.shapes.pool import Resampling, read_image
from topi.core.tensor import Geometry, Tensor

_METHODS = {"nearest_neighbor": "nearest", "nearest": "nearest", "linear": "linear", "bilinear": "linear"}
# Each mode, and its rounding by default: to the input cell that the output's centre lies in.
_MODES = {
    "half_pixel": "round_prefer_ceil",
    "pytorch_half_pixel": "round_prefer_ceil",
    "half_pixel_symmetric": "round_prefer_ceil",
    "align_corners": "round_prefer_ceil",
    "asymmetric": "floor",
    "tf_half_pixel_for_nn": "floor",
}
_ROUNDINGS = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")


def _scale(name: str, value: Any) -> Fraction:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not 1e-5 <= attributes.as_float(value) <= attributes.LARGEST_ATTRIBUTE
    ):
        raise ValueError(f"{name} must be a number from 1e-5 to {attributes.LARGEST_ATTRIBUTE}, not {value!r}")
    # 0.6 stands for 3/5, also when it has been rounded to float32.
    exact = Fraction(float(value))
    simple = exact.limit_denominator(1000)
    return simple if abs(simple - exact) < exact * 1e-7 else exact


def _line(mode: str, size: int, out_size: int, scale: Fraction) -> tuple[Fraction, Fraction]:
    """The slope and the intercept of the outputs' positions."""
    half, zero = Fraction(1, 2), Fraction(0)
    if out_size == 1 and mode in ("align_corners", "pytorch_half_pixel"):
        return zero, zero
    if mode == "align_corners":
        return Fraction(size - 1, out_size - 1), zero
    intercepts = {"asymmetric": zero, "tf_half_pixel_for_nn": half / scale}
    centring = (size - out_size / scale) / 2 if mode == "half_pixel_symmetric" else 0
    return 1 / scale, intercepts.get(mode, half / scale - half + centring)


def _resized(data: Tensor, size: Any, scales: Any, method: Any, mode: Any, rounding: Any) -> Geometry:
    method = _METHODS[attributes.choice("method", method, _METHODS)]
    mode = attributes.choice("coordinate_transformation_mode", mode, _MODES)
    rounding = attributes.choice("rounding_method", _MODES[mode] if rounding in (None, "") else rounding, _ROUNDINGS)
    samplers: list[Any] = []
    for axis, out_size, scale in zip("HW", size, scales, strict=True):
        if extent := data.extents[axis]:
            if not 1 <= out_size <= attributes.LARGEST_ATTRIBUTE:
                raise ShapeError(f"the scale along {axis} turns {extent} cells into {out_size}")
            line = _line(mode, extent, out_size, scale or Fraction(out_size, extent))
            samplers.append(Interpolating(extent, out_size, *line, rounding * (method == "nearest")))
    return Geometry(
        (data,), data.resized(dict(zip("HW", size, strict=True))), Resampling(method, "HW", tuple(samplers))
    )


def resize(
    op: str,
    shapes: Shapes,
    *,
    size: Any,
    scales: Any,
    method: Any,
    coordinate_transformation_mode: Any,
    rounding_method: Any,
    layout: Any = None,
    sizes: Any = None,
) -> Geometry:
    data = read_image(shapes[0], "HW", layout, sizes)
    if size is None and scales is None:
        raise ValueError("give either size or scales")
    scales = [None] * 2 if scales is None else [_scale("scales", x) for x in attributes.each_axis("scales", scales, 2)]
    if size is None:
        size = [data.extents[a] and math.floor(data.extents[a] * s) for a, s in zip("HW", scales, strict=True)]
    else:
        size = attributes.per_axis("size", size, 2, 1)
    return _resized(data, size, scales, method, coordinate_transformation_mode, rounding_method)


def upsampling(
    op: str,
    shapes: Shapes,
    *,
    scale_h: Any,
    scale_w: Any,
    method: Any,
    align_corners: Any,
    layout: Any = None,
    sizes: Any = None,
) -> Geometry:
    data = read_image(shapes[0], "HW", layout, sizes)
    scales = {"H": _scale("scale_h", scale_h), "W": _scale("scale_w", scale_w)}
    size = [data.extents[a] and math.floor(data.extents[a] * s + Fraction(1, 2)) for a, s in scales.items()]
    mode = "align_corners" if attributes.flag("align_corners", align_corners) else "asymmetric"
    return _resized(data, size, (None, None), method, mode, None)
