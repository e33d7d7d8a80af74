"""How an operator that is not a convolution is declared once, for calls, `explain` and `infer_shape` alike."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter, is_
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from topi.core.arrays import Array, as_array, check_result
from topi.core.errors import Checking
from topi.core.families import tensor_workload
from topi.core.recall import Recall, key_of
from topi.core.target import Target, check_runnable, target_setting
from topi.core.tensor import TensorWorkload
from topi.ops.keywords import Options, spelled_out
from topi.strategy import registry
from topi.strategy.tensor_binding import BoundOperator

P = ParamSpec("P")
_FORM, _PLAIN = attrgetter("shape", "dtype"), {np.ndarray}


def as_arrays(operands: dict[str, Any]) -> list[Array]:
    return list(map(as_array, operands, operands.values()))


class Request(NamedTuple):
    """A call's operands by name, and its other arguments."""

    operands: dict[str, Any]
    attrs: Any
    convert: Callable[[dict[str, Any]], list[Array]] = as_arrays


def request(data: Any, options: Any, **attrs: Any) -> Request:
    return Request({"data": data}, dict(options, **attrs) if attrs else options)


# For each operator, the function from its arguments to a `Request`.
_DECLARED: dict[str, Callable[..., Request]] = {}
_bound: Recall[BoundOperator] = Recall(1024)


def _check_keywords(op: str, keywords: Iterable[str]) -> None:
    known = inspect.signature(_DECLARED[op]).parameters
    if unknown := [name for name in keywords if name not in known]:
        raise TypeError(f"there is no attribute {', '.join(unknown)}; the arguments are {', '.join(known)}")


def request_for(op: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Request:
    """For an operator whose module has been imported."""
    _check_keywords(op, keywords)
    return _DECLARED[op](*arguments, **keywords)


def shape_attrs(call: Request) -> dict[str, Any]:
    return {name: value for name, value in call.attrs.items() if name not in Options.__annotations__}


def workload_of(op: str, call: Request, arrays: Sequence[Array]) -> TensorWorkload:
    operands = {name: (array.shape, array.dtype) for name, array in zip(call.operands, arrays, strict=True)}
    return tensor_workload(op, operands, shape_attrs(call), Target(call.attrs.get("target")))


def _bind(op: str, call: Request, arrays: Sequence[Array], keywords: Iterable[str], out: Any) -> BoundOperator:
    _check_keywords(op, keywords)
    workload = workload_of(op, call, arrays)
    check_runnable(workload.target)
    check_result(out, workload.out.shape, workload.out_dtype)
    return BoundOperator(workload, call.attrs.get("implementation"))


def name_of(function: Callable[..., Any]) -> str:
    return "qnn." * function.__module__.startswith("topi.qnn") + function.__name__


def operator(describe: Callable[P, Request]) -> Callable[P, Array]:
    """Makes the public function. Its shape function is in `topi.core.families`, under the same name."""
    op, operands = name_of(describe), 0
    _DECLARED[op] = spelled_out(describe)

    def bind(args: Any, kwargs: Any, out: Any) -> tuple[BoundOperator, list[Array]]:
        call = describe(*args, **kwargs)
        with Checking(op):
            arrays = call.convert(call.operands)
            key = op, key_of(call.attrs), target_setting(), registry.edition, *map(_FORM, arrays)
            return _bound.made(key, lambda: _bind(op, call, arrays, kwargs, out)), arrays

    @functools.wraps(describe)
    def run(*args: P.args, **kwargs: P.kwargs) -> Array:
        nonlocal operands
        out = kwargs.pop("out", None)
        # The usual call starts with its operands as plain arrays, and is known by its arguments as they are.
        arrays: Any = args[:operands]
        key = None
        if len(arrays) == operands and {*map(type, arrays)} == _PLAIN:
            attrs = key_of((args[operands:], kwargs)) if kwargs or len(args) > operands else None
            key = run, attrs, target_setting(), registry.edition, *map(_FORM, arrays)
            if bound := _bound.get(key):
                return bound.run(arrays, out)
        bound, converted = bind(args, kwargs, out)
        if len(args) >= len(converted) and all(map(is_, args, converted)):
            if key and operands == len(converted):
                _bound.keep(key, bound)
            operands = len(converted)
        return bound.run(converted, out)

    run.__annotations__ = describe.__annotations__ | {"return": Array}
    return run
