"""The operators that only graphs have, since NumPy serves arrays."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from topi.core import attributes
from topi.core.arrays import Array
from topi.core.attributes import PartialShape
from topi.core.errors import ShapeError

_ANY = 2**63


class Shaped(NamedTuple):
    shape: PartialShape
    view: Callable[[Array], Array] | None = None  # of the data, which is then copied; None for a reshape


def _items(value: Any) -> list[Any]:
    return list(value) if attributes.is_sequence(value) else [value]


def positions(name: str, value: Any, rank: int) -> list[int]:
    found = [attributes.integer(name, each, -rank, rank - 1) % rank for each in _items(value)]
    if len(set(found)) < len(found):
        raise ValueError(f"{name} {value!r} names an axis twice")
    return found


def _product(extents: PartialShape) -> int | None:
    return 0 if 0 in extents else None if None in extents else math.prod(extents)  # type: ignore[arg-type]


def reshape(shape: PartialShape, newshape: Any, allowzero: bool = False) -> Shaped:
    wanted = [-1 if n is None else attributes.integer("newshape", n, -1, _ANY) for n in _items(newshape)]
    mismatch = ShapeError(f"data {shape} cannot take the shape {tuple(wanted)}")
    copied = [at for at, extent in enumerate(wanted) if extent == 0 and not allowzero]
    if wanted.count(-1) > 1 or any(at >= len(shape) for at in copied):
        raise mismatch
    cells = _product(tuple(extent for at, extent in enumerate(shape) if at not in copied))
    given = math.prod(extent for at, extent in enumerate(wanted) if extent != -1 and at not in copied)
    if cells is not None and ((not given or cells % given) if -1 in wanted else cells != given and 0 not in shape):
        raise mismatch
    rest = None if cells is None else cells // (given or 1)
    out = tuple(shape[at] if at in copied else rest if extent == -1 else extent for at, extent in enumerate(wanted))
    if len({_product(out), _product(shape)} - {None}) > 1:
        raise mismatch
    return Shaped(out)


def flatten(shape: PartialShape, axis: Any) -> Shaped:
    axis = attributes.integer("axis", axis, -len(shape), len(shape))
    return Shaped((_product(shape[:axis]), _product(shape[axis:])))


def squeeze(shape: PartialShape, axis: Any) -> Shaped:
    dropped = positions("axis", axis, len(shape))
    if wrong := [at for at in dropped if shape[at] not in (1, None)]:
        raise ShapeError(f"axis {wrong[0]} of data {shape} is not 1")
    return Shaped(tuple(extent for at, extent in enumerate(shape) if at not in dropped))


def expand_dims(shape: PartialShape, axis: Any) -> Shaped:
    rank, extents = len(shape) + len(_items(axis)), iter(shape)
    added = positions("axis", axis, rank)
    return Shaped(tuple(1 if at in added else next(extents) for at in range(rank)))


def transpose(shape: PartialShape, axes: Any) -> Shaped:
    order = positions("axes", axes, len(shape))
    if len(order) != len(shape):
        raise ShapeError(f"axes {axes!r} must name each of the {len(shape)} axes of data {shape}")
    return Shaped(tuple(shape[at] for at in order), lambda data: data.transpose(order))


def slices(rank: int, begin: Any, end: Any, strides: Any, axes: Any) -> dict[int, slice]:
    begin, end = _items(begin), _items(end)
    strides, axes = (
        [1] * len(begin) if strides is None else _items(strides),
        range(len(begin)) if axes is None else axes,
    )
    if not len(begin) == len(end) == len(strides) == len(_items(axes)):
        raise ValueError("begin, end, strides and axes must have one length")
    bounds = [
        [None if n is None else attributes.integer(name, n, -_ANY, _ANY) for n in values]
        for name, values in [("begin", begin), ("end", end), ("strides", strides)]
    ]
    if 0 in bounds[2]:
        raise ValueError("a stride must not be 0")
    return dict(zip(positions("axes", axes, rank), map(slice, *bounds), strict=True))


def strided_slice(shape: PartialShape, **bounds: Any) -> Shaped:
    given = slices(len(shape), **bounds)
    index: Any = [given.get(at, slice(None)) for at in range(len(shape))]
    extents = (None if extent is None else len(range(extent)[own]) for extent, own in zip(shape, index, strict=True))
    return Shaped(tuple(extents), itemgetter((*index, ...)))


def cast(shape: PartialShape, dtype: Any) -> Shaped:
    return Shaped(shape, lambda data: data)


SHAPING: dict[str, Callable[..., Shaped]] = {
    "reshape": reshape,
    "flatten": flatten,
    "squeeze": squeeze,
    "expand_dims": expand_dims,
    "transpose": transpose,
    "slice": strided_slice,
    "cast": cast,
}
RESHAPES = ("reshape", "flatten", "squeeze", "expand_dims")
