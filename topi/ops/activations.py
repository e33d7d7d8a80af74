"""The activations. Each is an operator, and can also be fused into another as its `activation=`."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from topi import lang
from topi.core.activation import CLAMP, Activation, is_exact
from topi.core.attributes import PartialShape, as_float, flag, unwrapped
from topi.core.dtypes import float_type, least_float_type
from topi.core.tensor import Geometry, read_tensor
from topi.kernels.elementwise.plan import Elementwise, plan
from topi.lang import formulas
from topi.lang.decorator import as_formula, is_formula, with_defaults
from topi.lang.terms import Term, define
from topi.ops.broadcast import with_vectors
from topi.ops.define import F, LayoutOptions, Operand, T, float_like_data, operator

__all__ = [
    "clip", "elu", "gelu", "gelu_tanh", "hardsigmoid", "hardswish", "leaky_relu", "mish", "prelu", "relu", "relu6",
    "selu", "sigmoid", "silu", "softplus", "tanh",
]  # fmt: skip

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class _Fusable(NamedTuple):
    kind: str
    parameters: tuple[str, ...]
    check: Callable[..., tuple[float, ...]]

    def takes(self, count: int) -> bool:
        """Return whether `activation=` may give this many parameters. The others must have defaults."""
        return len(self.parameters) - len(self.check.__defaults__ or ()) <= count <= len(self.parameters)


FUSABLE: dict[str, _Fusable] = {}


def _users_activation(function: Any, given: list[Any]) -> Activation:
    formula, numbers = as_formula(function), with_defaults(function, given)
    if len(numbers) != formula.arity - 1 or not all(isinstance(number, Real) for number in numbers):
        raise ValueError(f"as an activation, {function!r} needs a number for each of its operands after the first")
    return Activation(formulas.registered(formula), tuple(map(as_float, numbers)))


def parse_activation(value: Any) -> Activation | None:
    """Check an `activation=`, which is a name or a formula, or a tuple of that and its parameters."""
    if value is None:
        return None
    name, *given = list(map(unwrapped, value)) if isinstance(value, (tuple, list)) and value else [value]
    if is_formula(name):
        return _users_activation(name, given)
    found = FUSABLE.get(name) if isinstance(name, str) else None
    if not found or not found.takes(len(given)) or not all(isinstance(x, Real | None) for x in given):
        forms = [f"({n!r}, {', '.join(x.parameters)})" if x.parameters else repr(n) for n, x in FUSABLE.items()]
        own = "a function that is decorated with topi.lang.elementwise"
        raise ValueError(f"activation {value!r} is unknown; use {', '.join(forms)}, or {own}")
    return Activation(found.kind, found.check(*given))


def _approximates(approximate: Any) -> bool:
    """Read the argument of `gelu`, which may also be spelled as in PyTorch and ONNX."""
    if isinstance(approximate, str) and approximate in ("none", "tanh"):
        return approximate == "tanh"
    return flag("approximate", approximate)


def fused_form(op: str, attrs: Mapping[str, Any]) -> Any:
    """Return the `activation=` that does what a call with these attributes does."""
    if op == "gelu" and _approximates(attrs["approximate"]):
        return "gelu_tanh"
    parameters = [attrs[name] for name in FUSABLE[op].parameters]
    return (op, *parameters) if parameters else op


def _infer(op: str, shape: PartialShape, *, layout: Any, sizes: Any, **parameters: Any) -> Geometry:
    data = read_tensor("data", shape, layout, sizes)
    return Geometry([data], [data], Elementwise("identity", parse_activation(fused_form(op, parameters))))


def _dtype(dtypes: tuple[np.dtype], details: Elementwise) -> np.dtype:
    return dtypes[0] if is_exact(details.activation, dtypes[0]) else float_type(dtypes[0])


def activation(formula: Callable[..., Term], check: Callable[..., Any] = lambda: (), **fields: Any) -> Callable[[F], F]:
    """Return the decorator that defines an activation as `formula(x, *numbers)`.

    `check` takes the function's own parameters, under the same names, and returns the numbers.
    """

    def define_operator(function: F) -> F:
        kind = define(CLAMP if formula is lang.clip else function.__name__, formula)
        FUSABLE[function.__name__] = _Fusable(kind, tuple(inspect.signature(check).parameters), check)
        return operator(infer=_infer, kernel=plan, in_place=True, **{"dtype": _dtype} | fields)(function)

    return define_operator


def _bounds(a_min: Real | None, a_max: Real | None) -> tuple[float, float]:
    def number(value: Real) -> float:
        # An int64 bound would lose digits as a float.
        return int(value) if isinstance(value, Integral) and math.isfinite(as_float(value)) else as_float(value)

    low = -math.inf if a_min is None else number(a_min)
    high = math.inf if a_max is None else number(a_max)
    if not low <= high:
        raise ValueError(f"the activation's bounds ({a_min}, {a_max}) need low <= high")
    return low, high


def _finite(what: str, value: Real | float | None) -> float:
    if value is None or not math.isfinite(as_float(value)):
        raise ValueError(f"the activation needs a finite {what}, not {value}")
    return float(value)


def _leaky(x: Term, alpha: Term) -> Term:
    return lang.where(x < 0, x * alpha, x)


def _elu(x: Term, alpha: Term | float) -> Term:
    return lang.where(x < 0, alpha * lang.expm1(x), x)


def _gelu_tanh(x: Term) -> Term:
    """Use (1 + tanh(u)) / 2 = sigmoid(2u), which keeps its digits for a negative x."""
    slope = 2 * math.sqrt(2 / math.pi)
    return x * lang.sigmoid(x * lang.multiply_add(x * x, slope * 0.044715, slope))


@activation(lang.clip, lambda: (0, math.inf))
def relu(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return max(data, 0). An activation needs `layout` and `sizes` only to write 0 in spare lanes."""


@activation(lang.clip, lambda: (0, 6))
def relu6(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return min(max(data, 0), 6)."""


@activation(lang.clip, _bounds, examples=[{"a_min": -1, "a_max": 2.5}])
def clip(
    data: Operand[T], a_min: float | None = None, a_max: float | None = None, **options: Unpack[LayoutOptions]
) -> T:
    """Return min(max(data, a_min), a_max). A bound of None is no bound."""


@activation(_leaky, lambda alpha: (_finite("slope", alpha),))
def leaky_relu(data: Operand[T], alpha: float = 0.01, **options: Unpack[LayoutOptions]) -> T:
    """Return data * alpha where the data is negative, and the data elsewhere."""


@activation(lang.sigmoid)
def sigmoid(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return 1 / (1 + exp(-data))."""


@activation(lang.tanh, dtype=lambda dtypes, _: least_float_type(dtypes[0]))
def tanh(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return the hyperbolic tangent of the data."""


@activation(lambda x: x * lang.sigmoid(x))
def silu(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return data * sigmoid(data)."""


@activation(lambda x: x * (lang.clip(x + 3, 0, 6) * (1 / 6)))
def hardswish(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return data * relu6(data + 3) / 6."""


@activation(
    lambda x, alpha, beta: lang.clip(x * alpha + beta, 0, 1),
    lambda alpha=1 / 6, beta=0.5: (_finite("slope", alpha), _finite("offset", beta)),
)
def hardsigmoid(data: Operand[T], alpha: float = 1 / 6, beta: float = 0.5, **options: Unpack[LayoutOptions]) -> T:
    """Return data * alpha + beta, held between 0 and 1. The defaults are PyTorch's; ONNX has an alpha of 0.2."""


@activation(lang.gelu)
def gelu(data: Operand[T], approximate: bool | str = False, **options: Unpack[LayoutOptions]) -> T:
    """Return data * (1 + erf(data / sqrt(2))) / 2. With `approximate`, return `gelu_tanh` of the data."""


@activation(_gelu_tanh)
def gelu_tanh(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return data * (1 + tanh(sqrt(2 / pi) * (data + 0.044715 * data**3))) / 2."""


@activation(_elu, lambda alpha=1.0: (_finite("alpha", alpha),))
def elu(data: Operand[T], alpha: float = 1.0, **options: Unpack[LayoutOptions]) -> T:
    """Return alpha * (exp(data) - 1) where the data is negative, and the data elsewhere."""


@activation(lambda x: _elu(x, _SELU_ALPHA) * _SELU_SCALE)
def selu(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return 1.0507 * elu(data, 1.6733), which keeps a mean of 0 and a variance of 1."""


@activation(lambda x: lang.clip(x, 0, math.inf) + lang.log1p(lang.exp(-abs(x))))
def softplus(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return log(1 + exp(data)), without overflow."""


@activation(lang.mish)
def mish(data: Operand[T], **options: Unpack[LayoutOptions]) -> T:
    """Return data * tanh(softplus(data))."""


def _infer_prelu(op: str, data: PartialShape, alpha: PartialShape, *, axis: Any, layout: Any, sizes: Any) -> Geometry:
    if alpha not in ((), (1,)):
        return with_vectors(data, {"alpha": alpha}, axis, layout, sizes)._replace(details=Elementwise(op))
    tensor = read_tensor("data", data, layout, sizes)
    return Geometry([tensor, read_tensor("alpha", (), None, None)], [tensor], Elementwise(op))


define("prelu", _leaky)


@operator(infer=_infer_prelu, dtype=float_like_data, kernel=plan, in_place=True, examples=[{"alpha": "C"}])
def prelu(data: Operand[T], alpha: Operand[T], axis: int | str | None = None, **options: Unpack[LayoutOptions]) -> T:
    """Apply `leaky_relu` with one slope, or with one for each index along `axis`, which is as in `bias_add`."""
