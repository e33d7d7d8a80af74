"""ONNX's quantised operators, and the int8 operators that a float one between conversions stands for."""

from typing import Any, NamedTuple

import numpy as np

from topi.core.conv_attributes import CONVOLUTIONS
from topi.graph import functions as f
from topi.graph import qnn
from topi.graph.expr import Expr, const, in_order
from topi.graph.folding import fold_constants
from topi.graph.nodes import as_activation, attributes_of, make, remade
from topi.graph.onnx.arithmetic import as_type, by_rows, matrix_product
from topi.graph.onnx.loading import dtype_of
from topi.graph.onnx.node import Node, converts, unsupported
from topi.graph.onnx.windows import spatial_rank, window
from topi.graph.shaping import RESHAPES

# These give the same on the integers as on the numbers that they stand for.
_SELECTING = (*RESHAPES, "transpose", "slice", "max_pool1d", "max_pool2d", "max_pool3d")


class Stored(NamedTuple):
    """The integers behind a dequantised tensor."""

    data: Expr
    scale: Any
    zero_point: Any
    axis: int | None


def _numbers(node: Node, index: int) -> Any:
    value = node.constant(index, np.array(0))
    return value.item() if value.size == 1 else value


def _conversion(node: Node) -> tuple[Any, Any, int | None]:
    scale, zero_point = _numbers(node, 1), _numbers(node, 2)
    if node.attr("block_size") or np.ndim(scale) > 1:
        raise unsupported("blocked quantisation")
    return (
        scale,
        zero_point,
        node.attr("axis", 1) % len(node[0].shape) if np.ndim(scale) or np.ndim(zero_point) else None,
    )


@converts("DequantizeLinear")
def _dequantize(node: Node) -> Expr:
    scale, zero_point, axis = _conversion(node)
    dtype = dtype_of(node.attr("output_dtype"), "the result") if node.attr("output_dtype") else node[1].dtype
    return as_type(qnn.dequantize(node[0], scale, zero_point, axis=axis), dtype)


@converts("QuantizeLinear")
def _quantize(node: Node) -> Expr:
    scale, zero_point, axis = _conversion(node)
    dtype = node[2].dtype if node.optional(2) else dtype_of(node.attr("output_dtype") or 2, "the result")
    fused = _in_integers(node[0], scale, zero_point, dtype) if axis is None and dtype.itemsize == 1 else None
    return fused or qnn.quantize(node[0], scale, zero_point, axis=axis, out_dtype=dtype)


def _stored(value: Expr, per_axis: bool = False) -> Stored | None:
    selections = []
    while value.op in _SELECTING:
        selections.append(value)
        value = value.operands["data"]
    if value.op != "qnn.dequantize" or value.operands["data"].dtype.itemsize > 1:
        return None
    data, axis = value.operands["data"], value.attrs["axis"]
    if axis is not None and (selections or not per_axis):
        return None
    for selection in reversed(selections):
        data = remade(selection, {"data": data})
    return Stored._make((data, *value.attrs["source"], axis))


def _integer_bias(bias: Expr, scale: Any) -> Expr | None:
    """In units of the sums, if it is a constant that they can hold."""
    if any(node.op == "var" for node in in_order([bias])):
        return None
    if (
        bias.op == "qnn.dequantize"
        and not np.any(bias.attrs["source"][1])
        and np.allclose(bias.attrs["source"][0], scale, 1e-6, 0)
    ):
        return bias.operands["data"]
    steps = np.rint(fold_constants([bias])[0].attrs["value"] / np.asarray(scale, float))
    return const(steps, np.int32) if (np.abs(steps) < 2**30).all() else None


def _within_int32(conv: Expr) -> Expr:
    """Quantisers give a dead channel a tiny scale, and a bias at the end of int32, where a sum could wrap.

    Halving its integers and doubling its scale moves its results by far less than a step.
    """
    attrs, weight, bias = attributes_of(conv), conv.operands["weight"], conv.operands.get("bias")
    if not bias or {weight.op, bias.op} != {"const"} or (attrs.transposed and attrs.groups > 1):
        return conv
    sums = bias.attrs["value"].astype(np.int64)
    divisors = np.where(np.abs(sums) > 2**30, 2, 1)
    if divisors.max() == 1:
        return conv
    along = [-1 if axis == "O" else 1 for axis in attrs.kernel_layout.primal_axes]
    zero_points = np.reshape(conv.attrs["kernel_zero_point"], along).astype(np.int64)
    filters = np.rint((weight.attrs["value"] - zero_points) / divisors.reshape(along)) + zero_points
    halved = {"weight": const(filters, weight.dtype), "bias": const(sums // divisors, np.int32)}
    return remade(conv, {**conv.operands, **halved}, kernel_scale=np.float32(conv.attrs["kernel_scale"]) * divisors)


def _convolution(conv: Expr, result: dict[str, Any]) -> Expr | None:
    data, weight, attrs = (
        _stored(conv.operands["data"]),
        _stored(conv.operands["weight"], per_axis=True),
        attributes_of(conv),
    )
    if not data or not weight or weight.axis not in (None, attrs.kernel_layout.index_of("O")):
        return None
    if weight.axis is not None and attrs.transposed and attrs.groups > 1:
        return None
    operands: dict[str, Any] = {"data": data.data, "weight": weight.data}
    if "bias" in conv.operands:
        operands["bias"] = _integer_bias(conv.operands["bias"], np.float32(data.scale) * np.float32(weight.scale))
    sides = {
        "input_scale": data.scale,
        "input_zero_point": data.zero_point,
        "kernel_scale": weight.scale,
        "kernel_zero_point": weight.zero_point,
    }
    if not all(operands.values()):
        return None
    return _within_int32(make(f"qnn.{conv.op}", operands, {**conv.attrs, **sides, **result}))


def _in_integers(value: Expr, scale: Any, zero_point: Any, dtype: np.dtype) -> Expr | None:
    """What quantising a float tensor gives, computed from the integers behind its operands; None if it cannot be."""
    result = {"output_scale": scale, "output_zero_point": zero_point, "out_dtype": dtype}
    if stored := _stored(value):
        same = (stored.scale, stored.zero_point, stored.data.dtype) == (scale, zero_point, dtype)
        return stored.data if same else qnn.requantize(*stored[:3], **result)
    if value.op == "concatenate":
        parts = [_in_integers(part, scale, zero_point, dtype) for part in value.operands.values()]
        return remade(value, dict(zip(value.operands, parts, strict=True))) if all(parts) else None  # type: ignore[arg-type]
    if value.op in ("avg_pool2d", "global_avg_pool2d") and (stored := _stored(value.operands["data"])):
        sides = {
            "input_scale": stored.scale,
            "input_zero_point": stored.zero_point,
            "output_scale": scale,
            "output_zero_point": zero_point,
        }
        return (
            make(f"qnn.{value.op}", {"data": stored.data}, {**value.attrs, **sides})
            if stored.data.dtype == dtype
            else None
        )
    if value.op in ("relu", "clip"):
        result["activation"], value = as_activation(value), value.operands["data"]
    if f"qnn.{value.op}" in CONVOLUTIONS:
        return _convolution(value, result)
    if value.op == "add":
        lhs, rhs = map(_stored, value.operands.values())
        return qnn.add(lhs.data, rhs.data, *lhs[1:3], *rhs[1:3], **result) if lhs and rhs else None
    return None


def _quantized_conv(node: Node, data: Expr, weight: Expr, bias: Expr | None, **attrs: Any) -> Expr:
    attrs |= window(node) | {"groups": node.attr("group", 1)}
    if spatial_rank(data) == 2:
        return _within_int32(qnn.conv2d(data, weight, bias, **attrs))
    if spatial_rank(data) == 3:
        raise unsupported("a quantised 3-d convolution")
    for name in ("strides", "dilation"):
        attrs[name] = [1, *np.ravel(attrs[name])]
    if isinstance(attrs["padding"], list):
        attrs["padding"] = [0, attrs["padding"][0], 0, attrs["padding"][1]]
    return f.squeeze(qnn.conv2d(f.expand_dims(data, 2), f.expand_dims(weight, 2), bias, **attrs), 2)


@converts("ConvInteger")
def _conv_integer(node: Node) -> Expr:
    return _quantized_conv(
        node, node[0], node[1], None, input_zero_point=_numbers(node, 2), kernel_zero_point=_numbers(node, 3)
    )


def _linear_sides(node: Node) -> dict[str, Any]:
    """The scales and zero points of QLinearConv and QLinearMatMul."""
    places = {"input": 1, "kernel": 4, "output": 6}
    sides = {
        f"{side}_{name}": _numbers(node, at + i)
        for side, at in places.items()
        for i, name in enumerate(["scale", "zero_point"])
    }
    return sides | {"out_dtype": node[7].dtype}


@converts("QLinearConv")
def _linear_conv(node: Node) -> Expr:
    return _quantized_conv(node, node[0], node[3], node.optional(8), **_linear_sides(node))


def _integer_product(a: Expr, b: Expr, input_zero_point: Any, kernel_zero_point: Any, **scales: Any) -> Expr:
    zero_points = {"input_zero_point": input_zero_point, "kernel_zero_point": kernel_zero_point}
    is_dense = len(b.shape) == 2 <= len(a.shape) and not np.ndim(input_zero_point) and np.ndim(kernel_zero_point) < 2
    if is_dense and (product := by_rows(a, lambda x: qnn.dense(x, b, kernel_layout="IO", **zero_points, **scales))):
        return product
    by_row = np.reshape(input_zero_point, (-1, 1)) if np.ndim(input_zero_point) == 1 else input_zero_point
    centred = [f.subtract(x, np.asarray(zero, np.int16)) for x, zero in [(a, by_row), (b, kernel_zero_point)]]
    sums = f.cast(matrix_product(*centred), np.int32)
    if not scales:
        return sums
    scale = np.float32(scales.pop("input_scale")) * np.float32(scales.pop("kernel_scale"))
    return qnn.requantize(sums, scale, 0, **scales, axis=-1)


@converts("MatMulInteger")
def _matmul_integer(node: Node) -> Expr:
    return _integer_product(node[0], node[1], _numbers(node, 2), _numbers(node, 3))


@converts("QLinearMatMul")
def _linear_matmul(node: Node) -> Expr:
    sides = _linear_sides(node)
    if np.ndim(sides["input_scale"]):
        raise unsupported("a scale for each row")
    return _integer_product(node[0], node[3], **sides)
