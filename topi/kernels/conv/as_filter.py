"""Running a convolution that has one filter for each channel on the filter kernels, a channel at a time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topi.core.activation import parameters_in
from topi.core.arrays import Array
from topi.core.workload import Workload
from topi.kernels.common.boxes import boxes, whole
from topi.kernels.conv.packing import by_group
from topi.kernels.conv.subnormals import flushed_weight, may_drop_subnormals
from topi.kernels.elementwise.kernel import Program, elementwise_job
from topi.kernels.filter import plan as filters
from topi.kernels.filter.weights import recognised, structure_of
from topi.runtime.threads import Job
from topi.schedules.filters import FEW_CHANNELS, FilterSchedule, as_filter

_LEAST_TAPS = 9  # A smaller window gains too little from any structure to be worth looking at.
_STRUCTURES = ("dense", "separable", "box")


def may_have_structure(workload: Workload) -> bool:
    is_small = workload.groups <= FEW_CHANNELS and workload.taps >= _LEAST_TAPS
    return is_small and workload.precision != "high" and as_filter(workload) is not None


@lru_cache(maxsize=32)
def _structure(content: bytes, shape: tuple[int, ...], dtype: np.dtype) -> str:
    windows = np.frombuffer(content).reshape(shape)
    found = [structure_of(recognised(window, range(window.ndim), dtype).factors) for window in windows]
    return min(found, key=_STRUCTURES.index)


def structure(workload: Workload, weight: Array) -> str:
    """Return the structure that every channel's filter has."""
    windows = by_group(workload, weight)[:, 0, 0].astype(float)
    return _structure(windows.tobytes(), windows.shape, workload.dtype)


def _finishing_jobs(workload: Workload) -> list[Job]:
    """Return the jobs that add the residual and activate. They run on (out, residual, out) or on (out, out)."""
    activation, dtype, has_residual = workload.activation, workload.dtype, workload.residual_dtype is not None
    if not (activation or has_residual):
        return []
    program = Program("add" if has_residual else "identity", dtype, activation.kind if activation else "")
    numbers, count = list(parameters_in(activation, dtype)) if activation else [], 3 if has_residual else 2
    moves = boxes([workload.out_view] * count, whole(workload.out_extents))
    return [elementwise_job(box, program, [dtype] * count, numbers, workload.target) for box in moves]


def plan(workload: Workload, schedule: FilterSchedule) -> Callable[[ArrayLike, Array | None], Callable[..., None]]:
    """Return the function that gives the plan its weight and bias. That returns `run(data, residual, out)`."""
    if reason := schedule.unsupported_reason(workload):
        raise ValueError(f"{type(schedule).__name__} does not apply: {reason}")
    one: Any = as_filter(workload)
    bind_channel, finishing = filters.plan(one, schedule), _finishing_jobs(workload)
    data_step, out_step = workload.data_view.step("C"), workload.out_view.step("C")
    factoring = None if workload.structure == "dense" else workload.dtype

    def bind(given: ArrayLike, bias: Array | None) -> Callable[..., None]:
        weight = flushed_weight(workload, np.asarray(given)) if may_drop_subnormals(workload) else np.asarray(given)
        channels = []
        for channel, window in enumerate(by_group(workload, weight)[:, 0, 0].astype(float)):
            weights = recognised(window, range(window.ndim), factoring)
            channels.append(bind_channel(weights._replace(bias=0 if bias is None else bias[channel])))

        def run(data: Array, residual: Array | None, out: Array) -> None:
            for channel, each in enumerate(channels):
                each(data.ravel()[channel * data_step :], out.ravel()[channel * out_step :])
            for job in finishing:
                job.run(*([out, out] if residual is None else [out, residual, out]))

        return run

    return bind
