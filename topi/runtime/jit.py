"""How functions are compiled: on first use, once a variant, and through the disk cache."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import numba
from numba.core.compiler_lock import global_compiler_lock

from topi.core.errors import TargetError
from topi.core.interrupts import uninterrupted
from topi.runtime.cache import FunctionFile

P = ParamSpec("P")

# Jitted code here allocates nothing and cannot raise, so it may run on any thread.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Planning compiles, so a lock of its own would need an order; and this one is safe across a fork.
planning_lock = global_compiler_lock

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit the lock with no one to release it.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Compiled:
    """A function of int64 arguments that returns nothing, as machine code."""

    def __init__(self, name: str, function: Callable[..., None], *, from_python: bool = False) -> None:
        if numba.config.DISABLE_JIT:
            raise TargetError("topi's kernels exist only as compiled code; unset NUMBA_DISABLE_JIT")
        function.__name__ = function.__qualname__ = name  # symbols of different variants must differ
        self.dispatcher = numba.njit(nogil=from_python, no_cpython_wrapper=not from_python, **_OPTIONS)(function)
        self.dispatcher._cache = FunctionFile(name)
        arguments = (numba.int64,) * len(inspect.signature(function).parameters)
        self.call: Callable[..., None] = self.dispatcher.compile(numba.void(*arguments))
        result = self.dispatcher.overloads[arguments]
        self.address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def variants(*, from_python: bool = False) -> Callable[[Callable[P, Callable[..., None]]], Callable[P, Compiled]]:
    """Decorates a function that builds a kernel from a configuration, such as a tile's type.

    The arguments' `str` names the variant, so it must tell apart any two that differ.
    `from_python` makes `Compiled.call` usable; it releases the GIL.
    """

    def decorate(build: Callable[P, Callable[..., None]]) -> Callable[P, Compiled]:
        # Never evicted: plans hold bare addresses, and sizes are no part of a configuration.
        compiled: dict[tuple, Compiled] = {}

        @wraps(build)
        def variant(*configuration: P.args, **keywords: P.kwargs) -> Compiled:
            if configuration not in compiled:
                with uninterrupted(), global_compiler_lock:
                    if configuration not in compiled:
                        name = "_".join([build.__name__, *map(str, configuration)])
                        function = build(*configuration, **keywords)
                        compiled[configuration] = Compiled(name, function, from_python=from_python)
            return compiled[configuration]

        return variant

    return decorate
