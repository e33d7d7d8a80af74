"""Lining two operands up: by position as NumPy does, or by the names of their axes."""

import math
from collections.abc import Mapping
from typing import Any

from topi.core import attributes
from topi.core.attributes import PartialShape
from topi.core.errors import LayoutError, ShapeError
from topi.core.layout import (
    SCALAR,
    Layout,
    is_named,
    named_layout,
    operand_layout,
    unnamed_layout,
    with_axes,
)
from topi.core.tensor import Geometry, Tensor, read_tensor


def per_operand(name: str, value: Any, count: int) -> list[Any]:
    """From one value for all the operands, or a list with one for each."""
    if value is None or isinstance(value, (str, Layout, Mapping)):
        return [value] * count
    if not isinstance(value, (tuple, list)) or len(value) != count:
        raise ValueError(f"{name} takes one value, or one for each of the {count} operands, not {value!r}")
    return list(value)


def broadcast(shapes: tuple[PartialShape, ...], layouts: Any, out_layout: Any, sizes: Any) -> Geometry:
    if layouts is None:
        if out_layout is not None or sizes:
            raise ValueError("out_layout and sizes name axes, so they need layouts=")
        layout = unnamed_layout(max(map(len, shapes)))
        a, b = (Tensor(with_axes(layout, layout.primal_axes[len(layout) - len(shape) :]), shape) for shape in shapes)
    else:
        given = [_layout(*each) for each in zip("ab", shapes, per_operand("layouts", layouts, 2), strict=True)]
        axes = "".join(dict.fromkeys(axis for each in given for axis in each.primal_axes))
        own_sizes = [attributes.sizes(each, axes) for each in per_operand("sizes", sizes, 2)]
        a, b = map(_operand, "ab", shapes, given, own_sizes)
        layout = _result_layout(a.layout, b.layout, out_layout, axes)
    return Geometry((a, b), Tensor(layout, tuple(common_extent(shapes, a, b, axis) for axis in layout.primal_axes)))


def common_extent(shapes: tuple[PartialShape, ...], a: Tensor, b: Tensor, axis: str) -> int | None:
    pair = a.extents.get(axis, 1), b.extents.get(axis, 1)
    if len(known := set(pair) - {1, None}) > 1:
        raise ShapeError(_mismatch(shapes, a, b, axis))
    return known.pop() if known else None if None in pair else 1


def _layout(name: str, shape: PartialShape, layout: Any) -> Layout:
    if layout is None or layout == "":
        if any(extent != 1 for extent in shape):
            raise LayoutError(f"{name} has shape {shape}, so layouts must name its axes; only a scalar needs none")
        return SCALAR
    layout = named_layout("layouts", layout)
    return layout if shape else SCALAR


def _operand(name: str, shape: PartialShape, layout: Layout, sizes: attributes.Sizes) -> Tensor:
    """`sizes` pass over the axes that the operand lacks or broadcasts."""
    if layout is SCALAR:
        return Tensor(layout, ())
    room = read_tensor(name, shape, layout, None).extents
    return read_tensor(name, shape, layout, {axis: size for axis, size in sizes if room.get(axis, 1) != 1})


def _result_layout(a: Layout, b: Layout, out_layout: Any, axes: str) -> Layout:
    if out_layout is not None:
        return operand_layout("out_layout", named_layout("out_layout", out_layout), axes)
    leader = max(a, b, key=lambda each: (len(each.primal_axes), math.prod(map(each.factor_of, each.primal_axes))))
    if len(leader.primal_axes) < len(axes):
        raise LayoutError(f"neither of the layouts {a} and {b} has all the other's axes; order them with out_layout=")
    return leader


def _mismatch(shapes: tuple[PartialShape, ...], a: Tensor, b: Tensor, axis: str) -> str:
    extents = f"{a.extents[axis]} against {b.extents[axis]}"
    if not is_named(a.layout):
        position = a.layout.index_of(axis) - len(a.layout)
        return f"shapes {shapes[0]} and {shapes[1]}, with no layouts, do not broadcast: axis {position} has {extents}"
    blocked, other = sorted((a, b), key=lambda each: -each.extents[axis])
    partial = blocked.extents[axis] - other.extents[axis] < blocked.layout.factor_of(axis)
    hint = f"; if the last block is partly filled, pass sizes={{{axis!r}: {other.extents[axis]}}}" * partial
    return (
        f"shape {shapes[0]} in layout {a.layout} and shape {shapes[1]} in layout {b.layout} "
        f"do not broadcast: axis {axis} has {extents}{hint}"
    )
