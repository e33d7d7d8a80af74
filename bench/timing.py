"""Checking and timing contenders."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

import topi
from bench.contenders import Contender
from bench.layers import Layer

BURST_SECONDS = 0.012
TOLERANCE = 2e-5


@lru_cache(maxsize=1)
def _reference(layer: Layer) -> np.ndarray:
    reference = topi.testing.conv_transpose if layer.transposed else topi.testing.conv
    return reference(*layer.operands(), **layer.attrs)


def checked_error(layer: Layer, contender: Contender) -> float:
    return error_against(_reference(layer), contender, layer)


def error_against(expected: np.ndarray, contender: Contender, layer: object, tolerance: float = TOLERANCE) -> float:
    """The largest error, relative to the largest result. A wrong result is never timed."""
    error = np.abs(contender.as_nchw(contender.run()) - expected).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise AssertionError(f"{contender.name} is off by {error:.1e} of the largest result on {layer}")
    return float(error)


def _wait_for_idle_threads() -> None:
    """The last contender's threads spin for a while, and would take a core from the next."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            return


def _times(run: Callable[[], Any], seconds: float) -> list[float]:
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return times


def warm_up(run: Callable[[], Any], threads: int) -> float:
    """Readies the machine for a burst of calls, and returns about how long one takes."""
    if threads > 1:
        _wait_for_idle_threads()
    return min(_times(run, BURST_SECONDS / 3))


def burst(run: Callable[[], Any], threads: int) -> list[float]:
    """The seconds of each call in one round."""
    return _times(run, max(BURST_SECONDS, min(0.1, 2.5 * warm_up(run, threads))))
