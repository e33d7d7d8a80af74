"""A filter as the caller means it, and the workload and the weights that the kernels need for it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array, native
from topi.core.dtypes import type_range
from topi.core.filtering import Axis, FilterWorkload, in_memory_order
from topi.core.target import Target
from topi.kernels.filter.weights import Weights, recognised, structure_of
from topi.schedules.conv import MOST_TERMS

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_FLOAT32_REACH = 1e20  # float32 serves if the largest weight is within this factor of 1.
_LARGEST_FLOAT32_SUM = 2**12  # Up to here, float32 tells on which side of an integer a sum lies, to a thousandth.
_USUAL_FLOAT = 2**16  # Float data is taken to be about this large, when its sums are truncated to integers.
_LONGEST_BYTE_MEAN = 128  # uint16 can sum and divide this many bytes.
_SPARSE_SHARE = 0.5  # Skipping zeros is faster if no more than this share of the weights is left.


class Slide(NamedTuple):
    """How the window moves along one axis. The fields are those of `Axis`."""

    axis: int
    before: int
    border: str = "constant"
    up: int = 1
    down: int = 1


class Filter(NamedTuple):
    """A window that slides along some axes.

    Attributes:
        weights: An array with an axis for each slide. Or a tuple with a vector for each, which are passes: each
            one's result is stored in the result's type before the next one pads and reads it. A filter that
            resamples has a row for each phase.
        fill: What a constant border holds.
        skips_zeros: Whether a weight of 0 is no tap, so that it does not meet a NaN.
        is_mean: Whether each pass is a mean, which on integers is truncated exactly.
    """

    slides: Sequence[Slide]
    weights: Any
    fill: Any = 0
    skips_zeros: bool = False
    is_mean: bool = False
    precision: str = "default"

    @property
    def has_passes(self) -> bool:
        return isinstance(self.weights, tuple)

    @property
    def parts(self) -> tuple[Array, ...]:
        return self.weights if self.has_passes else (self.weights,)

    @property
    def taps(self) -> list[int]:
        return list(map(len, self.weights) if self.has_passes else self.weights.shape[-len(self.slides) :])

    @property
    def has_fill(self) -> bool:
        return bool(self.fill != 0) and any(slide.border == "constant" for slide in self.slides)


def axes_of(filter: Filter, data: Array, out: Array) -> tuple[Axis, ...]:
    steps, out_steps = ([stride // array.itemsize for stride in array.strides] for array in (data, out))
    axes = list(map(Axis, range(data.ndim), data.shape, out.shape, steps, out_steps))
    for slide, taps in zip(filter.slides, filter.taps, strict=False):
        axes[slide.axis] = Axis(*axes[slide.axis][:5], taps, *slide[1:])
    return in_memory_order(axes)


def _is_whole(numbers: Any) -> bool:
    numbers = np.asarray(numbers)
    return numbers.dtype.kind != "f" or bool(((np.abs(numbers) < 2.0**53) & (numbers == np.rint(numbers))).all())


def is_exact(filter: Filter, data: np.dtype, out: np.dtype) -> bool:
    """Return whether all is integers. Sums that wrap then give what the result's type would."""
    if "f" in (data.kind, out.kind):
        return False
    return all(map(_is_whole, [*filter.parts, filter.fill if filter.has_fill else 0]))


def is_sequential(filter: Filter, data: np.dtype, out: np.dtype) -> bool:
    """Return whether the order of the passes matters."""
    rounds = out.kind != "f" and not is_exact(filter, data, out)
    return (rounds and filter.is_mean) or (filter.has_passes and len(filter.slides) > 1 and (rounds or filter.has_fill))


def _largest_sum(filter: Filter, data: np.dtype, out: np.dtype) -> float:
    if data.kind == "f" or out.kind == "f":
        return _USUAL_FLOAT
    least, largest = type_range(data)
    if out.kind == "u" and len(filter.parts) > 1 and (least or any(part.min() < 0 for part in filter.parts)):
        largest = max(largest, type_range(out)[1])  # A pass's negative result wraps.
    gain = math.prod(max(1, float(np.abs(part).sum())) for part in filter.parts)
    return max(largest, abs(filter.fill) if filter.has_fill else 0) * gain


def _is_in_range(filter: Filter, data: np.dtype, out: np.dtype, largest_sum: float) -> bool:
    is_positive = data.kind in "bu" and filter.fill >= 0 and all(part.min() >= 0 for part in filter.parts)
    return bool(is_positive and out.kind in "iu" and largest_sum < type_range(out)[1] + 0.5)


def _largest_weight(weights: Array) -> float:
    """Return the largest magnitude, or NaN. A long window would be slow to copy."""
    return max(float(weights.max()), -float(weights.min()))


def _sums_type(filter: Filter, data: np.dtype, out: np.dtype, largest_sum: float, sizes: list[float]) -> np.dtype:
    if is_exact(filter, data, out):
        return np.dtype(f"i{4 if out.kind == 'b' else max(2, out.itemsize)}")
    fill = filter.fill if filter.has_fill else 0
    if out.kind == "f":
        is_in_reach = all(not size or 1 / _FLOAT32_REACH < size < _FLOAT32_REACH for size in sizes)
        is_in_reach = is_in_reach and not abs(fill) > _FLOAT32_REACH
        return _FLOAT32 if is_in_reach and np.result_type(data, out, _FLOAT32) == _FLOAT32 else _FLOAT64
    longest = max(filter.taps) if filter.is_mean else 0
    if filter.is_mean and data == out == np.uint8 and longest <= _LONGEST_BYTE_MEAN and fill in range(256):
        return np.dtype(np.uint16)
    return _FLOAT32 if largest_sum <= _LARGEST_FLOAT32_SUM and longest <= MOST_TERMS else _FLOAT64


def _weights(filter: Filter, dtype: np.dtype, is_sequential: bool, may_factor: bool) -> Weights:
    kind = np.int64 if dtype.kind == "i" else float
    is_ready = not filter.has_passes and filter.weights.dtype == dtype and dtype.kind == "f"
    parts = [part if is_ready else part.astype(kind) for part in filter.parts]
    fill = np.array(filter.fill if filter.has_fill else 0).astype(kind)
    names = [slide.axis for slide in filter.slides]
    if is_sequential or len(parts) > 1:
        return Weights(names, None, parts, fill)
    if any((slide.up, slide.down) != (1, 1) for slide in filter.slides):
        return Weights(names, parts[0], fill=fill)
    return recognised(parts[0].reshape(filter.taps[: len(names)]), names, dtype if may_factor else None, fill)


def describe(filter: Filter, data: Array, out: Array) -> tuple[FilterWorkload, Weights]:
    """Return what runs the filter on arrays with these types and strides. The passes must be able to run as one."""
    types, axes = (native(data.dtype), native(out.dtype)), axes_of(filter, data, out)
    largest_sum, in_turn = _largest_sum(filter, *types), is_sequential(filter, *types)
    sizes, fill_is_finite = list(map(_largest_weight, filter.parts)), np.isfinite(filter.fill) or not filter.has_fill
    dtype = _sums_type(filter, *types, largest_sum, sizes)
    is_direct = filter.precision == "high" or not all(map(math.isfinite, sizes))
    share = np.count_nonzero(filter.weights) / filter.weights.size if filter.skips_zeros else 1
    skips = share <= _SPARSE_SHARE or (share < 1 and (data.dtype.kind == "f" or not fill_is_finite))
    weights = _weights(filter, dtype, in_turn, may_factor=bool(fill_is_finite) and not (skips or is_direct))
    workload = FilterWorkload(
        axes,
        data.dtype,
        dtype,
        out_dtype=types[1],
        target=Target(),
        structure=structure_of(weights.factors),
        is_sequential=in_turn,
        footprint=(weights.window(axes) != 0).tobytes() if skips else None,
        has_fill=filter.has_fill,
        is_in_range=dtype.kind == "f" and _is_in_range(filter, *types, largest_sum),
        precision="high" if is_direct else "default",
    )
    return workload, weights._replace(bound=largest_sum)
