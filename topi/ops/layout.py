"""Changing an array's layout."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array
from topi.core.errors import Checking
from topi.core.layout import Layout
from topi.core.layout_shape import transformed_extents
from topi.core.target import Target
from topi.kernels.relayout import relayout


def layout_transform(
    data: ArrayLike,
    src_layout: str | Layout,
    dst_layout: str | Layout,
    *,
    sizes: Mapping[str, int] | None = None,
    fill: Any = 0,
) -> Array:
    """A new array with the same tensor in another layout of the same axes. Any element type will do.

    `fill` goes in the lanes of a partial block of the result. `sizes` gives the logical extents of
    the source's partial blocks, such as {"C": 3}; the lanes past them are dropped.

    >>> blocked = layout_transform([[1, 2, 3]], "NC", "NC2c", fill=-1)
    >>> blocked.tolist()
    [[[1, 2], [3, -1]]]
    >>> layout_transform(blocked, "NC2c", "CN", sizes={"C": 3}).tolist()
    [[1], [2], [3]]
    """
    with Checking("layout_transform"):
        data, source, target = as_array("data", data), Layout(src_layout), Layout(dst_layout)
        extents: Any = transformed_extents(data.shape, source, target, sizes)
        return relayout(data, source, target, extents, Target(), fill=_as_element(fill, data.dtype))


def _as_element(fill: Any, dtype: np.dtype) -> Array:
    if type(fill) is int and fill == 0:
        return np.zeros((), dtype)
    try:
        with np.errstate(over="raise", invalid="raise"):
            element = np.array(fill, dtype)
        if element.ndim == 0 and fill is not None and (dtype.kind not in "biu" or element.item() == fill):
            return element
    except (ArithmeticError, TypeError, ValueError):
        pass
    raise ValueError(f"fill must be one value that {dtype} can hold, not {fill!r}")
