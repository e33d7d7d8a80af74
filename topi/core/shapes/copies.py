"""The operators that only move elements: `layout_transform`, `pad` and `concatenate`."""

import functools
from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.arrays import native
from topi.core.dtypes import as_element
from topi.core.errors import LayoutError, ShapeError
from topi.core.layout import is_named, named_layout
from topi.core.shapes.broadcast import per_operand
from topi.core.shapes.elementwise import Shapes
from topi.core.tensor import Geometry, Tensor, read_tensor

PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


class Copying(NamedTuple):
    """Each input goes to its origin in the result."""

    origins: tuple[attributes.Sizes, ...]
    fill: Any = 0  # of the spare lanes
    pad_mode: str = ""
    pad_value: Any = 0


def _single(name: str, value: Any) -> Any:
    """A value that a workload can be hashed with."""
    if value is None or attributes.is_sequence(value):
        raise ValueError(f"{name} must be one value, not {value!r}")
    return value[()] if isinstance(value, np.ndarray) else value


def layout_transform(
    op: str, shapes: Shapes, *, src_layout: Any, dst_layout: Any, fill: Any, sizes: Any = None
) -> Geometry:
    source, target = named_layout("src_layout", src_layout), named_layout("dst_layout", dst_layout)
    if unshared := sorted(set(source.primal_axes) ^ set(target.primal_axes)):
        raise LayoutError(
            f"{source} and {target} must have the same axes, but only one of them has {', '.join(unshared)}; "
            "give the array those axes with extent 1 (numpy.expand_dims), and name them in both layouts"
        )
    data = read_tensor("data", shapes[0], source, sizes)
    return Geometry((data,), Tensor.of(target, data.extents), Copying(((),), _single("fill", fill)))


def pad_widths(data: Tensor, value: Any) -> dict[str, attributes.Shape]:
    axes = data.layout.primal_axes
    if isinstance(value, dict):
        given = {data.axis(axis, "an axis of pad_width"): ends for axis, ends in value.items()}
    elif not attributes.is_sequence(value) or not any(map(attributes.is_sequence, value)):
        given = dict.fromkeys(axes, value)
    elif len(value) in (1, len(axes)):
        given = dict(zip(axes, [*value] * len(axes), strict=False))
    else:
        raise ShapeError(f"pad_width has {len(value)} pairs, but data {data.shape} has {len(axes)} primal axes")
    for ends in given.values():
        if attributes.is_sequence(ends) and len(ends) not in (1, 2):
            raise ValueError(f"pad_width takes a pair (before, after) for each axis, not {ends!r}")
    return {axis: attributes.per_axis("pad_width", given.get(axis, 0), 2, 0) for axis in axes}


def pad(
    op: str, shapes: Shapes, *, pad_width: Any, pad_value: Any, pad_mode: Any, layout: Any = None, sizes: Any = None
) -> Geometry:
    data = read_tensor("data", shapes[0], layout, sizes)
    widths, mode = pad_widths(data, pad_width), attributes.choice("pad_mode", pad_mode, PAD_MODES)
    for axis, extent in data.extents.items():
        if mode != "constant" and extent == 0 < sum(widths[axis]):
            raise ShapeError(f"axis {data.label(axis)} of data {shapes[0]} is empty, so only a constant can pad it")
    extents = {axis: None if n is None else n + sum(widths[axis]) for axis, n in data.extents.items()}
    origin = tuple((axis, before) for axis, (before, _) in widths.items())
    return Geometry((data,), data.resized(extents), Copying((origin,), 0, mode, _single("pad_value", pad_value)))


def concatenate(
    op: str, shapes: Shapes, *, axis: Any, layout: Any = None, out_layout: Any = None, sizes: Any = None
) -> Geometry:
    if not shapes:
        raise ValueError("there must be at least one array")
    names = [f"data[{index}]" for index in range(len(shapes))]
    layouts, own_sizes = per_operand("layout", layout, len(shapes)), per_operand("sizes", sizes, len(shapes))
    parts = tuple(map(read_tensor, names, shapes, layouts, own_sizes))
    axis, extents, origins, end = parts[0].axis(axis), parts[0].extents, [], 0
    for name, shape, part in zip(names, shapes, parts, strict=True):
        named = [f" in layout {each.layout}" * is_named(each.layout) for each in (part, parts[0])]
        mismatch = f"{name} {shape}{named[0]} does not match data[0] {shapes[0]}{named[1]}"
        if part.extents.keys() != extents.keys():
            raise ShapeError(f"{mismatch}: their axes differ")
        for other, extent in part.extents.items():
            if other != axis and None not in (extent, extents[other]) and extent != extents[other]:
                raise ShapeError(f"{mismatch}: axis {part.label(other)} has {extent} against {extents[other]}")
            extents[other] = extents[other] if extent is None else extent
        origins.append(((axis, end),))
        end = None if None in (end, part.extents[axis]) else end + part.extents[axis]  # type: ignore[assignment]
    result = parts[0].layout if out_layout is None else named_layout("out_layout", out_layout)
    if set(result.primal_axes) != set(extents):
        raise LayoutError(f"out_layout {result} must have the axes that layout= names")
    return Geometry(parts, Tensor.of(result, {**extents, axis: end}), Copying(tuple(origins)))


def copied_type(dtypes: tuple[np.dtype, ...], details: Copying) -> np.dtype:
    dtype = functools.reduce(np.promote_types, dtypes)
    dtype = native(dtype)
    as_element("fill", details.fill, dtype)
    as_element("pad_value", details.pad_value, dtype)
    return dtype
