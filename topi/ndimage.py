"""The linear filters of `scipy.ndimage`, with its signatures, result types and errors.

Every function takes these:

    output: An array to write to, which may be the input; or the type of a new one. It is the input's by default.
    mode: How the input continues: "reflect", "mirror", "nearest", "wrap" or "constant". A function that filters
        one axis after another also takes a mode for each.
    cval: What a constant border holds.

Integer results are truncated after each axis, and wrap.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from topi.core.arrays import Array, as_array
from topi.core.attributes import Ints
from topi.filters import ndimage_recipes as recipes
from topi.filters.calls import Call, scipy_function
from topi.filters.ndimage_arguments import arrays

__all__ = [
    "convolve", "convolve1d", "correlate", "correlate1d", "gaussian_filter", "gaussian_filter1d", "gaussian_laplace",
    "laplace", "prewitt", "sobel", "uniform_filter", "uniform_filter1d",
]  # fmt: skip

Output = Array | DTypeLike | None
Modes = str | Sequence[str]
Floats = float | Sequence[float]


@scipy_function
def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Call:
    """Slide `weights` over the input, and sum the products. A weight of 0 is no tap, and complex ones are conjugated.

    The weights have an axis for each of `axes`. `origin` moves their centre from `size // 2`.

    >>> correlate([[1, 2, 3], [4, 5, 6]], [[1, 1]]).tolist()
    [[2, 3, 5], [8, 9, 11]]
    """
    return recipes.window, *arrays(input, output, as_array("weights", weights)), (False, mode, cval, origin, axes)


@scipy_function
def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Call:
    """Do what `correlate` does, with the weights reversed and not conjugated."""
    return recipes.window, *arrays(input, output, as_array("weights", weights)), (True, mode, cval, origin, axes)


@scipy_function
def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Call:
    """Correlate along one axis with a vector of weights. Here a weight of 0 is a tap too."""
    return recipes.line, *arrays(input, output, as_array("weights", weights)), (False, axis, mode, cval, origin)


@scipy_function
def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Call:
    """Convolve along one axis with a vector of weights."""
    return recipes.line, *arrays(input, output, as_array("weights", weights)), (True, axis, mode, cval, origin)


@scipy_function
def gaussian_filter(
    input: ArrayLike,
    sigma: Floats,
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Ints | None = None,
) -> Call:
    """Blur each of `axes` with a Gaussian, or with its derivative of that `order`.

    The weights reach `radius` elements from their centre, which is `truncate` sigmas by default.

    >>> gaussian_filter([0.0, 0, 1, 0, 0], 1, mode="constant").round(2).tolist()
    [0.05, 0.24, 0.4, 0.24, 0.05]
    """
    return recipes.gaussian, *arrays(input, output), (cval, axes, sigma, order, mode, truncate, radius)


@scipy_function
def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Call:
    """Apply `gaussian_filter` along one axis."""
    return recipes.gaussian_line, *arrays(input, output), (cval, axis, truncate, sigma, order, mode, radius)


@scipy_function
def gaussian_laplace(
    input: ArrayLike,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    **kwargs: Any,
) -> Call:
    """Sum the blurred input's second derivatives along `axes`. It takes `truncate` and `radius` too."""
    size = kwargs.pop("truncate", 4.0), kwargs.pop("radius", None)
    if kwargs:
        raise TypeError(f"gaussian_laplace takes no argument {next(iter(kwargs))!r}")
    return recipes.gaussian_laplace, *arrays(input, output), (cval, axes, sigma, mode, *size)


@scipy_function
def uniform_filter(
    input: ArrayLike,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> Call:
    """Take the mean of a box of `size` along each of `axes`.

    >>> uniform_filter([0, 0, 9, 0, 0]).tolist()
    [0, 3, 3, 3, 0]
    """
    return recipes.uniform, *arrays(input, output), (cval, axes, size, mode, origin)


@scipy_function
def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Call:
    """Take the moving mean of `size` elements along one axis."""
    return recipes.uniform_line, *arrays(input, output), (cval, axis, size, mode, origin)


@scipy_function
def sobel(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Call:
    """Correlate with [-1, 0, 1] along `axis`, and with [1, 2, 1] along all the others."""
    return recipes.gradient, *arrays(input, output), (cval, axis, mode, (1, 2, 1))


@scipy_function
def prewitt(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Call:
    """Correlate with [-1, 0, 1] along `axis`, and with [1, 1, 1] along all the others."""
    return recipes.gradient, *arrays(input, output), (cval, axis, mode, (1, 1, 1))


@scipy_function
def laplace(
    input: ArrayLike, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0, *, axes: Ints | None = None
) -> Call:
    """Sum the second differences, [1, -2, 1], along `axes`."""
    return recipes.laplace, *arrays(input, output), (cval, axes, mode)
