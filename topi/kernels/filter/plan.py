"""From a filter and its schedule to the function that runs it."""

from collections.abc import Callable
from functools import lru_cache, partial

from topi.core.arrays import Array
from topi.core.filtering import FilterWorkload
from topi.kernels.filter import whole_fft
from topi.kernels.filter.overlap_save_plan import OverlapSavePlan
from topi.kernels.filter.polyphase import polyphase_job
from topi.kernels.filter.rows_plan import rows_job
from topi.kernels.filter.weights import Weights, pack_factors, pack_phases, pack_taps
from topi.runtime.threads import Job
from topi.schedules.filters import FilterRows, FilterSchedule, OverlapSave, WholeTransform

# run(data, out), on arrays that have the workload's strides and do not overlap.
Run = Callable[[Array, Array], None]
_MOST_KEPT_TAPS = 1 << 16  # A plan's tables grow with its window, so that of a larger one is not kept.


def _bind(job: Job, pack: Callable[[Weights], Array], weights: Weights) -> Run:
    run, packed = job.run, pack(weights)
    return lambda data, out: run(data, packed, out)


@lru_cache(maxsize=64)
def _plan(workload: FilterWorkload, schedule: FilterSchedule | None) -> Callable[[Weights], Run]:
    if schedule is None:
        return partial(_bind, polyphase_job(workload), partial(pack_phases, workload))
    if reason := schedule.filter_unsupported_reason(workload):
        raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
    if isinstance(schedule, OverlapSave):
        return OverlapSavePlan(workload, schedule).bind
    if isinstance(schedule, WholeTransform):
        return partial(whole_fft.bind, workload, schedule)
    assert isinstance(schedule, FilterRows)
    pack = pack_taps if type(schedule) is FilterRows else pack_factors
    return partial(_bind, rows_job(workload, schedule), partial(pack, workload, dtype=schedule.sums_type(workload)))


def plan(workload: FilterWorkload, schedule: FilterSchedule | None) -> Callable[[Weights], Run]:
    """Return the function that gives a plan its weights. A filter that resamples has no schedule."""
    return (_plan if workload.terms <= _MOST_KEPT_TAPS else _plan.__wrapped__)(workload, schedule)
