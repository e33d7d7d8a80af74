"""float16 by integer arithmetic. LLVM's own conversions call a library that some CPUs' builds lack."""

import numpy as np

from topi.simd.values import FLOAT32, UINT32, Values, where

HALF_BITS = np.dtype(np.uint16)
_DROPPED = 13  # bits of the fraction
_REBIAS = (127 - 15) << 23


def from_half(bits: Values) -> Values:
    wide = bits.to(UINT32)
    magnitude = (wide & 0x7FFF) << _DROPPED
    subnormal = ((wide & 0x3FF).to(np.dtype(np.int32)).to(FLOAT32) * 2.0**-24).view(UINT32)
    normal = where(magnitude >= 0x7C00 << _DROPPED, magnitude | 0x7F800000, magnitude + _REBIAS)
    return (where(magnitude < 0x400 << _DROPPED, subnormal, normal) | ((wide & 0x8000) << 16)).view(FLOAT32)


def to_half(value: Values) -> Values:
    """Rounds to the nearest, and a tie to the even one."""
    bits = value.view(UINT32)
    magnitude = bits & 0x7FFFFFFF
    subnormal = (abs(value) + 0.5).view(UINT32) & 0x7FF  # the sum's last place is float16's least
    normal = (magnitude - _REBIAS + 0xFFF + ((magnitude >> _DROPPED) & 1)) >> _DROPPED
    half = where(abs(value) < 2.0**-14, subnormal, where(abs(value) < 2.0**16, normal, 0x7C00))
    return (where(value != value, 0x7E00, half) | ((bits >> 16) & 0x8000)).to(HALF_BITS)
