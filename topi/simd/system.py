"""Atomics, locks and indirect calls: what the thread pool needs below Python."""

import platform
import sys

from llvmlite import ir
from numba import types
from numba.core import cgutils

from topi.simd.emit import BYTES, I32, Builder, Memory, Value, call, primitive
from topi.simd.types import INT


@primitive(types.int64)
def atomic_load(builder: Builder, address: Value) -> Value:
    return builder.load_atomic(Memory.at(builder, address).pointer, "acquire", 8)


@primitive(types.int64)
def atomic_add(builder: Builder, address: Value, amount: Value) -> Value:
    """Returns the value before the addition."""
    return builder.atomic_rmw("add", Memory.at(builder, address).pointer, amount, "monotonic")


@primitive(types.int64)
def atomic_swap(builder: Builder, address: Value, value: Value) -> Value:
    return builder.atomic_rmw("xchg", Memory.at(builder, address).pointer, value, "acq_rel")


@primitive(types.boolean)
def atomic_replace(builder: Builder, address: Value, expected: Value, value: Value) -> Value:
    """Stores `value` if the word holds `expected`, and says whether it did."""
    outcome = builder.cmpxchg(Memory.at(builder, address).pointer, expected, value, "acq_rel", "acquire")
    return builder.extract_value(outcome, 1)


@primitive()
def relax(builder: Builder) -> None:
    """Idles for some tens of cycles in a spin loop."""
    machine = platform.machine().lower()
    if machine in ("x86_64", "amd64"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType(), [])
    elif machine in ("aarch64", "arm64"):
        call(builder, "llvm.aarch64.isb", ir.VoidType(), [I32(15)])


@primitive(types.int64)
def current_cpu(builder: Builder) -> Value:
    """-1 where the system does not say."""
    return builder.sext(call(builder, "sched_getcpu", I32, []), INT) if sys.platform == "linux" else INT(-1)


@primitive()
def leave_cpu(builder: Builder, cpu: Value) -> None:
    """Moves this thread to another of its CPUs, and leaves its affinity as it was. Nothing happens if it cannot."""
    if sys.platform != "linux":
        return
    mask_type = ir.IntType(1024)  # glibc's cpu_set_t
    cell = cgutils.alloca_once(builder, mask_type)
    arguments = [I32(0), INT(mask_type.width // 8), builder.bitcast(cell, BYTES)]
    with builder.if_then(builder.icmp_signed("==", call(builder, "sched_getaffinity", I32, arguments), I32(0))):
        allowed = builder.load(cell)
        others = builder.and_(allowed, builder.not_(builder.shl(mask_type(1), builder.zext(cpu, mask_type))))
        for mask in (others, allowed):
            builder.store(mask, cell)
            call(builder, "sched_setaffinity", I32, arguments)


@primitive()
def acquire(builder: Builder, lock: Value, microseconds: Value) -> None:
    """Waits for one of CPython's native locks, which need no GIL; -1 waits without end."""
    call(builder, "PyThread_acquire_lock_timed", I32, [builder.inttoptr(lock, BYTES), microseconds, I32(0)])


@primitive()
def release(builder: Builder, lock: Value) -> None:
    call(builder, "PyThread_release_lock", ir.VoidType(), [builder.inttoptr(lock, BYTES)])


@primitive()
def call_compiled(builder: Builder, function: Value, arguments: tuple[Value, ...]) -> None:
    """Calls the jitted function at an address. It takes int64s, returns nothing and cannot raise."""
    # Numba's convention puts slots for the result and for an exception first.
    with builder.goto_entry_block():
        slots = [builder.alloca(BYTES), builder.alloca(BYTES)]
    kind = ir.FunctionType(I32, [slot.type for slot in slots] + [INT] * len(arguments))
    builder.call(builder.inttoptr(function, kind.as_pointer()), [*slots, *arguments])
