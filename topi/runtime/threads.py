"""The thread count, and running a kernel's work items on that many threads."""

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

import numba

from topi.core import attributes
from topi.core.arrays import Array
from topi.core.errors import Checking
from topi.runtime import pool
from topi.runtime.jit import Compiled
from topi.runtime.memory import CACHE_LINE, Tables, scratch
from topi.simd.trace import read, traced
from topi.simd.types import Address
from topi.simd.values import Values

MOST_THREADS = 1024
# A thread must get this much work to repay handing it over and moving the data to its core.
CYCLES_A_THREAD = 12_000
SCRATCH_LIMIT = 2 << 20

_requested: int | None = None
_default: int | None = None


def set_num_threads(count: int) -> None:
    """Sets how many threads a call may use, for the whole process. Results do not depend on it."""
    global _requested
    with Checking("set_num_threads"):
        _requested = attributes.integer("the thread count", count, 1, MOST_THREADS)


def get_num_threads() -> int:
    """What `set_num_threads` set; else `TOPI_NUM_THREADS`, `NUMBA_NUM_THREADS` or the usable CPUs."""
    global _default
    if not (_requested or _default):
        _default = _default_count()
    return _requested or _default or 1


def _default_count() -> int:
    if text := os.environ.get("TOPI_NUM_THREADS", "").strip():
        return attributes.integer("TOPI_NUM_THREADS", int(text) if text.isdecimal() else text, 1, MOST_THREADS)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MOST_THREADS
    return min(usable, numba.config.NUMBA_NUM_THREADS, MOST_THREADS)


_allocate = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)(("PyMem_RawCalloc", ctypes.pythonapi))
_new_lock = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThread_allocate_lock", ctypes.pythonapi))
_take_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))


class _Workers:
    """Daemon threads that stay in jitted code, so they never want the GIL."""

    def __init__(self) -> None:
        self.seats = 0
        self._growing = threading.Lock()
        # Never freed: a worker may still be reading it while the interpreter exits.
        self.board: Address = attributes.round_up(_allocate(MOST_THREADS + 2, pool.SEAT_BYTES), pool.SEAT_BYTES)

    def grow(self, threads: int) -> int:
        """Starts workers until there are `threads` seats, and returns how many can be used."""
        serve = pool.worker().call
        with self._growing:
            while (seat := self.seats) < threads:
                lock = _new_lock()
                _take_lock(lock, 0)
                ctypes.c_size_t.from_address(self.board + (seat + 1) * pool.SEAT_BYTES + pool.LOCK).value = lock
                # Counted first: an empty seat does no harm, but two workers in one would.
                self.seats += 1
                if seat:
                    try:
                        threading.Thread(target=serve, args=(self.board, seat), name="topi", daemon=True).start()
                    except RuntimeError:  # the system has no more threads; the others take this share
                        break
        return min(threads, self.seats)


_workers = _Workers()


def _start_afresh() -> None:
    """A forked child has none of the workers, and may be given other CPUs."""
    global _workers, _default
    _workers, _default = _Workers(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def traced_kernel(body: Callable[[Any, Values, Values], None]) -> Callable[..., None]:
    """The kernel that a traced `body(call, item, scratch)` describes."""
    run = traced(lambda call, item, scratch: body(read(pool.Call, call), item, scratch))

    def kernel(call: Address, item: int, scratch: Address) -> None:
        run(call, item, scratch)

    return kernel


class Job:
    """A kernel with its plan: everything but the operands.

    The kernel is `kernel(call, item, scratch)`, where `call` is the address of a `pool.Call`. Items
    run in any order and must write different cells. `scratch` is aligned and belongs to the thread.
    Its first word is -1 at the thread's first item, so a kernel can note there what it has staged.
    """

    def __init__(
        self, kernel: Compiled, plan: tuple[int, ...], tables: Tables, items: int, cycles: float, scratch_bytes: int = 0
    ) -> None:
        self._tables = tables
        self._scratch_bytes = attributes.round_up(max(scratch_bytes, 1), CACHE_LINE)
        self._kernel, self._plan, self._items = kernel.address, tables.add(plan), items
        self._useful_threads = max(1, min(items, int(cycles // CYCLES_A_THREAD)))
        self._launch = pool.launcher().call

    def run(self, data: Array, weight: Array | None, bias: Array | None, residual: Array | None, out: Array) -> None:
        threads = self._useful_threads
        if threads > 1:
            threads = min(threads, _requested or _default or get_num_threads())
            if threads > 1 and threads > _workers.seats:
                threads = _workers.grow(threads)
        memory, size = scratch.buffers.get("kernel"), CACHE_LINE + threads * self._scratch_bytes
        if memory is None or len(memory) < size:
            del memory
            memory = scratch.get("kernel", size, threads * SCRATCH_LIMIT)
        self._launch(
            self._kernel,
            self._plan,
            self._items,
            self._scratch_bytes,
            threads,
            _workers.board,
            id(memory),
            id(data),
            0 if weight is None else id(weight),
            0 if bias is None else id(bias),
            0 if residual is None else id(residual),
            id(out),
        )
