"""Numbers and vectors whose operators emit code. Nothing here assumes that values are finite.

A traced function is plain Python over `Values`. It runs once, while Numba compiles its caller: its
Python loops and conditions unroll, and those of `topi.simd.trace` remain in the machine code.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from topi.simd import emit
from topi.simd.emit import I32, INT, builder, llvm_type

BOOL, INT8, INT16, INT32, INT64 = map(np.dtype, ("bool", "int8", "int16", "int32", "int64"))
UINT8, UINT32, UINT64 = map(np.dtype, ("uint8", "uint32", "uint64"))
FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("float16", "float32", "float64"))


def _arithmetic(for_floats: str, for_integers: str, reflected: bool = False) -> Callable[[Any, Any], "Values"]:
    def operate(left: Any, right: Any) -> "Values":
        a, b = broadcast(right, left) if reflected else broadcast(left, right)
        return Values(getattr(builder(), for_floats if a.dtype.kind == "f" else for_integers)(a.ir, b.ir), a.dtype)

    return operate


def _comparison(relation: str) -> Callable[[Any, Any], "Values"]:
    def compare(left: Any, right: Any) -> "Values":
        a, b = broadcast(left, right)
        floats = builder().fcmp_unordered if relation == "!=" else builder().fcmp_ordered
        instruction = {"f": floats, "i": builder().icmp_signed}.get(a.dtype.kind, builder().icmp_unsigned)
        return Values(instruction(relation, a.ir, b.ir), BOOL)

    return compare


class Values:
    """A scalar or a vector. An operator's other operand may be a matching vector, a scalar or a number."""

    def __init__(self, value: ir.Value, dtype: np.dtype) -> None:
        self.ir, self.dtype = value, dtype
        self.lanes: int = getattr(value.type, "count", 1)

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", reflected=True)
    # These three are for integers that are not negative.
    __floordiv__, __mod__, __rshift__ = _arithmetic("", "udiv"), _arithmetic("", "urem"), _arithmetic("", "lshr")
    __lshift__, __and__, __or__ = _arithmetic("", "shl"), _arithmetic("", "and_"), _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Values":
        return Values(builder().fneg(self.ir), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Values":
        return Values(builder().not_(self.ir), self.dtype)

    def __abs__(self) -> "Values":
        return _float_intrinsic("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known until the kernel runs; use `where` or `when`")

    def to(self, dtype: np.dtype) -> "Values":
        """Convert to another type, as C does. A float must fit the integer type."""
        source, into = self.dtype, builder()
        if source == dtype:
            return self
        if dtype == BOOL:
            return self != 0
        if source.kind == "f" and dtype.kind == "f":
            convert = into.fpext if dtype.itemsize > source.itemsize else into.fptrunc
        elif "f" in (source.kind, dtype.kind) and min(source.itemsize, dtype.itemsize) < 4:
            return self.to(INT32).to(dtype)  # Every vector unit converts this width.
        elif dtype.kind == "f":
            convert = into.sitofp if source.kind == "i" else into.uitofp
        elif source.kind == "f":
            convert = into.fptosi if dtype.kind == "i" else into.fptoui
        elif source == BOOL or dtype.itemsize > source.itemsize:
            convert = into.sext if source.kind == "i" else into.zext
        else:
            convert = into.trunc
        return Values(convert(self.ir, llvm_type(dtype, self.lanes)), dtype)

    def view(self, dtype: np.dtype) -> "Values":
        """Reinterpret the bits as another type."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return Values(builder().bitcast(self.ir, llvm_type(dtype, lanes)), dtype)

    def pinned(self) -> "Values":
        """Return the same values, hidden from the optimiser; see `emit.pinned`."""
        return Values(emit.pinned(self.ir), self.dtype)

    def extract(self, lane: Any) -> "Values":
        return Values(builder().extract_element(self.ir, as_index(lane)), self.dtype)

    def insert(self, lane: Any, scalar: "Values") -> "Values":
        return Values(builder().insert_element(self.ir, scalar.ir, as_index(lane)), self.dtype)

    def splat(self, lanes: int) -> "Values":
        """Repeat a scalar in every lane. A vector of that many lanes is returned as it is."""
        if self.lanes == lanes:
            return self
        return in_first_lane(self, lanes).shuffle([0] * lanes)

    def shuffle(self, lanes: Sequence[int], other: "Values | None" = None) -> "Values":
        """Concatenate `self` and `other`, and return the indexed lanes."""
        if self.lanes == 1:
            return self.splat(len(lanes)) if other is None else from_scalars([self, other]).shuffle(lanes)
        if len(lanes) == 1 and other is None:
            return self.extract(lanes[0])
        indices = ir.VectorType(I32, len(lanes))(list(lanes))
        return Values(builder().shuffle_vector(self.ir, (self if other is None else other).ir, indices), self.dtype)

    def reduce(self, combine: Callable[["Values", "Values"], "Values"]) -> "Values":
        """Combine all the lanes into a scalar, by combining the two halves again and again."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self.shuffle(range(half)), self.shuffle(range(half, self.lanes))).reduce(combine)


def _undefined(dtype: np.dtype, lanes: int) -> Values:
    return Values(llvm_type(dtype, lanes)(ir.Undefined), dtype)


def in_first_lane(scalar: Values, lanes: int) -> Values:
    """Return a vector that starts with the scalar. Its other lanes are undefined."""
    return _undefined(scalar.dtype, lanes).insert(0, scalar)


def as_index(value: Any) -> ir.Value:
    """Return a Python integer or a traced one as an LLVM int64."""
    return value.to(INT64).ir if isinstance(value, Values) else INT(int(value))


def constant(value: Any, dtype: np.dtype = INT64, lanes: int = 1) -> Values:
    """Make a constant from a number, or from a list with a number for each lane."""
    numbers = np.broadcast_to(np.asarray(value).astype(dtype), np.shape(value) or lanes).tolist()
    return Values(llvm_type(dtype, len(numbers))(numbers if len(numbers) > 1 else numbers[0]), dtype)


def broadcast(*operands: Any, lanes: int = 1) -> list[Values]:
    """Give all operands the same lane count. The traced ones must share a type, which Python numbers then take."""
    traced = [operand for operand in operands if isinstance(operand, Values)]
    [dtype] = {operand.dtype for operand in traced} or {INT64}
    lanes = max([lanes, *[operand.lanes for operand in traced]])
    return [x.splat(lanes) if isinstance(x, Values) else constant(x, dtype, lanes) for x in operands]


def from_scalars(scalars: Sequence[Values]) -> Values:
    if len(scalars) == 1:
        return scalars[0]
    vector = _undefined(scalars[0].dtype, len(scalars))
    for lane, scalar in enumerate(scalars):
        vector = vector.insert(lane, scalar)
    return vector


def concatenate(parts: Sequence[Values]) -> Values:
    """Join vectors of one size end to end. Their count must be a power of two."""
    if parts[0].lanes == 1:
        return from_scalars(parts)
    while len(parts) > 1:
        parts = [a.shuffle(range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def reduce_each(vectors: Sequence[Values], combine: Callable[[Values, Values], Values]) -> Values:
    """Combine the lanes of each vector, and return a lane for each. Pairs share their shuffles, unlike in `reduce`."""
    count = len(vectors)
    joined = concatenate([*vectors, *[vectors[-1]] * ((1 << (count - 1).bit_length()) - count)])
    while joined.lanes >= 2 * count:
        joined = combine(*[joined.shuffle(range(first, joined.lanes, 2)) for first in (0, 1)])
    return joined.shuffle(range(count))


def call_intrinsic(name: str, dtype: np.dtype, lanes: int, *operands: Values) -> Values:
    """Call an LLVM intrinsic whose result has this type and this many lanes."""
    return Values(emit.call(f"llvm.{name}", llvm_type(dtype, lanes), [operand.ir for operand in operands]), dtype)


def _float_intrinsic(name: str, first: Values, *others: Values) -> Values:
    vector = f"v{first.lanes}" if first.lanes > 1 else ""
    return call_intrinsic(f"{name}.{vector}f{8 * first.dtype.itemsize}", first.dtype, first.lanes, first, *others)


def sqrt(x: Values) -> Values:
    return _float_intrinsic("sqrt", x)


def rint(x: Values) -> Values:
    return _float_intrinsic("rint", x)


def floor(x: Values) -> Values:
    return _float_intrinsic("floor", x)


def ceil(x: Values) -> Values:
    return _float_intrinsic("ceil", x)


def trunc(x: Values) -> Values:
    return _float_intrinsic("trunc", x)


def copysign(magnitude: Any, sign: Any) -> Values:
    return _float_intrinsic("copysign", *broadcast(magnitude, sign))


def scalar_function(name: str, *operands: Values) -> Values:
    """Return LLVM's "sin", "cos", "pow" or "fmod" of scalars. It calls the system, as Numba's `math` does."""
    if name == "fmod":
        return Values(builder().frem(operands[0].ir, operands[1].ir), operands[0].dtype)
    return _float_intrinsic(name, *operands)


def truncated_quotient(a: Values, b: Values) -> Values:
    """Divide integers, rounding toward zero. The divisor must not be 0, and the quotient must fit the type."""
    return Values(builder().sdiv(a.ir, b.ir), a.dtype) if a.dtype.kind == "i" else a // b


def multiply_add(a: Any, b: Any, addend: Any) -> Values:
    """Return a * b + addend, fused wherever the CPU can. `llvm.fma` would call libm on one that cannot."""
    a, b, addend = broadcast(a, b, addend)
    return _float_intrinsic("fmuladd", a, b, addend) if a.dtype.kind == "f" else a * b + addend


def where(condition: Values, chosen: Any, otherwise: Any) -> Values:
    chosen, otherwise = broadcast(chosen, otherwise, lanes=condition.lanes)
    return Values(builder().select(condition.ir, chosen.ir, otherwise.ir), chosen.dtype)


def lane_bits(condition: Values) -> Values:
    """Return an int64 whose bit i is set if the condition holds in lane i."""
    return Values(builder().zext(builder().bitcast(condition.ir, ir.IntType(condition.lanes)), INT), INT64)


def from_lane_bits(bits: Values, lanes: int) -> Values:
    """Return a condition that holds in lane i if bit i is set."""
    low = builder().trunc(bits.ir, ir.IntType(lanes))
    return Values(builder().bitcast(low, llvm_type(BOOL, lanes)), BOOL)


def any_lane(condition: Values) -> Values:
    bits = ir.IntType(condition.lanes)
    return Values(builder().icmp_unsigned("!=", builder().bitcast(condition.ir, bits), bits(0)), BOOL)


def bit_count(x: Values) -> Values:
    """Return how many bits are set in each lane of a vector."""
    return call_intrinsic(f"ctpop.v{x.lanes}i{8 * x.dtype.itemsize}", x.dtype, x.lanes, x)


def is_below(index: Values, limit: Values) -> Values:
    """Return whether 0 <= index < limit. As an unsigned number, a negative index is larger than any limit."""
    return index.view(UINT64) < limit.view(UINT64)


def smaller(a: Any, b: Any) -> Values:
    """Return the smaller operand, or `b` if either is NaN. It is one instruction."""
    return where(a < b, a, b)


def larger(a: Any, b: Any) -> Values:
    """Return the larger operand, or `b` if either is NaN. It is one instruction."""
    return where(a > b, a, b)


def shift_right_signed(x: Values, bits: Any) -> Values:
    """Divide by 2**bits, rounding down. Unlike `>>`, this keeps the sign."""
    return Values(builder().ashr(*[each.ir for each in broadcast(x, bits)]), x.dtype)
