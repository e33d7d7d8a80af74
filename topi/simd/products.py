"""The upper halves of 16-bit products."""

from topi.host.cpu import cpu_features
from topi.simd.values import UINT32, Values, broadcast, call_intrinsic

# By the lane count, the feature and the intrinsic. Left alone, LLVM widens the lanes around this instruction.
_X86 = {8: ("sse2", "sse2.pmulhu.w"), 16: ("avx2", "avx2.pmulhu.w"), 32: ("avx512bw", "avx512.pmulhu.w.512")}


def high_product(a: Values, b: Values) -> Values:
    """Return a * b >> 16, for uint16."""
    a, b = broadcast(a, b)
    feature, name = _X86[a.lanes]
    if feature in cpu_features():
        return call_intrinsic(f"x86.{name}", a.dtype, a.lanes, a, b)
    return (a.to(UINT32) * b.to(UINT32) >> 16).to(a.dtype)
