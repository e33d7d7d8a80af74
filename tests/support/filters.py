"""Running SciPy's calls on every kernel that can serve them, against SciPy itself."""

import operator
from unittest import mock

import numpy as np
import scipy.ndimage
import scipy.signal

import topi
from tests.support.fences import fenced, hostile_memory
from topi.filters import calls, stages
from topi.strategy import selection


def noise(shape, dtype="float32", seed=0):
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)
    if dtype.kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(0 if dtype.kind in "bu" else -120, 2 if dtype.kind == "b" else 120, shape).astype(dtype)


def assert_close(actual, expected, message=""):
    """Integers must be equal, and floats within the default precision's bound."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected, err_msg=message)
    bound = {2: 2e-3, 4: 2e-5, 8: 1e-12}[expected.real.itemsize]
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.testing.assert_allclose(actual, expected, rtol=0, atol=bound * largest, err_msg=message)


def check(name, *arguments, **keywords):
    """Compare the kernel that is chosen with SciPy."""
    ours, theirs = (operator.attrgetter(name)(library) for library in (topi, scipy))
    assert_close(ours(*arguments, **keywords), theirs(*arguments, **keywords))


def results_by_row(name, *arguments, **keywords):
    """Return the result of each row that applies, on memory that faults if a kernel strays."""
    results = {}
    for row in [each.name for each in topi.explain(name, *arguments, **keywords) if each.applies]:

        def select(workload, row=row):
            named = [choice for choice in selection.applicable(workload) if choice.row.name == row]
            return named[0] if named else selection.select(workload)

        for at_end in (False, True):
            given = [fenced(x, at_end) if isinstance(x, np.ndarray) and x.flags.c_contiguous else x for x in arguments]
            with (
                mock.patch.object(stages, "select", select),
                mock.patch.dict(calls._programs, clear=True),
                hostile_memory(at_end),
            ):
                results[row.removeprefix("filter_").removesuffix(".generic")] = operator.attrgetter(name)(topi)(
                    *given, **keywords
                )
    return results


def check_every_row(name, *arguments, expected=None, **keywords):
    """Return the short names of the rows that ran."""
    expected = operator.attrgetter(name)(scipy)(*arguments, **keywords) if expected is None else expected
    results = results_by_row(name, *arguments, **keywords)
    for row, result in results.items():
        assert_close(result, expected, row)
    return set(results)
