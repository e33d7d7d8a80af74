"""Memory that is hostile to a kernel: it starts as NaN, and ends at a page that cannot be touched."""

import contextlib
import ctypes
import math
import mmap
import sys
from unittest import mock

import numpy as np

import topi
from topi.kernels.conv import weights
from topi.runtime.memory import scratch

_PROT_NONE, _PAGE_NOACCESS = 0, 1
_SYSTEM = ctypes.CDLL("kernel32" if sys.platform == "win32" else None)


def _forbid(address):
    """Make any access to the page at `address` a fault."""
    page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        previous = ctypes.c_uint32()
        assert _SYSTEM.VirtualProtect(*page, _PAGE_NOACCESS, ctypes.byref(previous)) != 0
    else:
        assert _SYSTEM.mprotect(*page, _PROT_NONE) == 0


def fenced_empty(shape, dtype, at_end):
    """Every bit is set, which is NaN in every float type."""
    page, size = mmap.PAGESIZE, math.prod(shape) * np.dtype(dtype).itemsize
    room = -(-size // page) * page
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    pages[page : page + room] = 255
    for fence in (0, page + room):
        _forbid(pages.ctypes.data + fence)
    return np.ndarray(shape, dtype, pages, page + (room - size) * at_end)


def fenced(array, at_end):
    copy = fenced_empty(array.shape, array.dtype, at_end)
    copy[...] = array
    return copy


@contextlib.contextmanager
def hostile_memory(at_end):
    """Fences what the library allocates itself: scratch, staged images, packed weights and a graph's tensors."""

    def allocate(shape, dtype):
        return np.empty(shape, dtype) if dtype.hasobject else fenced_empty(shape, dtype, at_end)

    with contextlib.ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            for allocator in {"aligned_empty", "result_array"} & set(vars(module) if name[:5] == "topi." else ()):
                patches.enter_context(mock.patch.object(module, allocator, allocate))
        patches.enter_context(mock.patch.object(scratch, "buffers", {}))
        patches.enter_context(
            mock.patch.object(scratch, "get", lambda _, size, keep=0: fenced_empty((size,), np.uint8, at_end))
        )
        yield


def run_fenced(case, schedule, at_end):
    """Runs a convolution under a schedule, with every array against a fence."""
    (data, weight, bias), attrs = case.arguments()
    workload = topi.explain(case.op, data, weight, bias, **attrs).workload
    residual = attrs.get("residual")
    out = fenced(np.full(workload.out_shape, np.nan, workload.out_dtype), at_end)
    with hostile_memory(at_end):
        convolve = weights.plan(workload, schedule)(weight, bias, {})
        convolve(fenced(data, at_end), None if residual is None else fenced(residual, at_end), out)
    return out
