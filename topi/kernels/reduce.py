"""The kernels of the reductions and the softmaxes.

A patch holds results. The elements of each are listed as parts, which are short enough to sum in
float32; the parts' totals are kept in scratch. Lanes lie along whichever is contiguous: the
elements of one result, or neighbouring results.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from topi.kernels import formulas
from topi.kernels.combining import Combining, conversions
from topi.kernels.formulas import Formula
from topi.kernels.patches import Patch, cover, each_patch, trip_offsets, update
from topi.runtime.jit import variants
from topi.runtime.pool import Call
from topi.runtime.threads import traced_kernel
from topi.simd.trace import Cells, Variable, read, steps, when
from topi.simd.types import Address
from topi.simd.values import BOOL, FLOAT64, INT32, Values, any_lane, constant, larger, where


class Part(NamedTuple):
    """For each trip through `loops`, `rows` runs. Of a run's last vector, only the lanes from `low` to `high` count."""

    at: int
    last_at: int
    low: int
    high: int
    rows: int
    row_step: int
    loops: Address
    loop_count: int
    trips: int


class Plan(NamedTuple):
    grid: Address
    parts: Address
    part_count: int
    terms: int  # of a result
    slots: int  # the most results in a patch
    steps: Address


# A sum of exponentials this close to 1 keeps few digits of its logarithm, so it is formed again without the 1.
_FEW_DIGITS = 2e-3
# From an offset in the data, and the slot of its result in the patch, to a vector.
Term = Callable[[Values, Values], Values]


def _identity(formula: Formula, dtype: np.dtype, lanes: int) -> Values:
    return constant(formulas.identity_of(formula, dtype), dtype, lanes)


class _Across:
    """Walks a patch with neighbouring results in the lanes."""

    def __init__(self, plan: Any, patch: Patch, lanes: int) -> None:
        self.plan, self.patch, self.lanes, self.slot_lanes = plan, patch, lanes, lanes

    def slots(self) -> Iterator[tuple[Values, Values]]:
        """Each slot, and its offset in the result."""
        patch = self.patch
        for row in steps(0, patch.rows):
            for column in cover(patch.columns, self.slot_lanes):
                yield row * patch.columns + column, patch.starts[1] + row * patch.row_steps[1] + column

    def pieces(self) -> Iterator[tuple[Any, Values, Values]]:
        """Each part for each row of results: the part, its offset in the data, and the row's first slot."""
        for index in steps(0, self.plan.part_count):
            part = read(Part, self.plan.parts, index)
            for trip in steps(0, part.trips):
                start = self.patch.starts[0] + part.at + trip_offsets(part.loops, part.loop_count, trip, 1)[0]
                for row in steps(0, self.patch.rows):
                    yield part, start + row * self.patch.row_steps[0], row * self.patch.columns

    def fold(self, formula: Formula, start: Formula, term: Term, dtype: np.dtype, totals: Cells) -> None:
        """Combines the terms, in `dtype`, into their slots of `totals`. They begin as `start`'s identity."""
        for slot, _ in self.slots():
            (totals + slot).store(_identity(start, totals.dtype, self.slot_lanes))
        for part, at, slot in self.pieces():
            self._fold_part(part, at, slot, formula, _identity(start, dtype, self.lanes), term, totals + slot)

    def _fold_part(
        self, part: Any, at: Values, slot: Values, formula: Formula, nothing: Values, term: Term, totals: Cells
    ) -> None:
        def folded(column: Values) -> Values:
            total = Variable(nothing)
            for row in steps(0, part.rows):
                total.set(formula(term(at + row * part.row_step + column, slot + column), total.get()))
            return formula(total.get().to(totals.dtype), (totals + column).load(self.lanes))

        update(self.patch.columns, self.lanes, folded, lambda column, total: (totals + column).store(total))

    def write(self, term: Term, out: Cells) -> None:
        """Stores each term at its own offset. It may read what it replaces."""
        for part, at, slot in self.pieces():
            for row in steps(0, part.rows):
                self._write_run(part, at + row * part.row_step, slot, term, out)

    def _write_run(self, part: Any, at: Values, slot: Values, term: Term, out: Cells) -> None:
        update(self.patch.columns, self.lanes, lambda c: term(at + c, slot + c), lambda c, v: (out + at + c).store(v))


class _Along(_Across):
    """Walks a patch of one column, with one result's elements in the lanes."""

    def __init__(self, plan: Any, patch: Patch, lanes: int) -> None:
        super().__init__(plan, patch._replace(columns=constant(1)), lanes)
        self.slot_lanes = 1

    def _fold_part(
        self, part: Any, at: Values, slot: Values, formula: Formula, nothing: Values, term: Term, totals: Cells
    ) -> None:
        total, lane = Variable(nothing), constant(range(self.lanes), INT32)
        counts = (lane >= part.low.to(INT32)) & (lane < part.high.to(INT32))
        for row in steps(0, part.rows):
            run = at + row * part.row_step
            for column in steps(0, part.last_at, self.lanes):
                total.set(formula(term(run + column, slot), total.get()))
            total.set(formula(where(counts, term(run + part.last_at, slot), nothing), total.get()))
        totals.store(formula(total.get().folded(formula).to(totals.dtype), totals.load()))

    def _write_run(self, part: Any, at: Values, slot: Values, term: Term, out: Cells) -> None:
        length = part.last_at + self.lanes
        update(length, self.lanes, lambda c: term(at + c, slot), lambda c, v: (out + at + c).store(v))


def _total_type(how: Combining) -> np.dtype:
    return FLOAT64 if how.working.kind == "f" and how.formula is formulas.add else how.working


@variants()
def reduce(how: Combining, lanes: int, along: bool) -> Callable[..., None]:
    def reduce_patches(call: Call, item: Values, scratch: Values) -> None:
        plan, data, totals = read(Plan, call.plan), Cells(call.data, how.source), Cells(scratch, _total_type(how))
        load, finish = conversions(how, plan.steps)
        for patch in each_patch(plan.grid, item, 2):
            walk = (_Along if along else _Across)(plan, patch, lanes)
            walk.fold(how.formula, how.formula, lambda at, _: load(data + at, lanes), how.working, totals)
            for slot, at in walk.slots():
                total = (totals + slot).load(walk.slot_lanes)
                result = total / plan.terms.to(FLOAT64) if how.method == "mean" else total
                (Cells(call.out, how.result) + at).store(finish(result))

    return traced_kernel(reduce_patches)


def _softmax_patch(how: Combining, walk: _Across, data: Cells, out: Cells, scratch: Values) -> None:
    totals = Cells(scratch, FLOAT64)
    peaks = Cells(scratch + 8 * walk.plan.slots, how.working)
    factors = peaks + walk.plan.slots
    # The exponentials wait in the result, unless its type would round them.
    keeps = how.method == "softmax" and how.result == how.working

    def load(at: Values, slot: Values) -> Values:
        return (data + at).load(walk.lanes).to(how.working)

    def centred(at: Values, slot: Values) -> Values:
        return load(at, slot) - (peaks + slot).load(walk.slot_lanes)

    def exponential(at: Values, slot: Values) -> Values:
        if isinstance(walk, _Along):  # the next patch arrives while this one's arithmetic is done
            for line in range(0, walk.lanes, 16):
                (data + at + walk.patch.rows * walk.patch.row_steps[0] + line).prefetch()
        values = formulas.exp_nonpositive(centred(at, slot))
        if keeps:
            (out + at).store(values)
        return values

    def result(at: Values, slot: Values) -> Values:
        factor = (factors + slot).load(walk.slot_lanes)
        if how.method == "log_softmax":
            return centred(at, slot) - factor
        return ((out + at).load(walk.lanes) if keeps else exponential(at, slot)) * factor

    walk.fold(larger, formulas.maximum, load, how.working, peaks)  # a NaN need not win here, since it spoils the sum
    walk.fold(formulas.add, formulas.add, exponential, how.working, totals)
    dominated = Variable(constant(False, BOOL))
    for slot, _ in walk.slots():
        total = (totals + slot).load(walk.slot_lanes).to(how.working)
        (factors + slot).store(formulas.log(total) if how.method == "log_softmax" else 1 / total)
        dominated.set(dominated.get() | any_lane(total < 1 + _FEW_DIGITS))
    if how.method == "log_softmax":
        with when(dominated.get()):
            walk.fold(
                formulas.add,
                formulas.add,
                lambda *at: where(centred(*at) == 0, 0, exponential(*at)),
                how.working,
                totals,
            )
            for slot, _ in walk.slots():
                rest, factor = (
                    (totals + slot).load(walk.slot_lanes).to(how.working),
                    (factors + slot).load(walk.slot_lanes),
                )
                (factors + slot).store(where(factor < _FEW_DIGITS, formulas.log1p(rest), factor))
    walk.write(result, out)


@variants()
def softmax(how: Combining, lanes: int, along: bool) -> Callable[..., None]:
    """The result has the data's view, and must not overlap it."""

    def normalize(call: Call, item: Values, scratch: Values) -> None:
        plan = read(Plan, call.plan)
        for patch in each_patch(plan.grid, item, 2):
            walk = (_Along if along else _Across)(plan, patch, lanes)
            _softmax_patch(how, walk, Cells(call.data, how.source), Cells(call.out, how.result), scratch)

    return traced_kernel(normalize)
