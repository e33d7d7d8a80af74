"""The activations that fuse into a convolution."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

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
            if not math.isfinite(slope):
                raise ValueError(f"activation {value!r} needs a finite slope")
            return Activation("leaky_relu", (float(slope),))
    raise ValueError(
        f"activation {value!r} is unknown; use {', '.join(map(repr, _NAMED))}, "
        "('clip', low, high) or ('leaky_relu', slope)"
    )


def _number(value: Real) -> float:
    # An int64 bound would lose digits as a float.
    return int(value) if isinstance(value, Integral) else float(value)
