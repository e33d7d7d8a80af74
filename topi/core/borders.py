"""How an axis continues past its ends. The modes have the names that `numpy.pad` gives them."""

import numpy as np

from topi.core.arrays import Array

PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def repeated_indices(positions: Array, size: int, mode: str) -> Array:
    """Return the index that each position repeats on an axis of `size`. The mode must not be "constant"."""
    if mode == "edge":
        return np.clip(positions, 0, size - 1)
    if mode == "wrap":
        return positions % size
    if mode == "symmetric":
        return np.minimum(positions % (2 * size), (-positions - 1) % (2 * size))
    period = max(1, 2 * size - 2)
    return np.minimum(positions % period, -positions % period)
