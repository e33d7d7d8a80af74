"""Binding a convolution's plan to its weight and bias."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_contiguous
from topi.core.errors import Checking
from topi.core.workload import Workload
from topi.kernels.conv import as_filter
from topi.kernels.conv.plan import ConvPlan, conv_plan
from topi.kernels.conv.wrap_guard import WrapGuard
from topi.schedules import Schedule
from topi.schedules.filters import FilterSchedule

T = TypeVar("T")
# The packed forms of one weight and its bias. A prepared operator keeps them for all the shapes of its data.
Packings = dict[Any, Any]
# run(data, residual, out)
Run = Callable[[Array, Array | None, Array], None]


def plan(workload: Workload, schedule: Schedule) -> Callable[[ArrayLike, Array | None, Packings], Run]:
    """Plan a convolution, and return the function that gives the plan its weight and bias.

    That makes an array of a float weight only if `packings` lacks something, so the weight may be computed on demand.
    """
    if isinstance(schedule, FilterSchedule):
        bind_filter = as_filter.plan(workload, schedule)  # A filter's weights are few, so each plan packs its own.
        return lambda weight, bias, _: guarded(workload, weight, bias, bind_filter(weight, bias))
    planned = conv_plan(workload, schedule)

    def bind(weight: ArrayLike, bias: Array | None, packings: Packings) -> Run:
        return guarded(workload, weight, bias, pack(workload, planned, weight, bias, packings))

    return bind


def _once(workload: Workload, packings: Packings, key: Any, make: Callable[..., T], weight: Any, bias: Any) -> T:
    """Return `make(weight, bias)`, and keep it for a prepared operator's other shapes."""
    if not workload.prepared:
        return make(weight, bias)
    # A graph's layers may share a weight, and have different biases. The entry keeps its bias, and so its `id`.
    if (key := (key, id(bias))) not in packings:
        packings[key] = make(np.asarray(weight), bias), bias
    return packings[key][0]


def pack(workload: Workload, planned: ConvPlan, weight: ArrayLike, bias: Array | None, packings: Packings) -> Run:
    key = planned.packing, workload.dtype, planned.drops_subnormals
    if (packed := packings.get(key)) is None:
        weight = np.asarray(weight)
        packed = packings[key] = planned.packed(weight)
    run, parameters = planned.run, _once(workload, packings, planned.parameters_key, planned.parameters, weight, bias)
    return lambda data, residual, out: run(data, packed, parameters, residual, out)


def guarded(workload: Workload, weight: ArrayLike, bias: Array | None, run: Run) -> Run:
    """Return `run`, wrapped where needed to check that no integer sum overflows and to cast the residual."""
    guard = None if workload.dtype.kind == "f" else WrapGuard(workload, np.asarray(weight), bias)
    has_residual = workload.residual_dtype is not None
    # A result that is cast passes through scratch, and its residual is cast on the way in.
    casts = has_residual and workload.residual_dtype != workload.dtype and workload.dtype == workload.out_dtype
    if not casts and (guard is None or (guard.types_are_safe and not has_residual)):
        return run

    def check_and_run(data: Array, residual: Array | None, out: Array) -> None:
        with Checking(workload.op):
            if guard:
                guard.check(data, residual)
            if casts and residual is not None:
                residual = as_contiguous(residual, workload.dtype)
        run(data, residual, out)

    return check_and_run
