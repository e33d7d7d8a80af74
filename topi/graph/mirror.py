"""The graph's function for each operator of the library, with the same arguments."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np

from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.errors import Checking
from topi.graph.expr import Expr, const
from topi.graph.nodes import make
from topi.ops.declared import name_of, request_for
from topi.ops.keywords import Options

P = ParamSpec("P")


def as_expr(value: Any) -> Expr:
    return value if isinstance(value, Expr) else const(value)


def _convolution(op: str, data: Any, weight: Any, bias: Any = None, *, residual: Any = None, **attrs: Any) -> Any:
    given = {"data": data, "weight": weight, "bias": bias, "residual": residual}
    return {
        name: as_expr(value) for name, value in given.items() if value is not None or name in ("data", "weight")
    }, attrs


def _declared(op: str, *arguments: Any, **keywords: Any) -> Any:
    call = request_for(op, arguments, keywords)
    # A Python number takes its type from the other operand, for which an empty array stands in.
    stand_ins = {name: np.empty(0, x.dtype) if isinstance(x, Expr) else x for name, x in call.operands.items()}
    pairs = zip(call.operands.items(), call.convert(stand_ins), strict=True)
    return {name: given if isinstance(given, Expr) else const(array) for (name, given), array in pairs}, call.attrs


def mirrored(eager: Callable[P, Any]) -> Callable[P, Expr]:
    op = name_of(eager)

    @functools.wraps(eager, assigned=("__name__", "__qualname__"))
    def function(*arguments: P.args, **keywords: P.kwargs) -> Expr:
        with Checking(op):
            if refused := [name for name in Options.__annotations__ if keywords.pop(name, None) is not None]:
                raise TypeError(f"a graph's operator takes no {refused[0]}=; the whole graph's target is build's")
            operands, attrs = (_convolution if op in CONVOLUTIONS else _declared)(op, *arguments, **keywords)
            return make(op, operands, copy.deepcopy(attrs))

    function.__doc__ = f"`topi.{op}` in a graph. An array operand becomes a constant."
    function.__module__ = f"topi.graph.{op}".rpartition(".")[0]
    kept = [each for each in inspect.signature(eager).parameters.values() if each.name not in Options.__annotations__]
    vars(function)["__signature__"] = inspect.Signature(kept, return_annotation=Expr)
    return function
