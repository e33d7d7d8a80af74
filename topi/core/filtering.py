"""A filter: one window of weights that slides over an array of any rank and any strides."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.caching import computed_once
from topi.core.target import Target

SHORT_AXIS = 16  # A shorter axis cannot fill the vectors of a row.
_MOST_CHANNELS = 32  # A last axis that is no longer than this, and is not filtered, is read as a pixel's channels.


class Axis(NamedTuple):
    """Output i reads `taps` inputs from i - `before` on, or from i * down // up - `before` if the axis is resampled."""

    name: int  # its position in the caller's array
    size: int
    out_size: int
    step: int  # in elements
    out_step: int
    taps: int = 1
    before: int = 0
    border: str = "constant"  # one of `PAD_MODES`
    up: int = 1
    down: int = 1

    @property
    def is_resampled(self) -> bool:
        return (self.up, self.down) != (1, 1)

    @property
    def is_plain(self) -> bool:
        """Whether each output reads only the input at its own index."""
        return (self.taps, self.before, self.out_size) == (1, 0, self.size) and not self.is_resampled

    @property
    def margins(self) -> tuple[int, int]:
        """How many elements the taps reach before the input, and after it."""
        end = (self.out_size - 1) * self.down // self.up - self.before + self.taps
        return max(0, self.before), max(0, end - self.size)

    def continues(self, inner: "Axis") -> bool:
        """Return whether a step along this axis lands just past the end of `inner`, in both arrays."""
        return (self.step, self.out_step) == (inner.size * inner.step, inner.out_size * inner.out_step)

    def cropped(self, outputs: range) -> "Axis":
        return self._replace(before=self.before - outputs.start, out_size=len(outputs))


_NO_AXIS = Axis(-1, 1, 1, 1, 1)


def in_memory_order(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Sort axes by their steps, the longest first. Plain axes are merged where they can be."""
    merged: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: -abs(axis.step)):
        if axis.is_plain and axis.size == 1:
            continue
        if merged and axis.is_plain and merged[-1].is_plain and merged[-1].continues(axis):
            size = axis.size * merged.pop().size
            axis = axis._replace(size=size, out_size=size)
        merged.append(axis)
    return tuple(merged) or (_NO_AXIS,)


class Roles(NamedTuple):
    """How a kernel sees the axes: as planes of rows, whose pixels may have several channels."""

    outer: tuple[Axis, ...]
    down: Axis
    across: Axis
    channels: int

    @classmethod
    def of(cls, axes: tuple[Axis, ...], keeps_order: bool) -> "Roles":
        """The rows lie along the last axis, unless that is too short. `keeps_order` is for a filter with passes."""
        *others, across = axes
        channels, filtered = 1, [axis for axis in axes if axis.taps > 1]
        is_pixel = across.is_plain and across.size <= _MOST_CHANNELS and across.step == across.out_step == 1
        if is_pixel and others and others[-1].continues(across):
            channels, across = across.size, others.pop()
        longest = max(axes, key=lambda axis: (axis.is_resampled, axis.out_size))
        longest = filtered[-1] if keeps_order and len(filtered) > 1 else longest
        if longest.is_resampled or 4 * across.out_size * channels < min(4 * SHORT_AXIS, longest.out_size):
            others, across, channels = [axis for axis in axes if axis is not longest], longest, 1
        down = max(reversed(others), key=lambda axis: axis.taps > 1, default=_NO_AXIS)
        return cls(tuple(axis for axis in others if axis is not down), down, across, channels)

    @property
    def filtered(self) -> list[Axis]:
        """The axes with several taps, in the order of the weights' axes and of a separable filter's passes."""
        return [axis for axis in (*self.outer, self.down, self.across) if axis.taps > 1 or axis.is_resampled]

    @property
    def planes(self) -> int:
        """How many planes the window covers."""
        return math.prod(axis.taps for axis in self.outer)


@dataclass(frozen=True)
class FilterWorkload:
    """What conditions, schedules and kernels see of a filter. Of its weights, it holds only what they have in common.

    Attributes:
        axes: They are in memory order.
        dtype: The type of the sums. Integer sums wrap, and uint16 ones are divided as a box's mean.
        structure: "dense", "separable" if the weights are an outer product, or "box" if they are also all equal.
        is_sequential: Whether a pass's result is rounded or padded anew before the next, so that no single window
            gives the same result.
        footprint: A byte for each weight, in the order of `axes`, which is 0 if it is no tap. None means all are.
        has_fill: Whether a constant border holds something other than 0.
        is_in_range: Whether every sum is known to lie from 0 to the largest integer of the result's type.
        precision: "high" rules out the FFT.
    """

    op: ClassVar[str] = "filter"

    axes: tuple[Axis, ...]
    data_dtype: np.dtype
    dtype: np.dtype
    out_dtype: np.dtype
    target: Target
    structure: str = "dense"
    is_sequential: bool = False
    footprint: bytes | None = None
    has_fill: bool = False
    is_in_range: bool = False
    precision: str = "default"

    @computed_once
    def roles(self) -> Roles:
        return Roles.of(self.axes, keeps_order=self.is_sequential or self.structure != "dense")

    def is_tap(self) -> Array:
        """Return which weights are taps, with an axis for each of `roles.filtered`."""
        own, wanted = [axis for axis in self.axes if axis.taps > 1], self.roles.filtered
        mask = np.frombuffer(self.footprint or b"\1" * self.terms, bool).reshape([axis.taps for axis in own])
        return mask.transpose([own.index(axis) for axis in wanted])

    @property
    def terms(self) -> int:
        """How many products an output has, if they are summed directly."""
        return sum(self.footprint) if self.footprint else math.prod(axis.taps for axis in self.axes)

    @property
    def outputs(self) -> int:
        return math.prod(axis.out_size for axis in self.axes)

    def __str__(self) -> str:
        size, taps = (tuple(getattr(axis, field) for axis in self.axes) for field in ("size", "taps"))
        return (
            f"filter on {self.target}: {self.data_dtype} {size} by a {self.structure} window {taps} "
            f"gives {self.out_dtype}, summed in {self.dtype}"
        )
