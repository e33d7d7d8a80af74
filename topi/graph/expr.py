"""Expressions, and the walks over them. Nothing here recurses, so a graph may be as deep as memory allows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from topi.core.arrays import Array, as_array, is_dense, native
from topi.core.attributes import PartialShape, partial_shape
from topi.core.dtypes import check_numeric
from topi.core.errors import Checking


def _arithmetic(name: str, reflected: bool = False) -> Callable[[Any, Any], "Expr"]:
    def apply(*operands: Any) -> "Expr":
        from topi.graph import functions

        return getattr(functions, name)(*operands[:: -1 if reflected else 1])

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A tensor in a graph: a variable, a constant, or an operator's result. None in `shape` is known at run time."""

    op: str
    shape: tuple[Any, ...]
    dtype: np.dtype
    operands: Mapping[str, "Expr"] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)

    __array_ufunc__ = None  # so that `array + expr` comes here
    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("subtract"), _arithmetic("subtract", True)
    __mul__, __rmul__ = _arithmetic("multiply"), _arithmetic("multiply", True)
    __truediv__, __rtruediv__ = _arithmetic("divide"), _arithmetic("divide", True)

    def __post_init__(self) -> None:
        if not self.operands and self.op != "var":
            value = self.attrs.get("value")
            held = type(value) is np.ndarray and is_dense(value) and (value.shape, value.dtype)
            if self.op != "const" or held != (self.shape, self.dtype):
                raise TypeError("an expression comes from topi.graph's functions, such as var and const")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError(
            "a graph's expression has no value yet; use it only as an array operand of topi.graph's functions"
        )

    def __getstate__(self) -> Any:
        from topi.graph.description import describe_graph

        return describe_graph([self])

    def __setstate__(self, state: Any) -> None:
        from topi.graph.description import restore_graph

        vars(self).update(vars(restore_graph(state)[0]))

    def __repr__(self) -> str:
        return f"<{self.op}{' ' + self.attrs['name'] if self.op == 'var' else ''}: {type_text(self.shape, self.dtype)}>"


def type_text(shape: PartialShape, dtype: np.dtype) -> str:
    return f"{dtype}[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def var(name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32") -> Expr:
    """An input. An extent of None may differ from one run to the next."""
    with Checking("var"):
        if not isinstance(name, str) or not name:
            raise ValueError(f"the name must be a non-empty string, not {name!r}")
        check_numeric(name, np.dtype(dtype))
        return Expr("var", partial_shape(name, shape), native(np.dtype(dtype)), attrs={"name": name})


def const(value: ArrayLike, dtype: DTypeLike | None = None) -> Expr:
    """A constant, with its own copy of the value. An array given as an operand becomes one."""
    with Checking("const"):
        array = as_array("the value", value)
        array = np.array(array, native(np.dtype(array.dtype if dtype is None else dtype)), order="C")
        check_numeric("the value", array.dtype)
    return owning(array)


def owning(array: Array) -> Expr:
    """A constant that takes over a dense array."""
    array.flags.writeable = False
    return Expr("const", array.shape, array.dtype, attrs={"value": array})


def in_order(outputs: Iterable[Expr]) -> list[Expr]:
    """Every node that the outputs depend on, each after its operands."""
    done: dict[Expr, None] = {}
    stack = list(outputs)[::-1]
    while stack:
        waiting = [operand for operand in stack[-1].operands.values() if operand not in done]
        if waiting:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)


def use_counts(outputs: Sequence[Expr]) -> Counter[Expr]:
    return Counter([*outputs, *[operand for node in in_order(outputs) for operand in node.operands.values()]])


def rewritten(outputs: Sequence[Expr], rule: Callable[[Expr, dict[str, Any]], Any]) -> list[Any]:
    """`rule(node, operands)` gives what a node becomes, from what its operands became."""
    new: dict[Expr, Any] = {}
    for node in in_order(outputs):
        new[node] = rule(node, {name: new[operand] for name, operand in node.operands.items()})
    return [new[output] for output in outputs]
