"""Pointers, variables, loops and branches for traced functions."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from topi.simd import emit
from topi.simd.emit import BYTES, I32, INT, builder, llvm_type
from topi.simd.half import HALF_BITS, from_half, to_half
from topi.simd.values import FLOAT16, FLOAT32, INT64, Values, as_index, broadcast, constant, from_scalars

Label = TypeVar("Label")
# Registers do not hold these two types, so they are loaded and stored as integers.
_STORED: dict[np.dtype, np.dtype] = {FLOAT16: HALF_BITS, np.dtype(bool): np.dtype(np.uint8)}


def held_type(dtype: np.dtype) -> np.dtype:
    """Return the type of the values that a `Pointer` to this type loads."""
    return FLOAT32 if dtype == FLOAT16 else _STORED.get(dtype, dtype)


class Pointer:
    """A pointer to elements of one type. Adding a count of elements gives another."""

    def __init__(self, start: Any, dtype: np.dtype = INT64) -> None:
        """Wrap `start`, which is a traced address or an LLVM pointer."""
        self.dtype, self._stored = dtype, _STORED.get(dtype, dtype)
        is_address = isinstance(start, Values)
        self.ir = builder().inttoptr(start.ir, llvm_type(self._stored).as_pointer()) if is_address else start

    def __add__(self, count: Any) -> "Pointer":
        return type(self)(builder().gep(self.ir, [as_index(count)]), self.dtype)

    def __getitem__(self, index: Any) -> Any:
        return (self + index).load()

    def view(self, dtype: np.dtype) -> "Pointer":
        return Pointer(self._cast(llvm_type(_STORED.get(dtype, dtype))), dtype)

    def replaced_if(self, condition: Values, other: "Pointer") -> "Pointer":
        return Pointer(builder().select(condition.ir, other.ir, self.ir), self.dtype)

    def pinned(self) -> "Pointer":
        """Return the same pointer in a register of its own; see `emit.pinned`."""
        return type(self)(emit.pinned(self.ir), self.dtype)

    def load(self, lanes: int = 1, step: Any = None) -> Values:
        """Load consecutive elements, or ones that are `step` apart. They need only an element's alignment."""
        if step is not None:
            return from_scalars([self[step * lane] for lane in range(lanes)])
        loaded = builder().load(self._cast(llvm_type(self._stored, lanes)), align=self._stored.itemsize)
        values = Values(loaded, self._stored)
        return from_half(values) if self.dtype == FLOAT16 else values

    def load_where(self, wanted: Values) -> Values:
        """Load the wanted lanes, and give 0 for the others, whose memory need not exist. Only x86 does it quickly."""
        zeros = constant(0, self._stored, wanted.lanes).ir
        name = f"llvm.masked.load.v{wanted.lanes}{zeros.type.element.intrinsic_name}.p0"
        arguments = [self._cast(zeros.type), I32(self._stored.itemsize), wanted.ir, zeros]
        values = Values(emit.call(name, zeros.type, arguments), self._stored)
        return from_half(values) if self.dtype == FLOAT16 else values

    def store(self, values: Values, step: Any = None) -> None:
        """Convert the values to the pointer's type, and store them consecutively or `step` apart."""
        if step is not None:
            for lane in range(values.lanes):
                (self + step * lane).store(values.shuffle([lane]))
            return
        values = to_half(values.to(FLOAT32)) if self.dtype == FLOAT16 else values.to(self._stored)
        builder().store(values.ir, self._cast(values.ir.type), align=self._stored.itemsize)

    def prefetch(self) -> None:
        """Ask for the cache line to be brought to L2. This never faults, so it may point past an array."""
        for_reading, to_l2, as_data = I32(0), I32(2), I32(1)
        emit.call("llvm.prefetch.p0", ir.VoidType(), [builder().bitcast(self.ir, BYTES), for_reading, to_l2, as_data])

    def _cast(self, kind: ir.Type) -> ir.Value:
        return builder().bitcast(self.ir, kind.as_pointer())


class Variable:
    """A value that a loop or a branch may change."""

    def __init__(self, first: Any) -> None:
        [first] = broadcast(first)
        self._slot, self._dtype = emit.stack_slot(first.ir.type), first.dtype
        self.set(first)

    def get(self) -> Values:
        return Values(builder().load(self._slot), self._dtype)

    def set(self, values: Values) -> None:
        builder().store(values.ir, self._slot)


class Cursor:
    """A pointer variable that stays in one register."""

    def __init__(self, start: Pointer) -> None:
        self._slot, self._start = emit.stack_slot(start.ir.type), start
        builder().store(start.ir, self._slot)

    def get(self) -> Pointer:
        return type(self._start)(builder().load(self._slot), self._start.dtype)

    def set(self, position: Pointer) -> None:
        builder().store(position.pinned().ir, self._slot)

    def advance(self, count: Any) -> None:
        self.set(self.get() + count)


def loop(start: Any, stop: Any, step: int = 1, *, pinned: bool = False) -> Iterator[Values]:
    """Emit `range(start, stop, step)` as a loop, which LLVM neither unrolls nor vectorises.

    Python runs the body once, and must not leave it early. `pinned` hides the index from the optimiser.
    """
    into = builder()
    start, stop = as_index(start), as_index(stop)
    before, body, after = into.block, into.append_basic_block("loop"), into.append_basic_block("loop.after")
    into.cbranch(into.icmp_signed("<", start, stop), body, after)
    into.position_at_end(body)
    index = into.phi(INT)
    index.add_incoming(start, before)
    yield Values(index, INT64)
    following = into.add(index, INT(step), flags=["nsw"])
    following = emit.pinned(following) if pinned else following
    index.add_incoming(following, into.block)
    latch = into.cbranch(into.icmp_signed("<", following, stop), body, after)
    latch.set_metadata("llvm.loop", _no_unroll_metadata(into.module))
    into.position_at_end(after)


def repeat_while(condition: Callable[[], Values]) -> Iterator[None]:
    """Emit a `while` loop, as in `for _ in repeat_while(condition): ...`."""
    into = builder()
    test, body, after = (into.append_basic_block(name) for name in ("while", "while.body", "while.after"))
    into.branch(test)
    into.position_at_end(test)
    into.cbranch(condition().ir, body, after)
    into.position_at_end(body)
    yield
    into.branch(test)
    into.position_at_end(after)


def _no_unroll_metadata(module: ir.Module) -> ir.MDValue:
    hints = [module.add_metadata(["llvm.loop.unroll.disable"]), module.add_metadata(["llvm.loop.isvectorized", I32(1)])]
    # A loop's metadata must name itself first, which `add_metadata` cannot express.
    node = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, *hints)
    return node


def when(condition: Values, likely: bool | None = None) -> Any:
    """Emit an `if`, as in `with when(condition): ...`."""
    return builder().if_then(condition.ir, likely)


def if_else(condition: Values, likely: bool | None = None) -> Any:
    """Emit an `if` with an `else`. `with if_else(condition) as (then, otherwise)` gives a context for each."""
    return builder().if_else(condition.ir, likely)


def switch(key: Values, cases: Mapping[int, Label], default: Label) -> Iterator[Label]:
    """Emit a branch for each distinct label, and yield the label while that branch is traced."""
    into = builder()
    done = into.append_basic_block("switch.after")
    blocks = {label: into.append_basic_block("case") for label in dict.fromkeys([*cases.values(), default])}
    jump = into.switch(key.ir, blocks[default])
    for value, label in cases.items():
        jump.add_case(INT(value), blocks[label])
    for label, block in blocks.items():
        into.position_at_end(block)
        yield label
        into.branch(done)
    into.position_at_end(done)
