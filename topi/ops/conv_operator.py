"""What the definitions of the convolutions and of `dense` share: their shape and type functions, and their workload."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from topi.core.activation import check_exact
from topi.core.arrays import Array
from topi.core.attributes import PartialShape
from topi.core.dtypes import check_addend, check_numeric, sum_types
from topi.core.errors import ShapeError
from topi.core.layout import unnamed_layout
from topi.core.quantization import Quantization
from topi.core.target import Target
from topi.core.tensor import Geometry, Tensor, may_match
from topi.core.workload import Workload
from topi.kernels.conv import as_filter, weights
from topi.ops.conv_attributes import ConvAttributes, conv_attributes, spatial_axes
from topi.ops.conv_shape import ConvShape, conv_shape, has_batch_axes, read_filter
from topi.ops.define import F, operator
from topi.strategy.operators import Operator


class ConvDetails(NamedTuple):
    attrs: ConvAttributes
    shape: ConvShape
    data_shape: Any
    weight_shape: Any


def _check_bias(shape: PartialShape, channels: int | None) -> None:
    if not may_match(shape, (channels,)):
        raise ShapeError(f"bias has shape {shape}, but the {channels} output channels need ({channels},)")


def _infer(op: str, data: PartialShape, weight: PartialShape, bias: Any, residual: Any, **attrs: Any) -> Geometry:
    checked = conv_attributes(op, **attrs)
    shape = conv_shape(checked, data, weight)
    out = Tensor.of(checked.out_layout, shape.out)
    if has_batch_axes(checked, data):
        out = Tensor(unnamed_layout(len(data)), shape.out_shape)
    if bias is not None:
        _check_bias(bias, shape.out["C"])
    if residual is not None and checked.quantization:
        raise TypeError("a quantised operator takes no residual, whose scale it could not know")
    if residual is not None and not may_match(residual, out.shape):
        raise ShapeError(f"residual has shape {residual}, but the result has shape {out}")
    return Geometry([], [out], ConvDetails(checked, shape, data, weight))


def _dtype(dtypes: tuple[Any, ...], details: ConvDetails) -> np.dtype:
    data, weight, *addends = dtypes
    if quantization := details.attrs.quantization:
        if channels := details.shape.out["C"]:
            quantization.check_weight(weight, channels)
        quantization.check_data(data)
    sums, result = sum_types(data, weight, details.attrs.out_dtype)
    check_exact(details.attrs.activation, sums, "data or weight")
    for name, dtype in zip(("bias", "residual"), addends, strict=True):
        if dtype is not None:
            check_addend(name, dtype, sums)
    return result


class Convolution(Operator):
    def make_workload(self, geometry: Geometry, dtypes: Any, out_dtypes: Any, target: Target, prepared: bool) -> Any:
        attrs, shape, data_shape, weight_shape = geometry.details
        data_dtype, weight_dtype, _, residual_dtype = dtypes
        batch_shape = None
        if has_batch_axes(attrs, data_shape):
            batch_shape, data_shape = data_shape[:-1], (math.prod(data_shape[:-1]), data_shape[-1])
        return Workload(
            op=self.name,
            data_shape=data_shape,
            weight_shape=weight_shape,
            out_shape=attrs.out_layout.physical_shape(shape.out),
            data_layout=attrs.data_layout,
            kernel_layout=attrs.kernel_layout,
            out_layout=attrs.out_layout,
            data_dtype=data_dtype,
            weight_dtype=weight_dtype,
            dtype=sum_types(data_dtype, weight_dtype, attrs.out_dtype)[0],
            out_dtype=out_dtypes[0],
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
            batch_shape=batch_shape,
            residual_dtype=residual_dtype,
            padding_mode=attrs.padding_mode,
        )

    def workload(self, operands: Mapping[str, Any], attrs: Mapping[str, Any], target: Target, prepared: bool) -> Any:
        return self.with_values(super().workload(operands, attrs, target, prepared), operands["weight"])

    def reads_values(self, workload: Any) -> bool:
        return as_filter.may_have_structure(workload)

    def with_values(self, workload: Any, weight: Any) -> Any:
        if not (self.reads_values(workload) and isinstance(weight, np.ndarray)):
            return workload
        found = as_filter.structure(workload, weight)
        return workload if found == workload.structure else dataclasses.replace(workload, structure=found)

    def check_weights(self, weights: Mapping[str, Array], attrs: Mapping[str, Any]) -> str:
        checked, weight = conv_attributes(self.name, **self.defaults | dict(attrs)), weights["weight"]
        for name, array in weights.items():
            check_numeric(name, array.dtype)
        channels: Any = read_filter(checked, weight.shape).out_channels
        if checked.quantization:
            checked.quantization.check_weight(weight.dtype, channels)
        if "bias" in weights:
            _check_bias(weights["bias"].shape, channels)
        return f"{weight.dtype} {checked.kernel_layout} {weight.shape}"

    def row_name(self, template: str) -> str:
        """Rename a row of `conv2d` for this operator and its axes."""
        space = spatial_axes(self.name)
        name = template.replace("conv2d", self.name.removeprefix("qnn.")).replace("NCHWc", f"NC{space}c")
        for layout in ("nchw", "nhwc", "hwcn"):
            name = name.replace(layout, layout.replace("hw", space.lower()))
        return name


def convolution(*tables: str) -> Callable[[F], F]:
    """Return the decorator that defines a convolution with the rows of these strategy tables."""
    arrays = {"operands": ("data", "weight", "bias", "residual"), "weights": ("weight", "bias")}
    return operator(
        Convolution, infer=_infer, dtype=_dtype, kernel=weights.plan, tables=tables, layout="convolution", **arrays
    )
