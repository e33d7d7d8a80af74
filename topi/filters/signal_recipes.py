"""The filters that each function of `topi.signal` stands for."""

import math
from typing import Any

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import Shape, ceil_div, choice
from topi.core.borders import PAD_MODES, repeated_indices
from topi.core.errors import DTypeError, ShapeError
from topi.filters.calls import Recipe
from topi.filters.description import Filter, Slide
from topi.filters.ndimage_arguments import axis_index

_BOUNDARIES = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
_BOUNDARIES |= {"symm": "symmetric", "symmetric": "symmetric"}
# These borders are computed from the data, where the others only repeat it.
EXTRAPOLATIONS = ("antisymmetric", "antireflect", "smooth", "line")


def _result_type(*dtypes: Any) -> np.dtype:
    for dtype in map(np.dtype, dtypes):
        if dtype.kind not in "biu" and dtype.char not in "efdFD":
            raise DTypeError(f"the type {dtype} is not supported; use integers, or floats of up to 64 bits")
    return np.result_type(*dtypes).newbyteorder("=")


def _kept(mode: Any, first: Shape, second: Shape, late_centre: bool = False) -> list[range]:
    """Return the part of the full convolution that a mode keeps along each axis."""
    mode = choice("mode", mode, ("full", "same", "valid"))
    if len(first) != len(second):
        raise ShapeError(f"the inputs have the shapes {first} and {second}, but must have the same number of axes")
    if 0 in (*first, *second):
        raise ShapeError(f"the inputs have the shapes {first} and {second}, but neither may be empty")
    sizes = list(zip(first, second, strict=True))
    if mode == "valid" and any(a < b for a, b in sizes) and any(a > b for a, b in sizes):
        raise ShapeError(f"in mode 'valid', one of the shapes {first} and {second} must cover the other on every axis")
    if mode == "same":
        return [range(start, start + a) for a, b in sizes for start in [b // 2 if late_centre else (b - 1) // 2]]
    return [range(a + b - 1) if mode == "full" else range(min(a, b) - 1, max(a, b)) for a, b in sizes]


def _convolution(data: Array, window: Array, kept: list[range], border: str = "constant", **fields: Any) -> Recipe:
    """Return the recipe that slides `window`, which is the reverse of the other operand, over the data."""
    slides = [Slide(axis, window.shape[axis] - 1 - outputs.start, border) for axis, outputs in enumerate(kept)]
    return Recipe([Filter(slides, window, **fields)], tuple(map(len, kept)), _result_type(data.dtype, window.dtype))


def _window(weights: Array, correlates: bool) -> Array:
    if not correlates:
        return np.flip(weights).reshape(weights.shape) if weights.ndim else weights
    return np.asarray(weights.conj()) if weights.dtype.kind == "c" else weights


def convolution(
    data: Array, _: None, weights: Array, correlates: bool, is_swapped: bool, mode: Any, method: Any
) -> Recipe:
    precision = "high" if choice("method", method, ("auto", "direct", "fft")) == "direct" else "default"
    kept = _kept(mode, *((weights.shape, data.shape) if is_swapped else (data.shape, weights.shape)))
    return _convolution(data, _window(weights, correlates), kept, precision=precision)


def _fill(value: Any, dtype: np.dtype) -> Any:
    if (given := np.asarray(value)).size != 1:
        raise ValueError(f"`fillvalue` must be scalar or an array with one element, not {value!r}")
    if given.dtype.kind not in "biufc" or (given.dtype.kind == "c" and dtype.kind != "c"):
        raise ValueError(f"could not cast `fillvalue` directly to the output type, {dtype}")
    if dtype.kind not in "fc" and not np.isfinite(given).all():
        raise ValueError(f"fillvalue is {value}, which {dtype} cannot hold")
    return given.astype(dtype).item()


def convolution2d(
    data: Array, _: None, weights: Array, correlates: bool, mode: Any, boundary: Any, fill: Any
) -> Recipe:
    if not data.ndim == weights.ndim == 2:
        raise ShapeError(f"the inputs have the shapes {data.shape} and {weights.shape}, but both must have two axes")
    kept = _kept(mode, data.shape, weights.shape, late_centre=correlates)
    border, dtype = _BOUNDARIES[choice("boundary", boundary, _BOUNDARIES)], _result_type(data.dtype, weights.dtype)
    fill = _fill(fill, dtype) if border == "constant" else 0
    return _convolution(data, _window(weights, correlates), kept, border, fill=fill)


def check_resampling(taps: Array, up: Any, down: Any) -> tuple[int, int]:
    if taps.ndim != 1 or not taps.size:
        raise ShapeError(f"h must be a vector that is not empty, but has shape {taps.shape}")
    if min(int(up), int(down)) < 1:
        raise ValueError(f"up and down must be at least 1, but are {up} and {down}")
    return int(up), int(down)


def extrapolated(data: Array, taps: Array, axis: int, count: int, mode: str) -> Array:
    """Return the data with `count` more elements at each end of an axis."""
    line = np.moveaxis(data.astype(_result_type(data.dtype, taps.dtype, np.float32)), axis, -1)
    if (size := line.shape[-1]) < (1 if mode == "antisymmetric" else 2):
        raise ShapeError(f"x has only {size} elements along axis {axis}, which is too few for the mode {mode!r}")
    if mode == "antireflect":
        longer = np.pad(line, [(0, 0)] * (line.ndim - 1) + [(count, count)], "reflect", reflect_type="odd")
    elif mode == "antisymmetric":
        positions = np.arange(-count, size + count)
        longer = line[..., repeated_indices(positions, size, "symmetric")]
        longer[..., positions // size % 2 == 1] *= -1
    else:
        span, steps = size - 1 if mode == "line" else 1, np.arange(1, count + 1, dtype=line.real.dtype)
        first, last = line[..., :1], line[..., -1:]
        before, after = (line[..., [span]] - first) / span, (last - line[..., [-1 - span]]) / span
        longer = np.concatenate([first - before * steps[::-1], line, last + after * steps], axis=-1)
    return np.moveaxis(longer, -1, axis)


def resampling(
    data: Array, _: None, taps: Array, up: Any, down: Any, axis: Any, mode: Any, cval: Any, added: int
) -> Recipe:
    """`added` counts the elements that `extrapolated` has put at each end."""
    (up, down), axis = check_resampling(taps, up, down), axis_index(axis, data.ndim)
    choice("mode", mode, (*PAD_MODES, *EXTRAPOLATIONS))
    dtype, size, count = (
        _result_type(data.dtype, taps.dtype, np.float32),
        data.shape[axis] - 2 * added,
        ceil_div(len(taps), up),
    )
    outputs = ((size - 1) * up + len(taps) - 1) // down + 1
    if outputs < 0 or not (size or mode == "constant"):
        raise ShapeError(f"x is empty along axis {axis}")
    # Only every few phases are ever used, if up and down have a common factor.
    shared = math.gcd(up, down)
    phases = np.pad(taps, (0, count * up - len(taps))).reshape(count, up).T[::shared, ::-1]
    slide = Slide(axis, count - 1 - added, "constant" if added else mode, up // shared, down // shared)
    shape = (*data.shape[:axis], outputs, *data.shape[axis + 1 :])
    return Recipe([Filter([slide], phases[0] if up == down else phases, _fill(cval, dtype))], shape, dtype)
