"""Broadcasting arithmetic, the activations and `batch_norm`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from topi.core.activation import ActivationLike
from topi.core.arrays import Array
from topi.core.dtypes import float_type
from topi.core.layout import Layout
from topi.ops.declared import Request, as_arrays, operator, request
from topi.ops.keywords import LayoutOptions, Options


class BinaryOptions(Options, total=False):
    layouts: str | Layout | Sequence[str | Layout | None] | None
    out_layout: str | Layout | None
    sizes: Mapping[str, int] | Sequence[Mapping[str, int] | None] | None
    activation: ActivationLike


class FusedOptions(LayoutOptions, total=False):
    activation: ActivationLike


def _with_scalars(operands: dict[str, Any], divides: bool = False) -> list[Array]:
    """A Python number takes the other operand's type where it can, as in NumPy."""
    arrays = as_arrays(operands)
    for index, value in enumerate(operands.values()):
        if type(value) in (int, float) and arrays[1 - index].dtype.kind in "biuf":
            other = arrays[1 - index].dtype
            dtype = np.result_type(float_type(other) if divides else other, value)
            try:
                arrays[index] = np.array(value, dtype)
            except OverflowError:
                raise ValueError(
                    f"{value} does not fit the other operand's type, {other}; convert that first"
                ) from None
    return arrays


@operator
def add(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """a + b. With `layouts=`, operands line up by the names of their axes; without, as in NumPy.

    The result has `out_layout`, or else the layout with more primal axes, then with the larger block,
    then the left one. `sizes` gives the logical extents of partly filled blocks.

    >>> add(np.zeros((1, 2, 4), np.float32), np.arange(6, dtype=np.float32), layouts=("NC4c", "C"), sizes={"C": 6})
    array([[[0., 1., 2., 3.],
            [4., 5., 0., 0.]]], dtype=float32)
    """
    return Request({"a": a, "b": b}, options, _with_scalars)


@operator
def subtract(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """a - b, broadcast as in `add`."""
    return Request({"a": a, "b": b}, options, _with_scalars)


@operator
def multiply(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """a * b, broadcast as in `add`."""
    return Request({"a": a, "b": b}, options, _with_scalars)


@operator
def divide(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """a / b, broadcast as in `add`. Integers give float64."""
    return Request({"a": a, "b": b}, options, lambda operands: _with_scalars(operands, divides=True))


@operator
def maximum(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """The larger of each pair, or NaN if either is. Broadcast as in `add`."""
    return Request({"a": a, "b": b}, options, _with_scalars)


@operator
def minimum(a: ArrayLike, b: ArrayLike, **options: Unpack[BinaryOptions]) -> Request:
    """The smaller of each pair, or NaN if either is. Broadcast as in `add`."""
    return Request({"a": a, "b": b}, options, _with_scalars)


@operator
def bias_add(
    data: ArrayLike, bias: ArrayLike, axis: int | str | None = None, **options: Unpack[FusedOptions]
) -> Request:
    """data + bias, which lies along `axis`: by default C if there is a `layout`, and else 1."""
    return Request({"data": data, "bias": bias}, dict(options, axis=axis))


@operator
def batch_norm(
    data: ArrayLike,
    gamma: ArrayLike,
    beta: ArrayLike,
    moving_mean: ArrayLike,
    moving_var: ArrayLike,
    axis: int | str | None = None,
    epsilon: float = 1e-5,
    center: bool = True,
    scale: bool = True,
    **options: Unpack[FusedOptions],
) -> Request:
    """(data - moving_mean) / sqrt(moving_var + epsilon) * gamma + beta, along `axis` as in `bias_add`.

    `scale=False` ignores gamma, and `center=False` beta. The vectors never promote the result.
    """
    operands = {"data": data, "gamma": gamma, "beta": beta, "moving_mean": moving_mean, "moving_var": moving_var}
    return Request(operands, dict(options, axis=axis, epsilon=epsilon, center=center, scale=scale))


@operator
def relu(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """max(data, 0). An activation needs `layout` and `sizes` only to write 0 in a partial block's spare lanes."""
    return request(data, options)


@operator
def relu6(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """min(max(data, 0), 6)"""
    return request(data, options)


@operator
def clip(
    data: ArrayLike, a_min: float | None = None, a_max: float | None = None, **options: Unpack[LayoutOptions]
) -> Request:
    """min(max(data, a_min), a_max). None is no bound."""
    return request(
        data, options, parameters=(-math.inf if a_min is None else a_min, math.inf if a_max is None else a_max)
    )


@operator
def leaky_relu(data: ArrayLike, alpha: float = 0.01, **options: Unpack[LayoutOptions]) -> Request:
    """data * alpha where it is negative, and else data."""
    return request(data, options, parameters=(alpha,))


@operator
def sigmoid(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """1 / (1 + exp(-data))"""
    return request(data, options)


@operator
def silu(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """data * sigmoid(data)"""
    return request(data, options)


@operator
def hardswish(data: ArrayLike, **options: Unpack[LayoutOptions]) -> Request:
    """data * relu6(data + 3) / 6"""
    return request(data, options)
