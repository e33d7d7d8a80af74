"""How one axis of the input is laid out so that neighbouring outputs read neighbouring cells."""

from typing import NamedTuple

from topi.core.window import Span


class Planes(NamedTuple):
    """Cell i of plane p holds input `origins[p] + i * span.in_step`."""

    origins: tuple[int, ...]
    taps: tuple[tuple[int, int], ...]  # for each of the span's taps: its plane, and the first output's cell
    halo: int  # the cells that a plane needs beyond one for each output


def planes_of(span: Span, unfold: bool) -> Planes:
    """Taps that are a multiple of the stride apart share a plane, unless `unfold` gives each its own."""
    positions = [position for _, position in span.taps]
    keys = [position if unfold else position % span.in_step for position in positions]
    origins: dict[int, int] = {}
    for key, position in zip(keys, positions, strict=True):
        origins[key] = min(position, origins.get(key, position))
    index = {key: plane for plane, key in enumerate(origins)}
    taps = tuple((index[key], (at - origins[key]) // span.in_step) for key, at in zip(keys, positions, strict=True))
    return Planes(tuple(origins.values()), taps, max((cell for _, cell in taps), default=0))
