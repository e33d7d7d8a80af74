"""What the operators other than convolutions know of their arrays, and of a call."""

import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from topi.core import attributes
from topi.core.errors import LayoutError, ShapeError
from topi.core.layout import (
    SCALAR,
    Layout,
    is_named,
    named_layout,
    unnamed_layout,
)
from topi.core.target import Target
from topi.core.view import View


class Tensor(NamedTuple):
    """An array's layout and logical extents, in the order of its primal axes."""

    layout: Layout
    logical: tuple[Any, ...]

    @classmethod
    def of(cls, layout: Layout, extents: Mapping[str, int | None]) -> "Tensor":
        return cls(layout, tuple(extents[axis] for axis in layout.primal_axes))

    @property
    def extents(self) -> dict[str, Any]:
        return dict(zip(self.layout.primal_axes, self.logical, strict=True))

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.layout.physical_shape(self.extents)

    @property
    def view(self) -> View:
        return View.of(self.layout, self.shape)

    def resized(self, extents: Mapping[str, int | None]) -> "Tensor":
        return Tensor.of(self.layout, {**self.extents, **extents})

    def axis(self, value: Any, name: str = "axis") -> str:
        """A primal axis, from its letter or from its position among them."""
        axes = self.layout.primal_axes
        if not axes:
            raise ShapeError(f"{name} {value!r} is out of range: the data has no dimensions")
        if not isinstance(value, str):
            return axes[attributes.integer(name, value, -len(axes), len(axes) - 1)]
        if value not in axes:
            raise LayoutError(f"{name} {value!r} is not one of the axes that layout= names")
        return value

    def label(self, axis: str) -> str:
        """What the caller knows an axis by."""
        return axis if axis in string.ascii_uppercase else str(self.layout.index_of(axis))


def read_tensor(name: str, shape: attributes.PartialShape, layout: Any, sizes: Any) -> Tensor:
    """Without a layout, each dimension is an axis of its own."""
    if layout is None:
        if sizes:
            raise ValueError("sizes names axes, so it needs a layout")
        return Tensor(unnamed_layout(len(shape)), shape)
    layout = SCALAR if layout == "" else named_layout("layout", layout)
    try:
        return Tensor.of(layout, layout.logical_shape(shape, dict(attributes.sizes(sizes, layout.primal_axes))))
    except ShapeError as error:
        raise ShapeError(f"{name}: {error}") from None


class Geometry(NamedTuple):
    """What a shape function returns. `details` is its family's record of the checked attributes."""

    inputs: tuple[Tensor, ...]
    out: Tensor
    details: Any = None


@dataclass(frozen=True)
class TensorWorkload:
    """What conditions and implementations see of a call that is not a convolution."""

    op: str
    inputs: tuple[Tensor, ...]
    out: Tensor
    details: Any
    dtypes: tuple[np.dtype, ...]  # of the inputs
    out_dtype: np.dtype
    target: Target

    @property
    def data(self) -> Tensor:
        return self.inputs[0]

    def __str__(self) -> str:
        def described(tensor: Tensor, dtype: np.dtype) -> str:
            return " ".join(filter(None, map(str, (dtype, tensor.layout.name * is_named(tensor.layout), tensor.shape))))

        operands = " and ".join(map(described, self.inputs, self.dtypes))
        return f"{self.op} on {self.target}: {operands} gives {described(self.out, self.out_dtype)}"
