"""Resizing images."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.attributes import Ints
from topi.ops.declared import Request, operator, request
from topi.ops.keywords import LayoutOptions


@operator
def resize2d(
    data: ArrayLike,
    size: Ints | None = None,
    *,
    scales: float | Sequence[float] | None = None,
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str | None = None,
    **options: Unpack[LayoutOptions],
) -> Request:
    """Resamples H and W to `size`, or to floor(extent * scales), as ONNX's Resize does without antialiasing.

    With both, `scales` places the outputs and `size` counts them.
    `method` is "linear" or "nearest_neighbor". By default the latter takes the input cell that holds
    the output's position.

    >>> resize2d([[[[0.0, 4.0]]]], (1, 4)).tolist()
    [[[[0.0, 1.0, 3.0, 4.0]]]]
    """
    modes = {"coordinate_transformation_mode": coordinate_transformation_mode, "rounding_method": rounding_method}
    return request(data, options, size=size, scales=scales, method=method, **modes)


@operator
def upsampling(
    data: ArrayLike,
    scale_h: float = 1,
    scale_w: float = 1,
    *,
    method: str = "nearest_neighbor",
    align_corners: bool = False,
    **options: Unpack[LayoutOptions],
) -> Request:
    """`resize2d` to round(extent * scale), in the mode "align_corners" or else "asymmetric", as in TVM."""
    return request(data, options, scale_h=scale_h, scale_w=scale_w, method=method, align_corners=align_corners)
