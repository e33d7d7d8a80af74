"""The activations and their parameters, checked."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.attributes import as_float
from topi.core.dtypes import type_range
from topi.core.errors import DTypeError

ActivationLike = str | tuple[str, float] | tuple[str, float, float] | None


class Activation(NamedTuple):
    """`kind` is "clip" (ReLU and ReLU6 too), "leaky_relu", "sigmoid", "silu" or "hardswish"."""

    kind: str
    parameters: tuple[float, ...] = ()


_NAMED = {
    "relu": Activation("clip", (0, math.inf)),
    "relu6": Activation("clip", (0, 6)),
    "sigmoid": Activation("sigmoid"),
    "silu": Activation("silu"),
    "hardswish": Activation("hardswish"),
}


def parse_activation(value: Any) -> Activation | None:
    match value:
        case None:
            return None
        case str(name) | [str(name)] if name in _NAMED:
            return _NAMED[name]
        case ["clip", Real() as low, Real() as high]:
            bounds = _number(low), _number(high)
            if not bounds[0] <= bounds[1]:
                raise ValueError(f"activation {value!r} needs low <= high")
            return Activation("clip", bounds)
        case ["leaky_relu", Real() as slope]:
            if not math.isfinite(as_float(slope)):
                raise ValueError(f"activation {value!r} needs a finite slope")
            return Activation("leaky_relu", (float(slope),))
    raise ValueError(
        f"activation {value!r} is unknown; use {', '.join(map(repr, _NAMED))}, "
        "('clip', low, high) or ('leaky_relu', slope)"
    )


def is_exact(activation: Activation | None, dtype: np.dtype) -> bool:
    """Whether the type holds every result."""
    if activation is None or dtype.kind == "f":
        return True
    if activation.kind != "clip" or any(
        math.isfinite(bound) and bound != int(bound) for bound in activation.parameters
    ):
        return False
    (low, high), (least, most) = activation.parameters, type_range(dtype)
    return low <= most and high >= least


def check_exact(activation: Activation | None, dtype: np.dtype, operands: str) -> None:
    if activation and not is_exact(activation, dtype):
        raise DTypeError(
            f"the activation {(activation.kind, *activation.parameters)} has no exact {dtype} result; "
            f"use relu, relu6 or a clip to whole numbers, or make {operands} a float"
        )


def parameters_in(activation: Activation, dtype: np.dtype) -> Array:
    """For an exact activation. Bounds past the type's range become its ends, or infinite."""
    parameters = activation.parameters
    if dtype.kind != "f":
        low, high = type_range(dtype)
        parameters = tuple(int(min(max(bound, low), high)) for bound in parameters)
    with np.errstate(over="ignore"):
        return np.array(parameters, dtype)


def _number(value: Real) -> float:
    # An int64 bound would lose digits as a float.
    return int(value) if isinstance(value, Integral) and math.isfinite(as_float(value)) else as_float(value)
