"""Refusing an array that can never fit. The system may grant one, and then kill the process as it is filled."""

import math
import os
from functools import cache
from pathlib import Path

import numpy as np

# A container's limit, under cgroups 2 and 1.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_MEMORY_INFO = Path("/proc/meminfo")
# No system is asked about an array below this size.
_SURELY_FITS = 16 << 20


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


@cache
def memory_limit() -> int:
    """The bytes of memory and swap. Where swap grows on demand, it is what a process can address."""
    info = _words(_MEMORY_INFO)
    if "SwapTotal:" not in info:
        return 1 << 47
    container = [int(word) for path in _CONTAINER_LIMITS for word in _words(path) if word.isdecimal()]
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *container])
    return memory + 1024 * int(info[info.index("SwapTotal:") + 1])


def fits(size: int) -> bool:
    return size <= _SURELY_FITS or size <= memory_limit()


def check_room(what: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    size = math.prod(shape) * dtype.itemsize
    if not fits(size):
        raise MemoryError(
            f"{what}, {dtype} of shape {shape}, needs {size / 2**30:.4g} GiB, "
            f"and this process can have at most {memory_limit() / 2**30:.4g} GiB"
        )
