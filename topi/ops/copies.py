"""The operators that only move elements. Any element type will do."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from topi.core import attributes
from topi.core.arrays import native
from topi.core.attributes import PartialShape
from topi.core.borders import PAD_MODES
from topi.core.dtypes import as_element
from topi.core.errors import LayoutError, ShapeError
from topi.core.layout import Layout, named_layout
from topi.core.tensor import Geometry, Tensor, read_tensor
from topi.kernels.movement.copies import plan
from topi.ops.broadcast import per_operand
from topi.ops.define import LayoutOptions, Operand, Options, T, operator

__all__ = ["concatenate", "layout_transform", "pad"]


class Copying(NamedTuple):
    """Each input goes to its origin in the result."""

    origins: tuple[attributes.Sizes, ...]
    fill: Any = 0  # of the spare lanes
    pad_mode: str = ""
    pad_value: Any = 0


def _single(name: str, value: Any) -> Any:
    """Check that the value is a single one, and return it in a form that can be hashed."""
    if value is None or attributes.is_sequence(value):
        raise ValueError(f"{name} must be one value, not {value!r}")
    return attributes.unwrapped(value)


def _infer_transform(
    op: str, shape: PartialShape, *, src_layout: Any, dst_layout: Any, fill: Any, sizes: Any
) -> Geometry:
    source, target = named_layout("src_layout", src_layout), named_layout("dst_layout", dst_layout)
    if unshared := sorted(set(source.primal_axes) ^ set(target.primal_axes)):
        raise LayoutError(
            f"{source} and {target} must have the same axes, but only one of them has {', '.join(unshared)}; "
            "give the array those axes with extent 1 (numpy.expand_dims), and name them in both layouts"
        )
    data = read_tensor("data", shape, source, sizes)
    fill = _single("fill", fill)
    return Geometry([data], [Tensor.of(target, data.extents)], Copying(((),), fill), fill)


def _pad_widths(data: Tensor, value: Any) -> dict[str, attributes.Shape]:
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


def _infer_pad(
    op: str, shape: PartialShape, *, pad_width: Any, pad_value: Any, pad_mode: Any, layout: Any, sizes: Any
) -> Geometry:
    data = read_tensor("data", shape, layout, sizes)
    widths, mode = _pad_widths(data, pad_width), attributes.choice("pad_mode", pad_mode, PAD_MODES)
    for axis, extent in data.extents.items():
        if mode != "constant" and extent == 0 < sum(widths[axis]):
            raise ShapeError(f"axis {data.label(axis)} of data {shape} is empty, so only a constant can pad it")
    extents = {axis: None if n is None else n + sum(widths[axis]) for axis, n in data.extents.items()}
    origin = tuple((axis, before) for axis, (before, _) in widths.items())
    details = Copying((origin,), 0, mode, _single("pad_value", pad_value))
    return Geometry([data], [data.resized(extents)], details, axis_attrs={"pad_width": widths})


def _infer_concatenate(op: str, *shapes: PartialShape, axis: Any, layout: Any, out_layout: Any, sizes: Any) -> Geometry:
    if not shapes:
        raise ValueError("there must be at least one array")
    names = [f"data[{index}]" for index in range(len(shapes))]
    layouts, own_sizes = per_operand("layout", layout, len(shapes)), per_operand("sizes", sizes, len(shapes))
    parts = tuple(map(read_tensor, names, shapes, layouts, own_sizes))
    axis, extents, origins, end = parts[0].axis(axis), parts[0].extents, [], 0
    for name, part in zip(names, parts, strict=True):
        mismatch = f"{name} {part} does not match data[0] {parts[0]}"
        if part.extents.keys() != extents.keys():
            raise ShapeError(f"{mismatch}: their axes differ")
        for other, extent in part.extents.items():
            if other != axis and None not in (extent, extents[other]) and extent != extents[other]:
                raise ShapeError(f"{mismatch}: axis {part.label(other)} has {extent} against {extents[other]}")
            extents[other] = extents[other] if extent is None else extent
        origins.append(((axis, end),))
        end = None if None in (end, part.extents[axis]) else end + part.extents[axis]  # type: ignore[assignment]
    out_layout = attributes.none_if_empty(out_layout)
    result = parts[0].layout if out_layout is None else named_layout("out_layout", out_layout)
    if set(result.primal_axes) != set(extents):
        raise LayoutError(f"out_layout {result} must have the axes that layout= names")
    out = Tensor.of(result, {**extents, axis: end})
    return Geometry(parts, [out], Copying(tuple(origins)), axis_attrs={"axis": axis})


def _dtype(dtypes: tuple[np.dtype, ...], details: Copying) -> np.dtype:
    # Promotion is not associative, so all the types go in at once.
    dtype = native(np.result_type(*dict.fromkeys(dtypes)))
    as_element("fill", details.fill, dtype)
    as_element("pad_value", details.pad_value, dtype)
    return dtype


_moves = partial(operator, dtype=_dtype, kernel=plan, moves_only=True)


@_moves(infer=_infer_transform, layout="", examples=[{"dst_layout": "NHCW16c"}])
def layout_transform(
    data: Operand[T],
    src_layout: str | Layout,
    dst_layout: str | Layout,
    *,
    sizes: Mapping[str, int] | None = None,
    fill: Any = 0,
    **options: Unpack[Options],
) -> T:
    """Return a copy of the tensor in another layout of the same axes.

    `fill` goes in the lanes of a partial block of the result. `sizes` gives the logical extents of
    the source's partial blocks, such as {"C": 3}; the lanes past them are dropped.

    >>> blocked = layout_transform([[1, 2, 3]], "NC", "NC2c", fill=-1)
    >>> blocked.tolist()
    [[[1, 2], [3, -1]]]
    >>> layout_transform(blocked, "NC2c", "CN", sizes={"C": 3}).tolist()
    [[1], [2], [3]]
    """


@_moves(infer=_infer_pad, examples=[{"pad_width": {"C": (1, 2), "W": 3}, "pad_mode": "reflect"}])
def pad(
    data: Operand[T], pad_width: Any, pad_value: Any = 0, pad_mode: str = "constant", **options: Unpack[LayoutOptions]
) -> T:
    """Pad as `numpy.pad` does. `pad_width` has a pair (before, after) for each primal axis, or maps axes to pairs.

    `pad_mode` is "constant", "edge", "reflect", "symmetric" or "wrap".

    >>> pad([[[1, 2], [3, 99]]], {"C": (1, 1)}, pad_mode="edge", layout="NC2c", sizes={"C": 3}).tolist()
    [[[1, 1], [2, 3], [3, 0]]]
    """


@_moves(infer=_infer_concatenate, layout="concatenate", variadic=True, examples=[{"axis": "C"}])
def concatenate(
    data: Sequence[Operand[T]],
    axis: int | str = 0,
    *,
    layout: str | Layout | Sequence[str | Layout] | None = None,
    out_layout: str | Layout | None = None,
    sizes: Mapping[str, int] | Sequence[Mapping[str, int] | None] | None = None,
    **options: Unpack[Options],
) -> T:
    """Join arrays along `axis`, leaving out their spare lanes. `layout` and `sizes` take one value, or one for each.

    >>> concatenate([[[[1, 99]]], [[[2, 3]]]], "C", layout="NC2c", sizes=[{"C": 1}, None]).tolist()
    [[[1, 2], [3, 0]]]
    """
