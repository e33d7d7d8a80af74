"""Finding a workload's fastest implementation and schedule by measuring them."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from topi.core.arrays import Array, native
from topi.core.workload import Workload
from topi.host.interrupts import uninterrupted
from topi.schedules import Schedule, neighbours, records
from topi.schedules.records import Record
from topi.strategy import registry, selection
from topi.strategy.binding import Bound
from topi.strategy.selection import Choice

# A challenger must be this much faster, twice, since a shared core's speed wanders.
_MARGIN = 0.98
_BURST_SECONDS = 0.002
# A challenger that takes this many times as long in two bursts is not timed further.
_CLEARLY_SLOWER = 1.05
# The search climbs from this many of the best rows, if they take less than so many times the best one's time.
_STARTS, _WORTH_CLIMBING = 3, 1.3
# A neighbour that is not the new best is still followed, if it takes less than this share of its start's time.
_WORTH_FOLLOWING = 0.95
# By the size of the float, as a share of the largest result. The candidate and the reference may each err by half.
_TOLERANCES = {2: 2e-3, 4: 4e-5, 8: 1e-12}
_FAST_TOLERANCE = 5e-3


@dataclass(frozen=True)
class Trial:
    """One measured candidate. `seconds` is infinite if the candidate has a `fault`."""

    implementation: str
    schedule: Schedule | None
    prepared: bool
    seconds: float
    fault: str = ""


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `topi.tune` measured. It prints as a table of each implementation's best trial.

    `untuned` and `winners` have a trial for each kind of call that was tuned: prepared, and then one-shot.
    """

    trials: tuple[Trial, ...]
    untuned: tuple[Trial, ...]
    winners: tuple[Trial, ...]
    path: Path | None  # of the records; None if they last only for this process

    def __repr__(self) -> str:
        lines = []
        for untuned, winner in zip(self.untuned, self.winners, strict=True):
            gain = untuned.seconds / winner.seconds
            lines.append(f"{'prepared' if winner.prepared else 'one-shot'} calls: {gain:.2f}x as fast as untuned")
            shown = {winner.implementation: winner}
            for trial in sorted(self.trials, key=lambda trial: trial.seconds):
                if trial.prepared == winner.prepared:
                    shown.setdefault(trial.implementation, trial)
            for name, trial in shown.items():
                outcome = trial.fault or f"{trial.seconds * 1e3:9.4f} ms"
                lines.append(f"{'*' if trial is winner else ' '} {name:40} {outcome}")
            if winner.schedule:
                lines.append(f"  {winner.schedule}")
        return "\n".join([*lines, f"recorded in {self.path}" if self.path else "recorded for this process only"])


def _burst(run: Callable[[], Any]) -> float:
    times: list[float] = []
    end = time.perf_counter() + _BURST_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 2:  # The first call warms the caches.
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_ratio(challenger: Callable[[], Any], holder: Callable[[], Any], rounds: int = 5) -> float:
    """Return the challenger's time over the holder's, from bursts that alternate."""
    ratios: list[float] = []
    while len(ratios) < rounds and not (len(ratios) >= 2 and min(ratios) > _CLEARLY_SLOWER):
        ratios.append(_burst(challenger) / _burst(holder))
    return statistics.median(ratios)


def _sample(like: Array, spread: float, rng: np.random.Generator) -> Array:
    """Return random values in place of the caller's, which might be zeros, on which a wrong kernel looks right."""
    if like.dtype.kind == "f":
        return (rng.standard_normal(like.shape, np.float32) * spread).astype(native(like.dtype))
    high = max(1, int(like.max()))
    return rng.integers(min(0, int(like.min())), high, like.shape, native(like.dtype), endpoint=True)


class _Search:
    def __init__(self, workload: Workload, operands: Sequence[Any], tick: Callable[[], None]) -> None:
        self.workload, (self._data, self._weight, self._bias), self._tick = workload, operands, tick
        self._packings: dict[Any, Array] = {}
        self.ratios: dict[Choice, float] = {}  # each one's time over the untuned choice's
        self.faults: dict[Choice, str] = {}
        self.rows = selection.applicable(workload)
        # The built-in row of the lowest priority sums directly, and serves every layout.
        self._expected = self._runner([each for each in self.rows if each.schedule][-1])(None)
        self.untuned = self.best = selection.by_priority(workload)
        self._run_best = self._checked(self.best)
        if not self._run_best:
            self.untuned = self.best = next(each for each in self.rows if self._checked(each))
            self._run_best = self._checked(self.best)
        self.ratios[self.best], self._run_untuned = 1.0, self._run_best

    def _runner(self, choice: Choice) -> Callable[[Any], Array]:
        """Return the function that runs a choice, given `out=`."""
        if self.workload.prepared:
            bound = Bound(self.workload, choice, [self._weight, self._bias], self._packings)
            return partial(bound.run, [self._data, None])
        return partial(Bound(self.workload, choice).run, [self._data, self._weight, self._bias, None])

    def _checked(self, choice: Choice) -> Any:
        """Return a function that runs the choice, or None if it fails or gives a wrong result."""
        expected = self._expected
        floats = expected.dtype.kind == "f"
        try:
            run = self._runner(choice)
            out = run(np.full_like(expected, np.nan) if floats else ~expected)
        except Exception as error:  # A schedule may not fit, and a user's implementation may raise anything.
            self.faults[choice] = f"failed: {error}"
            return None
        tolerance = _FAST_TOLERANCE if self.workload.precision == "fast" else _TOLERANCES.get(expected.itemsize, 0)
        margin = tolerance * max(1, np.abs(expected).max()) if floats else 0
        if not (np.allclose(out, expected, 0, margin, equal_nan=True) if floats else np.array_equal(out, expected)):
            self.faults[choice] = "its result is wrong"
            return None
        return lambda: run(None)

    def attempt(self, choice: Choice) -> bool:
        """Time a choice, and return whether it is the new best."""
        if choice in self.ratios or choice in self.faults or not (run := self._checked(choice)):
            return False
        ratio = time_ratio(run, self._run_best)
        ratio = max(ratio, time_ratio(run, self._run_best)) if ratio < _MARGIN else ratio
        self.ratios[choice] = ratio * self.ratios[self.best]
        if ratio < _MARGIN:
            self.best, self._run_best = choice, run
        self._tick()
        return ratio < _MARGIN

    def climb(self, start: Choice, deadline: float) -> None:
        """Move to a faster neighbour until there is none."""
        while start.schedule:
            here = start
            retilings = neighbours.retilings(start.schedule, self.workload)
            for schedule in [*neighbours.reblockings(start.schedule), *retilings]:
                if time.perf_counter() > deadline:
                    return
                choice = start._replace(schedule=schedule)
                if self.attempt(choice) or self.ratios.get(choice, math.inf) < _WORTH_FOLLOWING * self.ratios[start]:
                    start = choice
                    break
            if start == here:
                return

    def run(self, seconds: float) -> None:
        distinct = {choice.schedule or choice: choice for choice in [*self.rows[::-1], self.untuned]}
        for choice in distinct.values():
            self.attempt(choice)
        deadline = time.perf_counter() + seconds
        for start in sorted(self.ratios, key=self.ratios.__getitem__)[:_STARTS]:
            if self.ratios[start] < _WORTH_CLIMBING * self.ratios[self.best]:
                self.climb(start, deadline)
        # Each step was the luckiest of several, so the whole gain is measured afresh.
        if self.best != self.untuned:
            self.ratios[self.best] = time_ratio(self._run_best, self._run_untuned, rounds=11)
            self.best = self.best if self.ratios[self.best] < _MARGIN else self.untuned

    def trials(self) -> dict[Choice, Trial]:
        unit = statistics.median(_burst(self._run_untuned) for _ in range(3))
        times = {choice: ratio * unit for choice, ratio in self.ratios.items()} | dict.fromkeys(self.faults, math.inf)
        return {
            choice: Trial(choice.row.name, choice.schedule, self.workload.prepared, took, self.faults.get(choice, ""))
            for choice, took in times.items()
        }


@contextmanager
def _progress_bar(op: str, total: int, shown: bool | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that moves the bar. A Ctrl-C inside tqdm would leave its lock held, so it is delayed there."""
    layout = "tuning {desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    hidden = None if shown is None else not shown
    with ExitStack() as stack:
        with uninterrupted():
            from tqdm import tqdm

            bar = tqdm(total=total, desc=op, bar_format=layout, disable=hidden, leave=False)
            stack.callback(uninterrupted()(bar.close))
        yield uninterrupted()(lambda position: bar.update(position - bar.n))


def tune(
    workload: Workload,
    data: Array,
    weight: Array,
    bias: Array | None,
    modes: Sequence[bool],
    seconds: float,
    progress: bool | None,
) -> Tuning:
    rng, spread = np.random.default_rng(0), (workload.group_inputs * workload.taps) ** -0.5
    # Random weights would lose the structure that some of the rows rely on.
    weight = _sample(weight, spread, rng) if workload.structure == "dense" else weight.astype(native(weight.dtype))
    operands = _sample(data, 1, rng), weight, bias if bias is None else _sample(bias, 1, rng)
    trials: list[Trial] = []
    untuned, winners, path = [], [], None
    with _progress_bar(workload.op, len(modes), progress) as advance_to:
        for index, prepared in enumerate(modes):

            def tick(index: int = index, start: float = time.perf_counter()) -> None:
                advance_to(index + min(0.99, (time.perf_counter() - start) * len(modes) / (seconds + 1)))

            search = _Search(dataclasses.replace(workload, prepared=prepared), operands, tick)
            search.run(seconds / len(modes))
            found = search.trials()
            trials += found.values()
            untuned.append(found[search.untuned])
            winners.append(winner := found[search.best])
            path = records.keep(search.workload, Record(winner.implementation, winner.schedule), winner.seconds)
            registry.invalidate()
    return Tuning(tuple(trials), tuple(untuned), tuple(winners), path)
