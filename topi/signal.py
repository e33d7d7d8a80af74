"""The convolutions of `scipy.signal`, with its signatures, result types and errors.

`mode` says which outputs to keep: all of them ("full"), as many as `in1` has ("same"), or those that need no padding
("valid"). The result has NumPy's common type of the inputs. Integer results are exact, and wrap.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array
from topi.core.attributes import ceil_div
from topi.filters import signal_recipes as recipes
from topi.filters.calls import Call, scipy_function
from topi.filters.ndimage_arguments import axis_index

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "upfirdn"]


def _is_finite(array: Array) -> bool:
    return array.dtype.kind not in "fc" or bool(np.isfinite(array).all())


def _slides_first(first: Array, second: Array) -> bool:
    """Return whether the first input is the better window. A NaN in a window would meet the padding too."""
    small, large = (first, second) if first.size < second.size else (second, first)
    return (small if _is_finite(small) or not _is_finite(large) else large) is not second


def _reversed_conjugate(array: Array) -> Array:
    return np.asarray(np.flip(array.conj() if array.dtype.kind == "c" else array))


@scipy_function
def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Call:
    """Convolve two arrays of the same rank. `method="direct"` rules out the FFT; otherwise the cost model chooses.

    >>> convolve([1, 2, 3], [1, 10]).tolist()
    [1, 12, 23, 30]
    """
    first, second = as_array("in1", in1), as_array("in2", in2)
    if _slides_first(first, second):
        return recipes.convolution, second, None, first, (False, True, mode, method)
    return recipes.convolution, first, None, second, (False, False, mode, method)


@scipy_function
def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Call:
    """Convolve `in1` with the reversed conjugate of `in2`."""
    first, second = as_array("in1", in1), as_array("in2", in2)
    if _slides_first(first, second):
        return recipes.convolution, _reversed_conjugate(second), None, first, (False, True, mode, method)
    return recipes.convolution, first, None, second, (True, False, mode, method)


@scipy_function
def convolve2d(in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0) -> Call:
    """Convolve two matrices. Around it, `in1` has `fillvalue` ("fill"), repeats ("wrap") or reflects ("symm")."""
    first, second = as_array("in1", in1), as_array("in2", in2)
    if mode == "valid" and first.size < second.size:
        first, second = second, first
    return recipes.convolution2d, first, None, second, (False, mode, boundary, fillvalue)


@scipy_function
def correlate2d(in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0) -> Call:
    """Correlate two matrices. In mode "same", an even `in2` is centred one element later than in `convolve2d`."""
    first, second = as_array("in1", in1), as_array("in2", in2)
    if mode == "valid" and first.size < second.size:  # SciPy then conjugates `in1`, and not `in2`.
        first, second = np.flip(second), np.flip(first)
    return recipes.convolution2d, first, None, second, (True, mode, boundary, fillvalue)


@scipy_function
def upfirdn(
    h: ArrayLike, x: ArrayLike, up: int = 1, down: int = 1, axis: int = -1, mode: str = "constant", cval: complex = 0
) -> Call:
    """Put `up` - 1 zeros after each element of `x`, convolve with `h`, and keep every `down`-th result.

    `mode` is one of `topi.pad`'s, or "antisymmetric", "antireflect", "smooth" or "line".

    >>> upfirdn([1, 1], [1, 2, 3], up=2).tolist()
    [1.0, 1.0, 2.0, 2.0, 3.0, 3.0]
    """
    taps, data, mode, added = as_array("h", h), as_array("x", x), mode.lower(), 0
    if mode in recipes.EXTRAPOLATIONS:
        added = ceil_div(taps.size, recipes.check_resampling(taps, up, down)[0])
        data = recipes.extrapolated(data, taps, axis_index(axis, data.ndim), added, mode)
    return recipes.resampling, data, None, taps, (up, down, axis, mode, cval, added)
