"""The CPU's name and its measured peak."""

import platform
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numba
import numpy as np

import topi
from topi.core.target import effective_cpu
from topi.runtime.memory import address
from topi.simd.arithmetic import scale_and_add
from topi.simd.memory import elements
from topi.simd.tile import load, store
from topi.simd.types import TileType


def describe() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    name = names[0].split(":", 1)[1].strip() if names else platform.processor() or platform.machine()
    return f"{name} ({effective_cpu()[1]}), target {topi.Target()}"


_samples: list[float] = []


def sample_peak() -> None:
    """Called between layers, since a shared core may be slow for many seconds on end."""
    measure = _rate_meter()
    _samples.append(max(measure() for _ in range(5)))


def peak_flops() -> float:
    """One core's best float32 rate so far, on twelve independent multiply-adds that never touch memory."""
    if not _samples:
        sample_peak()
    return max(_samples)


@cache
def _rate_meter() -> Callable[[], float]:
    lanes, chains, steps = topi.Target().vector_bytes // 4, 12, 500_000
    tile = TileType(np.dtype(np.float32), lanes, chains)

    @numba.njit
    def spin(values: int, steps: int, factor: float) -> None:
        sums = load(tile, elements(tile, values))
        for _ in range(steps):
            sums = scale_and_add(sums, factor, factor)
        store(sums, elements(tile, values))

    def measure() -> float:
        values, start = np.ones(lanes * chains, np.float32), time.perf_counter()
        spin(address(values), steps, 0.5)
        return 2 * lanes * chains * steps / (time.perf_counter() - start)

    return measure
