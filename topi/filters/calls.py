"""The dispatcher of SciPy's calls. It keeps a program for each, by its arrays' shapes and its other arguments."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, ParamSpec

import numpy as np

from topi.core.arrays import Array, check_out, native
from topi.core.attributes import Shape
from topi.core.caching import BoundedCache, cache_key
from topi.core.target import Target, check_runnable, target_setting
from topi.filters.description import Filter
from topi.filters.program import Program
from topi.runtime.memory import result_allocator
from topi.strategy import Explanation, registry

P = ParamSpec("P")
_MOST_KEPT_BYTES = 64 << 10  # A program is not kept for weights that are larger than this.


class Recipe(NamedTuple):
    """The filters whose sum is a call's result, and the shape and the type of a new result."""

    filters: Sequence[Filter]
    shape: Shape
    dtype: np.dtype


# A call is (make, data, out, weights, settings). `out` is an array, a type or None, and `weights` may be None too.
# `make(data, out, weights, *settings)` checks the arguments and returns the recipe. It gets an array in place of a
# type, and reads only the shapes and the types of `data` and `out`.
Call = tuple[Callable[..., Recipe], Array, Any, Array | None, tuple[Any, ...]]

_programs: BoundedCache[tuple[Program, Callable[[], Array]]] = BoundedCache(128)
# Each function's body, by its name below `topi`.
BODIES: dict[str, Callable[..., Call]] = {}


def _can_read(data: Array) -> bool:
    """Return whether a kernel can load the elements. It swaps their bytes if need be, but for float16's."""
    return data.flags.aligned and (data.dtype.isnative or data.dtype.char != "e")


def _program(call: Call) -> tuple[Program, Callable[[], Array]]:
    make, data, out, weights, settings = call
    like = np.broadcast_to(np.empty((), out), data.shape) if isinstance(out, np.dtype) else out
    filters, shape, dtype = make(data, like, weights, *settings)
    return Program(filters, data), result_allocator(shape, dtype)


def _run(call: Call) -> Array:
    make, data, out, weights, settings = call
    is_array, is_kept = isinstance(out, np.ndarray), weights is None or weights.nbytes <= _MOST_KEPT_BYTES
    key = (
        (make, cache_key(settings), target_setting(), registry.table_version),
        (data.shape, data.strides, data.dtype, data.flags.aligned),
        (out.shape, out.strides, out.dtype) if is_array else (out is None, out),
        None if weights is None else (weights.shape, weights.dtype, is_kept and weights.tobytes()),
    )
    if (found := _programs.get(key)) is None:
        if not _can_read(data):
            return _run((make, data.astype(native(data.dtype), order="C"), out, weights, settings))
        check_runnable(Target())
        # A program reads its weights late, so one that is kept gets a copy, which the caller cannot change.
        if weights is not None and is_kept:
            call = make, data, out, weights.copy(), settings
        found = _programs.get_or_make(key, lambda: _program(call)) if is_kept else _program(call)
    program, allocate = found
    if not is_array:
        program.run_apart(data, out := allocate())
        return out
    target = check_out(out, out.shape, out.dtype)
    if (overlaps := np.may_share_memory(data, target)) and not program.can_overwrite(data, target):
        return _run((make, data.copy(), out, weights, settings))
    is_direct = not overlaps and target.dtype.isnative and target.flags.aligned
    (program.run_apart if is_direct or not target.size else program.run_through_scratch)(data, target)
    return out


def scipy_function(body: Callable[P, Call]) -> Callable[P, Array]:
    """Decorate a function that returns its call, so that it runs that call. `explain` uses the body as it is."""
    module = body.__module__.removeprefix("topi.")
    BODIES[f"{module}.{body.__name__}"] = body

    @functools.wraps(body)
    def run(*arguments: P.args, **keywords: P.kwargs) -> Array:
        result = _run(body(*arguments, **keywords))
        return result if result.ndim or module == "ndimage" else result[()]  # `scipy.signal` gives a scalar.

    vars(run)["__signature__"] = inspect.signature(body).replace(return_annotation=Array)
    return run


def explain(call: Call) -> Explanation:
    """Explain the first of the filters that a call comes down to."""
    program, allocate = _program(call)
    _, data, out, *_ = call
    if not (out := out if isinstance(out, np.ndarray) else allocate()).size:
        raise ValueError("the result is empty, so no kernel runs")
    return program.explain(data, out)
