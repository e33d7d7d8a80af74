"""The jitted half of the thread pool: how a job's items reach the threads.

Each thread starts on its own share of the items and then takes from the others' shares, so a worker
that wakes late or loses its core delays nothing but the item that it holds.

The board is shared memory: a line for the job, then a seat of two cache lines for each thread. Seat
0 is the caller's, and its state says whether some caller holds the pool.
"""

from collections.abc import Callable
from typing import NamedTuple

from topi.runtime.inline import helper
from topi.runtime.jit import variants
from topi.runtime.memory import CACHE_LINE, DATA_POINTER_OFFSET
from topi.simd.memory import read, words, write
from topi.simd.system import (
    acquire,
    atomic_add,
    atomic_load,
    atomic_replace,
    atomic_swap,
    call_compiled,
    current_cpu,
    leave_cpu,
    relax,
    release,
)
from topi.simd.types import Address

SEAT_BYTES = 2 * CACHE_LINE
# Byte offsets in a seat. The share has its own line, since thieves write to it.
STATE, LOCK, NEXT_ITEM, END_ITEM = 0, 8, CACHE_LINE, CACHE_LINE + 8
IDLE, ASLEEP, POSTED, RUNNING = range(4)
# About half a millisecond: longer than the Python between two layers, and ten times a wake-up.
SPINS = 20_000
NAP_MICROSECONDS = 20


class Call(NamedTuple):
    """The addresses that a kernel works on; 0 for an absent operand."""

    plan: Address
    data: Address
    weight: Address
    bias: Address
    residual: Address
    out: Address


class Posting(NamedTuple):
    kernel: Address
    call: Address
    scratch: Address
    scratch_bytes: int
    threads: int
    caller_cpu: int


@helper
def seat_of(board: Address, thread: int) -> Address:
    return board + (thread + 1) * SEAT_BYTES


@helper
def _data_of(array_id: int) -> Address:
    return words(array_id + DATA_POINTER_OFFSET)[0] if array_id else 0


@helper
def _take_items(board: Address, thread: int) -> None:
    job = read(Posting, board, 0)
    scratch = job.scratch + thread * job.scratch_bytes
    words(scratch)[0] = -1
    for turn in range(job.threads):
        seat = seat_of(board, (thread + turn) % job.threads)
        while True:
            item = atomic_add(seat + NEXT_ITEM, 1)
            if item >= words(seat + END_ITEM)[0]:
                break
            call_compiled(job.kernel, (job.call, item, scratch))


@helper
def _run_shared(board: Address, job: Posting, items: int) -> None:
    write(board, 0, job)
    for thread in range(job.threads):
        share = (items * thread // job.threads, items * (thread + 1) // job.threads)
        write(seat_of(board, thread) + NEXT_ITEM, 0, share)
    for thread in range(1, job.threads):
        if atomic_swap(seat_of(board, thread) + STATE, POSTED) == ASLEEP:
            release(words(seat_of(board, thread) + LOCK)[0])
    _take_items(board, 0)
    for thread in range(1, job.threads):
        state, spins = seat_of(board, thread) + STATE, 0
        atomic_replace(state, POSTED, IDLE)  # a worker that has not begun is no longer needed
        while atomic_load(state) == RUNNING:
            relax()
            spins += 1
            if spins > SPINS:  # the worker may be waiting for this core; no one releases seat 0's lock
                acquire(words(seat_of(board, 0) + LOCK)[0], NAP_MICROSECONDS)


@variants(from_python=True)
def launcher() -> Callable[..., None]:
    def launch(
        kernel: Address,
        plan: Address,
        items: int,
        scratch_bytes: int,
        threads: int,
        board: Address,
        memory: int,
        data: int,
        weight: int,
        bias: int,
        residual: int,
        out: int,
    ) -> None:
        """The last six arguments are the `id`s of arrays. `memory` holds the call, then the scratch."""
        call = _data_of(memory)
        operands = _data_of(data), _data_of(weight), _data_of(bias), _data_of(residual), _data_of(out)
        write(call, 0, Call(plan, operands[0], operands[1], operands[2], operands[3], operands[4]))
        scratch = call + CACHE_LINE
        if threads > 1 and atomic_replace(seat_of(board, 0) + STATE, IDLE, RUNNING):
            _run_shared(board, Posting(kernel, call, scratch, scratch_bytes, threads, current_cpu()), items)
            atomic_swap(seat_of(board, 0) + STATE, IDLE)
        else:
            words(scratch)[0] = -1
            for item in range(items):
                call_compiled(kernel, (call, item, scratch))

    return launch


@variants(from_python=True)
def worker() -> Callable[..., None]:
    def serve(board: Address, thread: int) -> None:
        state, spins = seat_of(board, thread) + STATE, 0
        while atomic_load(state) >= 0:  # always; Numba needs to see a way out
            if atomic_load(state) == POSTED and atomic_replace(state, POSTED, RUNNING):
                # Linux may wake a worker on its caller's CPU, and keep both there while another is idle.
                if 0 <= read(Posting, board, 0).caller_cpu == current_cpu():
                    leave_cpu(current_cpu())
                _take_items(board, thread)
                atomic_swap(state, IDLE)
                spins = 0
            elif spins > SPINS and atomic_replace(state, IDLE, ASLEEP):
                acquire(words(seat_of(board, thread) + LOCK)[0], -1)
                spins = 0
            else:
                relax()
                spins += 1

    return serve
