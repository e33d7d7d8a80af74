"""A filter whose window is about as large as its data, by one transform of each with `scipy.fft`.

Blocks would then be far larger than the cache, and SciPy's sizes need not be powers of two.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from topi.core.arrays import Array
from topi.core.filtering import FilterWorkload
from topi.kernels.filter.overlap_save_plan import OverlapSavePlan, largest_data
from topi.kernels.filter.weights import Run, Weights
from topi.runtime.threads import get_num_threads
from topi.schedules.cost import filters as cost
from topi.schedules.filters import WholeTransform


def bind(workload: FilterWorkload, schedule: WholeTransform, weights: Weights) -> Run:
    from scipy import fft

    axes, dtype = workload.axes, schedule.sums_type(workload)
    window = np.flip(weights.window(axes)).astype(dtype)
    along = [at for at, axis in enumerate(axes) if axis.taps > 1]
    sizes = [fft.next_fast_len(schedule.length(axes[at]), real=True) for at in along]
    kept = tuple(slice(axis.taps - 1 - axis.before, axis.taps - 1 - axis.before + axis.out_size) for axis in axes)
    limit = largest_data(workload, window, dtype, int(np.prod(sizes)))

    @cache
    def in_blocks() -> Run:
        estimate: Any = cost.fft(workload)
        return OverlapSavePlan(workload, estimate.schedule).bind(weights)

    def run(data: Array, out: Array) -> None:
        source = as_strided(data, [axis.size for axis in axes], [axis.step * data.itemsize for axis in axes])
        source = source.astype(dtype, copy=False)
        if not (-limit <= source.min() and source.max() <= limit):  # The blocks know what to do with a NaN.
            return in_blocks()(data, out)
        options = {"s": sizes, "axes": along, "workers": get_num_threads()}
        product = fft.rfftn(source, **options)
        product *= fft.rfftn(window, **options)
        sums = fft.irfftn(product, **options, overwrite_x=True)[kept]
        target = as_strided(out, sums.shape, [axis.out_step * out.itemsize for axis in axes])
        np.copyto(target, sums if out.dtype.kind == "f" else np.rint(sums).astype(np.int64), casting="unsafe")

    return run
