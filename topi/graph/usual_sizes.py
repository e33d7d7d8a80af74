"""The usual inputs of a graph with unknown extents, for which its layout and its kernels are chosen.

Sizes fall into a few wide classes, each with one usual size. So a new size brings no search, no compiling and no
packing, and its result does not depend on which sizes came before.
"""

import math
from collections.abc import Mapping, Sequence

from topi.core.attributes import PartialShape, Shape

# Each entry is the least extent of a class, and its usual one.
_BATCHES = (0, 1), (4, 8)
_SIDES = (0, 64), (112, 224), (1536, 4096), (16384, 65536)
_TYPICAL_SIDE = 224
# These are a batch and a side in each class that images and sentences usually fall in, the commonest first.
COMMON_SIZES = (1, 224), (8, 224), (1, 64), (8, 64)


def _usual(extent: float, classes: Sequence[tuple[int, int]]) -> int:
    return max(usual for least, usual in classes if least <= extent)


def usual_shapes(
    declared: Mapping[str, PartialShape], given: Mapping[str, Shape] | None = None, *, any_batch: bool = False
) -> dict[str, Shape]:
    """Return the usual shapes in the class of the given ones, or else those of one image of a typical size.

    With `any_batch`, all batches are in the class of a single image.
    """
    shapes, batches = {}, _BATCHES[:1] if any_batch else _BATCHES
    for name, shape in declared.items():
        own = given[name] if given else (1, *[_TYPICAL_SIDE] * len(shape))
        sides = [own[at] for at, extent in enumerate(shape) if at and extent is None]
        side = _usual(math.prod(sides) ** (1 / max(1, len(sides))), _SIDES)
        # A vector has no batch.
        first = _usual(own[0], batches if len(shape) > 1 else _SIDES) if shape else 0
        shapes[name] = tuple((side if at else first) if extent is None else extent for at, extent in enumerate(shape))
    return shapes
