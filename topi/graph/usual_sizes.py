"""The usual inputs of a graph with unknown extents, for which its layout and its kernels are chosen.

A graph has one typical size, or else each of its layers has, and that decides how the weights are packed. Smaller sizes
fall into a few wide classes, in which a layer may run another kernel on the same packed weight. So a new size brings no
search and no packing, and its result does not depend on which sizes came before.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from topi.core.attributes import PartialShape, Shape
from topi.core.tensor import Tensor
from topi.core.window import Window
from topi.core.workload import Workload
from topi.graph.expr import Expr
from topi.graph.nodes import is_convolution
from topi.strategy.selection import Usual

# Each entry is the least extent of a class, and its usual one.
_BATCHES = (0, 1), (4, 8)
_SIDES = (0, 64), (112, 224), (1536, 4096), (16384, 65536)
_TYPICAL_SIDE = 224
# A layer that must be sized on its own is taken to have this many pixels along its unknown sides, or this many rows.
_LAYER_PIXELS, _LAYER_ROWS = 1024, 128
_FEW_PIXELS = 64  # Such a layer is small if it has fewer than this.
# These are a batch and a side in each class that images and sentences usually fall in, the commonest first.
COMMON_SIZES = (1, 224), (8, 224), (1, 64), (8, 64)

Declared = Mapping[str, PartialShape]
Shapes = Mapping[str, Shape]


def _usual(extent: float, classes: Sequence[tuple[int, int]]) -> int:
    return max(usual for least, usual in classes if least <= extent)


def _sides(declared: Declared, shape: PartialShape) -> list[int]:
    """Return the axes of an input's unknown sides. A vector has a value for each image if any input has a batch."""
    has_batch = any(len(each) > 1 and each[0] is None for each in declared.values())
    return [at for at, extent in enumerate(shape) if extent is None and (at or (len(shape) == 1 and not has_batch))]


def _filled(shape: PartialShape, sides: list[int], batch: int, side: int) -> Shape:
    return tuple(side if at in sides else batch if extent is None else extent for at, extent in enumerate(shape))


def shapes_with(declared: Declared, batch: int = 1, side: int = _TYPICAL_SIDE) -> Shapes:
    return {name: _filled(shape, _sides(declared, shape), batch, side) for name, shape in declared.items()}


def usual_shapes(declared: Declared, given: Shapes) -> Shapes:
    """Return the usual shapes in the class of the given ones."""
    shapes = {}
    for name, shape in declared.items():
        own, sides = given[name], _sides(declared, shape)
        side = math.prod(own[at] for at in sides) ** (1 / max(1, len(sides)))
        shapes[name] = _filled(shape, sides, _usual(own[0], _BATCHES) if own else 1, _usual(side, _SIDES))
    return shapes


def is_smaller(usual: Shapes, typical: Shapes) -> bool:
    """Return whether some input's images are smaller than the typical ones."""
    return any(
        math.prod(shape[1:] or shape) < math.prod(typical[name][1:] or typical[name]) for name, shape in usual.items()
    )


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


def on_its_own(workload: Workload, declared: PartialShape) -> Usual:
    """Return a typical size for one layer, whose result has this shape, in a graph that has no typical size."""
    small = workload if workload.batch * math.prod(workload.out_size) < _FEW_PIXELS else None
    if not workload.space:
        rows = _LAYER_ROWS if None in declared else workload.batch
        return Usual(_with_sizes(workload, rows, (), ()), small)
    unknown = {
        each.axis for each, extent in zip(workload.out_layout.dimensions, declared, strict=True) if extent is None
    }
    side, sizes = round(_LAYER_PIXELS ** (1 / max(1, len(unknown - {"N"})))), []
    for axis, window in zip(workload.space, workload.windows[-len(workload.space) :], strict=True):
        sizes.append(_resized(window, side) if axis in unknown else (window.size, window.out_size))
    return Usual(_with_sizes(workload, 1 if "N" in unknown else workload.batch, *zip(*sizes, strict=True)), small)


def _resized(window: Window, side: int) -> tuple[int, int]:
    """Return the inputs and the outputs of a window that has `side` positions. Whole strides keep its padding right."""
    steps = side - (window.size if window.transposed else window.out_size)
    inputs, outputs = (steps, steps * window.stride) if window.transposed else (steps * window.stride, steps)
    sizes = window.size + inputs, window.out_size + outputs
    return sizes if min(sizes) > 0 else (window.size, window.out_size)


def _with_sizes(workload: Workload, batch: int, in_size: Shape, out_size: Shape) -> Workload:
    resized = replace(workload, batch=batch, in_size=in_size, out_size=out_size, batch_shape=None)
    data, out = Tensor.of(resized.data_layout, resized.data_extents), Tensor.of(resized.out_layout, resized.out_extents)
    return replace(resized, data_shape=data.shape, out_shape=out.shape)
