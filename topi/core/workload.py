"""A convolution with every size and type known and checked."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from topi.core.activation import Activation, check_exact
from topi.core.arrays import Array, native
from topi.core.attributes import Shape
from topi.core.conv_attributes import CONVOLUTIONS, ConvAttributes
from topi.core.dtypes import sum_types
from topi.core.layout import Layout
from topi.core.quantization import Quantization
from topi.core.recall import computed_once
from topi.core.shapes.conv import conv_shape
from topi.core.target import Target
from topi.core.view import View
from topi.core.window import Window


@dataclass(frozen=True)
class Workload:
    """What conditions, schedules and implementations see of a call. It is frozen and hashable.

    Shapes are those of the arrays; channel counts and sizes are logical. `padding` is all beginnings
    and then all ends, with SAME worked out. Products are summed in `dtype`.
    """

    op: str
    data_shape: Shape
    weight_shape: Shape
    out_shape: Shape
    data_layout: Layout
    kernel_layout: Layout
    out_layout: Layout
    data_dtype: np.dtype
    weight_dtype: np.dtype
    dtype: np.dtype
    out_dtype: np.dtype
    batch: int
    in_channels: int
    out_channels: int
    groups: int
    in_size: Shape
    kernel_size: Shape
    out_size: Shape
    strides: Shape
    padding: Shape
    dilation: Shape
    output_padding: Shape
    multiplier_form: bool  # the weight's O is the input channel and its I the channel multiplier
    activation: Activation | None  # in topi.qnn, with bounds in steps of the result
    precision: str
    quantization: Quantization  # all zero points are 0 outside topi.qnn
    target: Target
    prepared: bool  # whether packing the weight is paid once, or at every call

    def __hash__(self) -> int:
        # Every cache on the way to a plan hashes it, and these tell nearly all workloads apart.
        return hash((self.op, self.data_shape, self.weight_shape, self.out_shape))

    def __str__(self) -> str:
        return (
            f"{self.op} on {self.target}: {self.data_dtype} {self.data_layout} {self.data_shape} by "
            f"{self.weight_dtype} {self.kernel_layout} {self.weight_shape} "
            f"gives {self.out_dtype} {self.out_layout} {self.out_shape}"
        )

    @property
    def space(self) -> str:
        return CONVOLUTIONS[self.op].space

    @property
    def transposed(self) -> bool:
        return CONVOLUTIONS[self.op].transposed

    @property
    def eight_bit(self) -> bool:
        return self.data_dtype.itemsize == self.weight_dtype.itemsize == 1 and self.dtype == np.int32

    @property
    def requantizes(self) -> bool:
        return self.quantization.output_scale is not None

    @property
    def stored_dtype(self) -> np.dtype:
        """What a kernel writes. Any other `out_dtype` is a cast afterwards."""
        return self.out_dtype if self.requantizes else self.dtype

    @property
    def group_inputs(self) -> int:
        return self.in_channels // self.groups

    @property
    def group_outputs(self) -> int:
        return self.out_channels // self.groups

    @property
    def taps(self) -> int:
        return math.prod(self.kernel_size)

    @computed_once
    def windows(self) -> tuple[Window, ...]:
        """The windows along D, H and W. An axis that the operator lacks has a single cell."""
        fields = (self.in_size, self.kernel_size, self.strides, self.dilation, self.padding, self.out_size)
        own = [Window._make((*values, self.transposed)) for values in zip(*fields, strict=False)]
        return (*[Window()] * (3 - len(own)), *own)

    @computed_once
    def data_view(self) -> View:
        return View.of(self.data_layout, self.data_shape)

    @computed_once
    def out_view(self) -> View:
        return View.of(self.out_layout, self.out_shape)

    @property
    def data_extents(self) -> dict[str, int]:
        return {"N": self.batch, "C": self.in_channels, **dict(zip(self.space, self.in_size, strict=True))}

    @property
    def out_extents(self) -> dict[str, int]:
        return {"N": self.batch, "C": self.out_channels, **dict(zip(self.space, self.out_size, strict=True))}

    @property
    def weight_extents(self) -> dict[str, int]:
        outputs, inputs = self.out_channels, self.group_inputs
        if self.multiplier_form:
            outputs, inputs = self.groups, self.group_outputs
        elif self.transposed:
            outputs, inputs = self.group_outputs, self.in_channels
        return {"O": outputs, "I": inputs, **dict(zip(self.space, self.kernel_size, strict=True))}


def conv_types(attrs: ConvAttributes, data: np.dtype, weight: np.dtype) -> tuple[np.dtype, np.dtype]:
    """The types of the sums and of the result."""
    if attrs.quantization:
        attrs.quantization.check_data(data)
    dtype, out_dtype = sum_types(data, weight, attrs.out_dtype)
    check_exact(attrs.activation, dtype, "data or weight")
    return dtype, out_dtype


@lru_cache(maxsize=512)
def conv_workload(
    attrs: ConvAttributes,
    data_shape: Shape,
    data_dtype: np.dtype,
    weight_shape: Shape,
    weight_dtype: np.dtype,
    target: Target,
    prepared: bool,
) -> Workload:
    data_dtype, weight_dtype = native(data_dtype), native(weight_dtype)
    shape: Any = conv_shape(attrs, data_shape, weight_shape)  # no extent is unknown here
    if attrs.quantization:
        attrs.quantization.check_weight(weight_dtype, shape.out["C"])
    dtype, out_dtype = conv_types(attrs, data_dtype, weight_dtype)
    return Workload(
        op=attrs.op,
        data_shape=data_shape,
        weight_shape=weight_shape,
        out_shape=shape.out_shape,
        data_layout=attrs.data_layout,
        kernel_layout=attrs.kernel_layout,
        out_layout=attrs.out_layout,
        data_dtype=data_dtype,
        weight_dtype=weight_dtype,
        dtype=dtype,
        out_dtype=out_dtype,
        batch=shape.data["N"],
        in_channels=shape.data["C"],
        out_channels=shape.out["C"],
        groups=attrs.groups,
        in_size=tuple(shape.data[axis] for axis in attrs.space),
        kernel_size=shape.filter.kernel_size,
        out_size=tuple(shape.out[axis] for axis in attrs.space),
        strides=attrs.strides,
        padding=shape.padding,
        dilation=attrs.dilation,
        output_padding=attrs.output_padding,
        multiplier_form=shape.filter.multiplier_form,
        activation=attrs.activation,
        precision=attrs.precision,
        quantization=attrs.quantization or Quantization(),
        target=target,
        prepared=prepared,
    )


def one_shot_workload(attrs: ConvAttributes, data: Array, weight: Array, target: Any = None) -> Workload:
    return conv_workload(attrs, data.shape, data.dtype, weight.shape, weight.dtype, Target(target), False)
