"""Which passes run, and which layout they aim for."""

import math
from collections.abc import Mapping, Sequence

from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.layout import Layout
from topi.core.target import Target
from topi.graph.expr import Expr, in_order, rewritten
from topi.graph.folding import expand_broadcasts, fold_constants
from topi.graph.fusion import fuse
from topi.graph.layouts import alter_layouts
from topi.graph.nodes import attributes_of, binary, conv_shape_of, make, remade
from topi.graph.steps import workload_of
from topi.schedules import choice
from topi.schedules.cost import LAUNCH_CYCLES, TRANSPOSE_CYCLES_A_BYTE

# What stands in for an unknown height or width in an estimate.
_TYPICAL_EXTENT = 224


def _with_shapes(node: Expr, operands: dict[str, Expr], rewritten_graph: bool) -> Expr:
    residual = operands.get("residual")
    if residual and rewritten_graph and None in node.shape + node.operands["residual"].shape:
        plain = {name: operand for name, operand in operands.items() if name != "residual"}
        sums = remade(node, plain, activation=None)
        if sums.shape != residual.shape:  # it was fused from an addition, which turns out to broadcast
            attrs = attributes_of(node)
            sizes = {"C": conv_shape_of(sums).out["C"]}
            return binary(
                "add", sums, residual, layouts=attrs.out_layout, sizes=sizes, activation=node.attrs.get("activation")
            )
    return make(node.op, operands, node.attrs) if operands else node


def specialised(outputs: Sequence[Expr], shapes: Mapping[str, tuple], rewritten_graph: bool = True) -> dict[Expr, Expr]:
    """What each node becomes once the variables have these shapes."""

    def rule(node: Expr, operands: dict[str, Expr]) -> Expr:
        if node.op == "var":
            return Expr("var", shapes[node.attrs["name"]], node.dtype, attrs=node.attrs)
        return _with_shapes(node, operands, rewritten_graph)

    nodes = in_order(outputs)
    return dict(zip(nodes, rewritten(nodes, rule), strict=True))


def typical(outputs: Sequence[Expr]) -> dict[Expr, Expr] | None:
    """`specialised` for a batch of 1 and images of a usual size; None if the graph takes no such thing."""
    variables = [node for node in in_order(outputs) if node.op == "var"]
    shapes = {
        x.attrs["name"]: tuple(n if n is not None else _TYPICAL_EXTENT if at else 1 for at, n in enumerate(x.shape))
        for x in variables
    }
    try:
        return specialised(outputs, shapes)
    except ValueError:
        return None


def _cycles(outputs: Sequence[Expr], target: Target) -> float:
    """Of the convolutions and the transforms. The other operators take about as long in any layout."""
    cycles = 0.0
    for node in (typical(outputs) or {}).values():
        if node.op in CONVOLUTIONS:
            cycles += choice.best(workload_of(node, target)).cycles
        elif node.op == "layout_transform":
            cycles += math.prod(node.shape) * node.dtype.itemsize * TRANSPOSE_CYCLES_A_BYTE + LAUNCH_CYCLES
    return cycles


def optimised(outputs: Sequence[Expr], level: int, layout: Layout | None, target: Target) -> list[Expr]:
    if level == 0:
        return list(outputs)
    outputs = expand_broadcasts(fold_constants(outputs))
    if level >= 2:
        outputs = fuse(outputs)
    if layout:
        forced = {"".join(sorted(layout.primal_axes)): layout}
        return fold_constants(alter_layouts(outputs, lambda space: forced.get("".join(sorted("NC" + space)))))
    if level < 3:
        return list(outputs)
    if not any(node.op in CONVOLUTIONS for node in in_order(outputs)):
        return fold_constants(alter_layouts(outputs, lambda _: None))
    options = [
        fold_constants(alter_layouts(outputs, wanted))
        for wanted in (lambda space: Layout(f"N{space}C") if space else None, lambda _: None)
    ]
    return min(options, key=lambda option: _cycles(option, target))
