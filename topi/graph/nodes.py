"""Making a node: its shape and type come from the functions that serve eager calls."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from topi.core.conv_attributes import CONVOLUTIONS, ConvAttributes, conv_attributes
from topi.core.dtypes import check_addend, check_numeric
from topi.core.errors import Checking, ShapeError
from topi.core.families import FAMILIES
from topi.core.shapes.conv import ConvShape, conv_shape
from topi.core.tensor import Geometry
from topi.core.workload import conv_types
from topi.graph.expr import Expr
from topi.graph.shaping import SHAPING


def geometry_of(node: Expr) -> Geometry:
    return FAMILIES[node.op].geometry(node.op, tuple(each.shape for each in node.operands.values()), **node.attrs)


def attributes_of(node: Expr) -> ConvAttributes:
    return conv_attributes(node.op, **node.attrs)


def conv_shape_of(node: Expr) -> ConvShape:
    return conv_shape(attributes_of(node), node.operands["data"].shape, node.operands["weight"].shape)


def may_match(a: tuple, b: tuple) -> bool:
    return len(a) == len(b) and all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))


def _convolved(node: Expr) -> tuple[tuple, np.dtype]:
    attrs, found, operands = attributes_of(node), conv_shape_of(node), node.operands
    if attrs.quantization and found.out["C"]:
        attrs.quantization.check_weight(operands["weight"].dtype, found.out["C"])
    if attrs.quantization and "residual" in operands:
        raise TypeError("a quantised operator takes no residual, whose scale it could not know")
    sums, result = conv_types(attrs, operands["data"].dtype, operands["weight"].dtype)
    for name, shape in [("bias", (found.out["C"],)), ("residual", found.out_shape)]:
        if name in operands:
            if not may_match(operands[name].shape, shape):
                raise ShapeError(f"{name} has shape {operands[name].shape}, but must have shape {shape}")
            check_addend(name, operands[name].dtype, sums)
    return found.out_shape, result


def make(op: str, operands: Mapping[str, Expr], attrs: Mapping[str, Any]) -> Expr:
    draft, dtypes = Expr(op, (), np.dtype(bool), dict(operands), dict(attrs)), tuple(x.dtype for x in operands.values())
    with Checking(op):
        if op in CONVOLUTIONS:
            shape, dtype = _convolved(draft)
        elif op in FAMILIES:
            found = geometry_of(draft)
            shape, dtype = found.out.shape, FAMILIES[op].result_type(dtypes, found.details)
        else:
            shape, dtype = SHAPING[op](operands["data"].shape, **attrs).shape, np.dtype(attrs.get("dtype", dtypes[0]))
            check_numeric("the result", dtype)
    return Expr(op, shape, dtype, draft.operands, draft.attrs)


def remade(node: Expr, operands: Mapping[str, Expr], **changes: Any) -> Expr:
    """The node itself if nothing differs."""
    if not changes and list(operands.items()) == list(node.operands.items()):
        return node
    return make(node.op, operands, {**node.attrs, **changes})


def binary(op: str, a: Expr, b: Expr, **attrs: Any) -> Expr:
    return make(op, {"a": a, "b": b}, attrs)


def reshaped(data: Expr, *shape: int | None) -> Expr:
    newshape = tuple(-1 if extent is None else extent for extent in shape)
    return data if data.shape == shape else make("reshape", {"data": data}, {"newshape": newshape, "allowzero": True})


def as_activation(node: Expr) -> Any:
    """The `activation=` that does what an activation's node does."""
    parameters = node.attrs.get("parameters")
    return (node.op, *parameters) if parameters else node.op
