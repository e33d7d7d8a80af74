"""The chooser. It takes the row that the caller names, or else a tuning record's, or else the first that fits.

Eager calls, prepared operators, direct calls, the tuner and the graph's layout pass all ask it.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from topi.core.target import Target
from topi.core.workload import Workload
from topi.schedules import Schedule, records
from topi.schedules.cost import channel_lanes, depthwise_runs, scaled, winograd
from topi.strategy import registry
from topi.strategy.conditions import Condition, fast_precision, faster
from topi.strategy.explanation import AnyWorkload, Candidate, Explanation
from topi.strategy.row import Row

# A tuning record holds a time, and the cost model counts cycles. They are compared as if on one core at 3 GHz.
_CYCLES_PER_MICROSECOND = 3000


class Choice(NamedTuple):
    row: Row
    schedule: Schedule | None
    record: records.Record | None = None  # the tuning record that it comes from
    is_borrowed: bool = False  # whether it was chosen for another size


def find(op: str, target: Target, name: Any) -> list[Row]:
    """Return `registry.rows_named`. It is an error if there is none."""
    if found := registry.rows_named(op, target, name):
        return found
    names = ", ".join(row.name for row in registry.rows(op, target))
    raise ValueError(f"there is no implementation {name!r} for the target {target}; there are {names}")


def _unmet(conditions: Iterable[Condition], workload: AnyWorkload) -> str | None:
    """Return the reason of the first condition that does not hold, or None."""
    return next((condition.reason for condition in conditions if not condition.holds(workload)), None)


def _with_schedule(row: Row, workload: AnyWorkload) -> Choice:
    estimate = row.schedule and row.schedule(workload)
    return Choice(row, estimate.schedule if estimate else None)


@lru_cache(maxsize=256)
def _fastest_schedule(workload: AnyWorkload) -> Schedule:
    """Compare the rows that must be faster with the first row that need not be, which wins a tie."""
    estimates: list[Any] = []
    for row in registry.built_in_rows(workload.op, workload.target.keys):
        if row.schedule and not _unmet([*row.needs, *row.prefers], workload):
            estimates.insert(0, row.schedule(workload))
            if faster not in row.prefers:
                break
    return min(estimates, key=lambda estimate: estimate.cycles).schedule


def _why_passed_over(row: Row, workload: AnyWorkload) -> str | None:
    reason = _unmet([*row.needs, *row.prefers], workload)
    if not reason and faster in row.prefers and _with_schedule(row, workload).schedule != _fastest_schedule(workload):
        return faster.reason
    return reason


def applicable(workload: AnyWorkload) -> list[Choice]:
    rows = registry.rows(workload.op, workload.target)
    return [_with_schedule(row, workload) for row in rows if not _unmet(row.needs, workload)]


def by_priority(workload: AnyWorkload, *, built_in: bool = False) -> Choice:
    """Choose as if there were no tuning records. `built_in` also leaves out the rows that users have registered."""
    rows = (row for row in registry.rows(workload.op, workload.target) if not (built_in and row.make))
    return _with_schedule(next(row for row in rows if not _why_passed_over(row, workload)), workload)


def select(workload: AnyWorkload, name: str | None = None) -> Choice:
    """Choose what runs the workload. It is an error if `name` is a row that cannot run it."""
    if name is not None and not isinstance(name, str):
        raise ValueError(f"implementation must be a name that `explain` lists, not {name!r}")
    known = records.current() if name is None and isinstance(workload, Workload) else None
    return _select(workload, name, registry.table_version, known)


@lru_cache(maxsize=512)
def _select(workload: AnyWorkload, name: str | None, _table_version: object, known: records.Records | None) -> Choice:
    if name is None:
        return _by_record(workload, known) or by_priority(workload)
    return first_that_applies(workload, [name])


class Usual(NamedTuple):
    """One layer on data of other sizes."""

    typical: Workload  # Its kernel decides how the weight is packed.
    small: Workload | None = None  # It stands for the data, if that is in the class of small sizes.


def select_like(workload: Workload, usual: Usual, known: records.Records) -> Choice:
    """Choose what would run the same layer on data of its usual size, if that can run this size too.

    The layer then has one packed weight for all sizes, and a new size needs no search. A tuning record for the size
    itself, among the `known` ones, and a user's implementation, still come first.
    """
    if is_users_choice(workload, known):
        return select(workload)
    row, schedule, *_ = _usual_choice(usual)
    if schedule and workload.data_shape != usual.typical.data_shape:
        for kernel in (channel_lanes, depthwise_runs, scaled):
            schedule = kernel.refitted(schedule, workload)
    if not schedule or schedule.unsupported_reason(workload):
        return select(workload)
    return Choice(row, schedule, is_borrowed=True)


@lru_cache(maxsize=1024)
def _usual_choice(usual: Usual) -> Choice:
    choice = by_priority(usual.typical, built_in=True)
    if not (usual.small and choice.schedule):
        return choice
    schedule = winograd.direct_if_faster(usual.small, choice.schedule)
    if schedule is choice.schedule:
        return choice
    # The rows that need not be faster than any other are those of the direct kernel.
    rows = (each.row for each in applicable(usual.small) if faster not in each.row.prefers and not each.row.make)
    return Choice(next(rows), schedule)


def is_users_choice(workload: AnyWorkload, known: records.Records) -> bool:
    """Return whether a registered implementation or a tuning record decides what runs the workload."""
    may_be_tuned = isinstance(workload, Workload) and known.find(workload)
    if not may_be_tuned and not registry.has_registered_rows(workload.op):
        return False
    row, _, record, _ = select(workload)
    return bool(row.make or record)


def first_that_applies(workload: AnyWorkload, names: Sequence[str]) -> Choice:
    """Choose the first of the named rows that can run the workload. It is an error if none can."""
    named = [row for name in names for row in find(workload.op, workload.target, name)]
    for row in named:
        if not _unmet(row.needs, workload):
            return _with_schedule(row, workload)
    raise ValueError(f"the implementation {names[0]} does not apply: {_unmet(named[0].needs, workload)}")


def _by_record(workload: Any, known: records.Records | None) -> Choice | None:
    if known and (record := known.find(workload)):
        for row in registry.rows_named(workload.op, workload.target, record.implementation):
            fits = not record.schedule.unsupported_reason(workload) if record.schedule else bool(row.make)
            if fits and not _unmet(row.needs, workload):
                return Choice(row, record.schedule, record)
    return None


def cycles(workload: AnyWorkload) -> float | None:
    """Return the cost of what `select` chooses: measured if it was tuned, and else estimated.

    It is None for a user's implementation that has not been tuned, and 0 for a row that has no estimate.
    """
    row, _, record, _ = select(workload)
    if record and record.microseconds:
        return record.microseconds * _CYCLES_PER_MICROSECOND
    if row.make:
        return None
    estimate = row.schedule and row.schedule(workload)
    return estimate.cycles if estimate else 0


def explain(workload: AnyWorkload, name: str | None) -> Explanation:
    chosen, schedule, record, _ = select(workload, name)
    candidates, rows = [], registry.rows(workload.op, workload.target)
    gains_nothing = fast_precision.holds(workload) and not any(fast_precision in row.needs for row in rows)
    for row in rows:
        unmet = _unmet(row.needs, workload)
        if row is chosen and record:
            reason = f"the fastest by a tuning record in {records.path()}"
        elif row is chosen:
            reason = "named by implementation=" if name else "the highest priority that applies"
        elif name or record:
            reason = unmet or f"{'implementation=' if name else 'a tuning record'} names {chosen.name}"
        else:
            reason = _why_passed_over(row, workload) or f"outranked by {chosen.name}"
        if row is chosen and gains_nothing:
            reason += "; precision='fast' changes nothing, since 16 bits are no faster on this target"
        candidates.append(Candidate(row.name, row.plevel, row is chosen, reason, applies=not unmet))
    return Explanation(tuple(candidates), workload, schedule)
