"""The operators that only move elements. Any element type will do."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.layout import Layout
from topi.ops.declared import Request, operator, request
from topi.ops.keywords import LayoutOptions, Options


@operator
def layout_transform(
    data: ArrayLike,
    src_layout: str | Layout,
    dst_layout: str | Layout,
    *,
    sizes: Mapping[str, int] | None = None,
    fill: Any = 0,
    **options: Unpack[Options],
) -> Request:
    """A new array with the same tensor in another layout of the same axes.

    `fill` goes in the lanes of a partial block of the result. `sizes` gives the logical extents of
    the source's partial blocks, such as {"C": 3}; the lanes past them are dropped.

    >>> blocked = layout_transform([[1, 2, 3]], "NC", "NC2c", fill=-1)
    >>> blocked.tolist()
    [[[1, 2], [3, -1]]]
    >>> layout_transform(blocked, "NC2c", "CN", sizes={"C": 3}).tolist()
    [[1], [2], [3]]
    """
    return request(data, options, src_layout=src_layout, dst_layout=dst_layout, sizes=sizes, fill=fill)


@operator
def pad(
    data: ArrayLike, pad_width: Any, pad_value: Any = 0, pad_mode: str = "constant", **options: Unpack[LayoutOptions]
) -> Request:
    """As `numpy.pad`. `pad_width` has a pair (before, after) for each primal axis, or maps some axes to one.

    `pad_mode` is "constant", "edge", "reflect", "symmetric" or "wrap".

    >>> pad([[[1, 2], [3, 99]]], {"C": (1, 1)}, pad_mode="edge", layout="NC2c", sizes={"C": 3}).tolist()
    [[[1, 1], [2, 3], [3, 0]]]
    """
    return request(data, options, pad_width=pad_width, pad_value=pad_value, pad_mode=pad_mode)


@operator
def concatenate(
    data: Sequence[ArrayLike],
    axis: int | str = 0,
    *,
    layout: str | Layout | Sequence[str | Layout] | None = None,
    out_layout: str | Layout | None = None,
    sizes: Mapping[str, int] | Sequence[Mapping[str, int] | None] | None = None,
    **options: Unpack[Options],
) -> Request:
    """Joins arrays along `axis`, with no gap for their spare lanes. `layout` and `sizes` are for all, or for each.

    >>> concatenate([[[[1, 99]]], [[[2, 3]]]], "C", layout="NC2c", sizes=[{"C": 1}, None]).tolist()
    [[[1, 2], [3, 0]]]
    """
    if not hasattr(data, "__iter__"):
        raise TypeError(f"concatenate: data must be a sequence of arrays, not {type(data).__name__}")
    operands = {f"data[{index}]": part for index, part in enumerate(data)}
    return Request(operands, dict(options, axis=axis, layout=layout, out_layout=out_layout, sizes=sizes))
