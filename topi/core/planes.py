"""How one axis of the input is laid out so that neighbouring outputs read neighbouring cells."""

import itertools
from typing import NamedTuple

from topi.core.view import View
from topi.core.window import Span, Window


class Planes(NamedTuple):
    """Cell i of plane p holds input `origins[p] + i * in_step`. The `phases` are alike, and share them."""

    phases: tuple[Span, ...]
    origins: tuple[int, ...]
    cells: dict[int, tuple[int, int]]  # for a tap's position: its plane, and the first output's cell
    halo: int  # the cells that a plane needs beyond one for each output


def planes_of(window: Window, unfold: bool) -> list[Planes]:
    """Taps that are a multiple of the stride apart share a plane, unless `unfold` gives each its own."""
    alike = itertools.groupby(window.phases(), lambda span: (span.length, span.out_step))
    return [_planes(tuple(spans), unfold) for _, spans in alike]


def _planes(phases: tuple[Span, ...], unfold: bool) -> Planes:
    step = phases[0].in_step
    origins: dict[int, tuple[int, int]] = {}
    cells = {}
    for position in sorted({position for phase in phases for _, position in phase.taps}):
        plane, origin = origins.setdefault(position if unfold else position % step, (len(origins), position))
        cells[position] = plane, (position - origin) // step
    halo = max((cell for _, cell in cells.values()), default=0)
    return Planes(phases, tuple(origin for _, origin in origins.values()), cells, halo)


def as_one_row(windows: tuple[Window, ...], data: View, out: View) -> tuple[Window, ...]:
    """A 1x1 convolution that skips no pixel sees a dense image as one long row."""
    depth, height, width = windows
    unit = all(w.kernel == w.stride == 1 and w.before == 0 and w.size == w.out_size for w in (height, width))
    if unit and all(view.step("H") == width.size * view.step("W") for view in (data, out)):
        return depth, Window(), Window(size=height.size * width.size, out_size=height.size * width.size)
    return windows
