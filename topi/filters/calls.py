"""The dispatcher of SciPy's calls. It keeps a program for each, by its arrays' shapes and its other arguments."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from topi.core.arrays import Array, check_out, native
from topi.core.attributes import Shape
from topi.core.caching import BoundedCache, cache_key
from topi.core.target import Target, check_runnable, target_setting
from topi.filters.description import Filter
from topi.filters.program import Program, is_addressable
from topi.runtime.memory import result_allocator
from topi.strategy import Explanation, registry

P = ParamSpec("P")
_MOST_KEPT_BYTES = 64 << 10  # A program is not kept for weights that are larger than this.


class Recipe(NamedTuple):
    """The filters whose sum is a call's result, and the shape and the type of a new result."""

    filters: Sequence[Filter]
    shape: Shape
    dtype: np.dtype


# A call is (make, data, out, weights, settings). `make(data, out, weights, *settings)` checks the arguments and returns
# the recipe. It reads only the shapes and the types of `data` and `out`. `out` and `weights` may be None.
Call = tuple[Callable[..., Recipe], Array, Array | None, Array | None, tuple[Any, ...]]

_programs: BoundedCache[tuple[Program, Callable[[], Array]]] = BoundedCache(128)
# Each function's body, by its name below `topi`.
BODIES: dict[str, Callable[..., Call]] = {}


def _program(call: Call) -> tuple[Program, Callable[[], Array]]:
    make, data, out, weights, settings = call
    filters, shape, dtype = make(data, out, None if weights is None else weights.copy(), *settings)
    return Program(filters, data), result_allocator(shape, dtype)


def _checked_program(call: Call) -> tuple[Program, Callable[[], Array]]:
    check_runnable(Target())
    return _program(call)


def _run(call: Call) -> Array:
    make, data, out, weights, settings = call
    key: tuple = (
        make,
        data.shape,
        data.strides,
        data.dtype,
        cache_key(settings),
        target_setting(),
        registry.table_version,
    )
    if out is not None:
        key += out.shape, out.strides, out.dtype
    if is_kept := weights is None or weights.nbytes <= _MOST_KEPT_BYTES:
        key += () if weights is None else (weights.shape, weights.dtype, weights.tobytes())
    if not data.flags.aligned:
        return _run((make, data.astype(native(data.dtype), order="C"), out, weights, settings))
    if not is_kept or (found := _programs.get(key)) is None:
        if not is_addressable(data) or data.dtype == np.dtype(np.float16).newbyteorder():
            return _run((make, data.astype(native(data.dtype), order="C"), out, weights, settings))
        found = _programs.get_or_make(key, lambda: _checked_program(call)) if is_kept else _checked_program(call)
    program, allocate = found
    if out is None:
        program.run_apart(data, out := allocate())
        return out
    target = check_out(out, out.shape, out.dtype)
    if (overlaps := np.may_share_memory(data, target)) and not program.can_overwrite(data, target):
        return _run((make, data.copy(), out, weights, settings))
    is_writable = not overlaps and target.dtype.isnative and is_addressable(target)
    (program.run_apart if is_writable or not target.size else program.run_through_scratch)(data, target)
    return out


def scipy_function(body: Callable[P, Call]) -> Callable[P, Array]:
    """Decorate a function that returns its call, so that it runs that call. `explain` uses the body as it is."""
    BODIES[f"{body.__module__.removeprefix('topi.')}.{body.__name__}"] = body

    @functools.wraps(body)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Array:
        return _run(body(*arguments, **keywords))

    return run


def explain(call: Call) -> Explanation:
    """Explain the first of the filters that a call comes down to."""
    program, allocate = _program(call)
    _, data, out, *_ = call
    if not (out := allocate() if out is None else out).size:
        raise ValueError("the result is empty, so no kernel runs")
    return program.explain(data, out)
