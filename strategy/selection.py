"""Picking what runs a workload: a named row of the tables, or else a tuning record, or else the first that fits."""

from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.target import Target
from topi.core.workload import Workload
from topi.schedules import Schedule, records
from topi.strategy import registry
from topi.strategy.conditions import Condition
from topi.strategy.explanation import AnyWorkload, Candidate, Explanation
from topi.strategy.tables import Implementation


class Choice(NamedTuple):
    implementation: Implementation
    schedule: Schedule | None
    recorded: bool = False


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


def applicable(workload: AnyWorkload) -> list[Choice]:
    rows = registry.implementations(workload.op, workload.target)
    return [_with_schedule(row, workload) for row in rows if not _unmet([*row.needs], workload)]


def by_priority(workload: AnyWorkload) -> Choice:
    rows = registry.implementations(workload.op, workload.target)
    return _with_schedule(next(row for row in rows if not _unmet([*row.needs, *row.prefers], workload)), workload)


def select(workload: AnyWorkload, name: str | None) -> Choice:
    """`name` overrides the priorities and the records; it is an error if that implementation does not apply."""
    if name is not None and not isinstance(name, str):
        raise ValueError(f"implementation must be a name that `explain` lists, not {name!r}")
    known = records.current() if name is None and isinstance(workload, Workload) else None
    return _select(workload, name, registry.edition, known)


@lru_cache(maxsize=512)
def _select(workload: AnyWorkload, name: str | None, _edition: object, known: records.Records | None) -> Choice:
    if name is None:
        return _by_record(workload, known) or by_priority(workload)
    row = find(workload.op, workload.target, name)
    if reason := _unmet([*row.needs], workload):
        raise ValueError(f"the implementation {name} does not apply: {reason}")
    return _with_schedule(row, workload)


def _by_record(workload: Any, known: records.Records | None) -> Choice | None:
    if known and (record := known.find(workload)):
        for row in registry.implementations(workload.op, workload.target):
            fits = not record.schedule.objection(workload) if record.schedule else bool(row.make)
            if row.name == record.implementation and fits and not _unmet([*row.needs], workload):
                return Choice(row, record.schedule, recorded=True)
    return None


def explain(workload: AnyWorkload, name: str | None) -> Explanation:
    chosen, schedule, recorded = select(workload, name)
    candidates = []
    for row in registry.implementations(workload.op, workload.target):
        unmet = _unmet([*row.needs], workload)
        if row is chosen and recorded:
            reason = f"the fastest by a tuning record in {records.path()}"
        elif row is chosen:
            reason = "named by implementation=" if name else "the highest priority that applies"
        elif name or recorded:
            reason = unmet or f"{'implementation=' if name else 'a tuning record'} names {chosen.name}"
        else:
            reason = unmet or _unmet([*row.prefers], workload) or f"outranked by {chosen.name}"
        candidates.append(Candidate(row.name, row.plevel, row is chosen, reason, applies=not unmet))
    return Explanation(tuple(candidates), workload, schedule)
