"""A filter's weights: recognising their structure, and packing them for the direct kernels."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.filtering import Axis, FilterWorkload
from topi.runtime.memory import CACHE_LINE
from topi.runtime.threads import Job
from topi.schedules.filters import lists_taps

# run(data, out), on arrays that have the workload's strides and do not overlap.
Run = Callable[[Array, Array], None]
# An outer product that was computed in the type of the sums has each weight within this many roundings.
_ROUNDINGS = {4: 8, 8: 64}
# A sum that should be a whole number may fall short of it by this many roundings of the largest sum.
_NUDGE_ROUNDINGS, _LARGEST_NUDGE = 2, 2.0**-10


class Weights(NamedTuple):
    """The numbers of a filter. The window's axes and its factors follow the order of `names`.

    Attributes:
        names: The axes that the window has, by their `name`.
        dense: The whole window, unless the factors say it all.
        factors: The weights along each axis, if the window is separable.
        fill: What a constant border holds.
        bound: No sum is larger than this, if the data are integers.
    """

    names: Sequence[int]
    dense: Any
    factors: Sequence[Array] = ()
    fill: Any = 0
    bias: float = 0
    bound: float = 0

    def window(self, axes: Sequence[Axis]) -> Array:
        """Return the whole window, with these axes."""
        dense = functools.reduce(np.multiply.outer, self.factors) if self.dense is None else self.dense
        order = [self.names.index(axis.name) for axis in axes if axis.name in self.names]
        return dense.transpose(order).reshape([axis.taps for axis in axes])


def _factors_of(window: Array, dtype: np.dtype) -> list[Array] | None:
    """Return a vector for each axis whose outer product is the window, as nearly as sums of `dtype` can tell."""
    peak: Any = np.unravel_index(np.argmax(np.abs(window)), window.shape)
    if not window[peak] or not np.isfinite(window[peak]):
        return None
    *others, last = [window[(*peak[:axis], slice(None), *peak[axis + 1 :])] for axis in range(window.ndim)]
    if dtype.kind == "f":
        factors = [*[line / window[peak] for line in others], last]
        tolerance = _ROUNDINGS[dtype.itemsize] * np.finfo(dtype).eps * np.abs(window)
    else:
        others = [line // np.gcd.reduce(line) for line in others]
        factors, tolerance = [*others, last // math.prod(line[at] for line, at in zip(others, peak, strict=False))], 0
    return factors if (np.abs(functools.reduce(np.multiply.outer, factors) - window) <= tolerance).all() else None


def recognised(window: Array, names: Sequence[int], dtype: np.dtype | None, fill: Any = 0) -> Weights:
    """Return a window's weights, with its factors for sums of `dtype` if it has any. None looks for no factors."""
    names, window = [name for name, taps in zip(names, window.shape, strict=True) if taps > 1], window.squeeze()
    # Every line is separable, so only a box gains anything from having a factor.
    may_factor = window.ndim > 1 or (window.ndim == 1 and window[0] == window[-1] and (window == window[0]).all())
    if not (dtype and may_factor):
        return Weights(names, window, fill=fill)
    with np.errstate(all="ignore"):
        factors = _factors_of(window.astype(float) if window.dtype.kind == "f" else window, dtype)
    return Weights(names, window, factors or (), fill)


def structure_of(factors: Sequence[Array] | None) -> str:
    if not factors:
        return "dense"
    return "box" if all((line == line[0]).all() for line in factors) else "separable"


def _box_constants(workload: FilterWorkload, factor: Array) -> tuple[Any, int]:
    """Return the scale of a box's sums, and the shift that follows it.

    For a mean of up to 128 bytes, (sum + 1) * scale >> (16 + shift) is the quotient.
    """
    if workload.dtype.kind != "u":
        return factor[0], 0
    shift = len(factor).bit_length() - 1
    return ((1 << (16 + shift)) - 1) // len(factor), shift


def constants_of(workload: FilterWorkload, weights: Weights, nudge: float | None = None, limit: float = 0) -> list[Any]:
    """Return the `Constants` of a kernel that applies the whole window at once."""
    if nudge is None:
        is_rounded = workload.dtype.kind == "f" and workload.out_dtype.kind != "f"
        roundings = _NUDGE_ROUNDINGS * float(np.finfo(workload.dtype).eps) if is_rounded else 0
        nudge = min(roundings * weights.bound, _LARGEST_NUDGE if workload.dtype.itemsize == 4 else _LARGEST_NUDGE**2)
    return [weights.bias, nudge, limit, *[weights.fill] * 3, *[0] * 6]


def _packed(constants: list[Any], parts: Sequence[Array], dtype: np.dtype) -> Array:
    """Join the numbers. A kernel may load a vector past their end."""
    head = np.array(constants, dtype if dtype.kind == "f" else np.int64)
    return np.concatenate([head, *parts, np.zeros(CACHE_LINE, dtype)], dtype=dtype, casting="unsafe")


def pack_taps(workload: FilterWorkload, weights: Weights, dtype: np.dtype) -> Array:
    taps = weights.window(workload.roles.filtered).ravel()
    kept = taps[workload.is_tap().ravel()] if lists_taps(workload) else taps
    return _packed(constants_of(workload, weights), [kept], dtype)


def pack_phases(workload: FilterWorkload, weights: Weights) -> Array:
    return _packed(constants_of(workload, weights), [weights.dense.reshape(-1)], workload.dtype)


def pack_factors(workload: FilterWorkload, weights: Weights, dtype: np.dtype) -> Array:
    """Pack the weights of the depth, the height and the width. An axis that is not filtered has a single 1."""
    outer, down, across, _ = workload.roles
    depth = max(outer, key=lambda axis: axis.taps, default=None)
    by_name = dict(zip(weights.names, weights.factors, strict=True))
    factors = [by_name[axis.name] if axis and axis.taps > 1 else np.ones(1, int) for axis in (depth, down, across)]
    # Unless each pass pads anew, a border holds what the passes before would have made of it.
    gains = [1, 1] if workload.is_sequential else [factor.sum() for factor in factors[:2]]
    fills = np.cumprod([weights.fill, *gains])
    scales, shifts = zip(*[_box_constants(workload, factor) for factor in factors], strict=True)
    return _packed([*constants_of(workload, weights)[:3], *fills, *scales, *shifts], factors, dtype)


def bind(job: Job, pack: Callable[[Weights], Array], weights: Weights) -> Run:
    run, packed = job.run, pack(weights)
    return lambda data, out: run(data, packed, out)
