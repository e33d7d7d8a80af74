"""The passes that compute constants, and that turn some operators into others that fuse better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from topi.core.target import Target, check_runnable
from topi.graph.expr import Expr, adopt_const, make
from topi.graph.nodes import binary, conv_attributes_of, formula_node, geometry_of, rebuild, reshaped
from topi.graph.shaping import RESHAPES
from topi.graph.steps import Planner
from topi.graph.walks import rewrite
from topi.host.capacity import check_room
from topi.lang.formulas import FORMULAS
from topi.strategy.operators import DEFINED
from topi.strategy.registry import has_registered_rows

_NEVER_FOLDED = ("random", "subgraph")


def fold(node: Expr) -> Expr:
    """Return the node's value as a constant if all its operands are constants, and otherwise the node."""
    if (
        not node.operands
        or node.op in _NEVER_FOLDED
        or any(operand.op != "const" for operand in node.operands.values())
    ):
        return node
    node = make(node.op, node.operands, node.attrs)  # Kernels trust a shape, and anyone can write an Expr.
    if node.op in RESHAPES:
        return adopt_const(node.operands["data"].attrs["value"].reshape(node.shape))
    if node.op in DEFINED and len(geometry_of(node).outs) > 1:  # Its "result" nodes need to know the operator.
        return node
    check_runnable(Target())
    check_room(f"the result of {node.op}", node.shape, node.dtype)
    out = np.empty(node.shape, node.dtype)
    if out.size:
        step = Planner(Target()).step(node)
        step.run(*[each.attrs["value"] if each else None for each in step.operands], out)
    return adopt_const(out)


def fold_constants(outputs: Sequence[Expr]) -> list[Expr]:
    return rewrite(outputs, lambda node, operands: fold(rebuild(node, operands)))


def as_arithmetic(node: Expr, operands: dict[str, Expr]) -> Expr:
    """Turn `bias_add` and `prelu` into broadcasts, and a constant `batch_norm` into a scale and a shift."""
    node = rebuild(node, operands)
    if node.op not in ("bias_add", "prelu", "batch_norm"):
        return node
    geometry = geometry_of(node)
    tensor, vector = geometry.inputs[:2]
    data, *vectors = operands.values()
    if tensor.layout.subordinate_axes or None in vectors[0].shape or None in vector.logical:
        return node
    if not vector.logical:  # A single slope broadcasts as it is.
        return node
    later_axes = len(data.shape) - 1 - tensor.layout.index_of(vector.layout.name)
    shape = (*vector.logical, *[1] * later_axes)
    activation = {name: value for name, value in node.attrs.items() if name == "activation"}
    if node.op == "bias_add":
        return binary("add", data, fold(reshaped(vectors[0], *shape)), **activation)
    if node.op == "prelu":
        slopes = fold(reshaped(vectors[0], *shape))
        return formula_node(FORMULAS[node.op], [data, slopes]) if slopes.dtype == data.dtype == node.dtype else node
    if data.dtype not in (np.float32, np.float64) or any(each.op != "const" for each in vectors):
        return node
    gamma, beta, mean, variance = (each.attrs["value"].astype(np.float64).reshape(shape) for each in vectors)
    with np.errstate(all="ignore"):
        scale = (gamma if geometry.details.scale else 1) / np.sqrt(variance + geometry.details.epsilon)
        shift = (beta if geometry.details.center else 0) - mean * scale
        scale, shift = scale.astype(data.dtype), shift.astype(data.dtype)
    if not np.isfinite([scale, shift]).all():
        return node
    return binary("add", binary("multiply", data, adopt_const(scale)), adopt_const(shift), **activation)


def as_dense(node: Expr, operands: dict[str, Expr]) -> Expr:
    """Turn a product with one constant matrix into `dense`, which packs it once, and has an epilogue."""
    node = rebuild(node, operands)
    if node.op != "matmul" or operands["b"].op != "const":
        return node
    data, weight = operands["a"], operands["b"]
    is_one_matrix = len(weight.shape) > 1 and all(weight.shape) and set(weight.shape[:-2]) <= {1}
    if not is_one_matrix or len(weight.shape) > max(2, len(data.shape)) or has_registered_rows(node.op):
        return node
    matrix = fold(reshaped(weight, *weight.shape[-2:]))
    return make("dense", {"data": data, "weight": matrix}, {**node.attrs, "kernel_layout": "IO"})


def as_padding(node: Expr, operands: dict[str, Expr]) -> Expr:
    """Turn a `pad` of a convolution's spatial axes into that convolution's own padding."""
    node = rebuild(node, operands)
    if node.op not in ("conv1d", "conv2d", "conv3d") or (pad := operands["data"]).op != "pad":
        return node
    attrs, geometry, data = conv_attributes_of(node), geometry_of(pad), pad.operands["data"]
    mode, [tensor] = geometry.details.pad_mode, geometry.inputs
    is_plain = not (attrs.data_layout.subordinate_axes or tensor.layout.subordinate_axes or attrs.sizes)
    if not is_plain or 0 in data.shape or has_registered_rows(node.op) or has_registered_rows(pad.op):
        return node
    own: Any = (0,) * 2 * len(attrs.space) if attrs.padding == "VALID" else attrs.padding
    by_position = map(geometry.axis_attrs["pad_width"].get, tensor.layout.primal_axes)
    widths: Any = dict(zip(attrs.data_layout.primal_axes, by_position, strict=True))
    # Two paddings add up only if both are zeros.
    can_add = not isinstance(own, str) and (not any(own) or mode == attrs.padding_mode == "constant")
    if not can_add or any((*widths["N"], *widths["C"])) or (mode == "constant" and geometry.details.pad_value != 0):
        return node
    padding = np.add(own, [widths[axis][end] for end in (0, 1) for axis in attrs.space]).tolist()
    return rebuild(node, {**operands, "data": data}, padding=padding, padding_mode=mode)
