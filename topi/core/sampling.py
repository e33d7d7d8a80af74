"""Which inputs each output of a pooling or a resize combines, along one axis."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from topi.core.arrays import Array


class Taps(NamedTuple):
    """For each output: `counts` inputs from `first`, a step apart.

    `factors` has two columns: an average's divisor and nothing, or the weights of an interpolation.
    """

    first: Array
    counts: Array
    factors: Array


def _averaging(first: Array, counts: Array, divisors: Array) -> Taps:
    return Taps(first, counts, np.stack([np.maximum(divisors, 1), 0 * divisors], axis=1))


class Sliding(NamedTuple):
    size: int = 1
    out_size: int = 1
    kernel: int = 1
    stride: int = 1
    step: int = 1
    padding: tuple[int, int] = (0, 0)
    counts_padding: bool = False

    @property
    def most_taps(self) -> int:
        return min(self.kernel, (self.size - 1) // self.step + 1)

    def taps(self, outputs: Array) -> Taps:
        starts = outputs * self.stride - self.padding[0]

        def taps_before(end: int) -> Array:
            return np.clip(-((starts - end) // self.step), 0, self.kernel)

        skipped = taps_before(0)
        counts = taps_before(self.size) - skipped
        first = np.clip(starts + skipped * self.step, 0, self.size - 1)
        return _averaging(first, counts, taps_before(self.size + self.padding[1]) if self.counts_padding else counts)


class Adaptive(NamedTuple):
    """Output o covers floor(o * size / out_size) up to ceil((o + 1) * size / out_size)."""

    size: int
    out_size: int
    step: int = 1

    @property
    def most_taps(self) -> int:
        return min(self.size, self.size // self.out_size + 2)

    def taps(self, outputs: Array) -> Taps:
        first = outputs * self.size // self.out_size
        counts = -(-(outputs + 1) * self.size // self.out_size) - first
        return _averaging(first, counts, counts)


class Interpolating(NamedTuple):
    """Output o lies at slope * o + intercept. Positions are exact, so a tie is never rounded by chance."""

    size: int
    out_size: int
    slope: Fraction
    intercept: Fraction
    rounding: str  # to the nearest input; empty for a linear interpolation
    step: int = 1

    @property
    def most_taps(self) -> int:
        return 1 if self.rounding else 2

    def taps(self, outputs: Array) -> Taps:
        unit = 2 * math.lcm(self.slope.denominator, self.intercept.denominator)
        fits = unit * (self.size + 2 + abs(self.intercept) + self.slope * self.out_size) < 2**62
        positions = outputs.astype(np.int64 if fits else object) * int(self.slope * unit) + int(self.intercept * unit)
        positions = np.clip(positions, 0, (self.size - 1) * unit)
        if self.rounding:
            lift = {"floor": 0, "ceil": unit - 1, "round_prefer_floor": unit // 2 - 1, "round_prefer_ceil": unit // 2}
            positions = (positions + lift[self.rounding]) // unit * unit
        beyond = (positions % unit / unit).astype(float)
        return Taps((positions // unit).astype(np.int64), 1 + (beyond > 0), np.stack([1 - beyond, beyond], axis=1))


Sampler = Sliding | Adaptive | Interpolating
