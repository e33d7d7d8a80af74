"""Putting a weight in the order that a kernel reads it. A packing does not depend on the image."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from topi.core.arrays import Array, is_dense
from topi.core.encoding import weight_shifts
from topi.core.layout import Layout
from topi.core.window import Window
from topi.core.workload import Workload
from topi.kernels.relayout import relayout
from topi.runtime.memory import aligned_empty


class Packing(Protocol):
    """Equal packings give equal arrays, so a prepared operator makes each once."""

    def __call__(self, workload: Workload, weight: Array) -> Array: ...


def by_group(workload: Workload, weight: Array) -> Array:
    """The weight as (groups, outputs a group, inputs a group, *kernel_size); a view unless it is blocked."""
    layout, plain = workload.kernel_layout, "OI" + workload.space
    if layout.subordinate_axes:
        weight = relayout(weight, layout, Layout(plain), workload.weight_extents, workload.target)
    else:
        weight = weight.transpose([layout.index_of(axis) for axis in plain])
    outputs, inputs = workload.group_outputs, workload.group_inputs
    if workload.transposed:
        return weight.swapaxes(0, 1).reshape(workload.groups, inputs, outputs, *workload.kernel_size).swapaxes(1, 2)
    return weight.reshape(workload.groups, outputs, inputs, *workload.kernel_size)


def _repack(workload: Workload, weight: Array, blocks: str) -> Array:
    """The weight in the layout G, O, I, the spatial axes and then `blocks`, in the type of the sums."""
    axes = "OI" + workload.space
    layout = workload.kernel_layout
    if workload.groups > 1:
        weight, axes = by_group(workload, weight), "G" + axes
        layout = Layout(axes)
    if layout == axes + blocks and weight.dtype == workload.dtype and is_dense(weight):
        return weight
    extents = dict(zip(axes, weight.shape, strict=True)) if workload.groups > 1 else workload.weight_extents
    return relayout(weight, layout, Layout(axes + blocks), extents, workload.target, workload.dtype)


def _held(workload: Workload, weight: Array, dtype: np.dtype) -> Array:
    """`by_group`, with 8-bit weights shifted to fit the type that holds them."""
    filters = by_group(workload, weight)
    if not workload.eight_bit or not (shifts := weight_shifts(workload, dtype)).any():
        return filters
    return (filters + shifts.astype(np.int16).reshape(filters.shape[:2] + (1,) * (filters.ndim - 2))).astype(dtype)


@dataclass(frozen=True)
class PanelPacking:
    """For each group, `OIHW{depth}i{width}o`; with words of `pack` channels, `OIHW{depth}i{width}o{pack}i`."""

    depth: int
    width: int
    pack: int
    dtype: np.dtype

    def __call__(self, workload: Workload, weight: Array) -> Array:
        blocks = f"{self.depth}i{self.width}o"
        if not workload.eight_bit:
            return _repack(workload, weight, blocks)
        filters, axes = _held(workload, weight, self.dtype), "GOI" + workload.space
        extents = dict(zip(axes, filters.shape, strict=True))
        return relayout(
            filters, Layout(axes), Layout(f"{axes}{blocks}{self.pack}i"), extents, workload.target, self.dtype
        )


@dataclass(frozen=True)
class GroupPacking:
    """(panels, taps, words a group, width, pack), for panels that start at these output channels."""

    starts: tuple[int, ...]
    width: int
    pack: int
    dtype: np.dtype

    def __call__(self, workload: Workload, weight: Array) -> Array:
        filters = _held(workload, weight, self.dtype).reshape(workload.out_channels, -1, self.pack, workload.taps)
        channels = np.minimum(np.add.outer(self.starts, np.arange(self.width)), workload.out_channels - 1)
        arranged = filters[channels].transpose(0, 4, 2, 1, 3)
        packed = aligned_empty(arranged.shape, self.dtype)
        np.copyto(packed, arranged, casting="unsafe")
        return packed


@dataclass(frozen=True)
class FilterPacking:
    """`OIHW`; in a transposed convolution, each filter holds one such run for each stride phase."""

    def __call__(self, workload: Workload, weight: Array) -> Array:
        filters = _repack(workload, weight, "")
        if not workload.transposed or len(phases := list(phase_taps(workload.windows))) == 1:
            return filters
        filters = filters.reshape(workload.out_channels, -1, *[window.kernel for window in workload.windows])
        every = range(workload.out_channels), range(workload.group_inputs)
        runs = [filters[np.ix_(*every, *taps)].reshape(len(filters), -1) for taps in phases]
        return np.ascontiguousarray(np.concatenate(runs, axis=1))


def phase_taps(windows: Sequence[Window]) -> Iterator[tuple[tuple[int, ...], ...]]:
    """The sets of taps that meet in one output, as the taps along each axis."""
    per_axis = []
    for window in windows:
        sets: dict[int, list[int]] = {}
        for tap in range(window.kernel):
            sets.setdefault(tap * window.dilation % window.stride if window.transposed else 0, []).append(tap)
        per_axis.append([tuple(taps) for taps in sets.values()])
    return itertools.product(*per_axis)
