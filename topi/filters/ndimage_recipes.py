"""The filters that each function of `topi.ndimage` stands for."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import HermiteE

from topi.core.arrays import Array
from topi.filters.calls import Recipe
from topi.filters.description import Filter, Slide, is_exact
from topi.filters.ndimage_arguments import axis_index, axis_indices, for_each_axis, result_type, slide

_LEAST_SIGMA = 1e-15  # SciPy leaves an axis alone if its sigma is no larger than this.
_MOST_CROSS_AXES = 4  # Up to this many second differences are one window, in the shape of a cross.
_SECOND_DIFFERENCE = np.array([1.0, -2, 1])
_COPY = Filter((), np.ones(()))


def _in_turn(passes: Sequence[tuple[Slide, Array]], cval: Any, **fields: Any) -> Filter:
    slides, weights = zip(*passes, strict=True) if passes else ((), ())
    return Filter(slides, weights, cval, **fields) if passes else _COPY


def _recipe(data: Array, out: Array | None, cval: Any, *filters: Filter) -> Recipe:
    return Recipe(filters or [_COPY], data.shape, result_type(data, out, None, cval))


def _as_correlation(weights: Array, flipped: bool) -> Array:
    """Return a copy, since the weights may be a part of the output."""
    weights = weights.astype(complex if weights.dtype.kind == "c" else float)
    return np.flip(weights) if flipped else weights.conj()


def window(
    data: Array, out: Any, weights: Array, flipped: bool, mode: Any, cval: Any, origin: Any, axes: Any
) -> Recipe:
    dtype, indices = result_type(data, out, weights, cval), axis_indices(axes, data.ndim)
    origins = for_each_axis("origin", origin, len(indices))
    if weights.ndim != len(indices) or not weights.size:
        raise RuntimeError(f"weights.ndim ({weights.ndim}) must match len(axes) ({len(indices)}), with no empty axis")
    if not isinstance(mode, str):
        raise RuntimeError("a sequence of modes is not supported here; give one mode for all the axes")
    # As in SciPy, the weights go with the axes in ascending order. Origins follow `axes`, unless that has them all.
    if len(indices) < data.ndim:
        origins = [origins[at] for at in np.argsort(indices)]
    slides = [
        slide(axis, taps, mode, each, flipped=flipped)
        for axis, taps, each in zip(sorted(indices), weights.shape, origins, strict=True)
    ]
    taps = np.array(_as_correlation(weights, flipped))
    taps[~(np.abs(taps) > np.finfo(float).eps)] = 0  # SciPy takes these for no taps, and so a NaN too.
    return Recipe([Filter(slides, taps, cval, skips_zeros=True)], data.shape, dtype)


def line(data: Array, out: Any, weights: Array, flipped: bool, axis: Any, mode: Any, cval: Any, origin: Any) -> Recipe:
    dtype = result_type(data, out, weights, cval)
    if weights.ndim != 1 or not weights.size:
        raise RuntimeError(f"weights must be a vector that is not empty, but has shape {weights.shape}")
    along = slide(axis_index(axis, data.ndim), len(weights), mode, origin, flipped=flipped)
    return Recipe([Filter([along], _as_correlation(weights, flipped), cval)], data.shape, dtype)


def _gaussian_pass(truncate: Any, axis: int, sigma: Any, order: Any, mode: Any, radius: Any) -> tuple[Slide, Array]:
    sigma = float(sigma)
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ValueError(f"the radius must be an integer that is not negative, not {radius!r}")
    if operator.index(order) < 0:
        raise ValueError(f"order must not be negative, but is {order}")
    positions = np.arange(-int(radius), int(radius) + 1) * (1 / sigma)
    bell = np.exp(-0.5 * positions**2)
    # Hermite's polynomials give the bell's derivatives, with the sign that a correlation needs.
    weights = bell / bell.sum() * HermiteE.basis(order)(positions) / sigma**order
    return slide(axis, len(weights), mode), weights


def _gaussian(rank: int, axes: Any, sigma: Any, order: Any, mode: Any, cval: Any, truncate: Any, radius: Any) -> Filter:
    indices = axis_indices(axes, rank)
    given = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    each_axis = zip(indices, *[for_each_axis(name, value, len(indices)) for name, value in given.items()], strict=True)
    return _in_turn([_gaussian_pass(truncate, *own) for own in each_axis if own[1] > _LEAST_SIGMA], cval)


def gaussian(
    data: Array, out: Any, _: None, cval: Any, axes: Any, sigma: Any, order: Any, mode: Any, *size: Any
) -> Recipe:
    return _recipe(data, out, cval, _gaussian(data.ndim, axes, sigma, order, mode, cval, *size))


def gaussian_line(data: Array, out: Any, _: None, cval: Any, axis: Any, truncate: Any, *shape: Any) -> Recipe:
    return _recipe(data, out, cval, _in_turn([_gaussian_pass(truncate, axis_index(axis, data.ndim), *shape)], cval))


def gaussian_laplace(data: Array, out: Any, _: None, cval: Any, axes: Any, sigma: Any, mode: Any, *size: Any) -> Recipe:
    indices, rank = axis_indices(axes, data.ndim), data.ndim
    sigmas = for_each_axis("sigma", sigma, len(indices))
    if len(indices) < rank:
        sigmas = [sigmas[indices.index(axis)] if axis in indices else 0 for axis in range(rank)]
    # Each axis's mode serves every pass of that axis's term.
    terms = [
        _gaussian(rank, None, sigmas, [2 if each == axis else 0 for each in range(rank)], own, cval, *size)
        for axis, own in zip(indices, for_each_axis("mode", mode, len(indices)), strict=True)
    ]
    return _recipe(data, out, cval, *terms)


def _mean_pass(axis: int, size: Any, mode: Any, origin: Any) -> tuple[Slide, Array]:
    return slide(axis, size, mode, origin), np.full(size, 1 / size)


def uniform(data: Array, out: Any, _: None, cval: Any, axes: Any, size: Any, mode: Any, origin: Any) -> Recipe:
    indices = axis_indices(axes, data.ndim)
    given = {"size": size, "mode": mode, "origin": origin}
    each_axis = zip(indices, *[for_each_axis(name, value, len(indices)) for name, value in given.items()], strict=True)
    passes = [_mean_pass(axis, int(size), *others) for axis, size, *others in each_axis if size >= 2]
    return _recipe(data, out, cval, _in_turn(passes, cval, is_mean=True))


def uniform_line(data: Array, out: Any, _: None, cval: Any, axis: Any, size: Any, mode: Any, origin: Any) -> Recipe:
    axis = axis_index(axis, data.ndim)
    if size < 1:
        raise RuntimeError(f"the filter's size must be at least 1, not {size}")
    only = _mean_pass(axis, operator.index(size), mode, origin)
    return _recipe(data, out, cval, _in_turn([only] if size > 1 else [], cval, is_mean=True))


def gradient(data: Array, out: Any, _: None, cval: Any, axis: Any, mode: Any, smoothing: Sequence[int]) -> Recipe:
    axis, modes = axis_index(axis, data.ndim), for_each_axis("mode", mode, data.ndim)
    passes = [(slide(each, 3, modes[each]), np.array(smoothing, float)) for each in range(data.ndim) if each != axis]
    return _recipe(data, out, cval, _in_turn([(slide(axis, 3, modes[axis]), np.array([-1.0, 0, 1])), *passes], cval))


def laplace(data: Array, out: Any, _: None, cval: Any, axes: Any, mode: Any) -> Recipe:
    indices = axis_indices(axes, data.ndim)
    slides = [slide(axis, 3, own) for axis, own in zip(indices, for_each_axis("mode", mode, len(indices)), strict=True)]
    terms = [Filter([each], _SECOND_DIFFERENCE, cval) for each in slides]
    recipe = _recipe(data, out, cval, *terms)
    # SciPy stores each axis's term in the result's type. One window gives the same unless that rounds them.
    is_linear = recipe.dtype.kind in "fc" or all(is_exact(term, data.dtype, recipe.dtype) for term in terms)
    if not (is_linear and recipe.dtype.kind != "b" and 1 < len(slides) <= _MOST_CROSS_AXES):
        return recipe
    cross = np.zeros((3,) * len(slides))
    for axis in range(cross.ndim):
        cross[tuple(slice(None) if each == axis else 1 for each in range(cross.ndim))] += _SECOND_DIFFERENCE
    return recipe._replace(filters=[Filter(slides, cross, cval, skips_zeros=True)])
