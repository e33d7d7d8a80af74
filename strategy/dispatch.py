"""The dispatcher: from an operator's arguments to a `Bound`, which is cached by their shapes and types."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy import ndarray

from topi.core.arrays import Array
from topi.core.caching import BoundedCache, cache_key
from topi.core.errors import Checking
from topi.core.target import Target, check_runnable, target_setting
from topi.strategy import registry, selection
from topi.strategy.binding import Bound, check_results
from topi.strategy.operators import Operator

# Checking a call takes longer than a small operator does. Nothing here holds a weight, which the caller may change.
_calls: BoundedCache[Any] = BoundedCache(1536)


def read_call(operator: Operator, arguments: Sequence[Any], keywords: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return a call's operands as arrays, and its other arguments, both by name."""
    operands, attrs = operator.split(arguments, keywords)
    return dict(zip(operands, operator.convert(operands), strict=True)), attrs


def one_shot_workload(operator: Operator, arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> Any:
    operator.check_keywords(attrs)
    return operator.workload(arrays, attrs, Target(attrs.get("target")), prepared=False)


def check_can_run(workload: Any, out: Any) -> None:
    """Refuse a target that this CPU lacks, and a result with no room, before the time is spent on planning."""
    check_runnable(workload.target)
    check_results(workload, out)


class _BoundByValues:
    """Stands for a `Bound` where the choice of a kernel depends on the weight, as it does for a separable one."""

    def __init__(self, operator: Operator, workload: Any, name: str | None) -> None:
        self._operator, self._workload, self._name = operator, workload, name
        self._bounds: dict[str, Bound] = {}

    def run(self, operands: Sequence[Any], out: Any) -> Any:
        workload = self._operator.with_values(self._workload, operands[1])
        if workload.structure not in self._bounds:
            with Checking(workload.op):
                self._bounds[workload.structure] = Bound(workload, selection.select(workload, self._name))
        return self._bounds[workload.structure].run(operands, out)


def _bind(
    operator: Operator, arrays: Mapping[str, Array], attrs: Mapping[str, Any], out: Any
) -> Bound | _BoundByValues:
    workload, name = one_shot_workload(operator, arrays, attrs), attrs.get("implementation")
    check_can_run(workload, out)
    if operator.reads_values(workload):
        return _BoundByValues(operator, workload, name)
    return Bound(workload, selection.select(workload, name))


def _key(call: tuple, operands: Sequence[Any]) -> tuple:
    """Add the operands' shapes and types to a key. One that is neither None nor a plain array matches no entry."""
    key = [*call]
    for each in operands:
        key += (each.shape, each.dtype) if type(each) is ndarray else (each is None,)
    return tuple(key)


def eager_function(operator: Operator, **fixed: Any) -> Callable[..., Any]:
    """Return the function that runs an operator on arrays. `fixed` attributes cost its calls nothing to look up."""
    names, variadic = operator.operands, operator.variadic
    identity = cache_key((operator.name, fixed)) if fixed else operator  # Neither is hashed again at each call.
    by_position = sum(name in operator.positional for name in names)

    def run(*arguments: Any, **keywords: Any) -> Any:
        out = keywords.pop("out", None)
        operands: Any = arguments[:by_position]
        others = keywords
        if len(operands) < len(names):
            others = keywords.copy()
            for name in names[len(operands) :]:
                operands += (others.pop(name, None),)
        attributes = cache_key((arguments[by_position:], others)) if others or len(arguments) > by_position else None
        if variadic:  # Any other kind of sequence is left to `read_call`.
            operands = operands[0] if type(operands[0]) in (list, tuple) else ()
        call = identity, attributes, target_setting(), registry.table_version
        # The usual call has plain arrays for its operands, and has been made before.
        if (bound := _calls.get(_key(call, operands))) is None:
            with Checking(operator.name):
                arrays, attrs = read_call(operator, arguments, keywords | fixed)
                operands = operator.in_order(arrays)
                bound = _calls.get_or_make(_key(call, operands), lambda: _bind(operator, arrays, attrs, out))
        return bound.run(operands, out)

    return run
