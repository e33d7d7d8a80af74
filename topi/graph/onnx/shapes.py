"""ONNX's constants, and its operators that only move elements."""

import functools
import itertools
from typing import Any

import numpy as np

from topi.core.attributes import ceil_div
from topi.graph import functions as f
from topi.graph import shaping
from topi.graph.expr import Expr, const
from topi.graph.onnx.arithmetic import as_type
from topi.graph.onnx.loading import array_of, dtype_of
from topi.graph.onnx.node import Node, converts, unsupported


def _extents(values: Any) -> Any:
    """A constant if all are known."""
    array = np.array(values, object)
    return array if None in array.ravel().tolist() else const(array.astype(np.int64))


def _is_partial(node: Node) -> bool:
    return any(isinstance(each, np.ndarray) for each in node.raw_inputs)


@converts("Constant")
def _constant(node: Node) -> Expr:
    for name, dtype in [("value_float", "f4"), ("value_floats", "f4"), ("value_int", "i8"), ("value_ints", "i8")]:
        if node.attr(name) is not None:
            return const(node.attr(name), dtype)
    return const(array_of(node.needed("value")))


@converts("ConstantOfShape")
def _constant_of_shape(node: Node) -> Expr:
    value = np.zeros(1, np.float32) if node.attr("value") is None else array_of(node.attr("value"))
    return const(np.broadcast_to(value.reshape(()), node.constant(0).tolist()))


@converts("Identity")
def _identity(node: Node) -> Any:
    return node.raw_inputs[0]


@converts("Dropout")
def _dropout(node: Node) -> Any:
    if node.constant(2) and node.constant(1, 0.5):
        raise unsupported("training_mode")
    if len(node.proto.output) < 2 or None in node[0].shape:
        return node[0]
    return [node[0], const(np.ones(node[0].shape, bool if node.opset > 9 else node[0].dtype))]


@converts("Cast")
def _cast(node: Node) -> Any:
    dtype = dtype_of(node.needed("to"), "the result")
    return node.extents(0) if _is_partial(node) and dtype == np.int64 else as_type(node[0], dtype)


@converts("Shape")
def _shape(node: Node) -> Any:
    return _extents(node[0].shape[node.attr("start", 0) : node.attr("end")])


@converts("Gather")
def _gather(node: Node) -> Any:
    axis, indices = node.attr("axis", 0), node.constant(1)
    if _is_partial(node):
        return _extents(np.take(node.extents(0), indices, axis))
    if indices.ndim:
        return const(np.take(node.constant(0), indices, axis))
    return f.squeeze(f.slice(node[0], int(indices), int(indices) + 1 or None, axes=axis), axis)


@converts("Reshape")
def _reshape(node: Node) -> Expr:
    extents = node.extents(1).tolist()
    if extents.count(None) + extents.count(-1) > 1:
        # An unknown extent can be told only from the rest, or from its being the data's one unknown.
        unknown = [at for at, extent in enumerate(node[0].shape) if extent is None]
        if len(unknown) > 1 or unknown != [at for at, extent in enumerate(extents) if extent is None]:
            node.constant(1)
        extents[unknown[0]] = 0
    return f.reshape(node[0], extents, bool(node.attr("allowzero")) and 0 in node.extents(1).tolist())


@converts("Flatten")
def _flatten(node: Node) -> Expr:
    return f.flatten(node[0], node.attr("axis", 1))


@converts("Squeeze", "Unsqueeze")
def _squeeze(node: Node) -> Any:
    name, axes = "squeeze" if node.kind == "Squeeze" else "expand_dims", node.integers("axes", 1)
    if _is_partial(node):
        return _extents(getattr(np, name)(node.extents(0), axes and tuple(axes)))
    return getattr(f, name)(node[0], axes)


@converts("Transpose")
def _transpose(node: Node) -> Expr:
    return f.transpose(node[0], node.attr("perm"))


@converts("Slice")
def _slice(node: Node) -> Any:
    begin, end, axes, strides = (
        node.integers(name, at) for at, name in enumerate(["starts", "ends", "axes", "steps"], 1)
    )
    if _is_partial(node):
        return _extents(node.extents(0)[shaping.slices(1, begin, end, strides, axes)[0]])
    return f.slice(node[0], begin, end, strides, axes)


@converts("Split")
def _split(node: Node) -> list[Expr]:
    axis, count = node.attr("axis", 0), len(node.proto.output)
    extent = node[0].shape[axis]
    if not (lengths := node.integers("split", 1)):
        if extent is None:
            raise unsupported("splitting an axis of unknown extent evenly")
        lengths = [ceil_div(extent, count)] * count
    return [f.slice(node[0], *ends, axes=axis) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]


@converts("Concat")
def _concat(node: Node) -> Any:
    if _is_partial(node):
        return _extents(np.concatenate([node.extents(index) for index in range(len(node.raw_inputs))]))
    return f.concatenate(node.inputs, node.needed("axis"))


@converts("Pad")
def _pad(node: Node) -> Expr:
    data, pads = node[0], node.integers("pads", 1) or []
    axes = shaping.positions("axes", node.constant(3, range(len(data.shape))), len(data.shape))
    before, after = pads[: len(axes)], pads[len(axes) :]
    mode, value = node.attr("mode", "constant"), np.asarray(node.attr("value", node.constant(2, 0))).item()
    widths = {axis: (max(0, a), max(0, b)) for axis, a, b in zip(axes, before, after, strict=True)}
    if min(pads, default=0) >= 0:
        return f.pad(data, widths, value, mode)
    # A negative pad crops: even into a constant padding, but before the other modes look at the data.
    crop = functools.partial(
        f.slice, begin=[max(0, -n) for n in before], end=[min(0, n) or None for n in after], axes=axes
    )
    return crop(f.pad(data, widths, value)) if mode == "constant" else f.pad(crop(data), widths, value, mode)
