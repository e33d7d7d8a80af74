"""ONNX's elementwise operators, reductions and matrix products."""

import functools
from typing import Any

import numpy as np

from topi.graph import functions as f
from topi.graph.expr import Expr, const
from topi.graph.onnx.node import Node, converts, unsupported

_FOLDS = {"Add": f.add, "Sum": f.add, "Sub": f.subtract, "Mul": f.multiply, "Max": f.maximum, "Min": f.minimum}
_UNARY = {"Relu": f.relu, "Sigmoid": f.sigmoid, "HardSwish": f.hardswish}
_REDUCTIONS = {"ReduceSum": f.sum, "ReduceMean": f.mean, "ReduceMax": f.max, "ReduceMin": f.min}


def as_type(value: Expr, dtype: Any) -> Expr:
    return value if value.dtype == dtype else f.cast(value, dtype)


def _times(value: Expr, factor: float) -> Expr:
    return value if factor == 1 else f.multiply(value, factor)


@converts(*_FOLDS)
def _fold(node: Node) -> Expr:
    return functools.reduce(_FOLDS[node.kind], node.inputs)


@converts("Mean")
def _mean(node: Node) -> Expr:
    return f.divide(functools.reduce(f.add, node.inputs), len(node.inputs))


@converts("Div")
def _divide(node: Node) -> Expr:
    if node[0].dtype.kind != "f" and node[0].dtype.itemsize == 8:  # float64 would not hold them
        a, b = node.constant(0), node.constant(1)
        return const(np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)))
    return as_type(f.divide(node[0], node[1]), node[0].dtype)  # integers round toward 0


@converts("Neg")
def _negative(node: Node) -> Expr:
    return f.multiply(node[0], -1)


@converts(*_UNARY)
def _unary(node: Node) -> Expr:
    return _UNARY[node.kind](node[0])


@converts("LeakyRelu")
def _leaky_relu(node: Node) -> Expr:
    return f.leaky_relu(node[0], node.attr("alpha", 0.01))


@converts("HardSigmoid")
def _hard_sigmoid(node: Node) -> Expr:
    return f.clip(node[0] * node.attr("alpha", 0.2) + node.attr("beta", 0.5), 0, 1)


@converts("Swish")
def _swish(node: Node) -> Expr:
    alpha = node.attr("alpha", 1)
    return f.silu(node[0]) if alpha == 1 else node[0] * f.sigmoid(node[0] * alpha)


@converts("Clip")
def _clip(node: Node) -> Expr:
    bounds = [node.attr(name, node.constant(index)) for index, name in enumerate(["min", "max"], 1)]
    low, high = (None if bound is None else np.asarray(bound).item() for bound in bounds)
    return f.clip(node[0], high if None not in (low, high) and low > high else low, high)  # type: ignore[operator]


@converts("BatchNormalization")
def _batch_norm(node: Node) -> Expr:
    if node.attr("training_mode"):
        raise unsupported("training_mode")
    data, gamma, beta, mean, variance = node.inputs
    return f.batch_norm(data, gamma, beta, mean, variance, min(1, len(data.shape) - 1), node.attr("epsilon", 1e-5))


@converts("Softmax", "LogSoftmax")
def _softmax(node: Node) -> Expr:
    axis, rank = node.attr("axis", -1 if node.opset >= 13 else 1), len(node[0].shape)
    # Before opset 13 it covers the axis and all after it.
    return (f.softmax if node.kind == "Softmax" else f.log_softmax)(
        node[0], axis if node.opset >= 13 else range(rank)[axis:] or axis
    )


@converts(*_REDUCTIONS)
def _reduce(node: Node) -> Expr:
    axes, data = node.integers("axes", 1), node[0]
    if not axes and node.attr("noop_with_empty_axes"):
        return data
    return as_type(_REDUCTIONS[node.kind](data, axes or None, bool(node.attr("keepdims", 1))), data.dtype)


@converts("Gemm")
def _gemm(node: Node) -> Expr:
    a, b, addend, alpha, beta = node[0], node[1], node.optional(2), node.attr("alpha", 1), node.attr("beta", 1)
    rank, layout = len(a.shape), "OI" if node.attr("transB") else "IO"
    if node.attr("transA") and rank > 1:
        a = f.transpose(a, [*range(rank - 2), rank - 1, rank - 2])
    if rank != 2 or 0 in b.shape:
        product = matrix_product(a, f.transpose(b) if layout == "OI" else b)
    elif addend and (addend.shape, alpha, beta) == ((b.shape[layout.index("O")],), 1, 1):
        return as_type(f.dense(a, b, addend, kernel_layout=layout), a.dtype)
    else:
        product = f.dense(a, b, kernel_layout=layout)
    product = _times(product, alpha)
    return as_type(product + _times(addend, beta) if addend and beta else product, a.dtype)


def by_rows(data: Expr, product: Any) -> Expr | None:
    """`product` of the data as a matrix, in the data's leading shape; None if over one of its extents is unknown."""
    *leading, depth = data.shape
    if len(leading) == 1:
        return product(data)
    if depth is None or leading.count(None) > 1 or 0 in data.shape:
        return None
    rows = product(f.reshape(data, (-1, depth)))
    return rows.shape[1] and f.reshape(rows, (*leading, rows.shape[1]))


def matrix_product(a: Expr, b: Expr) -> Expr:
    """As `numpy.matmul`."""
    vectors = [at for at, each in [(-2, a), (-1, b)] if len(each.shape) == 1]
    a, b = f.expand_dims(a, 0) if -2 in vectors else a, f.expand_dims(b, 1) if -1 in vectors else b
    product = (
        by_rows(a, lambda rows: f.dense(rows, b, kernel_layout="IO")) if len(b.shape) == 2 and all(b.shape) else None
    )
    product = product or f.batch_matmul(a, b, transpose_b=False)
    return f.squeeze(product, vectors) if vectors else product


@converts("MatMul")
def _matmul(node: Node) -> Expr:
    return as_type(matrix_product(node[0], node[1]), node[0].dtype)
