"""Reductions and softmaxes. With a `layout`, an axis is a letter, or a position among the primal axes."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.ops.declared import Request, operator, request
from topi.ops.keywords import LayoutOptions

Axes = int | str | Sequence[int | str] | None


@operator
def sum(data: ArrayLike, axis: Axes = None, keepdims: bool = False, **options: Unpack[LayoutOptions]) -> Request:
    """The sum over `axis`, or over all. A reduced axis goes with its blocks, or with `keepdims` has factor 1.

    >>> sum([[[1, 2], [3, 99]]], "C", layout="NC2c", sizes={"C": 3}).tolist()
    [6]
    """
    return request(data, options, axis=axis, keepdims=keepdims)


@operator
def mean(data: ArrayLike, axis: Axes = None, keepdims: bool = False, **options: Unpack[LayoutOptions]) -> Request:
    """The mean over `axis`, as in `sum`."""
    return request(data, options, axis=axis, keepdims=keepdims)


@operator
def max(data: ArrayLike, axis: Axes = None, keepdims: bool = False, **options: Unpack[LayoutOptions]) -> Request:
    """The largest value over `axis`, as in `sum`; NaN if there is one."""
    return request(data, options, axis=axis, keepdims=keepdims)


@operator
def min(data: ArrayLike, axis: Axes = None, keepdims: bool = False, **options: Unpack[LayoutOptions]) -> Request:
    """The smallest value over `axis`, as in `sum`; NaN if there is one."""
    return request(data, options, axis=axis, keepdims=keepdims)


@operator
def softmax(data: ArrayLike, axis: Axes = -1, **options: Unpack[LayoutOptions]) -> Request:
    """exp(data) over its sum along `axis`, with no overflow."""
    return request(data, options, axis=axis)


@operator
def log_softmax(data: ArrayLike, axis: Axes = -1, **options: Unpack[LayoutOptions]) -> Request:
    """The logarithm of `softmax`, with no underflow."""
    return request(data, options, axis=axis)
