"""What pooling, resizing and the reductions share: how elements are combined, and how a result is rounded."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topi.core.dtypes import type_range
from topi.core.quantization import Steps
from topi.kernels import formulas
from topi.kernels.elementwise import Program
from topi.runtime.memory import Tables
from topi.simd.trace import Cells, held_type
from topi.simd.types import Address
from topi.simd.values import FLOAT32, Values, constant

# A float32 sum of this many equal terms errs by up to 4e-6. Longer ones are held in float64.
MOST_FLOAT32_TERMS = 256


class Combining(NamedTuple):
    method: str
    source: np.dtype
    working: np.dtype
    result: np.dtype
    rounding: str = ""  # if the result is an integer and the working type is not

    def __str__(self) -> str:
        return "_".join(filter(None, map(str, self)))

    @property
    def formula(self) -> formulas.Formula:
        return {"max": formulas.maximum, "min": formulas.minimum}.get(self.method, formulas.add)

    def identity(self, lanes: int) -> Values:
        """What a window with no element gives."""
        within = self.working if self.working.kind == "f" else held_type(self.result)
        return constant(formulas.identity_of(self.formula, within), self.working, lanes)


def rounding_of(working: np.dtype, result: np.dtype, steps: Steps | None) -> str:
    return (steps or Steps()).rounding if working.kind == "f" != result.kind else ""


def steps_table(how: Combining, steps: Steps | None, tables: Tables) -> Address:
    return tables.add([*(steps or Steps())[:3], *type_range(how.result)], FLOAT32) if how.rounding else 0


def conversions(how: Combining, table: Values) -> tuple[Callable[[Cells, int], Values], Callable[[Values], Any]]:
    """`load(cells, lanes)` in the working type, and what turns a combined value into a result."""
    if not how.rounding:
        return lambda cells, lanes: cells.load(lanes).to(how.working), lambda values: values
    zero_point, *numbers = (Cells(table, FLOAT32)[index] for index in range(5))
    rescale = Program("rescale", FLOAT32, rounding=how.rounding)
    return (
        lambda cells, lanes: cells.load(lanes).to(how.working) - zero_point.to(how.working),
        lambda values: rescale(values.to(FLOAT32), constant(0, FLOAT32), *numbers),
    )
