"""A convolution's attributes, checked as far as they can be without the operands."""

from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.activation import Activation
from topi.core.attributes import Shape, Sizes
from topi.core.borders import PAD_MODES
from topi.core.caching import BoundedCache, cache_key
from topi.core.dtypes import parse_out_dtype
from topi.core.layout import Layout, named_layout, operand_layout
from topi.core.quantization import Quantization, parse_quantization
from topi.ops.activations import parse_activation

PRECISIONS = ("default", "high", "fast")


def spatial_axes(op: str) -> str:
    """Return the axes in the order that strides, padding and dilation list them. `dense` convolves over none."""
    return next((space for space in ("W", "HW", "DHW") if f"conv{len(space)}d" in op), "")


class ConvAttributes(NamedTuple):
    op: str
    space: str
    transposed: bool
    strides: Shape
    padding: Shape | str
    dilation: Shape
    output_padding: Shape
    groups: int
    data_layout: Layout
    kernel_layout: Layout
    out_layout: Layout
    out_dtype: np.dtype | None
    channels: int | None
    kernel_size: Shape | None
    sizes: Sizes
    activation: Activation | None
    precision: str
    quantization: Quantization | None
    padding_mode: str


def check_precision(precision: Any) -> str:
    if not isinstance(precision, str) or precision not in PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(map(repr, PRECISIONS))}, not {precision!r}")
    return precision


_checked: BoundedCache[ConvAttributes] = BoundedCache(512)


def conv_attributes(op: str, /, **attrs: Any) -> ConvAttributes:
    return _checked.get_or_make(cache_key((op, attrs)), lambda: _check(op, **attrs))


def _check(op: str, /, **attrs: Any) -> ConvAttributes:
    if not op.startswith("qnn."):
        return _check_geometry(op, **attrs)
    given = parse_out_dtype(attrs.pop("out_dtype", None))
    out_dtype = np.dtype(np.int32) if given is None else given
    quantization = parse_quantization(attrs, out_dtype)
    checked = _check_geometry(op, **attrs, out_dtype=out_dtype)
    return checked._replace(quantization=quantization, activation=quantization.quantize_bounds(checked.activation))


def _check_geometry(
    op: str,
    /,
    *,
    strides: Any = 1,
    padding: Any = 0,
    padding_mode: Any = "constant",
    dilation: Any = 1,
    output_padding: Any = 0,
    groups: Any = 1,
    data_layout: Any = None,
    kernel_layout: Any = None,
    out_layout: Any = None,
    out_dtype: Any = None,
    channels: Any = None,
    kernel_size: Any = None,
    sizes: Any = None,
    activation: Any = None,
    precision: Any = "default",
) -> ConvAttributes:
    space, transposed = spatial_axes(op), op.endswith("_transpose")
    rank = len(space)
    data = _layout("data_layout", data_layout, "NC" + space, "NC" + space)
    checked = ConvAttributes(
        op=op,
        space=space,
        transposed=transposed,
        strides=attributes.per_axis("strides", strides, rank, 1),
        padding=attributes.padding(padding, rank),
        dilation=attributes.per_axis("dilation", dilation, rank, 1),
        output_padding=attributes.per_axis("output_padding", output_padding, rank, 0),
        groups=attributes.integer("groups", groups, 1),
        data_layout=data,
        kernel_layout=_layout("kernel_layout", kernel_layout, _usual_kernel(data, space, transposed), "OI" + space),
        out_layout=_layout("out_layout", attributes.none_if_empty(out_layout), data, "NC" + space),
        out_dtype=parse_out_dtype(out_dtype),
        channels=None if channels is None else attributes.integer("channels", channels, 1),
        kernel_size=None if kernel_size is None else attributes.per_axis("kernel_size", kernel_size, rank, 1),
        sizes=attributes.sizes(sizes, "NCOI" + space),
        activation=parse_activation(activation),
        precision=check_precision(precision),
        quantization=None,
        padding_mode=attributes.choice("padding_mode", padding_mode, PAD_MODES),
    )
    for extra, stride, spacing in zip(checked.output_padding, checked.strides, checked.dilation, strict=True):
        if extra >= max(stride, spacing):
            raise ValueError(
                f"output_padding {checked.output_padding} must be below the larger of "
                f"strides {checked.strides} and dilation {checked.dilation} on each axis"
            )
    return checked


def _layout(name: str, value: Any, default: str | Layout, axes: str) -> Layout:
    return operand_layout(name, named_layout(name, default if value is None else value), axes)


def _usual_kernel(data: Layout, space: str, transposed: bool) -> str:
    if transposed:
        return "IO" + space
    primal = "".join(data.primal_axes)
    return space + "IO" if space and (primal.endswith("C") or primal == space + "CN") else "OI" + space
