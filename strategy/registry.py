"""The implementations of an operator on a target: the built-in tables, and those that users register."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from topi.core.attributes import LARGEST_ATTRIBUTE, integer
from topi.core.conv_attributes import conv_kind
from topi.core.errors import Checking, TargetError
from topi.core.families import FAMILIES, check_operator
from topi.core.shapes.elementwise import ACTIVATIONS
from topi.core.target import Target
from topi.strategy.conditions import Condition, three_by_three, unrolls, wide
from topi.strategy.tables import CONVOLUTION, DENSE, Implementation
from topi.strategy.tensor_tables import TABLES

_UNFUSED = Condition(
    "the call has activation=", lambda w: w.op in ACTIVATIONS or not getattr(w.details, "activation", 0)
)


class Registration:
    """What `register` returns. Call `remove()`, or use it in a `with` block."""

    def __init__(self, op: str, key: str, implementation: Implementation) -> None:
        self._op, self._key, self._implementation = op, key, implementation

    def remove(self) -> None:
        """Takes the implementation out of the table. Doing so twice is harmless."""
        global registered
        registered = tuple(entry for entry in registered if entry is not self)
        invalidate()

    def __enter__(self) -> "Registration":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


registered: tuple[Registration, ...] = ()  # newest first
edition = object()  # every cached choice is keyed by it


def invalidate() -> None:
    global edition
    edition = object()


def register(
    op: str,
    name: str,
    make: Callable[[Any, Any], Callable[..., Any]],
    *,
    target: str | Target = "generic",
    plevel: int = 30,
    needs: Iterable[Condition | Callable[[Any], bool]] = (),
) -> Registration:
    """Adds an implementation of `op` to the table of a target or of a family ("x86", "arm_cpu", "generic").

    `make(workload, weight)` returns `run(data, out)`, which writes the sums to `out`. The arrays are
    C-contiguous, in the workload's layouts and of `workload.dtype`; the library adds bias, residual
    and activation. An operator with no weight gets a `TensorWorkload` and None, and its
    `run(*operands, out)` writes the finished result.

    The built-in `plevel`s are below the default, and a newer row wins a tie.
    """
    global registered
    with Checking("register"):
        check_operator(op)
        keys = list(dict.fromkeys(key for each in Target.all() for key in each.keys))
        if str(target) not in keys:
            raise TargetError(f"target {target!r} is unknown; the tables are {', '.join(keys)}")
        if not isinstance(name, str) or not name:
            raise ValueError(f"the name must be a non-empty string, not {name!r}")
        if not callable(make):
            raise TypeError(f"make must be a function (workload, weight) -> run, not {make!r}")
        served = [each for each in Target.all() if str(target) in each.keys]
        if any(row.name == name for each in served for row in implementations(op, each)):
            raise ValueError(f"{op} already has an implementation named {name!r}; remove it or choose another name")
        level = integer("plevel", plevel, -LARGEST_ATTRIBUTE)
        row = Implementation(name, level, (*map(_as_condition, needs), *[_UNFUSED] * (op in FAMILIES)), make=make)
    registration = Registration(op, str(target), row)
    registered = (registration, *registered)
    invalidate()
    return registration


def _as_condition(need: Any) -> Condition:
    if isinstance(need, Condition):
        return need
    if not callable(need):
        raise TypeError(f"needs takes Condition objects or functions of the workload, not {need!r}")
    return Condition(f"the condition {getattr(need, '__name__', need)} does not hold", need)


def implementations(op: str, target: Target) -> list[Implementation]:
    """In the order that they are tried."""
    rows = [entry._implementation for entry in registered if entry._op == op and entry._key in target.keys]
    rows += [row for key in target.keys for row in _built_in(op, key)]
    return sorted(rows, key=lambda row: -row.plevel)


@cache
def _built_in(op: str, key: str) -> list[Implementation]:
    if op in FAMILIES:
        rows = TABLES[FAMILIES[op].table].get(key, [])
        return [dataclasses.replace(row, name=row.name.format(op=op.removeprefix("qnn."))) for row in rows]
    space, _, quantized = conv_kind(op)
    low = space.lower()
    words = {
        "op": op.removeprefix("qnn."),
        "nchw": f"nc{low}",
        "nhwc": f"n{low}c",
        "hwcn": f"{low}cn",
        "NCHWc": f"NC{space}c",
    }
    rows = [row for row in (CONVOLUTION if space else DENSE).get(key, []) if not (quantized and wide in row.needs)]
    rows = [row for row in rows if op == "conv2d" or not {three_by_three, unrolls} & {*row.needs}]
    return [dataclasses.replace(row, name=row.name.format(**words)) for row in rows]
