"""Reductions over axes, and the softmaxes."""

from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.dtypes import float_type
from topi.core.errors import ShapeError
from topi.core.layout import with_axes, with_unit_factors
from topi.core.shapes.elementwise import Shapes
from topi.core.tensor import Geometry, Tensor, read_tensor


class Reduction(NamedTuple):
    method: str  # the operator's name
    axes: tuple[str, ...]


def _axes(data: Tensor, axis: Any) -> tuple[str, ...]:
    if axis is None:
        return data.layout.primal_axes
    several = attributes.is_sequence(axis) or isinstance(axis, str)
    axes = tuple(map(data.axis, axis if several else [axis]))
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis!r} names an axis twice")
    return axes


def reduction(op: str, shapes: Shapes, *, axis: Any, keepdims: Any, layout: Any = None, sizes: Any = None) -> Geometry:
    data = read_tensor("data", shapes[0], layout, sizes)
    axes = _axes(data, axis)
    if op != "sum" and (empty := [data.label(axis) for axis in axes if data.extents[axis] == 0]):
        raise ShapeError(f"axis {empty[0]} of data {shapes[0]} is empty, and nothing has a {op}")
    extents = data.resized(dict.fromkeys(axes, 1)).extents
    if attributes.flag("keepdims", keepdims):
        out_layout = with_unit_factors(data.layout, axes)
    else:
        out_layout = with_axes(data.layout, [axis for axis in extents if axis not in axes])
    return Geometry((data,), Tensor.of(out_layout, extents), Reduction(op, axes))


def reduced_type(dtypes: tuple[np.dtype, ...], details: Reduction) -> np.dtype:
    """As in NumPy."""
    [dtype] = dtypes
    if details.method == "sum" and dtype.kind != "f":
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    return dtype if details.method in ("max", "min") else float_type(dtype)


def softmax(op: str, shapes: Shapes, *, axis: Any, layout: Any = None, sizes: Any = None) -> Geometry:
    data = read_tensor("data", shapes[0], layout, sizes)
    return Geometry((data,), data, Reduction(op, _axes(data, axis)))
