"""The real filters that a call comes down to, and the order that they run in."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from topi.core.arrays import Array, native
from topi.filters.description import Filter, describe
from topi.filters.stages import Combine, Slabs, bound, stages_of
from topi.kernels.filter.weights import Run
from topi.runtime.memory import address
from topi.strategy import Explanation, selection

Part = Callable[[Array], Array]


class _Term(NamedTuple):
    """A real filter from a part of the data to a part of the result, which it sets unless it has a `combine`."""

    filter: Filter
    source: Part
    target: Part
    combine: Combine | None


def _whole(array: Array) -> Array:
    return array if array.ndim else array[np.newaxis]


def _real(array: Array) -> Array:
    return _whole(array).real


def _imaginary(array: Array) -> Array:
    return _whole(array).imag


def _real_terms(filter: Filter, data: Array) -> Iterator[tuple[Filter, Part, Part, Combine]]:
    """Multiply out the real and the imaginary parts of the data and of the weights."""
    has_complex_weights = not filter.has_passes and filter.weights.dtype.kind == "c"
    sources = [_real, _imaginary] if data.dtype.kind == "c" else [_real]
    for source, fill in zip(sources, (np.real(filter.fill), np.imag(filter.fill)), strict=False):
        real = filter.weights.real if has_complex_weights else filter.weights
        yield filter._replace(weights=real, fill=fill), source, source, np.add
        if has_complex_weights:
            target, combine = (_imaginary, np.add) if source is _real else (_real, np.subtract)
            yield filter._replace(weights=filter.weights.imag, fill=fill), source, target, combine


def _is_in_place(data: Array, out: Array) -> bool:
    return (address(data), data.strides, data.itemsize) == (address(out), out.strides, out.itemsize)


class Program:
    """The sum of some filters, for arrays of certain shapes, types and strides. It plans on first use."""

    def __init__(self, filters: Sequence[Filter], data: Array) -> None:
        self._terms: list[_Term] = []
        for each in filters:
            for filter, source, target, combine in _real_terms(each, data):
                is_first = all(term.target is not target for term in self._terms)
                self._terms.append(_Term(filter, source, target, None if is_first else combine))
        self._through_scratch: Run | None = None
        self.run_apart: Run = self._plan_and_run

    def explain(self, data: Array, out: Array) -> Explanation:
        filter, source, target, _ = self._terms[0]
        data, out = source(data), target(out)
        return selection.explain(describe(next(stages_of(filter, data, out)), data, out)[0], None)

    def _plan_and_run(self, data: Array, out: Array) -> None:
        self.run_apart = self._planned(data, out, through_scratch=False) if out.size else lambda *_: None
        self.run_apart(data, out)

    def _planned(self, data: Array, out: Array, through_scratch: bool) -> Run:
        runs = [_planned(term, term.source(data), term.target(out), through_scratch) for term in self._terms]
        if len(runs) == 1 and data.ndim and out.dtype.kind != "c":
            return runs[0]

        def run(data: Array, out: Array) -> None:
            for term, each in zip(self._terms, runs, strict=True):
                each(term.source(data), term.target(out))

        return run

    def run_through_scratch(self, data: Array, out: Array) -> None:
        """Run on a result that may be the data itself, or that a kernel cannot write."""
        if self._through_scratch is None:
            self._through_scratch = self._planned(data, out, through_scratch=True)
        self._through_scratch(data, out)

    def can_overwrite(self, data: Array, out: Array) -> bool:
        """Return whether `run_through_scratch` may be given these overlapping arrays."""
        return _is_in_place(data, out) and all(term.source is term.target and not term.combine for term in self._terms)


def _planned(term: _Term, data: Array, out: Array, through_scratch: bool) -> Run:
    first, *others = stages_of(term.filter, data, out)
    if term.combine and others:
        return _added_whole(term, data, out)
    needs_slabs = through_scratch or term.combine
    start = Slabs(first, out, term.combine) if needs_slabs else bound(first, data, out)
    later = [Slabs(stage, out) for stage in others]

    def run(data: Array, out: Array) -> None:
        start(data, out)
        for stage in later:
            stage(out, out)

    return run if later else start


def _added_whole(term: _Term, data: Array, out: Array) -> Run:
    """Plan a later term of several stages, which needs an array of its own to work in."""
    compute = _planned(term._replace(combine=None), data, np.empty(out.shape, native(out.dtype)), False)

    def run(data: Array, out: Array) -> None:
        compute(data, result := np.empty(out.shape, native(out.dtype)))
        assert term.combine
        term.combine(out, result, out)

    return run
