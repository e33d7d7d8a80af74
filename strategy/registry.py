"""The rows of an operator on a target: those of the built-in tables, and those that users register."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from topi.core.attributes import LARGEST_ATTRIBUTE, integer
from topi.core.errors import Checking, TargetError
from topi.core.filtering import FilterWorkload
from topi.core.target import Target
from topi.strategy import arm_cpu, generic, x86, x86_amx
from topi.strategy.aliases import ALIASES
from topi.strategy.conditions import Condition, zero_padded
from topi.strategy.operators import find_operator
from topi.strategy.row import Row

_TABLES = {"x86-avx512-amx": x86_amx, "x86": x86, "arm_cpu": arm_cpu, "generic": generic}
# The library applies a fused activation for a user's convolution, but any other implementation writes its own result.
_UNFUSED = Condition("the call has activation=", lambda w: not getattr(w.details, "activation", None))


class Registration:
    """What `register` returns. Call `remove()`, or use it in a `with` block."""

    def __init__(self, op: str, key: str, row: Row) -> None:
        self._op, self._key, self._row = op, key, row

    def remove(self) -> None:
        """Take the implementation out of the table. Doing so twice is harmless."""
        _replace(tuple(entry for entry in registered if entry is not self))

    def __enter__(self) -> "Registration":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


registered: tuple[Registration, ...] = ()  # newest first
# Every cached choice is keyed by this object, which is replaced whenever the tables or the tuning records change.
table_version = object()


def invalidate() -> None:
    global table_version
    table_version = object()


def _replace(registrations: tuple[Registration, ...]) -> None:
    """Change both names in one statement, so that a Ctrl-C cannot leave cached choices that the table contradicts."""
    global registered, table_version
    registered, table_version = registrations, object()


def register(
    op: str,
    name: str,
    make: Callable[[Any, Any], Callable[..., Any]],
    *,
    target: str | Target = "generic",
    plevel: int = 30,
    needs: Iterable[Condition | Callable[[Any], bool]] = (),
) -> Registration:
    """Add an implementation of `op` to the table of a target or of a family ("x86", "arm_cpu", "generic").

    `make(workload, weight)` returns `run(data, out)`, which writes the sums to `out`. The arrays are
    C-contiguous, in the workload's layouts and of `workload.dtype`; the library adds bias, residual
    and activation. An operator with no weight gets a `TensorWorkload` and None, and its
    `run(*operands, out)` writes the finished result.

    The built-in `plevel`s are below the default, and a newer row wins a tie.
    """
    with Checking("register"):
        operator = find_operator(op)
        keys = list(dict.fromkeys(key for each in Target.all() for key in each.keys))
        if str(target) not in keys:
            raise TargetError(f"target {target!r} is unknown; the tables are {', '.join(keys)}")
        if not isinstance(name, str) or not name:
            raise ValueError(f"the name must be a non-empty string, not {name!r}")
        if not callable(make):
            raise TypeError(f"make must be a function (workload, weight) -> run, not {make!r}")
        served = [each for each in Target.all() if str(target) in each.keys]
        if any(row.name == name for each in served for row in rows(op, each)):
            raise ValueError(f"{op} already has an implementation named {name!r}; remove it or choose another name")
        conditions = list(map(_as_condition, needs))
        if "activation" in operator.defaults and not operator.weights:
            conditions.append(_UNFUSED)
        if "padding_mode" in operator.defaults:  # A user's convolution pads with zeros.
            conditions.append(zero_padded)
        row = Row(name, integer("plevel", plevel, -LARGEST_ATTRIBUTE), conditions, make=make)
    registration = Registration(op, str(target), row)
    _replace((registration, *registered))
    return registration


def _as_condition(need: Any) -> Condition:
    if isinstance(need, Condition):
        return need
    if not callable(need):
        raise TypeError(f"needs takes Condition objects or functions of the workload, not {need!r}")
    return Condition(f"the condition {getattr(need, '__name__', need)} does not hold", need)


def has_registered_rows(op: str) -> bool:
    """Return whether a user has an implementation of the operator, which a graph must then not rewrite into another."""
    return any(entry._op == op for entry in registered)


def rows(op: str, target: Target) -> list[Row]:
    """Return the operator's rows in the order that they are tried."""
    own = [entry._row for entry in registered if entry._op == op and entry._key in target.keys]
    return sorted([*own, *built_in_rows(op, target.keys)], key=lambda row: -row.plevel)


def rows_named(op: str, target: Target, name: Any) -> list[Row]:
    """Return the row of this name, and then the row that it is an alias of. Either may be missing."""
    every, alias_of = rows(op, target), _aliases(op, target.keys).get(name) if isinstance(name, str) else None
    return [row for wanted in (name, alias_of) for row in every if row.name == wanted]


@cache
def _aliases(op: str, keys: tuple[str, ...]) -> dict[str, str]:
    row_name = find_operator(op).row_name
    return {row_name(old): row_name(new) for old, new in ALIASES.items() if old.rpartition(".")[2] in keys}


@cache
def built_in_rows(op: str, keys: tuple[str, ...]) -> list[Row]:
    """Return the rows in the tables of `keys`, which are a target's, in the order that they are tried."""
    if op == FilterWorkload.op:  # It is no operator, but what SciPy's calls come down to.
        return generic.FILTER
    operator = find_operator(op)
    found = [row for key in keys for table in operator.tables for row in getattr(_TABLES.get(key), table, [])]
    found = found or [Row("{op}.generic", plevel=10)]
    named = [dataclasses.replace(row, name=operator.row_name(row.name)) for row in found]
    return sorted(named, key=lambda row: -row.plevel)
