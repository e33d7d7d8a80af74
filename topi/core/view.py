"""Where a tensor's elements lie in memory, by logical axis."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.layout import Layout


class Digit(NamedTuple):
    """Adding `place` to an index along `axis` moves `stride` elements."""

    axis: str
    place: int
    stride: int


class View(NamedTuple):
    """A layout with its strides. Each axis's digits come most significant first."""

    digits: tuple[Digit, ...]
    start: int = 0

    @classmethod
    def of(cls, layout: Layout, shape: Sequence[int], strides: Sequence[int] | None = None) -> "View":
        """The view of an array, which is C-contiguous unless `strides` (in elements) are given."""
        if strides is None:
            strides = [1] * len(shape)
            for position in range(len(shape) - 1, 0, -1):
                strides[position - 1] = strides[position] * shape[position]
        digits = [
            Digit(dim.axis, dim.place, stride)
            for dim, stride in zip(layout.dimensions, strides, strict=True)
            if dim.factor != 1
        ]
        kept: list[Digit] = []
        for digit in sorted(digits, key=lambda digit: (digit.axis, -digit.place)):
            outer = kept[-1] if kept else None
            if outer and outer.axis == digit.axis and outer.stride * digit.place == digit.stride * outer.place:
                kept.pop()  # blocks that lie one after another are no blocks at all
            kept.append(digit)
        return cls(tuple(kept))

    def along(self, axis: str) -> list[Digit]:
        return [digit for digit in self.digits if digit.axis == axis]

    def offset(self, axis: str, index: Any) -> Any:
        """What `index` along `axis` adds to an element's position."""
        offset = 0
        for digit in self.along(axis):
            count, index = divmod(index, digit.place)
            offset += count * digit.stride
        return offset

    def offsets(self, axis: str, count: int) -> Array:
        return self.offset(axis, np.arange(count, dtype=np.int64))

    def step(self, axis: str) -> int:
        """The distance between neighbours in an innermost block; 0 for an axis that the view lacks."""
        return self.offset(axis, 1)

    def block(self, axis: str) -> int | None:
        """The extent of the innermost block; None if the axis has none."""
        digits = self.along(axis)
        return digits[-2].place if len(digits) > 1 else None

    def sampled(self, axis: str, step: int) -> "View":
        """The view of every `step`-th index along an axis that is not blocked."""
        digits = (d._replace(stride=d.stride * step) if d.axis == axis else d for d in self.digits)
        return self._replace(digits=tuple(digits))

    def spread(self, axis: str, block: int, room: int) -> "View":
        """Gives each `block` of indices along an axis that is not blocked the room of `room`."""
        step, others = self.step(axis), [digit for digit in self.digits if digit.axis != axis]
        inner = [Digit(axis, 1, step)] * (block > 1)
        return self._replace(digits=(*others, Digit(axis, block, room * step), *inner))

    def in_words(self, axis: str, pack: int) -> "View | None":
        """The view whose element is `pack` neighbours along `axis`; None if they are not evenly laid out."""
        if pack == 1:
            return self
        words = []
        for digit in self.digits:
            if digit.axis == axis and digit.place == digit.stride == 1:
                words.append(digit)
            elif digit.stride % pack or (digit.axis == axis and digit.place % pack):
                return None
            else:
                words.append(
                    Digit(digit.axis, digit.place // (pack if digit.axis == axis else 1), digit.stride // pack)
                )
        # A block of one word is no block: its inner digit is always 0.
        if any(digit.axis == axis and digit.place == pack for digit in self.digits):
            words.remove(Digit(axis, 1, 1))
        return View(tuple(words), self.start // pack)

    def moved(self, origin: Mapping[str, int]) -> "View":
        """The view that starts at `origin`, whose indices must be multiples of their axes' blocks."""
        return self._replace(start=self.start + sum(self.offset(*index) for index in origin.items()))
