"""From a filter and its schedule to the function that runs it."""

from collections.abc import Callable
from functools import lru_cache, partial

from topi.core.filtering import FilterWorkload
from topi.kernels.filter import rows_plan, whole_fft
from topi.kernels.filter.overlap_save_plan import OverlapSavePlan
from topi.kernels.filter.polyphase import polyphase_job
from topi.kernels.filter.weights import Run, Weights, bind, pack_phases
from topi.schedules.filters import DotProducts, FilterRows, FilterSchedule, OverlapSave, WholeTransform

_MOST_KEPT_TAPS = 1 << 16  # A plan's tables grow with its window, so that of a larger one is not kept.


@lru_cache(maxsize=64)
def _plan(workload: FilterWorkload, schedule: FilterSchedule | None) -> Callable[[Weights], Run]:
    if schedule and (reason := schedule.filter_unsupported_reason(workload)):
        raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
    if schedule is None or isinstance(schedule, DotProducts):
        return partial(bind, polyphase_job(workload), partial(pack_phases, workload))
    if isinstance(schedule, OverlapSave):
        return OverlapSavePlan(workload, schedule).bind
    if isinstance(schedule, WholeTransform):
        return partial(whole_fft.bind, workload, schedule)
    assert isinstance(schedule, FilterRows)
    return rows_plan.plan(workload, schedule)


def plan(workload: FilterWorkload, schedule: FilterSchedule | None) -> Callable[[Weights], Run]:
    """Return the function that gives a plan its weights. A filter that resamples has no schedule."""
    return (_plan if workload.terms <= _MOST_KEPT_TAPS else _plan.__wrapped__)(workload, schedule)
