"""Picking the row of the tables that runs a workload."""

from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.target import Target
from topi.schedules import Schedule
from topi.strategy import registry
from topi.strategy.conditions import Condition
from topi.strategy.explanation import AnyWorkload, Candidate, Explanation
from topi.strategy.tables import Implementation


class Choice(NamedTuple):
    implementation: Implementation
    schedule: Schedule | None


def find(op: str, target: Target, name: Any) -> Implementation:
    rows = registry.implementations(op, target)
    for row in rows:
        if row.name == name:
            return row
    names = ", ".join(row.name for row in rows)
    raise ValueError(f"there is no implementation {name!r} for the target {target}; there are {names}")


def _unmet(conditions: list[Condition], workload: AnyWorkload) -> str | None:
    return next((condition.reason for condition in conditions if not condition.holds(workload)), None)


def _with_schedule(row: Implementation, workload: AnyWorkload) -> Choice:
    estimate = row.schedule and row.schedule(workload)
    return Choice(row, estimate.schedule if estimate else None)


def select(workload: AnyWorkload, name: str | None) -> Choice:
    """`name` overrides the priorities; it is an error if that implementation does not apply."""
    if name is not None and not isinstance(name, str):
        raise ValueError(f"implementation must be a name that `explain` lists, not {name!r}")
    return _select(workload, name, registry.registered)


@lru_cache(maxsize=512)
def _select(workload: AnyWorkload, name: str | None, _registered: object) -> Choice:
    if name is None:
        return _first_fitting(registry.implementations(workload.op, workload.target), workload)
    row = find(workload.op, workload.target, name)
    if reason := _unmet([*row.needs], workload):
        raise ValueError(f"the implementation {name} does not apply: {reason}")
    return _with_schedule(row, workload)


def _first_fitting(rows: list[Implementation], workload: AnyWorkload) -> Choice:
    return _with_schedule(next(row for row in rows if not _unmet([*row.needs, *row.prefers], workload)), workload)


def explain(workload: AnyWorkload, name: str | None) -> Explanation:
    chosen, schedule = select(workload, name)
    candidates = []
    for row in registry.implementations(workload.op, workload.target):
        unmet = _unmet([*row.needs], workload)
        if row is chosen:
            reason = "named by implementation=" if name else "the highest priority that applies"
        elif name:
            reason = unmet or f"implementation= names {name}"
        else:
            reason = unmet or _unmet([*row.prefers], workload) or f"outranked by {chosen.name}"
        candidates.append(Candidate(row.name, row.plevel, row is chosen, reason, applies=not unmet))
    return Explanation(tuple(candidates), workload, schedule)
