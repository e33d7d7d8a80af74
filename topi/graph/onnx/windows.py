"""ONNX's convolutions, poolings and resizes."""

import math
from typing import Any

from topi.graph import functions as f
from topi.graph.expr import Expr
from topi.graph.onnx.node import Node, converts, unsupported


def spatial_rank(data: Expr) -> int:
    if not 3 <= len(data.shape) <= 5:
        raise unsupported(f"data of rank {len(data.shape)}")
    return len(data.shape) - 2


def window(node: Node) -> dict[str, Any]:
    mode = node.attr("auto_pad", "NOTSET")
    padding = node.attr("pads", 0) if mode in ("NOTSET", "") else mode
    return {"strides": node.attr("strides", 1), "padding": padding, "dilation": node.attr("dilations", 1)}


@converts("Conv")
def _conv(node: Node) -> Expr:
    convolve = getattr(f, f"conv{spatial_rank(node[0])}d")
    return convolve(node[0], node[1], node.optional(2), **window(node), groups=node.attr("group", 1))


@converts("ConvTranspose")
def _conv_transpose(node: Node) -> Expr:
    rank, groups = spatial_rank(node[0]), node.attr("group", 1)
    convolve = getattr(f, f"conv{rank}d_transpose")
    attrs = window(node) | {"groups": groups, "output_padding": node.attr("output_padding", 0)}
    if wanted := node.attr("output_shape"):
        full: Any = convolve(node[0], node[1], **attrs | {"padding": 0}).shape[2:]
        if None in full:
            raise unsupported("output_shape on an image of unknown size")
        totals = [have - want for have, want in zip(full, wanted[-rank:], strict=True)]
        before = [max(0, total // 2 if attrs["padding"] == "SAME_UPPER" else total - total // 2) for total in totals]
        after = [total - cells for total, cells in zip(totals, before, strict=True)]
        attrs["padding"] = [*before, *[max(0, cells) for cells in after]]
        if min(after) < 0:  # cells that no input reaches
            padded = f.pad(convolve(node[0], node[1], **attrs), {2 + at: (0, max(0, -n)) for at, n in enumerate(after)})
            return f.bias_add(padded, node[2]) if node.optional(2) else padded
    return convolve(node[0], node[1], node.optional(2), **attrs)


@converts("MaxPool", "AveragePool")
def _pool(node: Node) -> Expr:
    attrs = window(node) | {"ceil_mode": bool(node.attr("ceil_mode"))}
    if node.kind == "AveragePool":
        attrs["count_include_pad"] = bool(node.attr("count_include_pad"))
    pool = getattr(f, f"{'max' if node.kind == 'MaxPool' else 'avg'}_pool{spatial_rank(node[0])}d")
    return pool(node[0], node.needed("kernel_shape"), **attrs)


@converts("GlobalMaxPool", "GlobalAveragePool")
def _global_pool(node: Node) -> Expr:
    return getattr(f, f"global_{'max' if 'Max' in node.kind else 'avg'}_pool{spatial_rank(node[0])}d")(node[0])


def _amounts(node: Node) -> dict[str, list[Any]]:
    """The "size", the "scales" or both, for every axis."""
    shape: Any = node[0].shape
    old = node.kind == "Upsample" or node.opset < 11
    sizes = None if old or len(node.raw_inputs) < 4 or node.raw_inputs[3] is None else node.extents(3).tolist()
    axes = [axis % len(shape) for axis in node.attr("axes", range(len(shape)))]
    given = dict(zip(axes, sizes or node.constant(1 if old else 2).tolist(), strict=True))
    policy = node.attr("keep_aspect_ratio_policy", "stretch")
    if not sizes:
        return {"scales": [given.get(axis, 1) for axis in range(len(shape))]}
    if policy == "stretch":
        return {"size": [given.get(axis, extent) for axis, extent in enumerate(shape)]}
    if any(shape[axis] is None for axis in axes):
        raise unsupported("keep_aspect_ratio_policy on an image of unknown size")
    scale = (min if policy == "not_larger" else max)(given[axis] / shape[axis] for axis in axes)
    size = [math.floor(scale * extent + 0.5) if axis in axes else extent for axis, extent in enumerate(shape)]
    return {"size": size, "scales": [scale if axis in axes else 1 for axis in range(len(shape))]}


@converts("Resize", "Upsample")
def _resize(node: Node) -> Expr:
    data, old = node[0], node.kind == "Upsample" or node.opset < 11
    method, mode = (
        node.attr("mode", "nearest"),
        node.attr("coordinate_transformation_mode", "asymmetric" if old else "half_pixel"),
    )
    if method == "cubic" or mode == "tf_crop_and_resize" or node.attr("antialias"):
        raise unsupported("antialias" if node.attr("antialias") else method if method == "cubic" else mode)
    amounts = _amounts(node)
    kept = {"size": data.shape, "scales": [1] * len(data.shape)}
    moved = {at for kind, values in amounts.items() for at, value in enumerate(values) if value != kept[kind][at]}
    layout = next((layout for layout in ("NCHW", "NHWC") if moved <= {layout.index("H"), layout.index("W")}), None)
    if len(data.shape) != 4 or not layout:
        raise unsupported("resizing anything but the height and width of a 4-d tensor")
    pairs: Any = {kind: [values[layout.index(axis)] for axis in "HW"] for kind, values in amounts.items()}
    if None in pairs.get("size", ()):
        raise ValueError(f"its input {node.proto.input[3]!r} must be constant, but the height or the width is not")
    attrs = {
        "coordinate_transformation_mode": mode,
        "rounding_method": node.attr("nearest_mode", "floor" if old else "round_prefer_floor"),
    }
    return f.resize2d(data, **pairs, method=method, layout=layout, **attrs)
