"""Activations over a run of whole vectors, in place. Each is compiled only when a convolution uses it."""

from collections.abc import Callable

import numpy as np

from topi.kernels.formulas import activator
from topi.runtime.jit import variants
from topi.simd.trace import Cells, steps, traced
from topi.simd.types import Address
from topi.simd.values import Values


@variants()
def activation(kind: str, dtype: np.dtype, lanes: int) -> Callable[..., None]:
    @traced
    def apply(values: Values, count: Values, parameters: Values) -> None:
        formula = activator(kind, parameters, dtype)
        for start in steps(0, count, lanes):
            cells = Cells(values, dtype) + start
            cells.store(formula(cells.load(lanes)))

    def activate(values: Address, count: int, parameters: Address) -> None:
        apply(values, count, parameters)

    return activate
