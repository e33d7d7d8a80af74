"""`batch_matmul`."""

from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.dtypes import parse_out_dtype, sum_types
from topi.core.errors import ShapeError
from topi.core.layout import plain_layout, unnamed_layout
from topi.core.shapes.broadcast import common_extent
from topi.core.shapes.elementwise import Shapes
from topi.core.tensor import Geometry, Tensor


class Product(NamedTuple):
    """The axes' names. Any others are batch axes."""

    rows: str
    columns: str
    depth: str
    out_dtype: np.dtype | None


def batch_matmul(op: str, shapes: Shapes, *, transpose_a: Any, transpose_b: Any, out_dtype: Any) -> Geometry:
    flags = attributes.flag("transpose_a", transpose_a), attributes.flag("transpose_b", transpose_b)
    pair = f"a {shapes[0]} and b {shapes[1]}"
    if min(map(len, shapes)) < 2:
        raise ShapeError(f"{pair} must be matrices, or batches of them")
    *batch, rows, columns, depth = unnamed_layout(max(map(len, shapes)) + 1).primal_axes
    a, b = (
        Tensor(plain_layout([*batch[len(batch) + 2 - len(shape) :], *axes[:: -1 if flag else 1]]), shape)
        for shape, axes, flag in zip(shapes, ([rows, depth], [depth, columns]), flags, strict=True)
    )
    if len({a.extents[depth], b.extents[depth]} - {None}) > 1:
        fix = f"; they would fit with transpose_b={not flags[1]}" * (a.extents[depth] == b.extents[columns])
        raise ShapeError(
            f"{pair}, with transpose_a={flags[0]} and transpose_b={flags[1]}, "
            f"would sum over {a.extents[depth]} against {b.extents[depth]}{fix}"
        )
    extents = {rows: a.extents[rows], columns: b.extents[columns]}
    extents |= {axis: common_extent(shapes, a, b, axis) for axis in batch}
    out = Tensor.of(plain_layout([*batch, rows, columns]), extents)
    return Geometry((a, b), out, Product(rows, columns, depth, parse_out_dtype(out_dtype)))


def product_type(dtypes: tuple[np.dtype, ...], details: Product) -> np.dtype:
    return sum_types(dtypes[0], dtypes[1], details.out_dtype)[1]
