"""The pass that moves scales, biases, residuals and activations into the operator before them."""

from collections.abc import Sequence

import numpy as np

from topi.core.activation import is_exact, parse_activation
from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.dtypes import sum_types
from topi.core.shapes.elementwise import ACTIVATIONS, BINARY
from topi.graph.expr import Expr, owning, rewritten, use_counts
from topi.graph.folding import folded
from topi.graph.nodes import as_activation, attributes_of, binary, conv_shape_of, may_match, remade, reshaped


def _is_open(conv: Expr) -> bool:
    """Whether it is a float convolution whose result is its plain sums, in a layout with no spare lanes."""
    if conv.op not in CONVOLUTIONS or conv.attrs.get("activation") or conv.dtype not in (np.float32, np.float64):
        return False
    sums, _ = sum_types(conv.operands["data"].dtype, conv.operands["weight"].dtype, None)
    return sums == conv.dtype and not attributes_of(conv).out_layout.subordinate_axes


def _by_channel(conv: Expr, operand: Expr) -> Expr | None:
    """The operand as a vector, if it has one value for each output channel, or one constant for all."""
    axis = attributes_of(conv).out_layout.index_of("C")
    channels, shape = conv.shape[axis], (1,) * (len(conv.shape) - len(operand.shape)) + operand.shape
    if channels is None or len(shape) > len(conv.shape) or any(n != 1 for at, n in enumerate(shape) if at != axis):
        return None
    if operand.op == "const":
        return owning(np.broadcast_to(operand.attrs["value"].ravel(), channels).astype(conv.dtype))
    return reshaped(operand, channels) if shape[axis] == channels and operand.dtype == conv.dtype else None


def _with(conv: Expr, **operands: Expr) -> Expr:
    given = {**conv.operands, **operands}
    return remade(conv, {name: given[name] for name in ("data", "weight", "bias", "residual") if name in given})


def _scaled(conv: Expr, scale: Expr) -> Expr | None:
    weight, bias, attrs = conv.operands["weight"], conv.operands.get("bias"), attributes_of(conv)
    if {weight.op, scale.op, (bias or scale).op} != {"const"} or "residual" in conv.operands:
        return None
    factors, found, layout = scale.attrs["value"], conv_shape_of(conv).filter, attrs.kernel_layout
    if layout.subordinate_axes or found.multiplier_form or not np.isfinite(factors).all():
        return None
    by_output_and_input = factors[:, np.newaxis]
    if attrs.transposed:
        by_output_and_input = factors.reshape(attrs.groups, -1).repeat(found.in_channels // attrs.groups, axis=0).T  # type: ignore[operator]
    spread = by_output_and_input.reshape(by_output_and_input.shape + (1,) * len(attrs.space))
    spread = spread.transpose([("OI" + attrs.space).index(axis) for axis in layout.primal_axes])
    changes = {"weight": owning(np.multiply(weight.attrs["value"], spread, dtype=conv.dtype, order="C"))}
    return _with(
        conv, **changes, **({"bias": owning((bias.attrs["value"] * factors).astype(conv.dtype))} if bias else {})
    )


def _absorbed(op: str, conv: Expr, operand: Expr, is_left: bool) -> Expr | None:
    vector = _by_channel(conv, operand)
    if vector and op == "multiply":
        return _scaled(conv, vector)
    if vector and vector.op == "const" and op == "subtract" and is_left:
        op, vector = "add", owning(-vector.attrs["value"])
    if op != "add":
        return None
    if vector:
        bias = conv.operands.get("bias")
        return _with(conv, bias=folded(binary("add", bias, vector)) if bias else vector)
    if "residual" not in conv.operands and operand.dtype == conv.dtype and may_match(operand.shape, conv.shape):
        return _with(conv, residual=operand)
    return None


def _activated(producer: Expr, activation: object) -> Expr | None:
    if producer.attrs.get("activation") or not is_exact(parse_activation(activation), producer.dtype):
        return None
    plain = producer.op in BINARY and not producer.attrs.get("layouts") and producer.dtype != np.float16
    return remade(producer, producer.operands, activation=activation) if plain or _is_open(producer) else None


def fuse(outputs: Sequence[Expr]) -> list[Expr]:
    uses = use_counts(outputs)

    def rule(node: Expr, operands: dict[str, Expr]) -> Expr:
        unshared = [name for name, operand in node.operands.items() if uses[operand] == 1]
        activates = node.op in ACTIVATIONS and unshared and not node.attrs.get("sizes")
        if activates and (fused := _activated(operands["data"], as_activation(node))):
            return fused
        if node.op in ("add", "subtract", "multiply") and not node.attrs.get("layouts"):
            for name in unshared[::-1]:
                conv, other = operands[name], operands["b" if name == "a" else "a"]
                keeps = (conv.shape, conv.dtype) == (node.shape, node.dtype) and _is_open(conv)
                if keeps and (fused := _absorbed(node.op, conv, other, name == "a")):
                    activation = node.attrs.get("activation")
                    return remade(fused, fused.operands, activation=activation) if activation else fused
        return remade(node, operands)

    return rewritten(outputs, rule)
