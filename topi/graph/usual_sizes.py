"""The usual inputs of a graph with unknown extents, for which its layout and its kernels are chosen.

A graph has one typical size, which decides how every weight is packed. Smaller sizes fall into a few wide classes, and
a layer may run another kernel on the same packed weight in each. So a new size brings no search and no packing, and its
result does not depend on which sizes came before.
"""

import math
from collections.abc import Callable, Mapping, Sequence

from topi.core.attributes import PartialShape, Shape
from topi.graph.expr import Expr
from topi.graph.nodes import is_convolution

# Each entry is the least extent of a class, and its usual one.
_BATCHES = (0, 1), (4, 8)
_SIDES = (0, 64), (112, 224), (1536, 4096), (16384, 65536)
_TYPICAL_SIDE = 224
# These are a batch and a side in each class that images and sentences usually fall in, the commonest first.
COMMON_SIZES = (1, 224), (8, 224), (1, 64), (8, 64)

Declared = Mapping[str, PartialShape]
Shapes = dict[str, Shape]


def _usual(extent: float, classes: Sequence[tuple[int, int]]) -> int:
    return max(usual for least, usual in classes if least <= extent)


def shapes_with(declared: Declared, batch: int = 1, side: int = _TYPICAL_SIDE) -> Shapes:
    """Fill in the unknown extents. A vector has no batch."""
    return {
        name: tuple(
            (side if at or len(shape) == 1 else batch) if each is None else each for at, each in enumerate(shape)
        )
        for name, shape in declared.items()
    }


def usual_shapes(declared: Declared, given: Mapping[str, Shape]) -> Shapes:
    """Return the usual shapes in the class of the given ones."""
    shapes: Shapes = {}
    for name, shape in declared.items():
        own = given[name]
        sides = [own[at] for at, extent in enumerate(shape) if (at or len(shape) == 1) and extent is None]
        side = _usual(math.prod(sides) ** (1 / max(1, len(sides))), _SIDES)
        shapes |= shapes_with({name: shape}, _usual(own[0], _BATCHES) if own else 1, side)
    return shapes


def is_smaller(usual: Shapes, typical: Mapping[str, Shape]) -> bool:
    """Return whether some input's images are smaller than the typical ones."""
    return any(
        math.prod(shape[1:] or shape) < math.prod(typical[name][1:] or typical[name]) for name, shape in usual.items()
    )


def with_last_side_unknown(declared: Declared, given: Mapping[str, Shape]) -> Declared:
    """Fix each input's unknown sides as given, but for the last. Text recognisers, for one, take only one height."""

    def fixed(shape: PartialShape, own: Shape) -> PartialShape:
        last = max((at for at, extent in enumerate(shape) if extent is None), default=0)
        return tuple(own[at] if 0 < at < last else extent for at, extent in enumerate(shape))

    return {name: fixed(shape, given[name]) for name, shape in declared.items()}


def _has_shrunk_away(nodes: Mapping[Expr, Expr]) -> bool:
    """Return whether the unknown sides of some convolution's result have all come down to a single element."""
    layers = ((node, known) for node, known in nodes.items() if is_convolution(node) and node.op != "dense")
    sides = ({own for each, own in zip(a.shape[1:], b.shape[1:], strict=True) if each is None} for a, b in layers)
    return {1} in sides


def typical_nodes(declared: Declared, specialise: Callable[[Shapes], dict[Expr, Expr]]) -> tuple[Shapes, list[Expr]]:
    """Return the graph's typical inputs, and its nodes for those. `specialise` gives none if it cannot take them.

    A few hundred elements suit a picture or a sentence, but a waveform needs thousands to reach the last layer.
    """
    trials = ((side, specialise(shapes_with(declared, side=side))) for _, side in _SIDES[1:])
    side, nodes = next(((side, nodes) for side, nodes in trials if nodes and not _has_shrunk_away(nodes)), (0, {}))
    shapes, batched, typical = shapes_with(declared, side=side), shapes_with(declared, 8, side), list(nodes.values())
    # The packing of a single row would be slow on a batch, and that of a batch serves a single row well.
    if batched != shapes and any(node.op == "dense" and math.prod(node.shape[:-1]) == 1 for node in typical):
        typical += [node for node in specialise(batched).values() if node.op == "dense"]
    return shapes, typical
