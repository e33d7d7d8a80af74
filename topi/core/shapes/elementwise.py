"""The binary operators, the activations and `batch_norm`."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.activation import Activation, check_exact, is_exact, parse_activation
from topi.core.attributes import PartialShape
from topi.core.dtypes import float_type
from topi.core.errors import DTypeError, ShapeError
from topi.core.layout import is_named, plain_layout
from topi.core.shapes.broadcast import broadcast
from topi.core.tensor import Geometry, Tensor, read_tensor

Shapes = tuple[PartialShape, ...]
BINARY = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
ACTIVATIONS = ("relu", "relu6", "clip", "leaky_relu", "sigmoid", "silu", "hardswish")


class Elementwise(NamedTuple):
    formula: str
    activation: Activation | None = None


class Normalization(NamedTuple):
    epsilon: float
    center: bool
    scale: bool
    activation: Activation | None


def binary(
    op: str, shapes: Shapes, *, layouts: Any = None, out_layout: Any = None, sizes: Any = None, activation: Any = None
) -> Geometry:
    return broadcast(shapes, layouts, out_layout, sizes)._replace(details=Elementwise(op, parse_activation(activation)))


def binary_type(dtypes: tuple[np.dtype, ...], details: Elementwise) -> np.dtype:
    dtype = np.promote_types(*dtypes)
    if details.formula == "divide":
        dtype = float_type(dtype)
    if details.formula == "subtract" and dtype.kind == "b":
        raise DTypeError("booleans cannot be subtracted; convert one to an integer type")
    check_exact(details.activation, dtype, "an operand")
    return dtype


def _with_vectors(shapes: Shapes, names: list[str], axis: Any, layout: Any, sizes: Any) -> tuple[Tensor, ...]:
    """The data, and vectors that lie along one of its axes."""
    data = read_tensor("data", shapes[0], layout, sizes)
    if axis is None:
        axis = "C" if "C" in data.extents else 1
    axis = data.axis(axis)
    length, block = data.extents[axis], data.layout.factor_of(axis)
    for name, shape in zip(names, shapes[1:], strict=True):
        if len(shape) != 1 or (None not in (shape[0], length) and shape[0] != length):
            partial = len(shape) == 1 and length - block < shape[0] < length
            hint = f"; if the last block is partly filled, pass sizes={{{axis!r}: {shape[0]}}}" if partial else ""
            named = f" in layout {data.layout}" * is_named(data.layout)
            raise ShapeError(
                f"{name} has shape {shape}, but axis {data.label(axis)} of data {shapes[0]}{named} "
                f"needs ({length},){hint}"
            )
    vector = Tensor(plain_layout(axis), (length,))
    return data, *[vector] * len(names)


def bias_add(
    op: str, shapes: Shapes, *, axis: Any, layout: Any = None, sizes: Any = None, activation: Any = None
) -> Geometry:
    inputs = _with_vectors(shapes, ["bias"], axis, layout, sizes)
    return Geometry(inputs, inputs[0], Elementwise("add", parse_activation(activation)))


def batch_norm(
    op: str,
    shapes: Shapes,
    *,
    axis: Any,
    epsilon: Any,
    center: Any,
    scale: Any,
    layout: Any = None,
    sizes: Any = None,
    activation: Any = None,
) -> Geometry:
    if not isinstance(epsilon, Real) or not 0 <= attributes.as_float(epsilon) < math.inf:
        raise ValueError(f"epsilon must be a finite number that is not negative, not {epsilon!r}")
    inputs = _with_vectors(shapes, ["gamma", "beta", "moving_mean", "moving_var"], axis, layout, sizes)
    flags = attributes.flag("center", center), attributes.flag("scale", scale)
    return Geometry(inputs, inputs[0], Normalization(float(epsilon), *flags, parse_activation(activation)))


def data_float_type(dtypes: tuple[np.dtype, ...], details: Any) -> np.dtype:
    return float_type(dtypes[0])


def activation(op: str, shapes: Shapes, *, parameters: tuple = (), layout: Any = None, sizes: Any = None) -> Geometry:
    data = read_tensor("data", shapes[0], layout, sizes)
    return Geometry((data,), data, Elementwise("identity", parse_activation((op, *parameters))))


def activation_type(dtypes: tuple[np.dtype, ...], details: Elementwise) -> np.dtype:
    return dtypes[0] if is_exact(details.activation, dtypes[0]) else float_type(dtypes[0])
