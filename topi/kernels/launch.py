"""From an operator's jobs to the function that runs it."""

from collections.abc import Callable, Sequence
from typing import Any

from topi.core.arrays import Array
from topi.core.tensor import TensorWorkload
from topi.kernels.relayout import Margin
from topi.runtime.threads import Job

# run(*inputs, out), on dense arrays.
TensorRun = Callable[..., None]


def run_jobs(
    workload: TensorWorkload, jobs: Sequence[Job], fill: Any = 0, constants: Sequence[Array] = ()
) -> TensorRun:
    """The jobs get `constants` after the inputs. `fill` goes in the result's spare lanes."""
    margin = Margin(workload.out.layout, workload.out.extents, workload.target)
    others: Any = (*constants, None, None, None)[: 4 - len(workload.inputs)]

    def run(*arrays: Array) -> None:
        operands = (*arrays[:-1], *others, arrays[-1])
        for job in jobs:
            job.run(*operands)
        margin.fill(arrays[-1], fill)

    if len(jobs) > 1 or margin or constants or len(others) < 2:
        return run
    launch = jobs[0].run  # the usual plan, which a small call should not pay to find out
    if len(workload.inputs) == 1:
        return lambda data, out: launch(data, None, None, None, out)
    return lambda a, b, out: launch(a, b, None, None, out)
