"""The tables that the reduction and softmax kernels walk."""

import math
from collections.abc import Iterator, Sequence

from topi.core.attributes import ceil_div, round_up
from topi.core.quantization import Steps
from topi.core.tensor import TensorWorkload
from topi.kernels import loops
from topi.kernels.boxes import Box, boxes
from topi.kernels.combining import MOST_FLOAT32_TERMS, Combining, rounding_of, steps_table
from topi.kernels.launch import TensorRun, run_jobs
from topi.kernels.patches import grid, once, widest, with_long_rows
from topi.kernels.reduce import Part, Plan, reduce, softmax
from topi.runtime.memory import Tables
from topi.runtime.threads import Job
from topi.simd.trace import held_type
from topi.simd.values import FLOAT32

# A patch's elements stay in L1 over a softmax's three passes, where they can.
PATCH_ELEMENTS = 4096
# Neighbouring results in a patch: enough that each row of their elements streams well from memory.
COLUMNS = 256
# The rows that are read side by side.
STREAMS = 16
MOST_SLOTS = 2048


def _split(at: int, loop: loops.Steps, most: int) -> Iterator[tuple[int, loops.Steps, list[loops.Steps]]]:
    """A loop as pieces of `most` trips, and a last one with the remainder too: offset, inner loop, outer loops."""
    extent, step = loop
    whole = max(0, extent // most - 1)
    if whole:
        yield at, (most, step), [(whole, most * step)]
    yield at + whole * most * step, (extent - whole * most, step), []


def _run_of(box: Box) -> int:
    return box.loops[0][0] if box.loops and box.loops[0][1] == 1 else 1


def _parts(box: Box, lanes: int, room: int, most_rows: int, tables: Tables) -> Iterator[Part]:
    """`room` is the extent of a block that a shorter run starts, and whose spare lanes may be read; 0 for no runs."""
    run = _run_of(box) if room else 1
    rows, *outer = [*box.loops[run > 1 :]] or [once(1)]
    for run_at, (length, _), run_loops in _split(box.starts[0], (run, 1), lanes * MOST_FLOAT32_TERMS // 2):
        vectors = ceil_div(length, lanes)
        last_at = min((vectors - 1) * lanes, max(length, room) - lanes) if room else 0
        lanes_counted = (vectors - 1) * lanes - last_at, length - last_at
        for at, inner, row_loops in _split(run_at, rows, max(1, most_rows // vectors)):
            nest = [*run_loops, *row_loops, *outer]
            trips = math.prod(extent for extent, _ in nest)
            yield Part._make((at, last_at, *lanes_counted, *inner, tables.add(nest), len(nest), trips))


def _job(
    workload: TensorWorkload, how: Combining, kept: Box, reduced: list[Box], room: int, steps: Steps | None
) -> Job:
    native, terms = workload.target.vector_bytes // how.working.itemsize, sum(box.cells for box in reduced)
    normalizes, tables = "softmax" in how.method, Tables()
    overhead = 0.1 if normalizes else 0.5
    along = not kept.loops or kept.loops[0][1:] != (1, 1)
    if along:
        runs = [max(_run_of(box), room) for box in reduced] or [1]
        lanes, nest = widest(min(runs), native, 4 * native, overhead), with_long_rows(once(2), kept.loops)
    else:
        lanes, nest = widest(kept.loops[0][0], native, 4 * native), with_long_rows(kept.loops[0], kept.loops[1:])
    results = max(1, min(MOST_SLOTS // 2, PATCH_ELEMENTS // max(1, terms)))
    columns = min(nest[0][0], max(lanes, COLUMNS, results))
    cut = grid(kept.starts, nest, (results // columns, columns), 4 * results, tables)
    most_rows = MOST_FLOAT32_TERMS // 2 if columns < COLUMNS else STREAMS
    parts = [part for box in reduced for part in _parts(box, lanes, room * along, most_rows, tables)]
    slots = round_up(4 * cut.patch_rows * cut.patch_columns, 16)
    plan = Plan(tables.add(cut), tables.add(parts), len(parts), terms, slots, steps_table(how, steps, tables))
    kernel, cycles = (softmax if normalizes else reduce)(how, lanes, along), kept.cells * terms * (0.3 + normalizes)
    return Job(kernel, plan, tables, cut.items, cycles, 24 * slots)


def _plan(workload: TensorWorkload, method: str, axes: Sequence[str], steps: Steps | None = None) -> TensorRun:
    data, result = workload.data, workload.out_dtype
    working = FLOAT32 if method == "mean" and result.kind != "f" else held_type(result)
    how = Combining(method, workload.dtypes[0], working, result, rounding_of(working, result, steps))
    kept, reduced = ({a: range(n) for a, n in data.extents.items() if (a in axes) == side} for side in (False, True))
    innermost = [dim for dim, extent in zip(data.layout.dimensions, data.shape, strict=True) if extent > 1][-1:]
    room = next((dim.factor for dim in innermost if dim.axis in axes and dim.factor), 1)
    terms = boxes([data.view], reduced)
    jobs = [_job(workload, how, box, terms, room, steps) for box in boxes([data.view, workload.out.view], kept)]
    return run_jobs(workload, jobs, steps.output_zero_point if steps else 0)


def plan(workload: TensorWorkload) -> TensorRun:
    return _plan(workload, *workload.details)


def whole_images(workload: TensorWorkload) -> TensorRun:
    """For a pooling whose one window is the image."""
    return _plan(workload, workload.details.method, workload.details.space, workload.details.steps)
