"""The fully connected layer."""

from collections.abc import Mapping

from numpy.typing import ArrayLike, DTypeLike

from topi.core.activation import ActivationLike
from topi.core.arrays import Array
from topi.core.layout import Layout
from topi.core.target import Target
from topi.ops.conv import convolve


def dense(
    data: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    data_layout: str | Layout = "NC",
    kernel_layout: str | Layout = "OI",
    out_layout: str | Layout | None = None,
    out_dtype: DTypeLike | None = None,
    sizes: Mapping[str, int] | None = None,
    residual: ArrayLike | None = None,
    activation: ActivationLike = None,
    precision: str = "default",
    out: Array | None = None,
    target: str | Target | None = None,
    implementation: str | None = None,
) -> Array:
    """activation(data @ weight.T + bias + residual), for data (batch, in) and a weight (out, in).

    The keywords and the types are those of `conv2d`.

    >>> dense([[1.0, 2.0]], [[1.0, 10.0], [0.0, -1.0]], activation="relu")
    array([[21.,  0.]])
    """
    return convolve("dense", **locals())
